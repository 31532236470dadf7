"""Real servers and a thin way to drive them, for the live tests and the service benchmarks."""

import fcntl
import secrets
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import httpx
import numpy as np

from label_studio_dav.admin import connection
from label_studio_dav.local.label_studio import LOGIN, LocalStudio, default_home, install
from label_studio_dav.local.processes import stop_process
from label_studio_dav.local.service import LocalService
from label_studio_dav.reports.status import project_status
from label_studio_dav.studio.client import Studio
from label_studio_dav.studio.results import CONSENSUS

COMMAND = [sys.executable, "-m", "label_studio_dav"]
PETS = ("cat", "dog", "bird")
AS_IT_COMES = {"DJANGO_SETTINGS_MODULE": "label_studio.core.settings.label_studio"}
"""The environment of a Label Studio without our settings for SQLite."""


def choices_config(labels=PETS, shown='<Table name="item" value="$item"/>', more=""):
    options = "".join(f'<Choice value="{label}"/>' for label in labels)
    return f'<View>{shown}<Choices name="label" toName="item">{options}</Choices>{more}</View>'


def choice(label, control="label"):
    return [{"from_name": control, "to_name": "item", "type": "choices", "value": {"choices": [label]}}]


def planted(count, seed=0, spread=0.35, labels=PETS):
    """Task data in one cluster a label, and the true labels."""
    random = np.random.default_rng(seed)
    truth = random.integers(len(labels), size=count)
    points = np.eye(len(labels))[truth] * 2 + random.normal(0, spread, (count, len(labels)))
    return [{"item": {f"x{n}": round(x, 3) for n, x in enumerate(row)}} for row in points.tolist()], [
        labels[t] for t in truth
    ]


def eventually(check, seconds=90, explain=lambda: ""):
    """The first true value of `check`. The limit only ends a test that would hang."""
    deadline = time.time() + seconds
    while True:
        began = time.monotonic()
        if value := check():
            return value
        assert time.time() < deadline, f"Still not so after {seconds} s. {explain()}"
        time.sleep(np.clip(3 * (time.monotonic() - began), 0.2, 1.5))  # a check takes time from what it waits for


class Site:
    """A Label Studio, as its admin uses it."""

    def __init__(self, url, token, password, folder=None, email=LOGIN):
        self.email = email
        self.url, self.token, self.password, self.folder = url, token, password, folder
        self.studio = Studio(url, token)
        self._users = []

    def call(self, method, path, body=None, **params):
        return self.studio.call(method, path, body, timeout=1800, **params)

    def users(self, count):
        """The ids of members who cannot log in, but whose name annotations can bear."""
        while len(self._users) < count:
            name = f"simulated-{len(self._users) + 1}-{secrets.token_hex(3)}"
            self._users.append(self.call("POST", "users/", {"email": f"{name}@example.com", "username": name})["id"])
        return self._users[:count]

    def sign_up(self):
        """A new member who can log in, and their view of this Label Studio."""
        email, password = f"simulated-{secrets.token_hex(4)}@example.com", secrets.token_hex(12)
        with httpx.Client(base_url=self.url, timeout=60, trust_env=False) as client:
            client.get("/user/signup/")
            form = {"email": email, "password": password, "csrfmiddlewaretoken": client.cookies["csrftoken"]}
            client.post("/user/signup/", data=form)
            return Site(self.url, client.get("/api/current-user/token").json()["token"], password, email=email)

    def project(self, config=None, **settings):
        body = {"title": "Simulated pets", "label_config": config or choices_config(), **settings}
        return Project(self, self.call("POST", "projects/", body)["id"])

    def log_in(self, page):
        page.goto(f"{self.url}/user/login/")
        page.fill("#email", self.email)
        page.fill("#password", self.password)
        page.click("form button[type=submit]")
        page.wait_for_url(lambda url: "/user/login" not in url)


def blank_studio():
    """The data folder of a Label Studio that has only made its database. It is installed and made once."""
    home = default_home()
    home.mkdir(parents=True, exist_ok=True)
    blank = home / "blank"
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (blank / "ready").exists():
            shutil.rmtree(blank, ignore_errors=True)
            with LocalStudio(install(home), blank):
                (blank / "ready").touch()
    return blank


