"""Simulated annotators who work through Label Studio's own next-task stream."""

from itertools import combinations

import numpy as np

from label_studio_dav.studio.client import StudioError
from tests.live.harness import choice


class Team:
    """Each member's answer to each task is drawn once, so that a fixed overlap can be scored on the same answers."""

    def __init__(self, site, truth, labels, accuracies, seed=0):
        self.truth, self.labels = truth, list(labels)
        self.members = [site.sign_up() for _ in accuracies]
        random = np.random.default_rng(seed)
        right = np.array([self.labels.index(label) for label in truth.values()])
        slips = random.integers(1, len(labels), (len(accuracies), len(right)))
        errs = random.random(slips.shape) > np.array(accuracies)[:, None]
        self._right, self._answers = right, (right + slips * errs) % len(labels)
        self._column = {task: n for n, task in enumerate(truth)}
        self.spent = 0

    def replay(self, answers):
        """Give each member recorded answers in place of the drawn ones, as a label for each task."""
        self._answers = np.array([[self.labels.index(own[task]) for task in self.truth] for own in answers])
        return self

    def round(self, project):
        """Each member takes their next task, if there is one. Returns how many did."""
        before = self.spent
        for member, answers in zip(self.members, self._answers, strict=True):
            try:
                task = member.call("GET", f"projects/{project.id}/next/")
            except StudioError as error:
                if error.status != 404:
                    raise
                continue
            result = choice(self.labels[answers[self._column[task["id"]]]])
            body = {"result": result, "unique_id": task.get("unique_lock_id"), "lead_time": 1}
            member.call("POST", f"tasks/{task['id']}/annotations/", body)
            self.spent += 1
        return self.spent - before

    def finish(self, project, service):
        """Work until the queue is empty and the backend has nothing to add."""
        while self.round(project) or (service.settle(project, 1800, refit=True) and self.round(project)):
            pass

    def accuracy(self, labels):
        return float(np.mean([labels.get(task) == label for task, label in self.truth.items()]))

    def majority_of_three(self):
        """The accuracy of majority vote over every three members, with ties shared."""
        scores = []
        for three in combinations(self._answers, 3):
            counts = np.eye(len(self.labels))[np.array(three)].sum(axis=0)
            best = counts == counts.max(axis=1, keepdims=True)
            scores.append((best[np.arange(len(best)), self._right] / best.sum(axis=1)).mean())
        return float(np.mean(scores))
