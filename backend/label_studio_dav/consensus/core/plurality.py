"""Skill-weighted votes in which the winner must be one of the options that were given, however many there are."""

from dataclasses import dataclass

import numpy as np

from label_studio_dav.consensus.core.array_ops import group_argmax, group_sum
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.prefills import vote_weights
from label_studio_dav.consensus.core.votes import GOLD_WEIGHT, NONE, Votes
from label_studio_dav.consensus.core.whole_answers import BLIND_SPOT, SHARED_MISTAKES

USUAL_ACCURACY = 0.85
_ROUNDS = 10
_PRIOR_VOTES = 10
_RIVALS = 3
"""Wrong answers are taken to scatter over so many options."""


@dataclass(frozen=True)
class Election:
    """For each group, an entry that holds the `winner` and the `chance` that it is right; and annotators' accuracy."""

    winner: np.ndarray
    chance: np.ndarray
    accuracy: np.ndarray


class Contest:
    """Entries, each a vote's option in a group, and the candidates that they put up. Groups count from 0.

    An entry has a `weight` under 1 if it is an unchanged prefill, and then teaches nothing.
    """

    def __init__(
        self, votes: Votes, vote: np.ndarray, group: np.ndarray, option: np.ndarray, weight: np.ndarray
    ) -> None:
        self.votes = votes
        self.vote = vote
        self.size = np.bincount(group)
        key = group * (option.max(initial=0) + 1) + option
        _, self.first, self.candidate = np.unique(key, return_index=True, return_inverse=True)
        self.group = group[self.first]
        self.shared = (self.size[group] > 1) & (weight == 1)
        self._witnesses = np.bincount(group, weight).clip(1)

    def support(self, weight: np.ndarray) -> np.ndarray:
        """The weight of each candidate's entries."""
        return group_sum(self.candidate, weight, len(self.first))

    def shares(self, score: np.ndarray, unnamed: np.ndarray | float, trust: np.ndarray | float = 1) -> np.ndarray:
        """Softmax within each group, beside the score of the options that nobody named."""
        top = np.zeros(len(self.size)) + unnamed
        np.maximum.at(top, self.group, score)
        trust = np.broadcast_to(trust, top.shape)
        odds = np.exp((score - top[self.group]) * trust[self.group])
        return odds / (group_sum(self.group, odds, len(top)) + np.exp((unnamed - top) * trust))[self.group]

    def accuracy(self, share: np.ndarray, weight: np.ndarray | float = 1) -> np.ndarray:
        """Each annotator's, given the probability of each candidate."""
        counted = self.shared * weight
        size = len(self.votes)
        right = group_sum(self.vote, share[self.candidate] * counted, size)
        return self.votes.rate(right, group_sum(self.vote, counted, size), USUAL_ACCURACY, _PRIOR_VOTES)

    def outcome(self, score: np.ndarray, unnamed: np.ndarray | float, accuracy: np.ndarray) -> Election:
        """The best candidate of each group, and its chance, allowing for shared mistakes."""
        best = group_argmax(self.group, score)
        chance = self.shares(score, unnamed, self._witnesses**-SHARED_MISTAKES)[best]
        return Election(self.first[best], chance * (1 - BLIND_SPOT * (1 - accuracy[-1])), accuracy)


def elect(
    votes: Votes,
    vote: np.ndarray,
    group: np.ndarray,
    option: np.ndarray,
    weight: np.ndarray,
    state: LearnedState,
    name: str,
) -> Election:
    """One accuracy an annotator, kept in `state` under `name`, for options that mean nothing outside their group."""
    contest = Contest(votes, vote, group, option, weight)
    unnamed = np.log(_RIVALS)

    def scores(accuracy: np.ndarray) -> np.ndarray:
        worth = np.log(_RIVALS * accuracy / (1 - accuracy)).clip(0.05)
        worth[-1] = GOLD_WEIGHT
        return contest.support(worth[votes.annotator[vote]] * weight)

    accuracy = state.by_em(
        name,
        e_step=lambda accuracy: contest.shares(scores(accuracy), unnamed),
        m_step=contest.accuracy,
        start=lambda: np.full(votes.n_annotators, USUAL_ACCURACY),
        steps=_ROUNDS,
    )
    return contest.outcome(scores(accuracy), unnamed, accuracy)


def plurality(votes: Votes, state: LearnedState) -> tuple[np.ndarray, np.ndarray]:
    """`elect` among each task's whole answers: its winning vote, or `NONE`, and the chance that this is right."""
    voted = votes.per_task > 0
    group = np.cumsum(voted)[votes.task] - 1
    election = elect(votes, np.arange(len(votes)), group, votes.label, vote_weights(votes, state), state, "plurality")
    winner = np.full(votes.n_tasks, NONE)
    winner[voted] = election.winner
    chance = np.zeros(votes.n_tasks)
    chance[voted] = election.chance
    return winner, chance
