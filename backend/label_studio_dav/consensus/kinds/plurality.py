"""Skill-weighted votes in which the winner must be one of the options that were given, however many there are."""

from dataclasses import dataclass

import numpy as np

from label_studio_dav.consensus.kinds.panel import (
    BLIND_SPOT,
    GOLD_WEIGHT,
    SHARED_MISTAKES,
    Panel,
    best_in,
    ranges,
    total,
)

_ROUNDS = 10
_PRIOR_VOTES = 10
_PRIOR_CONFUSIONS = 20
_RIVALS = 3
"""Wrong answers are taken to scatter over so many options."""


@dataclass(frozen=True)
class Choices:
    """For each group, an entry that holds the `winner` and the `chance` that it is right; and annotators' accuracy."""

    winner: np.ndarray
    chance: np.ndarray
    accuracy: np.ndarray


class _Contest:
    """Entries, each a vote's option in a group, and the candidates that they put up. Groups count from 0."""

    def __init__(self, panel: Panel, vote: np.ndarray, group: np.ndarray, option: np.ndarray) -> None:
        self.panel, self.vote, self.size = panel, vote, np.bincount(group)
        key = group * (option.max(initial=0) + 1) + option
        _, self.first, self.candidate = np.unique(key, return_index=True, return_inverse=True)
        self.group, self.shared = group[self.first], self.size[group] > 1

    def support(self, weight: np.ndarray) -> np.ndarray:
        return total(self.candidate, weight, len(self.first))

    def shares(self, score: np.ndarray, unnamed: np.ndarray | float, trust: np.ndarray | float = 1) -> np.ndarray:
        """Softmax within each group, beside the score of the options that nobody named."""
        top = np.zeros(len(self.size)) + unnamed
        np.maximum.at(top, self.group, score)
        trust = np.broadcast_to(trust, top.shape)
        odds = np.exp((score - top[self.group]) * trust[self.group])
        return odds / (total(self.group, odds, len(top)) + np.exp((unnamed - top) * trust))[self.group]

    def accuracy(self, share: np.ndarray, weight: np.ndarray | float = 1) -> np.ndarray:
        counted, size = self.shared * weight, len(self.panel)
        right = total(self.vote, share[self.candidate] * counted, size)
        return self.panel.rate(right, total(self.vote, counted, size), 0.85, _PRIOR_VOTES)

    def outcome(self, score: np.ndarray, unnamed: np.ndarray | float, accuracy: np.ndarray) -> Choices:
        best = best_in(self.group, score)
        chance = self.shares(score, unnamed, self.size**-SHARED_MISTAKES)[best]
        return Choices(self.first[best], chance * (1 - BLIND_SPOT * (1 - accuracy[-1])), accuracy)


def elect(panel: Panel, vote: np.ndarray, group: np.ndarray, option: np.ndarray) -> Choices:
    """One accuracy an annotator, for options that mean nothing outside their group."""
    contest = _Contest(panel, vote, group, option)
    accuracy, unnamed = np.full(panel.n_annotators, 0.85), np.log(_RIVALS)
    for _ in range(_ROUNDS):
        worth = np.log(_RIVALS * accuracy / (1 - accuracy)).clip(0.05)
        worth[-1] = GOLD_WEIGHT
        score = contest.support(worth[panel.annotator[vote]])
        accuracy = contest.accuracy(contest.shares(score, unnamed))
    return contest.outcome(score, unnamed, accuracy)


def classify(panel: Panel, vote: np.ndarray, group: np.ndarray, label: np.ndarray, weight: np.ndarray) -> Choices:
    """Each annotator's confusions between labels, shrunk toward the crowd's. `weight` is what each group teaches."""
    contest, n_labels = _Contest(panel, vote, group, label), label.max(initial=0) + 1
    truth, gold = label[contest.first], panel.gold[vote]
    # One cell for each candidate and each entry of its group: how likely is that entry, were the candidate true?
    candidate, entry = ranges((np.cumsum(contest.size) - contest.size)[contest.group], contest.size[contest.group])
    entry = np.argsort(group, kind="stable")[entry]
    who, meant, said = panel.annotator[vote[entry]], truth[candidate], label[entry]
    keys = [meant, meant * n_labels + said]
    keys += [key * panel.n_annotators + who for key in keys]
    keys = [np.unique(key, return_inverse=True)[1] for key in keys]
    usual = np.where(meant == said, 0.85, 0.15 / max(n_labels - 1, 1))
    teaches = (contest.shared & ~gold)[entry] * weight[group[entry]]
    anchor = contest.support(gold * GOLD_WEIGHT)
    share = contest.shares(contest.support(np.full(len(vote), 2.0)) + anchor, -np.inf)
    for _ in range(_ROUNDS):
        count = share[candidate] * teaches
        crowd_tries, crowd_hits, tries, hits = (total(key, count, 0)[key] - count for key in keys)
        crowd = (crowd_hits + _PRIOR_CONFUSIONS * usual) / (crowd_tries + _PRIOR_CONFUSIONS)
        likelihood = (hits + _PRIOR_CONFUSIONS * crowd) / (tries + _PRIOR_CONFUSIONS)
        seen = total(truth, share * weight[contest.group], n_labels) + _PRIOR_VOTES
        score = total(candidate, np.log(likelihood), len(truth)) + np.log(seen / seen.sum())[truth] + anchor
        share = contest.shares(score, -np.inf)
    accuracy = contest.accuracy(share, weight[group])
    slips = np.log((1 - accuracy) / max(n_labels - 1, 1))[panel.annotator[vote]]
    left_out = 1 - np.bincount(contest.group) / n_labels
    with np.errstate(divide="ignore"):
        return contest.outcome(score, total(group, slips, len(left_out)) + np.log(left_out), accuracy)
