"""The ways to build a domain voter that section 6.1 of the DAV paper proposes."""

from dataclasses import replace

import numpy as np

from label_studio_dav.consensus.core.array_ops import normalise, row_maxima
from label_studio_dav.consensus.core.dav import domain_aware_vote
from label_studio_dav.consensus.core.votes import NONE
from label_studio_dav.consensus.voters.papers.head import Head, Strategy
from label_studio_dav.consensus.voters.papers.uncertainty import Uncertainty
from label_studio_dav.consensus.voters.training_set import TrainingSet, Voter
from label_studio_dav.errors import InputError

_ROUNDS = 3
_SURE = 0.8


def plain(head: Head, training: TrainingSet) -> np.ndarray:
    """Learn the targets as they are."""
    return head.fit(training.targets * training.weights[:, None])


def certainty_weighted(uncertainty: Uncertainty, strategy: Strategy = plain) -> Strategy:
    """Train again, with the same total weight moved toward the tasks whose label is surer."""

    def train(head: Head, training: TrainingSet) -> np.ndarray:
        doubt = uncertainty(training.votes.counts(), strategy(head, training))
        weights = training.weights * np.where(training.votes.gold == NONE, np.maximum(1 - doubt, 1e-6), 1)
        return strategy(head, replace(training, weights=weights * training.weights.sum() / weights.sum()))

    return train


def semi_supervised(strategy: Strategy = plain) -> Strategy:
    """Self-training: tasks with no label join in, at half weight, under the class that the head is sure of."""

    def train(head: Head, training: TrainingSet) -> np.ndarray:
        found = strategy(head, training)
        unlabelled = (training.weights == 0) & training.features.readable
        for _ in range(_ROUNDS):
            best = row_maxima(found)
            joins = unlabelled & (best >= _SURE)
            targets = np.where(joins[:, None], found == best[:, None], training.targets)
            found = strategy(head, replace(training, targets=targets, weights=training.weights + joins / 2))
        return found

    return train


def iterated(strategy: Strategy = plain) -> Strategy:
    """Iterated DAV: learn again from the labels that DAV gives at α₀ = 1, and so on."""

    def train(head: Head, training: TrainingSet) -> np.ndarray:
        found = strategy(head, training)
        counts = training.votes.counts()
        for _ in range(_ROUNDS):
            merged = domain_aware_vote(counts, training.votes.per_task[:, None], found, 1)
            labels = normalise((merged == row_maxima(merged)[:, None]).astype(float))
            found = strategy(head, replace(training, targets=training.votes.with_gold(labels)))
        return found

    return train


def gold_only(voter: Voter) -> Voter:
    """The voter, taught by gold alone."""

    def vote(training: TrainingSet) -> np.ndarray:
        weights = training.weights * (training.votes.is_gold)
        if not weights.any():
            raise InputError("This voter learns from gold alone, and no task with content has gold for it to see.")
        return voter(replace(training, weights=weights))

    return vote