def copy_studio(original, folder):
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(original / "label_studio.sqlite3", timeout=60)) as source:
        source.execute("VACUUM INTO ?", [str(folder / "label_studio.sqlite3")])
    for name in ("token", "password"):
        shutil.copy(original / name, folder)


@contextmanager
def second_studio(site, python, folder, env):
    """Another Label Studio. A copy of the running one's database spares it the slow first start."""
    copy_studio(site.folder, folder)
    with LocalStudio(python, folder, env=env) as studio:
        yield Site(studio.url, studio.token, studio.password, folder)


class Project:
    def __init__(self, site, id):
        self.site, self.id = site, id

    def add(self, data, votes=None):
        """Import tasks and return their ids. `votes` has for each a list of labels or results, one an annotator."""
        votes = votes or [[] for _ in data]
        users = self.site.users(max(map(len, votes), default=0))
        rows = [
            {
                "data": each,
                "annotations": [
                    {"completed_by": user, "ground_truth": False, "result": _result(vote)}
                    for user, vote in zip(users, cast, strict=False)
                    if vote is not None
                ],
            }
            for each, cast in zip(data, votes, strict=True)
        ]
        return self.import_rows(rows)

    def import_rows(self, rows):
        return self.site.call("POST", f"projects/{self.id}/import", rows, return_task_ids="true")["task_ids"]

    def vote(self, task, user, vote, **fields):
        body = {"completed_by": user, "result": _result(vote), **fields}
        return self.site.call("POST", f"tasks/{task}/annotations/", body)["id"]

    def settings(self):
        return self.site.studio.project(self.id)

    def change(self, **settings):
        self.site.call("PATCH", f"projects/{self.id}/", settings)

    def tasks(self):
        return {task["id"]: task for task in self.site.studio.tasks(self.id, 100_000)[0]}

    def predictions(self, version=""):
        found = self.site.call("GET", "predictions/", project=self.id)
        return [prediction for prediction in found if prediction["model_version"].startswith(version)]

    def consensus(self):
        """Each task's consensus prediction, of which there may never be two."""
        found = self.predictions(CONSENSUS)
        by_task = {prediction["task"]: prediction for prediction in found}
        assert len(by_task) == len(found), "A task has two consensus predictions."
        return by_task

    def labels(self, control="label"):
        return {
            task: item["value"]["choices"][0]
            for task, prediction in self.consensus().items()
            for item in prediction["result"]
            if item["from_name"] == control
        }


def _result(vote):
    return choice(vote) if isinstance(vote, str) else vote


class Service(LocalService):
    """`serve`, and any rq workers, as real processes. `env` holds further environment variables."""

    def __init__(self, site, folder, workers=0, **env):
        super().__init__(site.url, site.token, folder, workers, **env)

    def run(self, *arguments, code=0, seconds=180, **env):
        """What a command prints."""
        command = [*COMMAND, *map(str, arguments)]
        done = subprocess.run(command, env=self.env | env, capture_output=True, text=True, timeout=seconds)
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr

    @property
    def backend_url(self):
        return f"{self.url}/{self.context.secret}"

    def connect(self, project, **settings):
        connection.connect(self.context, project.id, self.url, settings)
        return self.settle(project)

    def configure(self, project, **settings):
        connection.configure(self.context, project.id, settings)
        return self.settle(project)

    def status(self, project):
        return project_status(self.context.store.project(project.id))

    def until(self, project, check, seconds=90):
        return eventually(check, seconds, lambda: f"{self.status(project)}\n{self.log.read_text()[-3000:]}")

    def settle(self, project, seconds=120, refit=False):
        """The status, once a pass that began after this call has left nothing to do."""
        self.context.store.request([(project.id, "everything" if refit else "tasks")])
        return self.until(project, lambda: (now := self.status(project))["activity"] == "current" and now, seconds)


@contextmanager
def running(command, log, is_up, **options):
    with log.open("ab") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, **options)
    try:
        eventually(is_up, explain=log.read_text)
        yield process
    finally:
        stop_process(process)
