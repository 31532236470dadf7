"""The discount on votes that began from a prefill.

With a probability of their own, an annotator copies the prefill unexamined. Otherwise they give their own answer,
which may happen to be the same. So a changed prefill is a full vote, and an unchanged one is a vote as far as it is
likely to be their own answer.
"""

import numpy as np

from label_studio_dav.consensus.core.array_ops import group_sum
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.votes import Votes

PRIOR_COPYING = 0.5
_PRIOR_CHANGES = 1.0
_USUAL_AGREEMENT = 1 / 3
"""How often two people give the very same answer, until the votes say otherwise."""
_PRIOR_PAIRS = 20
_LEAST_WEIGHT = 0.05


def changes(prefilled: Votes, agreeing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many prefills each annotator changed, and how many they would have had they answered blind.

    `agreeing` is the chance, for each of these votes, that a blind answer is the same as its prefill.
    """
    return prefilled.by_annotator(~prefilled.accepted), prefilled.by_annotator(1 - agreeing)


def copying_rates(prefilled: Votes, agreeing: np.ndarray) -> np.ndarray:
    """How often each annotator copies: the share of the expected `changes` that they did not make."""
    changed, expected = changes(prefilled, agreeing)
    return np.clip(1 - (changed + _PRIOR_CHANGES * (1 - PRIOR_COPYING)) / (expected + _PRIOR_CHANGES), 0, 0.99)


def own_share(copying: np.ndarray, agreeing: np.ndarray) -> np.ndarray:
    """The probability that an unchanged prefill is the annotator's own answer."""
    honest = (1 - copying) * agreeing
    return honest / (copying + honest)


KEPT_WEIGHT = float(own_share(np.array(PRIOR_COPYING), np.array(_USUAL_AGREEMENT)))
"""What an unchanged prefill counts for before anything is known of its annotator."""


def vote_weights(votes: Votes, state: LearnedState) -> np.ndarray:
    """What each vote counts for, in a kind that has no likelihood for a whole answer.

    A blind answer is then taken to match a prefill as often as it matches another blind answer.
    """

    def learn() -> np.ndarray:
        same, pairs = votes.blind.agreeing_pairs()
        agreeing = np.array((same + _PRIOR_PAIRS * _USUAL_AGREEMENT) / (pairs + _PRIOR_PAIRS))
        copying = copying_rates(votes.prefilled, np.full(len(votes.prefilled), agreeing))
        return own_share(copying, agreeing).clip(_LEAST_WEIGHT)

    return np.where(votes.accepted, state.per_annotator("unchanged_weight", learn)[votes.annotator], 1)


def kept_weights(kept: np.ndarray, group: np.ndarray, witnesses: np.ndarray) -> np.ndarray:
    """The weight of each answer, where we know which were `kept` but not which were changed, so cannot learn a rate.

    The prefill is itself one witness, so the `witnesses` of a `group` together never count for less than one.
    """
    together = witnesses - (1 - KEPT_WEIGHT) * group_sum(group, kept, len(witnesses))
    return np.where(kept, KEPT_WEIGHT / np.minimum(together, 1)[group], 1)
