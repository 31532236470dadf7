"""The console and the commands say a thing once, and say it alike. The annotators are simulated."""

import re
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from label_studio_dav.admin import connection
from label_studio_dav.cli import app
from label_studio_dav.pipeline.audit_sample import draw
from label_studio_dav.pipeline.context import holding
from label_studio_dav.pipeline.state import State
from label_studio_dav.reports.status import project_status
from tests.live.harness import PETS, choice, choices_config
from tests.pipeline.projects import BORN, annotation, task, voted
from tests.web.console import Console, hidden, words

DAY = '<DateTime name="day" toName="item"/>'
DATED = {"from_name": "day", "type": "datetime", "value": {"datetime": "2026-01-01"}}


@pytest.mark.parametrize(
    ("config", "result"),
    [
        (choices_config(more=DAY), choice("cat")),
        (choices_config(more=DAY), [*choice("cat"), DATED]),
        (f'<View><Text name="item" value="$item"/>{DAY}</View>', [DATED]),
    ],
    ids=["unused", "used", "alone"],
)
def test_a_control_that_cannot_be_merged_gets_one_warning(tmp_path, config, result):
    console = Console(tmp_path, [task(1, [annotation(1, result)])], config, prefill=False)
    (warning,) = project_status(console.stored)["warnings"]
    assert "'day'" in warning


def test_a_deleted_project_does_not_seem_to_be_syncing(tmp_path):
    console = Console(tmp_path, [voted(1, ["cat"])])
    assert "Last sync" in console.client.get("/console/").text
    with holding(console.context, 1) as run:
        run.state.project.missing = True
        run.state.sync.cursor = datetime.now(UTC)
        run.state.connected = False
        run.save()
    for page in console.client.get("/console/").text, console.get("/health"):
        assert "Stopped syncing" in page and "Last sync" not in page


def test_disconnect_gives_no_count_of_predictions_that_it_has_not_read(tmp_path, monkeypatch):
    console = Console(tmp_path, [voted(1, ["cat"])])
    is_done = iter([False, True])
    monkeypatch.setattr(connection, "withdraw", lambda _: next(is_done))
    for name in ("_remove_backend", "read_project", "read_backend", "restore_overlap", "remove_tabs"):
        monkeypatch.setattr(connection, name, lambda *_: None)
    console.context.studio = SimpleNamespace()
    said = []
    connection.disconnect(console.context, 1, report_progress=said.append)
    assert said == ["Deleting our predictions"]


@pytest.mark.parametrize(
    ("votes", "expected"),
    [(3, "which is 1 over (50.00 in money), so nothing is saved yet"), (2, "and 29 (35.00 over in money) that")],
)
def test_status_shows_no_negative_saving(tmp_path, votes, expected):
    tasks = [voted(n, [PETS[n % 3]] * votes) for n in range(30)]
    console = Console(tmp_path, tasks, price_per_vote=0.5, price_per_review=50)
    console.stored.reviews.decide(0, BORN, {"label": PETS[0]}, {})
    assert expected in CliRunner().invoke(app, ["status"], env={"DAV_DATA_DIR": str(tmp_path)}).output


def test_the_overview_the_audit_tab_and_the_report_advise_the_same_top_up(tmp_path):
    console = Console(tmp_path, [voted(n, [PETS[n % 3]] * 3, is_labeled=True) for n in range(400)], audit_size=0)
    for number in draw(console.stored, State.load(console.stored), 30):
        console.stored.reviews.decide(number, BORN, {"label": PETS[number % 3]}, {})
    with holding(console.context, 1) as run:
        run.state.sync.scan_after = None
        run.save()
    console.work(refit=True)
    overview = console.ready("/")
    assert "Add more tasks to the audit" in words(overview)
    console.post("/report")
    console.work()
    (advised,) = re.findall(r"udit (?:about )?(\d+) more tasks", words(console.get("/export")))
    assert hidden(overview, "size") == hidden(console.get("/audit"), "size") == advised
