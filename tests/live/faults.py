"""Faults, and the check that follows each: Label Studio holds what a clean run would have written."""

import os
import random
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager

import httpx
import pandas as pd

from label_studio_dav import aggregate
from label_studio_dav.admin import connection
from label_studio_dav.local.processes import free_port
from label_studio_dav.pipeline.predictions import SCORE_TOLERANCE
from label_studio_dav.studio.client import TIMEOUT
from label_studio_dav.studio.results import CONSENSUS, PREFILL
from tests.live.harness import PETS, Service, choices_config, eventually, planted
from tests.live.proxy import Proxy
from tests.live.servers import redis_server


class Scene:
    """A connected project, with one proxy before Label Studio's API and one before the backend.

    It has so few tasks that any change is enough for a refit.
    """

    def __init__(self, site, service, api, hooks, restart_redis):
        self.site, self.service, self.api, self.hooks, self.restart_redis = site, service, api, hooks, restart_redis
        self.random = random.Random(0)
        self.project, self.labels, self.data, self.votes = site.project(), PETS, {}, {}
        self.add_tasks(12)
        connection.connect(service.context, self.project.id, hooks.url, {})
        service.settle(self.project)
        self.reviewed = next(iter(self.data))
        created = self.project.tasks()[self.reviewed]["created_at"]
        service.context.store.project(self.project.id).reviews.decide(self.reviewed, created, {"label": "bird"}, {})

    def add_tasks(self, count):
        data, truth = planted(count, seed=len(self.data))
        for task, each, label in zip(self.project.add(data, [[t] * 2 for t in truth]), data, truth, strict=True):
            self.data[task] = each
            self.votes |= {(task, user): label for user in self.site.users(2)}

    def vote(self):
        """Overturn one task, and return it."""
        task = self.random.choice([task for task in self.data if task != self.reviewed])
        label = self.random.choice([label for label in PETS if label != self.votes[task, self.site.users(1)[0]]])
        for user in self.site.users(2):
            self.project.vote(task, user, label)
            self.votes[task, user] = label
        return task

    def differences(self):
        """How Label Studio's predictions differ from one fit on the votes that were cast."""
        rows = [(task, str(user), label) for (task, user), label in self.votes.items() if task in self.data]
        clean = aggregate(
            pd.DataFrame(rows, columns=["task", "annotator", "label"]),
            pd.DataFrame({"task": list(self.data), "item": [data["item"] for data in self.data.values()]}),
            gold=pd.DataFrame({"task": [self.reviewed], "label": "bird", "random": False}),
            classes=self.labels,
        ).labels
        found = {task: [] for task in self.data}
        for p in self.project.predictions(CONSENSUS):
            found[p["task"]].append((p["result"][0]["value"]["choices"][0], p["model_version"], p["score"]))
        return [
            (task, row.label, row.status, row.confidence, found[task])
            for task, row in clean.iterrows()
            if [each[:2] for each in found[task]] != [(row.label, f"{CONSENSUS}-{row.status}")]
            or abs(found[task][0][2] - row.confidence) > SCORE_TOLERANCE + 0.001
        ]

    def recover(self, seconds=120):
        """Wait, without helping, until all is well."""

        def is_well():
            return self.service.status(self.project)["activity"] == "current" and not self.differences()

        eventually(is_well, seconds, lambda: f"{self.differences()}\n{self.service.status(self.project)}")
        assert self.project.settings()["model_version"] == PREFILL
        kept = {(id, int(a["user"])) for id, task in self.project.tasks().items() for a in task["annotations"]}
        assert kept == {key for key in self.votes if key[0] in self.data}

    def on_next_write(self, act, cause=None, path="/predictions"):
        """Cause a write, by default with a vote, and answer it with `act(forward)`."""
        armed, done = threading.Lock(), threading.Event()

        def fault(method, asked, forward):
            if method == "GET" or path not in asked or not armed.acquire(blocking=False):
                return forward()
            try:
                return act(forward)
            finally:
                done.set()

        self.api.fault = fault
        (cause or self.vote)()
        assert done.wait(120)
        self.api.fault = None


@contextmanager
def scene(site, folder, database_url=None, **env):
    """A `Scene` in the embedded mode or, given a database, on Redis with two rq workers."""
    with ExitStack() as stack, ExitStack() as redis:
        folder.mkdir(exist_ok=True)
        api, port = stack.enter_context(Proxy(site.url)), free_port()

        def restart_redis():
            redis.close()
            return redis.enter_context(redis_server(folder, port))

        if database_url:
            env |= {"workers": 2, "DAV_DATABASE_URL": database_url, "DAV_REDIS_URL": restart_redis()}
        with Service(site, folder, LABEL_STUDIO_URL=api.url, **env) as service:
            yield Scene(site, service, api, stack.enter_context(Proxy(service.url)), restart_redis)


