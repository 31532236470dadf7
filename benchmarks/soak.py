"""What a team on SQLite notices of the backend: python -m benchmarks.soak [--tasks 5000] [--as-it-comes].

Simulated annotators take, draft and submit tasks, and annotated tasks are imported into another project, while a
large project is connected, rewritten, steered and disconnected. `--as-it-comes` leaves out our settings for SQLite.
"""

import argparse
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from benchmarks.live import simulated_project, started
from benchmarks.write_lock import WriteLock
from label_studio_dav.admin import connection
from label_studio_dav.studio.client import StudioError
from tests.live.harness import AS_IT_COMES, PETS, Service, choice, eventually, planted

PEOPLE = 3
THINKING_SECONDS = 3
IMPORT_TASKS = 50
IMPORT_SECONDS = 8


class Team:
    """People at work in one project, and somebody importing into another, for as long as `at_work` is set."""

    def __init__(self, site):
        self.site = site
        self.project, _ = simulated_project(site, 300)
        simulated_project(site, 1500, self.project, voted=False)
        self.archive = site.project()
        self.members = [site.sign_up() for _ in range(PEOPLE)]
        self.at_work, self.done = threading.Event(), threading.Event()
        self.requests = []  # when each began, its seconds, and whether it succeeded
        self.submitted = self.imported = 0

    def ask(self, member, method, path, body=None):
        began, succeeded = time.time(), False
        try:
            reply = member.call(method, path, body)
            succeeded = True
            return reply
        finally:
            self.requests.append((began, time.time() - began, succeeded))

    def annotate(self, member):
        while not self.done.is_set():
            if not self.at_work.wait(0.05):
                continue
            with suppress(StudioError):
                task = self.ask(member, "GET", f"projects/{self.project.id}/next/")["id"]
                time.sleep(random.uniform(0, THINKING_SECONDS))
                body = {"result": choice(random.choice(PETS))}
                draft = self.ask(member, "POST", f"tasks/{task}/drafts", body)["id"]
                time.sleep(random.uniform(0, THINKING_SECONDS))
                self.ask(member, "POST", f"tasks/{task}/annotations/", body | {"draft_id": draft})
                self.submitted += 1

    def keep_importing(self):
        data, truth = planted(IMPORT_TASKS)
        while not self.done.wait(IMPORT_SECONDS):
            if self.at_work.is_set():
                self.imported += IMPORT_TASKS
                with suppress(StudioError):
                    self.archive.add(data, [[label] for label in truth])

    def lost(self):
        """How many of the submitted annotations, and of the imported ones, Label Studio does not have."""
        own, archived = (sum(len(t["annotations"]) for t in p.tasks().values()) for p in (self.project, self.archive))
        return max(self.submitted - (own - 3 * 300), 0), self.imported - archived


def phases(site, service, team, size, seconds):
    """Each phase's name and what to do in it."""
    large, late = (simulated_project(site, size)[0] for _ in range(2))

    def current(project):
        service.settle(project, 3600)

    def published(project):
        """While people work, Label Studio as it comes gets a call a task, so this does not wait for the end."""
        with suppress(AssertionError):
            service.settle(project, seconds)

    def connect(project, **settings):
        connection.connect(service.context, project.id, service.url, settings)

    def configure(**settings):
        connection.configure(service.context, large.id, settings)

    def start_late():
        team.at_work.clear()
        connect(late)
        eventually(lambda: service.status(late)["writes"], 3600)
        team.at_work.set()
        published(late)

    def alone(project):
        team.at_work.clear()
        current(project)

    yield "No backend", lambda: team.at_work.set() or time.sleep(seconds)
    yield "Their own project's votes and refits", lambda: connect(team.project) or time.sleep(seconds)
    yield "First sync of a large project", lambda: connect(large) or published(large)
    yield None, lambda: alone(large)
    yield "Its predictions rewritten", lambda: team.at_work.set() or configure(method="majority") or published(large)
    yield "Steered", lambda: configure(budget="steer") or published(large)
    yield "Disconnected", lambda: connection.disconnect(service.context, large.id)
    yield "People start during a first sync's writes", start_late


def report(name, requests, holds, seconds):
    waits = [took for _, took, _ in requests] or [0]
    failed = sum(not succeeded for _, _, succeeded in requests)
    times = " | ".join(f"{wait:.2f} s" for wait in np.percentile(waits, [50, 95, 100]))
    print(
        f"| {name} | {seconds:.0f} s | {len(requests)} | {failed} | {times} | {max(holds, default=0):.2f} s |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=5000)
    parser.add_argument("--seconds", type=int, default=45, help="the length of a phase that has no end of its own")
    parser.add_argument("--as-it-comes", action="store_true")
    args = parser.parse_args()
    with started(AS_IT_COMES if args.as_it_comes else None) as (site, folder), Service(site, folder) as service:
        team = Team(site)
        print("| Phase | Length | Requests | Failed | Median | p95 | Longest | Longest lock |")
        with ThreadPoolExecutor(PEOPLE + 1) as pool:
            work = [pool.submit(team.keep_importing), *(pool.submit(team.annotate, each) for each in team.members)]
            try:
                for name, act in phases(site, service, team, args.tasks, args.seconds):
                    began = time.time()
                    with WriteLock(site.folder / "label_studio.sqlite3") as lock:
                        act()
                    if name:
                        requests = [request for request in team.requests if request[0] >= began]
                        report(name, requests, [held for _, held in lock.holds], time.time() - began)
            finally:
                team.done.set()
        for each in work:
            each.result()
        lost, dropped = team.lost()
        print(f"Lost: {lost} of {team.submitted} submitted annotations, {dropped} of {team.imported} imported ones.")
        print(f"Refits of their project: {service.status(team.project)['fits']}")


if __name__ == "__main__":
    main()
