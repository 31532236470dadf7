"""A project's consensus as a file."""

import json
import subprocess
import threading

import pandas as pd
import pytest

from label_studio_dav.files import FORMATS
from label_studio_dav.pipeline import fit
from label_studio_dav.pipeline.context import holding
from label_studio_dav.pipeline.cycle import take_requests
from label_studio_dav.reports import export
from label_studio_dav.reports.export import export_project
from tests.live.harness import COMMAND
from tests.pipeline.projects import BORN, fitted, voted
from tests.web.mixed import CONFIG, CONTROLS, mixed_task

READERS = {
    "csv": pd.read_csv,
    "tsv": lambda path: pd.read_csv(path, sep="\t"),
    "xlsx": pd.read_excel,
    "jsonl": lambda path: pd.read_json(path, lines=True),
    "parquet": pd.read_parquet,
    "json": lambda path: pd.DataFrame([task["data"] for task in json.loads(path.read_text())]).rename(
        columns=lambda name: "data.label" if name == "label" else name.removeprefix("dav_")
    ),
}


@pytest.fixture
def project(context):
    tasks = [
        voted(1, ["dog", "dog", "cat"], {"text": "=1+1", "label": "theirs", "serial": 2**53 + 1}),
        voted(2, ["cat"], {"text": "näh"}),
        voted(3, [], {"text": "nobody has seen this"}),
    ]
    with fitted(context, tasks, method="majority") as run:
        return run.stored


@pytest.mark.parametrize("format", FORMATS)
def test_one_row_a_task_in_every_format(context, project, tmp_path, format):
    rows, notes = export_project(context, 1, tmp_path / f"labels.{format}")
    assert (rows, ["apostrophe" in note for note in notes]) == (3, [True] * (format in ("csv", "tsv")))
    table = READERS[format](tmp_path / f"labels.{format}").set_index("task")
    assert table["label"].fillna("").tolist() == ["dog", "cat", ""]
    assert table["votes"].tolist() == [3, 1, 0]
    assert table["source"].fillna("").tolist() == ["consensus", "single", ""]
    assert table["data.label"][1] == "theirs"
    assert table["text"][1] == ("'=1+1" if format in ("csv", "tsv") else "=1+1")
    assert table["confidence"][1] == pytest.approx(project.outcomes.get([1])[1]["confidence"], abs=1e-6)
    if format != "json":
        assert table.filter(like="probability_").loc[1].tolist() == pytest.approx([1 / 3, 2 / 3, 0], abs=1e-4)


def test_the_command_writes_a_file_that_cannot_become_a_prefill(context, project, tmp_path):
    def run(*arguments):
        environment = {"DAV_DATA_DIR": str(context.environment.data_dir)}
        return subprocess.run([*COMMAND, "export", *arguments], env=environment, capture_output=True, text=True)

    assert "Wrote 3 tasks" in run("1", "--output", tmp_path / "out.json").stdout
    first, _, last = json.loads((tmp_path / "out.json").read_text())
    assert first["annotations"][0]["result"][0]["value"] == {"choices": ["dog"]}
    assert first["data"]["serial"] == 2**53 + 1
    assert (set(first), set(last)) == ({"data", "annotations"}, {"data"})
    assert "Project 2 is not connected" in run("2", "--output", tmp_path / "other.csv").stderr


def test_a_decision_made_just_before_is_waited_for_or_named_as_missing(context, project, tmp_path, monkeypatch):
    def work():
        with holding(context, 1) as run:
            take_requests(run)
            fit.update(run)

    project.reviews.decide(1, BORN, {"label": "bird"}, {})
    with monkeypatch.context() as patch:
        patch.setattr(export, "PATIENCE_SECONDS", 0)
        assert "are missing" in export_project(context, 1, tmp_path / "labels.csv")[1][0]
    worker = threading.Timer(0.3, work)
    worker.start()
    assert export_project(context, 1, tmp_path / "labels.xlsx") == (3, [])
    worker.join()
    assert pd.read_excel(tmp_path / "labels.xlsx").loc[0, ["label", "source"]].tolist() == ["bird", "gold"]


def test_each_control_has_its_columns(context, tmp_path):
    tasks = [voted(n, *mixed_task(n, (1, 1))[::-1]) for n in range(4)]
    with fitted(context, tasks, CONFIG, fields=["text"]):
        pass
    for format in FORMATS:
        export_project(context, 1, tmp_path / f"labels.{format}")
        assert READERS[format](tmp_path / f"labels.{format}")[[f"{n}.label" for n in CONTROLS]].notna().all(axis=None)
    row = READERS["jsonl"](tmp_path / "labels.jsonl").loc[1]
    assert (row["label.label"], row["stars.label"], row["better.label"]) == ("dog", 2, "Short answer 1")
    assert (row["tags.label"], row["boxes.label"][0]["label"]) == (["asleep", "indoor"], "Ball")
    assert row["probability_label.dog"] > 0.5


def test_from_another_data_folder_commands_name_it_and_fail(tmp_path):
    for arguments in ["status", "--json"], ["export", "1", "-o", "-"]:
        ran = subprocess.run(
            [*COMMAND, *arguments], env={"DAV_DATA_DIR": str(tmp_path)}, capture_output=True, text=True
        )
        assert (ran.returncode, ran.stdout) == (1, "")
        assert str(tmp_path) in ran.stderr and "DAV_DATA_DIR" in ran.stderr and "connect" not in ran.stderr
