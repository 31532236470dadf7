"""Our CPU time for one vote, by the size of the project: python -m benchmarks.vote_cost [--tasks 5000 100000].

Whole passes run on a real store, against a stand-in for Label Studio that answers from memory.
Half of the tasks have simulated votes, 500 are decided, and one more vote arrives each second. Refits are left out.
"""

import argparse
import copy
import statistics
import tempfile
import time
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import numpy as np

from label_studio_dav.pipeline import fit, steer
from label_studio_dav.pipeline.cycle import run_pass, take_requests
from label_studio_dav.pipeline.queue_plan import Move
from label_studio_dav.pipeline.state import Stream
from label_studio_dav.pipeline.writes import pending
from label_studio_dav.store.jobs import JobKey
from label_studio_dav.store.lease import leased
from label_studio_dav.studio.client import Studio, Totals
from label_studio_dav.studio.pace import Use
from tests.live.harness import PETS, choices_config, planted
from tests.pipeline.projects import BORN, annotation, context_in, fitted, task

ANNOTATORS = 20


class StudioInMemory(Studio):
    """Lists the tasks in `changed` once, and takes any write."""

    def __init__(self):
        super().__init__("http://unused", "unused")
        self.changed = []
        self.counts = Totals(0, 0)
        self._ids = count(10**7)

    def project(self, project):
        named = {"title": "", "created_at": "", "model_version": None, "show_collab_predictions": True}
        return named | Stream().model_dump() | {"label_config": choices_config()}

    def tasks(self, project, limit, **_):
        changed, self.changed = self.changed, []
        return changed, False

    def totals(self, project, **_):
        return self.counts

    def call(self, method, path, body=None, **_):
        if path.startswith("predictions"):
            added = {"POST": 1, "DELETE": -1}.get(method, 0)
            self.counts = Totals(self.counts.tasks, self.counts.predictions + added)
        return {"id": next(self._ids)}

    def _use(self):
        return Use(time.time(), 0)


def vote_on(label, user, random):
    return annotation(int(user), label if random.random() < 0.85 else PETS[random.integers(len(PETS))])


def catch_up(run):
    """Put the mirror where the queue's moves and the predictions' writes would have left it."""
    mirror = run.stored.tasks
    while run.state.settings.budget == "steer" and steer.plan(run, steering=True):
        moves = list(map(Move._make, run.stored.get("moves")))
        known = mirror.get([move.task for move in moves])
        mirror.save([known[move.task] | {"overlap": move.overlap, "is_labeled": move.is_labeled} for move in moves])
    for page in mirror.pages():
        for each, writes in pending(run, page):
            each["predictions"] = [write.new | {"id": 2 * each["id"] + n} for n, write in enumerate(writes)]
        mirror.save(page, level=0)


def fill(context, size, budget, random):
    """A project with nothing left to write. Returns the true labels."""
    data, truth = planted(size, spread=0.8)
    voters = [random.choice(ANNOTATORS, 2 * (n < size // 2), replace=False) for n in range(size)]
    tasks = [
        task(n, [vote_on(truth[n], user, random) for user in users], data[n], is_labeled=bool(len(users)))
        for n, users in enumerate(voters)
    ]
    with fitted(context, tasks, budget=budget) as run:
        run.stored.reviews.decide_many((n, BORN, {"label": truth[n]}, {"label": truth[n]}) for n in range(500))
        take_requests(run)
        fit.refit(run)
        catch_up(run)
        state = run.state
        state.history.record_edit(state.config, state.config, datetime.now(UTC))
        fit.update(run)
        state.backend.read_at = state.sync.scanned_at = time.time() + 3600
        state.sync.scan_after, state.publishing.tabs = None, {}
        context.studio.counts = Totals(*run.stored.tasks.totals()[:2])
        run.save()
    return truth


def one_pass(context):
    with leased(context.store.jobs, JobKey(1), only_if_due=False) as lease:
        run_pass(context, lease)
        lease.succeed()


def measure(size, budget, n_votes):
    """The CPU milliseconds of each vote's pass."""
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        context = context_in(Path(folder))
        context.studio = StudioInMemory()
        truth = fill(context, size, budget, random)
        one_pass(context)
        taken = []
        for number in range(size // 2, size // 2 + n_votes):
            voted = copy.deepcopy(context.store.project(1).tasks.get([number])[number])
            cast = task(number, [vote_on(truth[number], random.integers(ANNOTATORS), random)])["annotations"]
            context.studio.changed = [voted | {"annotations": cast, "is_labeled": True}]
            began, cpu = time.monotonic(), time.process_time()
            one_pass(context)
            taken.append(1000 * (time.process_time() - cpu))
            time.sleep(max(began + 1 - time.monotonic(), 0))
        return taken


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, nargs="+", default=[5000, 100_000])
    parser.add_argument("--votes", type=int, default=60)
    parser.add_argument("--budget", nargs="+", default=["advise", "steer"])
    options = parser.parse_args()
    for budget in options.budget:
        for size in options.tasks:
            taken = measure(size, budget, options.votes)
            figures = f"mean {statistics.mean(taken):5.0f} ms, median {statistics.median(taken):5.0f} ms"
            print(f"{budget:7} {size:9,} tasks: {figures}, at most {max(taken):5.0f} ms", flush=True)


if __name__ == "__main__":
    main()
