"""Health that needs no Label Studio: the store, the worker and the clock go wrong, and then right again."""

import resource
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import pytest

from label_studio_dav.admin import rules
from label_studio_dav.admin.doctor import diagnose
from label_studio_dav.errors import DavError
from label_studio_dav.jobs import registry
from label_studio_dav.jobs.registry import JobType
from label_studio_dav.jobs.runner import run_job
from label_studio_dav.local.processes import free_port
from label_studio_dav.local.service import LocalService
from label_studio_dav.pipeline.backend import Save
from label_studio_dav.pipeline.context import holding
from label_studio_dav.pipeline.cycle import take_requests
from label_studio_dav.reports.status import project_status
from label_studio_dav.store.jobs import LEASE_SECONDS, PASS, JobKey
from tests.live.harness import COMMAND, PETS, choices_config, eventually, planted
from tests.pipeline.projects import voted
from tests.store.jobs import fail_a_pass
from tests.web.console import Console, words
from tests.web.test_protocol import Server


@pytest.fixture
def console(tmp_path):
    data, truth = planted(30)
    return Console(tmp_path, [voted(n, [truth[n], truth[n], PETS[n % 3]], data[n]) for n in range(30)])


def shown(console):
    status = project_status(console.stored)
    return f"{status['activity']}: {status['error']}"


def offline_service(folder):
    """Its Label Studio is a port on which nothing listens."""
    return LocalService(f"http://127.0.0.1:{free_port()}", "unused", folder)


def test_a_crash_loop_shows_as_failing_until_a_pass_gets_through(console, clock, monkeypatch):
    def hungry(context, lease):
        raise MemoryError

    console.context.store.request([(1, "tasks")])
    monkeypatch.setitem(registry.JOBS, PASS, JobType(hungry, retry=True))
    for _ in range(2):
        run_job(console.context, JobKey(1))
        clock.advance(LEASE_SECONDS + 1)
    assert shown(console).startswith("failing: The worker has died 2 times")
    assert not console.context.store.jobs.due(passes=True)
    assert "The next attempt is within 1 minute" in words(console.get("/health"))

    monkeypatch.setitem(registry.JOBS, PASS, JobType(lambda *_: None, retry=True))
    console.post("/retry")
    run_job(console.context, JobKey(1))
    assert project_status(console.stored)["error"] is None


def test_a_project_that_no_worker_comes_to_is_failing(console, clock):
    clock.advance(600)
    console.context.store.request([(1, "tasks")])
    assert shown(console) == "waiting: None"
    clock.advance(130)
    assert shown(console).startswith("failing: No worker has come for 2 minutes")
    console.work()
    assert project_status(console.stored)["error"] is None


def test_a_full_disk_is_named_for_as_long_as_it_is_full(console, monkeypatch):
    with monkeypatch.context() as patch:
        full = shutil.disk_usage(".")._replace(free=0)
        patch.setattr(shutil, "disk_usage", lambda _: full)
        assert shown(console).startswith("failing: The store at")
        assert "its disk is full. Free some space" in str(diagnose(console.context, 1)[0])
        assert "its disk is full" in console.get("/doctor")
    assert project_status(console.stored)["error"] is None


