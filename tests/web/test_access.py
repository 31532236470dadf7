"""Who gets into the console, and what its pages and files may do."""

import base64
import re
import threading

import pytest

from label_studio_dav.web.app import create_app
from label_studio_dav.web.console import access, concurrency, projects
from tests.live.harness import choice, choices_config
from tests.pipeline.projects import voted
from tests.web.console import PROJECT, Console, every_route, hidden, words

OPEN = {"console.login", "console.join", "console.static"}
MARKUP = "<script>alert(1)</script>"
SHOWN = '<HyperText name="item" value="$page"/><Text name="note" value="$note"/><Image name="photo" value="$photo"/>'
DRAWING = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'
DATA = {
    "page": f"<p>Hello <b>there</b></p>{MARKUP}",
    "note": MARKUP,
    "photo": "data:image/svg+xml;base64," + base64.b64encode(DRAWING).decode(),
    "answer": "kept from annotators",
}


@pytest.fixture
def console(tmp_path):
    config = choices_config(["cat", "&lt;script&gt;"], SHOWN)
    tasks = [voted(n, [choice("cat"), choice("<script>")], DATA) for n in (1, 2)]
    return Console(tmp_path, tasks, config, users={"1": MARKUP}, fields=["note"])


def routes(app, method):
    """The console's addresses, but for those that are open to all."""
    return [
        path for endpoint, path in every_route(app, method) if endpoint.startswith("console.") and endpoint not in OPEN
    ]


def test_every_route_needs_the_login(console):
    stranger = console.app.test_client()
    token = hidden(stranger.get("/console/login").text, "csrf_token")
    for method in ("GET", "POST"):
        assert len(routes(console.app, method)) > 10
        for path in routes(console.app, method):
            reply = stranger.open(path, method=method, data={"csrf_token": token})
            assert (reply.status_code, reply.location.partition("?")[0]) == (303, "/console/login"), path
    assert console.log_in(stranger, console.context.secret).status_code == 401
    assert stranger.get("/").location == "/console/"


def test_every_form_needs_its_own_sessions_token(console):
    foreign = hidden(console.app.test_client().get("/console/login").text, "csrf_token")
    for path in [*routes(console.app, "POST"), "/console/login", "/console/join"]:
        for form in ({}, {"csrf_token": foreign}):
            reply = console.client.post(path, data=form)
            assert (reply.status_code, "form has expired" in reply.text) == (400, True), path


def test_attempts_are_throttled_for_a_while(console, monkeypatch):
    stranger, password = console.app.test_client(), access.console_password(console.context.store)
    assert [console.log_in(stranger, "güess").status_code for _ in range(6)] == [401] * 5 + [429]
    assert console.log_in(stranger, password).status_code == 429
    monkeypatch.setattr(access, "WINDOW_SECONDS", 0)
    assert console.log_in(stranger, password).status_code == 303


@pytest.mark.parametrize("wanted", [f"{PROJECT}/review", "//example.com/console/", "https://example.com", "/\\x"])
def test_the_login_leads_only_into_the_console(console, wanted):
    reply = console.log_in(console.client, access.console_password(console.context.store), f"?next={wanted}")
    assert reply.location == (wanted if wanted.startswith(PROJECT) else "/console/")


def test_signing_out_and_a_new_password_end_a_session(console):
    old, cookie = (
        access.console_password(console.context.store),
        console.client.get_cookie("dav_console", path="/console"),
    )
    assert (cookie.http_only, cookie.same_site) == (True, "Lax")
    console.client.post("/console/logout", data={"csrf_token": hidden(console.get("/"), "csrf_token")})
    assert console.client.get("/console/").status_code == 303
    copy = create_app(console.context, None).test_client()
    copy.set_cookie("dav_console", cookie.value, path="/console")
    assert copy.get("/console/").status_code == 303

    console.log_in(console.client, old)
    cookie = console.client.get_cookie("dav_console", path="/console")
    assert console.client.get("/console/").status_code == 200
    assert access.console_password(console.context.store, renew=True) != old
    restarted = create_app(console.context, None).test_client()
    restarted.set_cookie("dav_console", cookie.value, path="/console")
    assert restarted.get("/console/").status_code == 303


def test_text_stays_text_under_a_strict_policy(console):
    console.choose(console.get("/tasks/2"), 1)
    for path in (
        "/",
        "/review",
        "/decisions",
        "/experts",
        "/annotators",
        "/annotators/1",
        "/settings/labels",
        "/differences",
    ):
        page = console.ready(path)
        assert page.count("<script") == page.count('<script src="/console/static/'), path
        assert not re.search(r'\s(style|on\w+)=|src="(?!/console/)', page), path
        assert console.context.secret not in page
    said = words(console.get("/tasks/1"))
    assert f"page Hello there note {MARKUP}" in said
    assert f"1 vote: {MARKUP}" in said
    assert "kept from annotators" not in said
    for path in ("/console/login", f"{PROJECT}/", f"{PROJECT}/tasks/99"):
        policy = console.client.get(path).headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'; script-src 'self';")


def test_only_a_tasks_own_files_are_served_and_never_as_active_content(console):
    reply = console.client.get(f"{PROJECT}/tasks/1/media/0")
    assert (reply.data, reply.mimetype) == (DRAWING, "application/octet-stream")
    assert reply.headers["Content-Disposition"].startswith("attachment")
    assert "sandbox" in reply.headers["Content-Security-Policy"]
    for path in ("/tasks/1/media/1", "/tasks/9/media/0", f"/tasks/{10**30}/media/0"):
        assert console.client.get(PROJECT + path).status_code == 404


def test_waiting_for_label_studio_cannot_take_every_thread(console, monkeypatch):
    arrived, answered = threading.Semaphore(0), threading.Event()

    def hanging(*_):
        arrived.release()
        answered.wait(60)
        return []

    monkeypatch.setattr(projects, "diagnose", hanging)
    visits = [
        threading.Thread(target=console.client.get, args=[f"{PROJECT}/doctor"])
        for _ in range(concurrency.MAX_SLOW_REQUESTS)
    ]
    for visit in visits:
        visit.start()
        assert arrived.acquire(timeout=60)
    assert console.client.get(f"{PROJECT}/doctor").status_code == 503
    assert "Tasks 2" in words(console.get("/"))
    answered.set()
    for visit in visits:
        visit.join()
    assert "Check again" in console.get("/doctor")
