"""`label-studio-ml start backend`, with the published package, against a real Label Studio."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from uv import find_uv_bin

from label_studio_dav.local.processes import wait_until_up
from label_studio_dav.studio.results import PREFILL
from label_studio_dav.web.backend import EVENTS
from tests.live.harness import Service, planted

ROOT = Path(__file__).parents[2]
PACKAGES = ["label-studio-ml==1.0.9", "label-studio-tools==0.0.4", "colorama==0.4.6"]


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """A folder with the package, without the old Flask that it pins."""
    folder = tmp_path_factory.mktemp("label-studio-ml")
    options = ["--quiet", "--no-deps", "--python", sys.executable, "--target", folder]
    subprocess.run([find_uv_bin(), "pip", "install", *options, *PACKAGES], check=True)
    return folder


class Hosted(Service):
    """The backend, started by another program than our own command."""

    def __init__(self, site, folder, packages, command):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # the package runs plain `python`
        super().__init__(site, folder, DAV_POLL_SECONDS="600")
        self.env |= {"PATH": path, "PYTHONPATH": f"{packages}{os.pathsep}{ROOT / 'backend'}"}
        self.command = [str(word).format(port=self.port) for word in command]

    def start(self):
        with self.log.open("ab") as log:
            options = {"cwd": ROOT, "env": self.env, "stdout": log, "stderr": log, "start_new_session": True}
            self.server = subprocess.Popen(self.command, **options)
        wait_until_up(self.server, f"{self.url}/health", self.log)

    def __exit__(self, *_):
        if self.server.poll() is None:
            os.killpg(self.server.pid, signal.SIGTERM)  # the package passes no signal on to the server that it starts
        self.server.wait()


def test_the_adapter_keeps_a_project_current(site, packages, tmp_path):
    data, truth = planted(70)
    wrong = {"cat": "dog", "dog": "bird", "bird": "cat"}
    project = site.project()
    ids = project.add(data[:60], [[wrong[truth[0]]] * 2 + [truth[0]], *([label] * 3 for label in truth[1:60])])
    project.add(data[60:61])
    command = [packages / "bin/label-studio-ml", "start", "backend", "--port", "{port}"]
    with Hosted(site, tmp_path, packages, command) as service:
        for path in ("setup", "predict", "webhook", "train", "versions", "metrics", "is_training"):
            for method in ("GET", "POST"):
                assert httpx.request(method, f"{service.url}/{path}", json={}, trust_env=False).status_code == 404

        service.connect(project, alpha0=0, blind_share=0)
        assert project.labels() == dict(zip(ids, [wrong[truth[0]], *truth[1:60]], strict=True))
        (prefill,) = site.call("GET", f"projects/{project.id}/next/")["predictions"]
        assert (prefill["model_version"], prefill["result"][0]["value"]) == (PREFILL, {"choices": [truth[60]]})

        (backend,) = site.studio.backends(project.id)
        saved = {"project": project.id, "url": backend["url"], "extra_params": '{"alpha0": 20}'}
        site.call("PATCH", f"ml/{backend['id']}", saved)
        service.until(project, lambda: project.labels()[ids[0]] == truth[0], 25)

        for annotation in project.tasks()[ids[1]]["annotations"]:
            site.call("DELETE", f"annotations/{annotation['id']}/")
        service.until(project, lambda: ids[1] not in project.consensus())

        (imported,) = project.add(data[61:62], [[truth[61]] * 2])
        service.until(project, lambda: project.labels().get(imported) == truth[61])

        fits = service.settle(project)["fits"]
        site.call("POST", f"ml/{backend['id']}/train")
        service.until(project, lambda: service.status(project)["fits"] > fits)
    assert "Traceback" not in service.log.read_text()


def test_a_wsgi_server_can_load_the_app(site, packages, tmp_path):
    command = [sys.executable, "-m", "waitress", "--listen=127.0.0.1:{port}", "_wsgi:app"]
    with Hosted(site, tmp_path, packages, command) as service:
        body = {"project": "1.0", "tasks": [{"id": 1}]}
        assert httpx.post(f"{service.backend_url}/predict", json=body, trust_env=False).json() == {"results": [[]]}


def test_label_studio_has_the_events_that_we_name(site):
    assert set(EVENTS) <= set(site.call("GET", "webhooks/info/"))
