"""Our CPU time and write calls for one vote: python -m benchmarks.vote_cost [--tasks 5000 100000] [--kinds choice].

Whole passes run on a real store, against a stand-in for Label Studio that answers from memory.
Half of the tasks have simulated votes, 500 are decided, and one more vote arrives each second. Refits are left out.
"""

import argparse
import copy
import statistics
import tempfile
import time
from datetime import UTC, datetime
from itertools import count, product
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
from label_studio_dav.studio.results import read_answer
from tests.live.harness import PETS, choice, planted
from tests.pipeline.projects import BORN, annotation, context_in, fitted, task

ANNOTATORS = 20
SHOWN = '<Table name="item" value="$item"/><Text name="text" value="$text"/><Image name="image" value="$image"/>'
LABELS = "".join(f'<Label value="{pet}"/>' for pet in PETS)
CHOICES = "".join(f'<Choice value="{pet}"/>' for pet in PETS)
BOX = {"y": 10, "width": 20, "height": 20}


def item(type, target, **value):
    size = {"original_width": 200, "original_height": 100} if target == "image" else {}
    return [{"from_name": "answer", "to_name": target, "type": type, "value": value, **size}]


KINDS = {
    "choice": (
        f'<Choices name="answer" toName="item">{CHOICES}</Choices>',
        lambda pet: item("choices", "item", choices=[pet]),
    ),
    "remark": (
        f'<Choices name="label" toName="item">{CHOICES}</Choices><TextArea name="answer" toName="item"/>',
        lambda pet: choice(pet) + (item("textarea", "item", text=["Hard to see"]) if pet == "bird" else []),
    ),
    "multi": (
        f'<Choices name="answer" toName="item" choice="multiple">{CHOICES}</Choices>',
        lambda pet: item("choices", "item", choices=sorted({pet, "cat"})),
    ),
    "number": ('<Number name="answer" toName="item"/>', lambda pet: item("number", "item", number=PETS.index(pet))),
    "text": (
        '<TextArea name="answer" toName="text"/>',
        lambda pet: item("textarea", "text", text=[f"I saw a {pet} go by"]),
    ),
    "spans": (
        f'<Labels name="answer" toName="text">{LABELS}</Labels>',
        lambda pet: item("labels", "text", start=PETS.index(pet), end=9, labels=[pet]),
    ),
    "boxes": (
        f'<RectangleLabels name="answer" toName="image">{LABELS}</RectangleLabels>',
        lambda pet: item("rectanglelabels", "image", x=5 * PETS.index(pet), rectanglelabels=[pet], **BOX),
    ),
}
"""The controls of each project, and the result that stands for a pet."""


class StudioInMemory(Studio):
    """Lists the tasks in `changed` once, and takes any write."""

    def __init__(self, config):
        super().__init__("http://unused", "unused")
        self.config = config
        self.writes = 0
        self.changed = []
        self.counts = Totals(0, 0)
        self._ids = count(10**7)

    def project(self, project):
        named = {"title": "", "created_at": "", "model_version": None, "show_collab_predictions": True}
        return named | Stream().model_dump() | {"label_config": self.config}

    def tasks(self, project, limit, **_):
        changed, self.changed = self.changed, []
        return changed, False

    def totals(self, project, **_):
        return self.counts

    def call(self, method, path, body=None, **_):
        self.writes += method != "GET"
        if path.startswith("predictions"):
            added = {"POST": 1, "DELETE": -1}.get(method, 0)
            self.counts = Totals(self.counts.tasks, self.counts.predictions + added)
        return {"id": next(self._ids)}

    def _use(self):
        return Use(time.time(), 0)


def simulated_tasks(size):
    """Each task's data and true label."""
    data, truth = planted(size, spread=0.8)
    return [each | {"text": "A pet went by", "image": "pet.png"} for each in data], truth


def simulated_result(kind, label, random):
    return KINDS[kind][1](label if random.random() < 0.85 else PETS[random.integers(len(PETS))])


def vote_on(kind, label, user, random):
    return annotation(int(user), simulated_result(kind, label, random))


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


def fill(context, kind, size, budget, random):
    """A project with nothing left to write. Returns the true labels."""
    data, truth = simulated_tasks(size)
    voters = [random.choice(ANNOTATORS, 2 * (n < size // 2), replace=False) for n in range(size)]
    tasks = [
        task(n, [vote_on(kind, truth[n], user, random) for user in users], data[n], is_labeled=bool(len(users)))
        for n, users in enumerate(voters)
    ]
    with fitted(context, tasks, context.studio.config, budget=budget, fields=["item"]) as run:
        question = run.state.config.questions[0]
        decided = [{question.name: read_answer(question, KINDS[kind][1](truth[n]), data[n])} for n in range(500)]
        run.stored.reviews.decide_many((n, BORN, answers, answers) for n, answers in enumerate(decided))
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


def measure(kind, size, budget, n_votes):
    """The CPU milliseconds of each vote's pass, and the write calls for each vote."""
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        context = context_in(Path(folder))
        context.studio = StudioInMemory(f"<View>{SHOWN}{KINDS[kind][0]}</View>")
        truth = fill(context, kind, size, budget, random)
        one_pass(context)
        taken = []
        context.studio.writes = 0
        for number in range(size // 2, size // 2 + n_votes):
            voted = copy.deepcopy(context.store.project(1).tasks.get([number])[number])
            cast = task(number, [vote_on(kind, truth[number], random.integers(ANNOTATORS), random)])["annotations"]
            context.studio.changed = [voted | {"annotations": cast, "is_labeled": True}]
            context.store.request([(1, "tasks")])
            began, cpu = time.monotonic(), time.process_time()
            one_pass(context)
            taken.append(1000 * (time.process_time() - cpu))
            time.sleep(max(began + 1 - time.monotonic(), 0))
        return taken, context.studio.writes / n_votes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, nargs="+", default=[5000, 100_000])
    parser.add_argument("--votes", type=int, default=60)
    parser.add_argument("--budget", nargs="+", default=["advise", "steer"])
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    options = parser.parse_args()
    print("| Kind | Budget | Tasks | Mean | Median | Most | Write calls |")
    for kind, budget, size in product(options.kinds, options.budget, options.tasks):
        taken, writes = measure(kind, size, budget, options.votes)
        times = " | ".join(f"{each(taken):.0f} ms" for each in (statistics.mean, statistics.median, max))
        print(f"| {kind} | {budget} | {size:,} | {times} | {writes:.1f} |", flush=True)


if __name__ == "__main__":
    main()
