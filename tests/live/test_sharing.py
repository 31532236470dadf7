"""We share Label Studio's database with the people who work in it."""

import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import pairwise

import httpx
import pytest

from label_studio_dav.admin import connection
from label_studio_dav.admin.doctor import NO_WEBHOOKS, UNSAFE_SQLITE, diagnose
from label_studio_dav.pipeline import bulk, publish
from label_studio_dav.pipeline.context import holding
from label_studio_dav.studio import pace
from label_studio_dav.studio.client import Studio
from label_studio_dav.studio.results import PREFILL
from tests.live.harness import AS_IT_COMES, Service, choice, eventually, planted, second_studio
from tests.live.proxy import Proxy


@pytest.fixture(scope="module")
def plain(site, studio_python, tmp_path_factory):
    """A Label Studio as it comes, but for the one guard that keeps it from a local backend."""
    env = AS_IT_COMES | {"SSRF_PROTECTION_ENABLED": "true"}
    with second_studio(site, studio_python, tmp_path_factory.mktemp("plain"), env) as started:
        yield started


@pytest.fixture(scope="module")
def polling(plain, tmp_path_factory):
    with Service(plain, tmp_path_factory.mktemp("polling"), DAV_POLL_SECONDS="2") as service:
        yield service


@contextmanager
def another_writer(site):
    """Holds the database's write lock for the first second."""
    file = site.folder / "label_studio.sqlite3"
    with closing(sqlite3.connect(file, timeout=60, isolation_level=None, check_same_thread=False)) as database:
        database.execute("BEGIN IMMEDIATE")
        release = threading.Timer(1, database.rollback)
        release.start()
        yield
        release.join()


@contextmanager
def in_place_of_the_worker(service, project):
    while True:
        with holding(service.context, project.id) as run:
            if run is not None:
                yield run
                return


def test_an_import_survives_another_writer(site):
    project, (data, truth) = site.project(), planted(5)
    site.users(1)
    with another_writer(site):
        project.add(data, [[label] for label in truth])
    assert [len(task["annotations"]) for task in project.tasks().values()] == [1] * 5


def test_the_quick_start_needs_no_webhooks(plain, polling):
    project, (data, truth) = plain.project(), planted(2)
    ids = project.add(data, [[truth[0]], []])
    polling.connect(project, method="majority")
    assert plain.studio.webhooks(project.id) == []
    assert project.settings()["model_version"] == PREFILL
    found = diagnose(polling.context, project.id)
    assert [finding.problem for finding in found] == [UNSAFE_SQLITE.problem, NO_WEBHOOKS.problem]
    assert 'transaction_mode="IMMEDIATE"' in found[0].fix
    project.vote(ids[1], plain.users(1)[0], truth[1])
    polling.until(project, lambda: project.labels() == dict(zip(ids, truth, strict=True)))


def test_a_dropped_import_is_reported_until_its_tasks_are_gone(plain, polling):
    project, (data, _) = plain.project(), planted(3)
    polling.connect(project, method="majority")
    rows = [{"data": data[0]}, *({"data": each, "annotations": [{"result": choice("cat")}]} for each in data[1:])]
    # What the retry leaves: the file, and its tasks without their annotations.
    with in_place_of_the_worker(polling, project):
        url, files = f"{plain.url}/api/projects/{project.id}/import", {"file": ("export.json", json.dumps(rows))}
        httpx.post(url, files=files, headers=plain.studio.auth_headers(), timeout=60).raise_for_status()
        _, *lost = project.tasks().values()
        for task in lost:
            plain.call("DELETE", f"annotations/{task['annotations'][0]['id']}/")
    assert f"of an import, from task {lost[0]['id']} on" in "".join(polling.settle(project)["warnings"])
    for task in lost:
        plain.call("DELETE", f"tasks/{task['id']}/")
    assert polling.settle(project)["warnings"] == []


def test_an_import_that_recounts_a_large_project_waits_until_nobody_works_in_any(plain, polling, monkeypatch):
    project, other = plain.project(), plain.project()
    project.add(planted(2)[0])
    (task,) = other.add(planted(1)[0])
    polling.connect(project, method="majority")
    monkeypatch.setattr(pace, "LOOK_SECONDS", 0)
    monkeypatch.setattr(pace, "BROWSER_SECONDS", 0)
    monkeypatch.setattr(pace, "QUIET_SECONDS", 2)
    with in_place_of_the_worker(polling, project) as run:
        run.state.publishing.costs.bulk_per_task = 5
        assert eventually(lambda: bulk.import_size(run)) == bulk.IMPORT_ROWS
        other.vote(task, plain.users(1)[0], "cat")
        eventually(lambda: bulk.import_size(run) == 0)


def test_predictions_are_replaced_and_withdrawn_a_few_at_a_time(site, tmp_path, monkeypatch):
    data, truth = planted(120)
    project = site.project()
    ids = project.add(data, [[label] * 2 for label in truth])
    site.call("POST", "predictions/", {"task": ids[0], "model_version": "theirs", "result": choice("cat")})
    with Proxy(site.url) as api:
        with Service(site, tmp_path, LABEL_STUDIO_URL=api.url) as service:
            service.connect(project, method="majority")
        counts = [len(project.predictions())]

        def count(method, path, forward):
            reply = forward()
            if method != "GET":
                counts.append(len(project.predictions()))
            return reply

        api.fault = count
        monkeypatch.setattr(pace.Pace, "is_quiet", lambda _: True)
        monkeypatch.setattr(publish, "REPLACE_FROM", 10)
        stored = service.context.store.project(project.id)
        stored.outcomes.save([outcome | {"confidence": 0.5} for outcome in stored.outcomes.get(ids).values()])
        with in_place_of_the_worker(service, project) as run:
            while stored.tasks.backlog():
                publish.publish(run)
            run.save()
        assert {task: each["score"] for task, each in project.consensus().items()} == dict.fromkeys(ids, 0.5)
        assert len(counts) < 15
        connection.disconnect(service.context, project.id)
    assert [prediction["model_version"] for prediction in project.predictions()] == ["theirs"]
    assert max(before - after for before, after in pairwise(counts)) <= bulk.DELETE_TASKS


def test_disconnect_lets_somebody_submit_the_task_that_they_opened_prefilled(site, service):
    data, truth = planted(61)
    project = site.project()
    *_, task = project.add(data, [[label] * 3 for label in truth[:60]] + [[]])
    service.connect(project, blind_share=0)
    site.call("GET", f"projects/{project.id}/next/")
    (offered,) = project.predictions(PREFILL)
    with ThreadPoolExecutor(1) as pool, pytest.MonkeyPatch.context() as patch:
        patch.setattr(pace.Pace, "is_quiet", lambda _: False)
        leaving = pool.submit(connection.disconnect, service.context, project.id)
        eventually(lambda: not project.consensus())
        with pytest.raises(TimeoutError):
            leaving.result(1)
        project.vote(task, site.users(1)[0], offered["result"], parent_prediction=offered["id"])
        leaving.result()
    assert project.predictions() == []


def test_a_hosted_edition_may_refuse_the_members_and_calls_that_come_too_fast(site):
    refusals = {"/api/users/": [403], "/api/current-user/whoami": [429]}

    def refuse(method, path, forward):
        return httpx.Response(refusals[path].pop(), json={}) if refusals.get(path) else forward()

    with Proxy(site.url) as api:
        api.fault, studio = refuse, Studio(api.url, site.token)
        assert studio.users() == {}
        assert studio.call("GET", "current-user/whoami")["email"] == site.email
