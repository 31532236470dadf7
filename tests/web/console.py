"""The console over a store that was filled directly, with this process standing in for the workers."""

import html
import re

from label_studio_dav.jobs.runner import run_job
from label_studio_dav.jobs.scheduler import Scheduler
from label_studio_dav.pipeline import fit
from label_studio_dav.pipeline.audit import update_audit
from label_studio_dav.pipeline.context import holding
from label_studio_dav.pipeline.cycle import take_requests
from label_studio_dav.web.app import create_app
from label_studio_dav.web.console.access import console_password
from tests.pipeline.projects import context_in, fitted

PROJECT = "/console/projects/1"


def hidden(page, name):
    return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', page)[1])


def words(page):
    """What a page says, without its markup."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.partition("<main")[2].partition(">")[2])).split())


def every_route(app, method, **values):
    """The endpoint and an address of each of the app's routes."""
    values = {"position": 0, "change": "exclude", "study": "replay", "format": "html", "filename": "icon.svg", **values}
    return [
        (rule.endpoint, rule.build({name: values.get(name, 1) for name in rule.arguments})[1])
        for rule in app.url_map.iter_rules()
        if method in rule.methods
    ]


class Console:
    def __init__(self, folder, tasks=(), config=None, users=None, **settings):
        self.context = context_in(folder)
        with fitted(self.context, tasks, config, **settings) as run:
            run.state.project.users = users or {}
            run.save()
        self._open()

    @classmethod
    def of(cls, context):
        """The console over a store that has its project already."""
        console = cls.__new__(cls)
        console.context = context
        console._open()
        return console

    def _open(self):
        self.stored = self.context.store.project(1)
        self.app = create_app(self.context, Scheduler(self.context, None))
        self.client = self.app.test_client()
        assert self.log_in(self.client, console_password(self.context.store)).status_code == 303

    def log_in(self, client, password, query="", name=""):
        token = hidden(client.get("/console/login").text, "csrf_token")
        return client.post(f"/console/login{query}", data={"csrf_token": token, "password": password, "name": name})

    def get(self, path):
        reply = self.client.get(PROJECT + path)
        assert reply.status_code == 200, words(reply.text)
        return reply.text

    def post(self, path, **form):
        token = hidden(self.client.get("/console/").text, "csrf_token")
        return self.client.post(PROJECT + path, data={"csrf_token": token, **form}, follow_redirects=True)

    def choose(self, page, *choices, **fields):
        """Submit a review page with a candidate's number, `own`, `none` or `leave` for each control."""
        action = html.unescape(re.search(r'id="decide"[^>]* action="([^"]*)"', page)[1]).removeprefix(PROJECT)
        chosen = {f"poll{n}": choice for n, choice in enumerate(choices)}
        return self.post(action, sheet=hidden(page, "sheet"), **chosen, **fields)

    def draw(self, *tasks):
        """Take these very tasks into the audit."""
        born = {number: task["created_at"] for number, task in self.stored.tasks.get(tasks).items()}
        self.stored.reviews.add_to_audit((number, born[number], n / 1000) for n, number in enumerate(tasks))

    def work(self, refit=False):
        with holding(self.context, 1) as run:
            take_requests(run)
            (fit.refit if refit else fit.update)(run)
            update_audit(run)
            run.save()
        for key in self.context.store.jobs.due(passes=False):
            run_job(self.context, key)

    def ready(self, path):
        """A page once the figures that it asks for are there."""
        self.work()
        self.get(path)
        self.work()
        return self.get(path)

    def outcome(self, task):
        return self.stored.outcomes.get([task])[task]
