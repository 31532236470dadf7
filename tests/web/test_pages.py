"""The console's other pages, and the background jobs behind them."""

import io

import pandas as pd
import pytest

from label_studio_dav.admin import rules
from label_studio_dav.jobs import registry
from label_studio_dav.pipeline.state import State
from label_studio_dav.store.jobs import JobKey
from label_studio_dav.store.lease import leased
from label_studio_dav.studio.rules import name_chain
from tests.live.harness import PETS, planted
from tests.pipeline.projects import annotation, task, voted
from tests.store.jobs import fail_a_pass
from tests.web.console import PROJECT, Console, words
from tests.web.mixed import CONFIG, CONTROLS, mixed_task

PAGES = ("/", "/differences", "/review", "/audit", "/decisions", "/annotators", "/annotators/1", "/compare", "/export")
PAGES += ("/settings", "/settings/alpha0?alpha0=2", "/settings/labels", "/health")


@pytest.fixture
def console(tmp_path):
    data, truth = planted(45)
    return Console(tmp_path, [voted(n, [truth[n], truth[n], PETS[n % 3]], data[n]) for n in range(45)])


@pytest.mark.parametrize("config", [None, "<View/>", CONFIG], ids=["choices", "no control", "mixed"])
def test_every_page_of_an_empty_project(tmp_path, config):
    console = Console(tmp_path, [], config)
    for path in PAGES[:7] + PAGES[8:]:
        said = words(console.ready(path))
        assert not any(word in said for word in ("A fault", "None%", "nan", "Working out")), (path, said)


def test_every_control_of_a_mixed_project_has_its_pages(tmp_path):
    console = Console(tmp_path, [voted(n, *mixed_task(n)[::-1]) for n in range(12)], CONFIG, fields=["text"])
    console.ready("/")
    for name in CONTROLS:
        assert "Krippendorff's alpha" in words(console.get(f"/?control={name}"))
        assert "3 annotators" in words(console.get(f"/annotators?control={name}"))
        assert "Agreement with colleagues" in console.get(f"/annotators/1?control={name}")
    console.post("/compare?control=caption")
    assert "rover" in console.ready("/compare?control=caption")
    assert "Run the comparison" in console.get("/compare?control=label")
    assert "would change" in console.ready("/settings/alpha0?alpha0=2")


def test_the_report_is_made_when_somebody_looks_and_again_once_it_is_stale(console):
    queue = console.context.store.jobs
    assert not queue.due(passes=False)
    assert "Working out the figures" in console.get("/")
    console.work()
    assert "Krippendorff" in console.get("/")
    assert not queue.due(passes=False)
    console.post("/annotators/3/exclude")
    assert "1.00 Krippendorff's alpha" in words(console.ready("/"))


def test_a_fault_in_a_job_is_shown_and_stops_nothing_else(console, monkeypatch):
    def broken(*_):
        raise KeyError("task content")

    monkeypatch.setattr(registry, "project_report", broken)
    page = console.ready("/")
    assert "A fault in label-studio-dav (KeyError)" in page
    assert "task content" not in page
    assert not console.context.store.jobs.due(passes=False)
    assert console.stored.job().error is None


def test_a_job_that_kills_its_worker_is_given_up(console, clock):
    console.post("/export", format="csv")
    for _ in range(2):
        assert console.context.store.jobs.take(JobKey(1, "export"), "killed")
        clock.advance(60)
    assert "The worker has died 2 times" in console.ready("/export")
    console.post("/export", format="csv")
    assert "45 tasks" in console.ready("/export")
    assert len(pd.read_csv(io.BytesIO(console.client.get(f"{PROJECT}/export/file").data))) == 45


def test_what_is_asked_while_a_job_runs_is_not_lost(console):
    console.post("/export", format="csv")
    with leased(console.context.store.jobs, JobKey(1, "export")) as lease:
        console.post("/export", format="jsonl")
        assert not console.context.store.jobs.due(passes=False)
        lease.succeed()
    assert "labels.jsonl" in console.ready("/export")


def test_the_replay_has_a_chart_and_a_table(console):
    console.post("/replay")
    assert "Majority, overlap 1" in console.ready("/")
    assert console.client.get(f"{PROJECT}/replay.svg").text.startswith("<svg")


def test_a_period_of_work_is_excluded_reversibly(tmp_path):
    days = [annotation(1, "cat", updated_at=f"2026-03-0{day}T23:59:00Z") for day in (1, 2, 3, 4)]
    console = Console(tmp_path, [task(n, [day, annotation(2, "cat")]) for n, day in enumerate(days)])
    period = {"start": "2026-03-02", "end": "2026-03-03"}
    assert "before it starts" in console.post("/annotators/1/exclude", start="2026-03-04", end="2026-03-01").text
    assert "is not a date" in console.post("/annotators/1/exclude", start="March").text
    for change, votes in (("exclude", [2, 1, 1, 2]), ("include", [2, 2, 2, 2])):
        console.post(f"/annotators/1/{change}", **period)
        console.work()
        assert [console.outcome(n)["votes"] for n in range(4)] == votes


def test_a_renamed_label_is_reported_and_can_be_mapped(tmp_path):
    console = Console(tmp_path, [voted(1, ["Cat", "Cat", "dog"])])
    assert "2 annotations with the label “Cat”" in console.ready("/settings/labels")
    assert "has no label" in console.post("/settings/labels", control="label", old="Cat", new="lion").text
    for form, label in (({"new": "cat"}, "cat"), ({}, "dog")):
        console.post("/settings/labels", control="label", old="Cat", **form)
        console.work()
        assert console.outcome(1)["answers"]["label"]["answer"] == label


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([("kitten", "cat"), ("cat", "dog")], {"kitten": "dog", "cat": "dog"}),
        ([("cat", "dog"), ("kitten", "cat")], {"kitten": "dog", "cat": "dog"}),
        ([("cat", "dog"), ("dog", "cat")], {"dog": "cat"}),
    ],
)
def test_renames_chain_and_never_loop(tmp_path, steps, expected):
    console = Console(tmp_path)
    for old, new in steps:
        rules.rename(console.context, 1, "label", old, new)
    renames = console.stored.get("rules")["renames"]["label"]
    assert {old: name_chain(renames, old)[-1] for old in renames} == expected


def test_a_bad_weight_is_named(console):
    for value in ("-1", "nan", "heavy"):
        assert "“α₀” cannot be" in console.post("/settings/alpha0", alpha0=value).text
    assert "would change" in console.ready("/settings/alpha0?alpha0=0.25")
    assert console.stored.get("refused") is None


def test_a_project_that_is_failing_or_unknown_says_so(console):
    state = State.load(console.stored)
    state.sync.mirrored = False
    fail_a_pass(console.context, "Label Studio refused the token.")
    console.stored.put(state=state.model_dump(mode="json"))
    for page in (
        console.client.get("/console/").text,
        console.get("/"),
        console.get("/review"),
        console.get("/health"),
    ):
        assert "Label Studio refused the token." in page
    assert "Project 7 is not connected" in console.client.get("/console/projects/7/").text