def worker_killed_in_mid_write(scene):
    service = scene.service

    def kill(forward):
        forward()
        children = subprocess.run(["pgrep", "-P", str(service.server.pid)], capture_output=True).stdout.split()
        for pid in [worker.pid for worker in service.workers] or map(int, children):
            os.kill(pid, signal.SIGKILL)

    scene.on_next_write(kill, lambda: scene.add_tasks(1))
    for worker in service.workers:
        worker.wait()
    service.workers = [service.spawn("worker") for _ in service.workers]


def server_killed_in_mid_write(scene):
    def kill(forward):
        scene.service.server.kill()
        return forward()

    scene.on_next_write(kill)
    scene.service.server.wait()
    scene.vote()
    scene.service.start()


def redis_restarted_empty(scene):
    def restart(forward):
        scene.restart_redis()
        return forward()

    scene.on_next_write(restart)
    scene.restart_redis()
    scene.vote()


def webhooks_dropped(scene):
    scene.hooks.fault = lambda method, path, forward: None if path.endswith("/webhook") else forward()
    scene.vote()
    scene.hooks.fault = None


def webhooks_repeated_and_reordered(scene):
    held = []

    def hold(method, path, forward):
        if not path.endswith("/webhook"):
            return forward()
        held.append(forward)
        return httpx.Response(200, json={})

    scene.hooks.fault = hold
    scene.vote()
    scene.vote()
    scene.hooks.fault = None
    for forward in reversed(held * 2):
        forward()


def _refusing(status):
    def fault(scene):
        scene.api.fault = lambda *_: httpx.Response(status, json={"detail": "injected"})
        scene.vote()
        scene.service.until(scene.project, lambda: scene.service.status(scene.project)["activity"] == "failing")
        scene.api.fault = None

    return fault


def error_after_a_write_was_applied(scene):
    scene.on_next_write(lambda forward: forward() and httpx.Response(502), lambda: scene.add_tasks(1))


def time_out_before_a_write_was_applied(scene):
    def late(forward):
        time.sleep(TIMEOUT + 5)
        forward()

    scene.on_next_write(late, lambda: scene.add_tasks(1))


def time_out_after_a_write_was_applied(scene):
    scene.on_next_write(lambda forward: forward() and time.sleep(TIMEOUT + 1), lambda: scene.add_tasks(1))


def predictions_deleted_and_the_bulk_reply_lost(scene):
    def delete():
        everything = {"selectedItems": {"all": True, "excluded": []}}
        scene.site.call("POST", "dm/actions/", everything, id="delete_tasks_predictions", project=scene.project.id)

    scene.on_next_write(lambda forward: forward() and None, delete)


def task_deleted_in_mid_write(scene):
    def delete(forward):
        task = max(scene.data)
        scene.site.call("DELETE", f"tasks/{task}/")
        del scene.data[task]
        return forward()

    def add():
        with held:
            scene.add_tasks(1)

    held = threading.Lock()
    scene.on_next_write(lambda forward: held.acquire(timeout=60) and delete(forward), add)


def config_changed_during_a_pass(scene):
    def change(forward):
        scene.labels = (*PETS, "fish")
        scene.project.change(label_config=choices_config(scene.labels))
        return forward()

    scene.on_next_write(change)


def other_projects_broken_or_deleted(scene):
    broken, deleted = scene.site.project(), scene.site.project()
    for project in (broken, deleted):
        connection.connect(scene.service.context, project.id, scene.hooks.url, {"fields": ["missing"]})
        project.add(planted(3)[0], [["cat"]] * 3)  # only now can it be seen that no task has that field
    scene.site.call("DELETE", f"projects/{deleted.id}/")
    scene.service.until(broken, lambda: "'missing'" in (scene.service.status(broken)["error"] or ""))
    scene.service.until(deleted, lambda: not scene.service.status(deleted)["connected"])
    scene.vote()


FAULTS = {
    fault.__name__.replace("_", " "): fault
    for fault in (
        worker_killed_in_mid_write,
        server_killed_in_mid_write,
        redis_restarted_empty,
        webhooks_dropped,
        webhooks_repeated_and_reordered,
        error_after_a_write_was_applied,
        time_out_before_a_write_was_applied,
        time_out_after_a_write_was_applied,
        predictions_deleted_and_the_bulk_reply_lost,
        task_deleted_in_mid_write,
        config_changed_during_a_pass,
        other_projects_broken_or_deleted,
    )
} | {f"every call answered with {status}": _refusing(status) for status in (401, 429, 503)}
