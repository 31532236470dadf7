"""A store that release 0.1.0 wrote opens whole, on both databases. Never edit its files to make this pass.

`release_0_1` holds every row of such a store, and what that release's `status --json` and `export` made of it. It ran
against Label Studio under `budget=steer`, on 16 tasks with four simulated annotators. In its console, `kitten` was
mapped to `cat`, annotator 5 was excluded and annotator 4 for one month, two tasks were decided, and three of an audit's
four. An export was made. Then the service was stopped, with a comparison and a Start Training still waiting.
"""

import io
import json
from pathlib import Path

import pandas as pd
import pytest
from alembic import command, config
from sqlalchemy import LargeBinary, MetaData, insert

import label_studio_dav.store
from label_studio_dav.pipeline.context import Context, holding
from label_studio_dav.pipeline.rules import stored_rules
from label_studio_dav.pipeline.steer import plan
from label_studio_dav.reports.status import project_status
from label_studio_dav.settings import Environment
from label_studio_dav.store.connection import Database
from tests.web.console import PROJECT, Console, words
from tests.web.test_pages import PAGES

FILES = Path(__file__).with_name("release_0_1")
(STATUS,) = json.loads((FILES / "status.json").read_text())["projects"]
LABELS = pd.read_csv(FILES / "labels.csv")


def write_released_store(url):
    database, settings, tables = Database(url), config.Config(), MetaData()
    settings.set_main_option("script_location", str(Path(label_studio_dav.store.__file__).with_name("migrations")))
    with database.writing() as connection:
        settings.attributes["connection"] = connection
        command.upgrade(settings, "0001")
        tables.reflect(connection)
        for line in map(json.loads, (FILES / "store.jsonl").read_text().splitlines()):
            table = tables.tables[line["table"]]
            row = {name: stored_form(value, table.c[name]) for name, value in line["row"].items()}
            row.pop("id" if table.name == "requests" else "", None)  # which PostgreSQL's sequence must give
            connection.execute(insert(table).values(row))
    database.engine.dispose()


def stored_form(value, column):
    if isinstance(column.type, LargeBinary):
        return value.encode()
    return json.dumps(value) if isinstance(value, dict | list) else value


@pytest.fixture
def console(url):
    write_released_store(url)
    return Console.of(Context(Environment(database_url=url, studio_token="unused", text_model="none")))


def download(console):
    return pd.read_csv(io.BytesIO(console.client.get(f"{PROJECT}/export/file").data))


def test_it_shows_what_it_showed_before_any_worker_has_come(console):
    store = console.context.store
    assert (console.context.secret, store.secret("console")) == ("backend-of-this-fixture", "console-of-this-fixture")
    status = project_status(console.stored)
    for name in ("title", "connected", "error", "tasks", "annotations", "settled", "open", "disputed"):
        assert status[name] == STATUS[name], name
    for name in ("budget", "target_accuracy", "price_per_vote"):
        assert status["settings"][name] == STATUS["settings"][name]
    assert [status["audit"][name] for name in ("drawn", "reviewed")] == [4, 3]
    for path in PAGES:
        assert "A fault" not in words(console.get(path)), path
    assert download(console).equals(LABELS)


def test_the_leads_work_and_the_waiting_work_come_through_a_refit(console):
    assert console.context.store.jobs.due(passes=True)
    console.work()
    assert project_status(console.stored)["fits"] > STATUS["fits"]
    assert [project_status(console.stored)["audit"][name] for name in ("drawn", "reviewed", "right")] == [4, 3, 2]
    assert "Same label as" in console.get("/compare")
    console.post("/export", format="csv")
    console.work()
    # `votes` shows the exclusions, and `label` the rename and the decisions, two of which go against every vote.
    columns = ["task", "item", "label", "votes", "source"]
    voted = LABELS["source"] != "model"
    assert download(console)[voted][columns].equals(LABELS[voted][columns])
    rules = stored_rules(*console.context.connected(1))
    assert [list(rule.values()) for rule in rules["exclusions"]] == [
        ["5", None, None],
        ["4", "2020-03-01", "2020-03-31"],
    ]
    assert "Task #7" in words(console.get("/audit"))
    assert list(console.stored.reviews.decisions()) == [9, 1, 16, 12, 4]
    for path in PAGES:
        assert "A fault" not in words(console.ready(path)), path


def test_its_steered_tasks_would_be_handed_back(console):
    tasks = [task for page in console.stored.tasks.pages() for task in page]
    overlaps = {task["id"]: task["overlap"] for task in tasks}
    assert set(overlaps.values()) == {0, 1, 2, 3, 4}
    console.work()
    with holding(console.context, 1) as run:
        assert run.state.queue.steered
        overlaps |= {move.task: move.overlap for move in plan(run, steering=False)}
    assert set(overlaps.values()) == {3}
