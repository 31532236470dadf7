import subprocess
from pathlib import Path

import pytest

from label_studio_dav.cli.demo import report
from label_studio_dav.demo.project import run_team
from label_studio_dav.local.service import LocalService
from tests.live.harness import COMMAND, Project, eventually


def test_the_demo_beats_majority_vote_and_keeps_to_itself(site, tmp_path, monkeypatch):
    own = tmp_path / "own"
    own.mkdir()
    monkeypatch.setenv("DAV_DATA_DIR", str(own))
    monkeypatch.setenv("dav_database_url", f"sqlite:///{own}/store")
    monkeypatch.setenv("DAV_REDIS_URL", f"unix://{own}/redis.sock")
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "somebody-elses")
    with LocalService(site.url, site.token, tmp_path / "demo") as service:
        scores = run_team(service, 300, 0, lambda _: None)
        project = Project(site, scores.project)
        assert len(project.consensus()) == len(scores.voted) == 270
        offered = site.call("GET", f"projects/{project.id}/next/")
    assert service.server.poll() == 0
    assert not any(own.iterdir())

    assert not offered["annotations"]
    assert list(offered["data"]) == ["image"]
    majority, ours = scores.voted[["majority", "ours"]].mean()
    assert ours > majority + 0.03
    assert sum(scores.prefills) > 0.8 * len(scores.prefills) > 5
    assert ["all", "270", f"{majority:.1%}", f"{ours:.1%}"] in [line.split() for line in report(scores)]


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds child processes through /proc")
def test_a_demo_that_is_stopped_leaves_nothing_behind(studio_python, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with subprocess.Popen([*COMMAND, "demo"], stderr=subprocess.PIPE, text=True) as demo:
        try:
            eventually(lambda: list(tmp_path.glob("*/label-studio/media")))
            children = Path(f"/proc/{demo.pid}/task/{demo.pid}/children").read_text().split()
        finally:
            demo.terminate()
        assert "Traceback" not in demo.stderr.read()
    assert demo.returncode == 0
    assert children
    assert not any(Path("/proc", child).exists() for child in children)
    assert not list(tmp_path.glob("label-studio-dav-demo-*"))
