"""From `start` to delivery in Chromium, with no terminal between. The annotators are simulated."""

import os
import re
import signal
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect

from label_studio_dav.local.processes import free_port, is_free, stop_process
from tests.live.harness import COMMAND, PETS, Site, choice, copy_studio, eventually, planted
from tests.pipeline.projects import context_in, fitted


class Terminal:
    """A shell in which nothing is set but the data folder."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("DAV_", "LABEL_"))}
        self.env |= {"DAV_DATA_DIR": str(folder / "data")}

    def run(self, *arguments, code=0, **env):
        done = subprocess.run([*COMMAND, *map(str, arguments)], env=self.env | env, capture_output=True, text=True)
        assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stdout + done.stderr
        return done.stdout + done.stderr

    def start(self, *arguments):
        with (self.folder / "screen").open("w") as screen:
            command = [*COMMAND, "start", *map(str, arguments)]
            self.process = subprocess.Popen(command, env=self.env, stdout=screen, stderr=screen)
        self._stack.callback(stop_process, self.process)
        return self.shown("Ctrl-C stops")

    def shown(self, text):
        screen = (self.folder / "screen").read_text
        eventually(lambda: text in screen() or self.process.poll() is not None, 180, screen)
        assert text in screen()
        return screen()


@pytest.fixture
def terminal(tmp_path):
    with ExitStack() as stack:
        yield Terminal(tmp_path, stack)


def press(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).first.click()


def next_step(page, title):
    expect(page.locator("#step-title")).to_contain_text(title, timeout=90_000)


def join(site, link):
    """The reply to somebody who signs up at an address, and their token if that let them in."""
    with httpx.Client(base_url=site.url, timeout=60, trust_env=False) as client:
        client.get(link)
        form = {"email": f"simulated-{os.urandom(4).hex()}@example.com", "password": os.urandom(12).hex()}
        reply = client.post(link, data=form | {"csrfmiddlewaretoken": client.cookies["csrftoken"]})
        return reply.status_code, client.get("/api/current-user/token").json().get("token")


def label(project, team, truth, hard):
    """Each takes tasks from the stream until it has none for them. On `hard` tasks, the first of them errs."""
    for number, annotator in enumerate(team):
        while (reply := annotator.get(f"/api/projects/{project.id}/next/")).status_code != 404:
            task = reply.json()["id"]
            answer = PETS[PETS.index(truth[task]) - 1] if task in hard and number == 0 else truth[task]
            annotator.post(f"/api/tasks/{task}/annotations/", json={"result": choice(answer)}).raise_for_status()


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds child processes through /proc")
def test_from_start_to_delivery(site, studio_python, terminal, page):
    copy_studio(site.folder, terminal.folder / "data" / "label-studio")  # which spares it the making of a database
    ports = free_port(), free_port()
    screen = terminal.start("--studio-port", ports[0], "--port", ports[1])
    studio_url, console_url = re.findall(r"http://\S+", screen)
    passwords = re.findall(r"password    (\w+)", screen)
    site = Site(studio_url, site.token, passwords[0])

    # Connect an empty project.
    project = site.project()
    page.goto(console_url)
    page.fill("[name=password]", passwords[1])
    press(page, "Sign in")
    press(page, "Connect a project", "link")
    page.select_option("[name=project]", str(project.id))
    page.fill("[name=target_accuracy]", "70")
    press(page, "Connect")
    overview = page.url
    next_step(page, "Import your tasks")
    data, labels = planted(12, spread=3)
    truth = dict(zip(project.add(data), labels, strict=True))
    next_step(page, "Get second opinions")
    page.fill("[name=overlap]", "2")
    press(page, "Set a fixed overlap")
    next_step(page, "Invite your annotators")

    # Only the invitation link lets people in.
    assert page.get_by_role("link", name="Get the invitation link").get_attribute("href").startswith(studio_url)
    assert join(site, "/user/signup/") == (403, None)
    with ExitStack() as stack:
        tokens = [join(site, site.call("GET", "invite")["invite_url"])[1] for _ in range(2)]
        options = {"base_url": studio_url, "timeout": 60, "trust_env": False}
        team = [stack.enter_context(httpx.Client(headers={"Authorization": f"Token {t}"}, **options)) for t in tokens]
        label(project, team, truth, hard=list(truth)[:2])
    assert {len(task["annotations"]) for task in project.tasks().values()} == {2}

    # Review until the target is proved.
    def review():
        while found := re.search(r"Task #(\d+)", page.inner_text("main")):
            with page.expect_navigation():
                page.keyboard.press(str(1 + PETS.index(truth[int(found[1])])))
        page.goto(overview)

    next_step(page, "Decide the disputed tasks")
    press(page, "Decide them", "link")
    review()
    next_step(page, "Audit a random sample")
    with page.expect_navigation():
        page.get_by_role("button", name="Draw").click()
    review()
    next_step(page, "Export the labels")
    press(page, "Export and make the report")
    next_step(page, "The labels and their report are ready")
    expect(page.locator("#step")).to_contain_text("Experts gave or checked every label")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the labels").click()
    assert pd.read_csv(download.value.path(), index_col="task")["label"].to_dict() == truth
    page.goto("about:blank")

    # The other commands need no set-up, a second `start` does no harm, and a server that dies comes back.
    assert all(password in terminal.run("secrets") for password in passwords)
    assert "running already" in terminal.run("start", code=1)
    pid = terminal.process.pid
    os.kill(int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[-1]), signal.SIGKILL)
    terminal.shown("The backend is back.")
    terminal.process.send_signal(signal.SIGINT)
    assert terminal.process.wait() == 0
    assert all(map(is_free, ports))

    # All is as it was after a restart, even on another port.
    screen = terminal.start("--port", moved := free_port())
    assert studio_url in screen
    logs = "".join(log.read_text() for log in (terminal.folder / "data").rglob("*.log"))
    assert not any(secret in screen + logs for secret in (*passwords, site.token))
    assert "Next: The labels and their report are ready" in terminal.run("status")
    assert [(each["state"], f":{moved}/" in each["url"]) for each in site.studio.backends(project.id)] == [("CO", True)]

    terminal.process.kill()
    eventually(lambda: is_free(ports[0]) and is_free(moved))


def test_a_busy_port_is_named(terminal):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        said = terminal.run("start", "--studio-port", port, "--port", free_port(), code=1)
    assert f"Port {port} is in use" in said
    assert "--studio-port" in said


def test_a_store_never_serves_two_label_studios(terminal):
    with fitted(context_in(terminal.folder / "data"), []):
        pass
    ports = "--studio-port", free_port(), "--port", free_port()
    assert "belongs to another Label Studio" in terminal.run("start", *ports, code=1)
    (terminal.folder / "data" / "start.json").write_text("{}")
    assert "names another Label Studio" in terminal.run("status", code=1, LABEL_STUDIO_URL="http://127.0.0.1:1")
