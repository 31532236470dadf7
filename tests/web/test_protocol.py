import pytest

from label_studio_dav.jobs.scheduler import Scheduler
from label_studio_dav.pipeline.state import digest
from label_studio_dav.reports.status import project_status
from label_studio_dav.web.app import create_app
from tests.live.harness import choices_config, planted
from tests.pipeline.projects import BORN, context_in, fitted, voted

DATA, TRUTH = planted(100)


class NoWorkers:
    """A queue whose workers are all away, so that what is asked for stays in the store."""

    def wake(self, projects):
        pass

    def close(self):
        pass


class Server:
    def __init__(self, folder):
        self.context = context_in(folder)
        tasks = [voted(n, [TRUTH[n]] * 3 * (n < 80), DATA[n]) for n in range(100)]
        with fitted(self.context, tasks, blind_share=0) as run:
            run.state.backend.seen_params = [digest('{"blind_share": 0}')]
            run.save()
        self.scheduler = Scheduler(self.context, NoWorkers())
        self.client = create_app(self.context, self.scheduler).test_client()

    def post(self, path, **body):
        return self.client.post(f"/{self.context.secret}/{path}", json=body)

    def requests(self):
        self.scheduler.start()
        self.scheduler.stop()
        return sorted(request.what for request in self.context.store.project(1).requests())


@pytest.fixture
def server(tmp_path):
    return Server(tmp_path)


def test_nothing_but_health_answers_without_the_secret(server):
    assert server.client.get("/health").json == {"status": "UP"}
    for prefix in ("", "/" + "0" * 32):
        for path in ("setup", "predict", "webhook", "versions"):
            assert (
                server.client.open(f"{prefix}/{path}", method="GET" if path == "versions" else "POST").status_code
                == 404
            )
    assert server.client.get(f"/{server.context.secret}/versions").json == {"versions": ["dav-prefill"]}


def test_a_burst_of_webhooks_makes_one_request(server):
    for _ in range(8):
        assert server.post("webhook", action="ANNOTATION_CREATED", project={"id": 1}).status_code == 200
    server.post("webhook", action="TASKS_CREATED", project={"id": 2})
    server.post("webhook", action="START_TRAINING", project={"id": 1})
    assert server.requests() == ["everything", "tasks"]
    assert server.context.store.projects() == [1]


@pytest.mark.parametrize("body", [{}, {"tasks": ["x" * 2**21], "project": {"id": 1}}], ids=["no payload", "huge"])
def test_a_webhook_that_we_do_not_read_is_a_hint_for_all(server, body):
    assert server.post("webhook", **body).status_code == 200
    assert server.requests() == ["tasks"]


@pytest.mark.parametrize(("extra", "asked"), [('{"blind_share": 0}', []), ({"alpha0": 2}, ["settings"])])
def test_setup_asks_for_a_read_only_when_the_settings_are_new(server, extra, asked):
    reply = server.post("setup", project="1.1798907673", schema=choices_config(), extra_params=extra)
    assert reply.json == {"model_version": "dav-prefill"}
    assert server.requests() == asked


def test_setup_refuses_an_invalid_value_and_the_status_names_it(server):
    reply = server.post("setup", project="1.17", schema=choices_config(), extra_params='{"alpha0": "much"}')
    assert reply.status_code == 400
    assert server.requests() == []
    assert "alpha0 cannot be 'much'" in project_status(server.context.store.project(1))["warnings"][0]


def test_predict_gives_one_entry_a_task_and_never_the_consensus(server):
    tasks = [
        {"id": 90, "created_at": BORN, "annotations": [{"was_cancelled": True}]},
        {"id": 0, "created_at": BORN},
        {"id": 91, "created_at": BORN, "annotations": [{"was_cancelled": False}]},
        {"id": 92, "created_at": "2026-06-01T00:00:00Z"},
        {"id": 10**30},
        {},
    ]
    first, *others = server.post("predict", project="1.17", tasks=tasks).json["results"]
    assert (first["model_version"], first["result"][0]["value"]) == ("dav-prefill", {"choices": [TRUTH[90]]})
    assert others == [[]] * 5


def test_a_malformed_request_gets_its_cause(server):
    for path in ("setup", "predict", "webhook"):
        for body in (b"", b"[]", b"{", b"[" * 50_000, b'{"project": "x"}', b'{"project": {"id": 1e400}}'):
            reply = server.client.post(f"/{server.context.secret}/{path}", data=body)
            assert reply.status_code == 400
            assert reply.json["error"]
