"""What goes wrong between us and a real Label Studio is described truly, and clears with its cause.

The passes run in this process, one at a time, so that each test decides what happens between them.
"""

import json
import sqlite3
import threading
from contextlib import closing, contextmanager

import httpx
import pytest
import waitress

from label_studio_dav.admin import connection
from label_studio_dav.admin.doctor import diagnose
from label_studio_dav.errors import InputError
from label_studio_dav.jobs.runner import run_and_wait, run_job
from label_studio_dav.jobs.scheduler import Scheduler
from label_studio_dav.pipeline.context import Context
from label_studio_dav.reports.status import project_status
from label_studio_dav.settings import Environment
from label_studio_dav.store.jobs import DISCONNECT, JobKey
from label_studio_dav.studio.client import StudioError
from label_studio_dav.web.app import create_app
from tests.live.harness import choice, choices_config, eventually, planted
from tests.live.proxy import Proxy
from tests.web.test_protocol import NoWorkers

DATA, TRUTH = planted(3)
SIZE = '<Choices name="size" toName="item"><Choice value="small"/><Choice value="large"/></Choices>'


class Rig:
    """The server, with a proxy on each side of it, and a connected project."""

    def __init__(self, site, context, api, hooks, config):
        self.site, self.context, self.api, self.hooks = site, context, api, hooks
        self.project = site.project(config)
        self.id = self.project.id
        self.tasks = self.project.add(DATA, [[label] for label in TRUTH])
        self.connect(method="majority")

    def connect(self, **settings):
        notes = connection.connect(self.context, self.id, self.hooks.url, settings)
        self.work()
        return notes

    def status(self):
        return project_status(self.context.store.project(self.id))

    def run_due(self):
        jobs = self.context.store.jobs
        for key in [*jobs.due(passes=False), *jobs.due(passes=True)]:
            run_job(self.context, key)
        return self.status()

    def work(self):
        """The status, once everything has been read and nothing is left that can be done."""
        self.context.store.request([(self.id, "settings")])
        return eventually(lambda: (now := self.run_due())["activity"] not in ("waiting", "working") and now)

    def backend(self):
        (backend,) = self.site.studio.backends(self.id)
        return backend

    def save_on_model_page(self, **settings):
        body = {"project": self.id, "url": self.backend()["url"], "extra_params": json.dumps(settings)}
        self.site.call("PATCH", f"ml/{self.backend()['id']}", body)

    def disconnect(self):
        return run_and_wait(self.context, JobKey(self.id, DISCONNECT), {"keep_predictions": False}, lambda _: None)

    def leftovers(self):
        tabs = [view["data"]["title"] for view in self.site.call("GET", "dm/views/", project=self.id)]
        studio = self.site.studio
        return self.project.predictions() + studio.backends(self.id) + studio.webhooks(self.id) + tabs[1:]

    @contextmanager
    def health_check_under_way(self):
        """Label Studio has read the backend's row, and saves it once the block is over, or after 3 s at the latest."""
        arrived, go_on = threading.Event(), threading.Event()

        def hold(method, path, forward):
            if path.endswith("/setup") and not arrived.is_set():
                arrived.set()
                go_on.wait(60)
            return forward()

        self.hooks.fault = hold
        check = threading.Thread(target=self.site.studio.backends, args=[self.id])
        check.start()
        assert arrived.wait(60)
        yield
        go_on.set()
        check.join()


@contextmanager
def rigged(site, folder, token=None, config=None):
    with Proxy(site.url) as api:
        given = {"studio_url": api.url, "studio_token": token or site.token, "data_dir": folder, "database_url": None}
        context = Context(Environment(**given, text_model="none"))
        scheduler = Scheduler(context, NoWorkers())
        server = waitress.create_server(create_app(context, scheduler), host="127.0.0.1", port=0)
        threading.Thread(target=server.run, daemon=True).start()
        scheduler.start()
        try:
            with Proxy(f"http://127.0.0.1:{server.effective_port}") as hooks:
                yield Rig(site, context, api, hooks, config)
        finally:
            scheduler.stop()
            server.task_dispatcher.shutdown()