@contextmanager
def no_file_can_be_written():
    """As under a quota, which the disk's free space does not show."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_store_that_takes_no_writes_is_named_once_work_is_late(console, clock):
    console.context.store.request([(1, "tasks")])
    clock.advance(5)
    with no_file_can_be_written():
        said, findings = shown(console), diagnose(console.context, 1)
    assert said.startswith("failing: The store at")
    assert "free space" in str(findings[0])
    assert shown(console) == "waiting: None"


@pytest.mark.parametrize(("command", "damaged_from"), [("status", 0), ("serve", 200), ("doctor", 120_000)])
def test_a_damaged_store_is_one_line_with_a_way_out(console, tmp_path, command, damaged_from):
    console.context.store.database.engine.dispose()
    file = tmp_path / "store.sqlite3"
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    file.write_bytes(file.read_bytes()[:damaged_from].ljust(file.stat().st_size, b"x"))
    done = subprocess.run([*COMMAND, command], env=offline_service(tmp_path).env, capture_output=True, text=True)
    (line,) = (done.stdout + done.stderr).splitlines()
    assert (done.returncode, "It is damaged" in line, "restore a backup" in line) == (1, True, True)


def test_the_states_times_follow_a_clock_that_is_set_back(console, clock):
    with holding(console.context, 1) as run:
        run.state.backend.read_at, run.state.sync.importing_until = clock(), clock() + 3
        run.save()
    clock.advance(-3600)
    with holding(console.context, 1) as run:
        assert run.state.backend.read_at <= clock()
        assert run.state.fit.finished_at <= clock()
        assert run.state.sync.importing_until <= clock() + 3


def test_start_training_outlasts_a_store_error(tmp_path, monkeypatch):
    server, errors = Server(tmp_path), [DavError("The store cannot be used.")]
    store, request = server.context.store, server.context.store.request

    def failing_once(wishes):
        if errors:
            raise errors.pop()
        request(wishes)

    monkeypatch.setattr(store, "request", failing_once)
    server.post("webhook", action="START_TRAINING", project={"id": 1})
    server.scheduler.start()
    eventually(lambda: not errors)
    server.scheduler.stop()
    assert [request.what for request in store.project(1).requests()] == ["everything"]


@pytest.mark.parametrize(("webhooks", "stays"), [(False, False), (True, True)], ids=["a save", "annotators"])
def test_a_refusal_ends_with_the_next_save_and_not_with_the_next_task(tmp_path, clock, webhooks, stays):
    server = Server(tmp_path)

    def setup(extra_params):
        server.post("setup", project="1.17", schema=choices_config(), extra_params=extra_params)

    def is_shown():
        return any("were refused" in each for each in project_status(server.context.store.project(1))["warnings"])

    server.scheduler.start()
    setup('{"alpha0": "much"}')
    eventually(is_shown)
    for _ in range(3):
        setup('{"blind_share": 0}')
        if webhooks:
            server.post("webhook", action="ANNOTATION_CREATED", project={"id": 1})
    server.scheduler.stop()
    assert is_shown() == stays
    clock.advance(3600)
    assert not is_shown()


def test_a_preview_is_never_shown_as_final_once_it_is_stale(console):
    path = "/settings/alpha0?alpha0=2"
    assert "would change" in console.ready(path)

    # Saved, and not yet read back by the worker.
    Save(created_at="", written={"url": "", "extra_params": '{"target_accuracy": 0.9}'}).store(console.stored)
    assert "would change" not in console.get(path) + console.get("/settings")
    console.stored.put(last_save=None)

    # Taken in by the worker, and not yet fitted.
    rules.exclude(console.context, 1, "3")
    with holding(console.context, 1) as run:
        take_requests(run)
    assert "would change" not in console.get(path)
    assert "would change" in console.ready(path)

    # Votes have come, and the worker is failing.
    console.stored.tasks.mark([1], dirty=True)
    fail_a_pass(console.context, "Label Studio refused the token.")
    said = words(console.get(path))
    assert "before the latest votes" in said
    assert "out of date" in said


def test_secrets_are_printed_on_the_first_start_and_on_request(tmp_path):
    def printed():
        eventually(lambda: "label-studio-dav secrets" in service.log.read_text())
        return service.log.read_text()

    with offline_service(tmp_path) as service:
        secrets = service.context.secret, service.context.store.secret("console")
        assert all(secret in printed() for secret in secrets)
        service.server.terminate()
        service.server.wait()
        service.log.unlink()
        service.start()
        assert not any(secret in printed() for secret in secrets)
    asked = subprocess.run([*COMMAND, "secrets"], env=service.env, capture_output=True, text=True).stdout
    assert all(secret in asked for secret in secrets)
