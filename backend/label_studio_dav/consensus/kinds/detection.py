"""Which of the marked objects are real, and what they are, given who marked them and who passed them by.

An annotator marks a real object with probability `recall`, and marks a false one at a rate of their own. Both rates
are learned by expectation-maximisation.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from label_studio_dav.consensus.kinds.panel import BLIND_SPOT, GOLD_WEIGHT, Panel, total
from label_studio_dav.consensus.kinds.plurality import Choices, classify

_ROUNDS = 20
_PRIOR_OBJECTS = 10
_DECOYS = 30.0
"""For each real object, so many things are taken to be around that could be marked by mistake."""
_FALSE_MARKS = 0.08
"""For each real object, until the votes say otherwise."""
_TRUST = 0.5
"""The share of the log-odds that holds up, as annotators overlook the same things."""


@dataclass(frozen=True)
class Marks:
    """One entry a drawn region: its vote, its label's code and its box as x1, y1, x2, y2."""

    vote: np.ndarray
    label: np.ndarray
    box: np.ndarray


@dataclass(frozen=True)
class Objects:
    """What the marks amount to.

    Attributes:
        member: The object of each mark.
        task, real: For each object, its task and the probability that it is real if annotators were independent.
        chance: That probability, allowing for the mistakes that they share.
        named: The vote on each object's label.
        recall, precision: For each annotator.
        unseen: For each task, the probability that it holds an object that nobody marked.
    """

    member: np.ndarray
    task: np.ndarray
    real: np.ndarray
    chance: np.ndarray
    named: Choices
    recall: np.ndarray
    precision: np.ndarray
    unseen: np.ndarray


def detect(panel: Panel, marks: Marks, member: np.ndarray) -> Objects:
    """Weigh the objects that `member` groups the marks into."""
    n_objects, n_votes = member.max(initial=-1) + 1, len(panel)
    task = np.zeros(n_objects, np.int64)
    task[member] = panel.task[marks.vote]
    drawn = np.bincount(marks.vote, minlength=n_votes)
    real = np.minimum(1, 1.5 * np.bincount(member, minlength=n_objects) / panel.size[task])
    for _ in range(_ROUNDS):
        found, present = total(marks.vote, real[member], n_votes), total(task, real, panel.n_tasks)
        density = (present.sum() + 1) / (np.count_nonzero(panel.size) + 1)
        recall = panel.rate(found, present[panel.task], 0.85, _PRIOR_OBJECTS)
        decoys = _DECOYS * (present + density)[panel.task] / 2
        mistaken = np.minimum(
            panel.rate(drawn - found, decoys, _FALSE_MARKS / _DECOYS, _PRIOR_OBJECTS * _DECOYS), recall / 2
        )
        seen, passed = np.log(recall / mistaken), np.log((1 - recall) / (1 - mistaken))
        seen[-1], passed[-1] = GOLD_WEIGHT, -GOLD_WEIGHT
        odds = panel.by_task(passed[panel.annotator])[task] - np.log(_DECOYS)
        odds += total(member, (seen - passed)[panel.annotator[marks.vote]], n_objects)
        real = expit(odds)
    named = classify(panel, marks.vote, member, marks.label, real)
    missed_by_all = np.exp(panel.by_task(np.log(1 - recall)[panel.annotator]) / np.sqrt(panel.size.clip(1)))
    missed_by_all = np.maximum(missed_by_all, BLIND_SPOT * (1 - recall[-1]))
    precision = panel.rate(found, drawn, 0.9, _PRIOR_OBJECTS)
    # Objects that few annotators found suggest others that none did: the bootstrap estimate of unseen species.
    rare = total(task, (1 - np.bincount(member) / panel.size[task]) ** panel.size[task], panel.n_tasks)
    unseen = -np.expm1(-missed_by_all * (0.75 * present + 0.25 * density) - rare)
    return Objects(member, task, real, expit(_TRUST * odds), named, recall, precision, unseen)