@pytest.fixture
def rig(site, tmp_path):
    with rigged(site, tmp_path) as started:
        yield started


@pytest.mark.parametrize("kind", ["legacy", "personal"])
def test_an_idle_backend_causes_no_write_to_label_studios_database(site, tmp_path, clock, kind):
    token = site.token if kind == "legacy" else site.sign_up().call("POST", "token/")["token"]
    with rigged(site, tmp_path, token) as rig:
        connection.configure(rig.context, rig.id, {"budget": "steer"})
        rig.work()
        calls = []
        rig.api.fault = lambda method, path, forward: calls.append(path) or forward()
        with closing(sqlite3.connect(f"file:{site.folder}/label_studio.sqlite3?mode=ro", uri=True)) as database:
            before = database.execute("PRAGMA data_version").fetchone()
            for pause in (30, 30, 4000):  # polls, and then the hourly full read
                clock.advance(pause)
                rig.context.studio.auth_headers(refresh=True)
                assert rig.run_due()["synced_at"] > clock() - 29
            assert database.execute("PRAGMA data_version").fetchone() == before, calls
            rig.backend()  # the route that does write, to show that a write would be seen
            assert database.execute("PRAGMA data_version").fetchone() != before


def test_a_vote_is_found_after_the_clock_is_set_back(rig, clock):
    """The proxy dates Label Studio's replies by this process's clock, so both clocks go back."""
    rig.hooks.fault = lambda *_: None
    clock.advance(3600)
    rig.work()
    clock.advance(-3600)
    for user in rig.site.users(3):
        rig.project.vote(rig.tasks[0], user, "cat")
    rig.run_due()
    clock.advance(30)
    rig.run_due()
    assert rig.project.labels()[rig.tasks[0]] == "cat" != TRUTH[0]


def test_a_refusal_clears_when_the_value_is_put_back(rig):
    with pytest.raises(StudioError, match="400"):
        rig.save_on_model_page(method="majorty")
    eventually(lambda: "'majorty'" in "".join(rig.status()["warnings"]))
    rig.save_on_model_page(method="majority")
    eventually(lambda: not rig.status()["warnings"], 10)


def test_settings_that_a_config_edit_breaks_are_an_error_until_it_is_taken_back(site, tmp_path):
    with rigged(site, tmp_path, config=choices_config(more=SIZE)) as rig:
        connection.configure(rig.context, rig.id, {"methods": {"size": "majority"}})
        rig.work()
        rig.project.change(label_config=choices_config())
        rig.backend()
        assert "methods names 'size'" in rig.work()["error"]
        rig.project.change(label_config=choices_config(more=SIZE))
        status = rig.work()
        assert (status["activity"], status["warnings"]) == ("current", [])


def test_names_that_the_project_lacks_are_refused_wherever_they_are_saved(rig):
    rig.site.call("POST", "predictions/", {"task": rig.tasks[0], "model_version": "bert-2", "result": choice("cat")})
    slips = {
        "'itme', which no task has. The project has 'item'": {"fields": ["itme"]},
        "'item.x9', which no task has": {"fields": ["item.x9"]},
        "no prediction has that version. The project has 'bert-2'": {"model_version": "bert-3"},
        "'lable', which no control or annotation has": {"leave_out": ["lable"]},
    }
    for cause, settings in slips.items():
        with pytest.raises(InputError, match=cause):
            connection.configure(rig.context, rig.id, settings)
        with pytest.raises(StudioError, match="400"):
            rig.save_on_model_page(**settings)
        eventually(lambda cause=cause: cause in "".join(rig.status()["warnings"]))
    rig.save_on_model_page(fields=["item.x0"], model_version="bert-2")
    status = rig.work()
    assert (status["activity"], status["settings"]["fields"], status["warnings"]) == ("current", ["item.x0"], [])

    rig.site.call("DELETE", f"predictions/{rig.project.predictions('bert')[0]['id']}/")
    assert "No prediction has the version 'bert-2'" in rig.work()["warnings"][0]


