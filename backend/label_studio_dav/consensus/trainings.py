"""The ways to build a domain voter that section 6.1 of the DAV paper proposes, and the registry of head voters."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from label_studio_dav.consensus.crowd_layers import conal, crowd_layer
from label_studio_dav.consensus.head import Head, Training, head_voter
from label_studio_dav.consensus.rows import normalise, row_maxima
from label_studio_dav.consensus.uncertainty import Uncertainty, dirichlet, entropy, label_and_model
from label_studio_dav.consensus.votes import NONE
from label_studio_dav.errors import InputError

if TYPE_CHECKING:
    from label_studio_dav.consensus.voters import Lesson, Voter

_ROUNDS = 3
_SURE = 0.8


def plain(head: Head, lesson: "Lesson") -> np.ndarray:
    """Learn the targets as they are."""
    return head.fit(lesson.targets * lesson.weights[:, None])


def certainty_weighted(uncertainty: Uncertainty, training: Training = plain) -> Training:
    """Train again, with the same total weight moved toward the tasks whose label is surer."""

    def train(head: Head, lesson: "Lesson") -> np.ndarray:
        doubt = uncertainty(lesson.votes.counts(), training(head, lesson))
        weights = lesson.weights * np.where(lesson.votes.gold == NONE, np.maximum(1 - doubt, 1e-6), 1)
        return training(head, replace(lesson, weights=weights * lesson.weights.sum() / weights.sum()))

    return train


def semi_supervised(training: Training = plain) -> Training:
    """Self-training: tasks with no label join in, at half weight, under the class that the head is sure of."""

    def train(head: Head, lesson: "Lesson") -> np.ndarray:
        found, unlabelled = training(head, lesson), (lesson.weights == 0) & lesson.features.readable
        for _ in range(_ROUNDS):
            best = row_maxima(found)
            joins = unlabelled & (best >= _SURE)
            targets = np.where(joins[:, None], found == best[:, None], lesson.targets)
            found = training(head, replace(lesson, targets=targets, weights=lesson.weights + joins / 2))
        return found

    return train


def iterated(training: Training = plain) -> Training:
    """Iterated DAV: learn again from the labels that DAV gives at α₀ = 1, and so on."""

    def train(head: Head, lesson: "Lesson") -> np.ndarray:
        found, counts = training(head, lesson), lesson.votes.counts()
        for _ in range(_ROUNDS):
            merged = counts + found
            labels = normalise((merged == row_maxima(merged)[:, None]).astype(float))
            found = training(head, replace(lesson, targets=lesson.votes.with_gold(labels)))
        return found

    return train


def gold_only(voter: "Voter") -> "Voter":
    """The voter, taught by gold alone."""

    def vote(lesson: "Lesson") -> np.ndarray:
        weights = lesson.weights * (lesson.votes.gold != NONE)
        if not weights.any():
            raise InputError("This voter learns from gold alone, and no task with content has gold for it to see.")
        return voter(replace(lesson, weights=weights))

    return vote


HEAD_VOTERS: dict[str, "Voter"] = {
    "linear": head_voter(plain),
    "entropy_weighted": head_voter(certainty_weighted(entropy)),
    "dirichlet_weighted": head_voter(certainty_weighted(dirichlet)),
    "lmu_weighted": head_voter(certainty_weighted(label_and_model)),
    "semi_supervised": head_voter(semi_supervised()),
    "gold_only": gold_only(head_voter(plain)),
    "gold_semi_supervised": gold_only(head_voter(semi_supervised())),
    "iterated": head_voter(iterated()),
    "crowd_layer": head_voter(crowd_layer),
    "conal": head_voter(conal),
}
