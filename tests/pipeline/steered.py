"""Simulated annotators, who share mistakes, in a steered project: the real pipeline and store, with no Label Studio."""

import numpy as np
import pandas as pd

from label_studio_dav.pipeline import fit, steer
from label_studio_dav.pipeline.audit import update_audit
from label_studio_dav.pipeline.audit_sample import unreviewed_answer
from label_studio_dav.pipeline.cycle import take_requests
from tests.live.harness import PETS
from tests.pipeline.projects import BORN, annotation, task

ACCURACIES = (0.95, 0.9, 0.85, 0.8, 0.7)
CLASS_SHARES = (0.55, 0.41, 0.04)
HIRE = len(ACCURACIES)
"""The annotator who answers at random."""


class SteeredProject:
    """One project, its `team`, and the truth that the expert gives."""

    def __init__(self, run, seed):
        self.run, self.random = run, np.random.default_rng(seed)
        self.team = list(range(len(ACCURACIES)))
        self.truth, self.answers, self.data, self.votes, self.overlap = [], [], [], [], []
        run.state.project.created_at = f"run {seed}"  # which the audit's random keys come from

    def add_tasks(self, count, shared):
        """A misleading task seems to be of the next class, to people and, for half of them, in its content too."""
        truth = self.random.choice(len(PETS), count, p=CLASS_SHARES)
        seems = np.where(self.random.random(count) < shared, (truth + 1) % len(PETS), truth)
        centres = 2 * np.eye(len(PETS))[np.where(self.random.random(count) < 0.5, seems, truth)]
        points = (centres + self.random.normal(0, 1, centres.shape)).round(3)
        first = len(self.truth)
        self.truth += [PETS[label] for label in truth]
        slips = np.where(seems[:, None] < 2, 1 - seems[:, None], self.random.integers(2, size=(count, HIRE)))
        answers = np.where(self.random.random((count, HIRE)) < ACCURACIES, seems[:, None], slips)
        self.answers += np.array(PETS)[np.c_[answers, self.random.integers(len(PETS), size=count)]].tolist()
        self.data += [{"item": dict(zip("xyz", point, strict=True))} for point in points.tolist()]
        self.votes += [{} for _ in range(count)]
        self.overlap += [1] * count
        self.save(range(first, first + count), dirty=True)

    def save(self, numbers, dirty):
        tasks = []
        for n in numbers:
            votes = [annotation(user, label) for user, label in self.votes[n].items()]
            tasks.append(
                task(n, votes, self.data[n], overlap=self.overlap[n], is_labeled=len(votes) >= self.overlap[n])
            )
        self.run.stored.tasks.save(tasks, dirty=dirty)

    def work(self, share):
        """Steer, let the team vote once on a share of the open tasks, and review the audit. Returns the votes cast."""
        while moves := steer.plan(self.run, steering=True):
            for move in moves:
                self.overlap[move.task] = len(self.votes[move.task]) if move.is_labeled else move.overlap
            self.save([move.task for move in moves], dirty=False)
            if len(moves) < steer.PLANNED:
                break
        waiting = [n for n, votes in enumerate(self.votes) if len(votes) < min(self.overlap[n], len(self.team))]
        voted = [n for n in waiting if self.random.random() < share]
        for n in voted:
            user = int(self.random.choice([user for user in self.team if user not in self.votes[n]]))
            self.votes[n][user] = self.answers[n][user]
        self.save(voted, dirty=True)
        self.review([], refit=True)
        self.run.stored.put(certificate=None)  # it would rest for a while, as in a real project
        update_audit(self.run)
        self.review(self.run.stored.reviews.to_audit(), refit=False)
        return len(voted)

    def review(self, numbers, refit):
        """The expert's decisions, taken in by a refit or else by the latest fit."""
        stored = self.run.stored
        stored.reviews.decide_many(
            (n, BORN, {"label": self.truth[n]}, {"label": unreviewed_answer(outcome["answers"]["label"])})
            for n, outcome in stored.outcomes.get(numbers).items()
        )
        take_requests(self.run)
        (fit.refit if refit else fit.update)(self.run)

    def labels(self):
        outcomes = self.run.stored.outcomes.get(range(len(self.truth)))
        return pd.Series(
            {n: each["answers"].get("label", {}).get("answer") for n, each in outcomes.items()}
        ).sort_index()