def test_a_disconnect_that_meets_an_outage_goes_on_by_itself(rig, clock):
    rig.api.fault = lambda method, path, forward: httpx.Response(503, json={}) if "views" in path else forward()
    assert "503" in rig.disconnect()
    status = rig.run_due()
    assert (status["activity"], "continues once this is solved" in status["error"]) == ("failing", True)
    rig.api.fault = None
    clock.advance(20)
    status = rig.run_due()
    assert (status["activity"], status["error"], rig.leftovers()) == ("disconnected", None, [])


def test_connecting_calls_off_a_disconnect_that_is_held_up(rig, clock):
    rig.api.fault = lambda method, path, forward: httpx.Response(503, json={}) if method == "DELETE" else forward()
    assert "503" in rig.disconnect()
    rig.api.fault = None
    rig.connect()
    clock.advance(20)
    status = rig.work()
    assert (status["activity"], status["settings"]["method"]) == ("current", "majority")


def test_a_deleted_project_stays_listed_until_it_is_disconnected(rig):
    rig.api.fault = lambda *_: httpx.Response(404, json={})  # as for a token of another organisation
    assert rig.work()["activity"] == "detached"
    rig.api.fault = None
    assert rig.work()["activity"] == "current"

    rig.site.call("DELETE", f"projects/{rig.id}/")
    assert "no longer has this project" in rig.work()["error"]
    assert rig.disconnect() is None
    status = rig.run_due()
    assert (status["activity"], status["error"], status["tasks"]) == ("disconnected", None, 0)


def test_a_project_whose_model_was_removed_can_be_cleaned_up(rig):
    rig.site.call("DELETE", f"ml/{rig.backend()['id']}")
    status = rig.work()
    assert (status["activity"], "model was removed" in status["error"]) == ("detached", True)
    assert status["error"] in [finding.problem for finding in diagnose(rig.context)]
    assert rig.leftovers()
    assert rig.disconnect() is None
    assert (rig.run_due()["activity"], rig.leftovers()) == ("disconnected", [])


def test_settings_survive_a_reconnect_where_they_still_fit(rig):
    theirs = {"task": rig.tasks[0], "model_version": "bert-2", "result": choice("cat")}
    theirs = rig.site.call("POST", "predictions/", theirs)
    rig.save_on_model_page(method="majority", min_votes=7, max_votes=9, model_version="bert-2")
    rig.disconnect()
    rig.site.call("DELETE", f"predictions/{theirs['id']}/")
    assert "back at their defaults: model_version" in rig.connect(prefill=False)[1]
    expected = {"method": "majority", "min_votes": 7, "max_votes": 9, "prefill": False}
    assert json.loads(rig.backend()["extra_params"]) == expected

    backend = rig.backend()
    rig.site.call("DELETE", f"ml/{backend['id']}")
    rig.site.call("POST", "ml/", {"project": rig.id, "url": backend["url"], "title": backend["title"]})
    assert expected.items() <= rig.work()["settings"].items()
    assert json.loads(rig.backend()["extra_params"]) == expected


def test_a_health_check_cannot_undo_a_save_but_a_person_can(rig, clock):
    with rig.health_check_under_way():
        connection.configure(rig.context, rig.id, {"max_votes": 4})
    assert rig.work()["settings"]["max_votes"] == 4
    assert "max_votes" in rig.backend()["extra_params"]

    clock.advance(30)
    rig.run_due()
    rig.save_on_model_page(method="majority")
    assert rig.work()["settings"]["max_votes"] == 5


def test_a_health_check_cannot_undo_a_disconnect(rig):
    with rig.health_check_under_way():
        connection.disconnect(rig.context, rig.id)
    eventually(lambda: rig.run_due() and not rig.leftovers(), 20)
    assert rig.work()["activity"] == "disconnected"
