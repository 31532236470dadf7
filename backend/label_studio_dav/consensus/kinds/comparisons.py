"""Scores for items and a winner for each pair, from comparisons."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_ndtr

from label_studio_dav.consensus.kinds.panel import GOLD_WEIGHT, SHARED_MISTAKES, Panel, total

_SCORE_SPREAD = 2.0
_SKILL_SPREAD = 2.0
_BIAS_SPREAD = 1.0
_USUAL_SKILL = 1.0
_TRANSITIVE = 0.5
"""The share of the other comparisons' log-odds that holds up, as tastes are not quite one scale."""
_GOLD_VOTES = 3.0
"""In the scores, a gold comparison counts as so many careful ones."""


@dataclass(frozen=True)
class Comparisons:
    """One entry for each two items that a vote put in order. `sign` is 1 where the left one won, and -1 otherwise."""

    panel: Panel
    vote: np.ndarray
    left: np.ndarray
    right: np.ndarray
    sign: np.ndarray
    n_items: int

    def by_item(self, values: np.ndarray, right_sign: int) -> np.ndarray:
        """The sum of one value a comparison, for each item; times `right_sign` where it stood on the right."""
        return total(self.left, values, self.n_items) + right_sign * total(self.right, values, self.n_items)

    @property
    def weight(self) -> np.ndarray:
        """How much each comparison counts in the scores."""
        return np.where(self.panel.gold[self.vote], _GOLD_VOTES, 1.0)


@dataclass(frozen=True)
class Scores:
    """Each item's `score` in log-odds; the `pull` of each comparison on its gap; and any columns about annotators."""

    score: np.ndarray
    pull: np.ndarray
    annotators: dict[str, np.ndarray]


def bradley_terry(data: Comparisons) -> Scores:
    """P(left wins) = σ(left's score − right's). A faint prior keeps an unbeaten item's score finite."""
    weight, ridge = data.weight, 1e-3
    winner, loser = np.where(data.sign > 0, (data.left, data.right), (data.right, data.left))
    met, result = np.unique(winner * data.n_items + loser, return_inverse=True)
    (winner, loser), wins = np.divmod(met, max(data.n_items, 1)), total(result, weight, len(met))

    def loss(score: np.ndarray) -> tuple[float, np.ndarray]:
        right = expit(score[winner] - score[loser]).clip(1e-300)
        surprise = wins * (1 - right)
        gradient = ridge * score - total(winner, surprise, data.n_items) + total(loser, surprise, data.n_items)
        return ridge * score @ score / 2 - wins @ np.log(right), gradient

    score = _minimise(loss, data.by_item(weight, 1) / 4 + ridge)
    return Scores(score, weight * data.sign * expit(-data.sign * (score[data.left] - score[data.right])), {})


def noisy_bradley_terry(data: Comparisons, *, shrink: float = 1.0) -> Scores:
    """An annotator compares the items with probability `skill`, and otherwise picks the left with probability `bias`.

    `shrink` scales the priors that hold scores together and annotators alike.
    """
    n_items, n_annotators, weight = data.n_items, data.panel.n_annotators, data.weight
    who, gold = data.panel.annotator[data.vote], np.arange(n_annotators) == n_annotators - 1
    spreads = np.repeat([_SCORE_SPREAD, _SKILL_SPREAD, _BIAS_SPREAD], [n_items, n_annotators, n_annotators])
    precision = shrink / spreads**2

    def parts(x: np.ndarray) -> tuple[np.ndarray, ...]:
        score, skill, bias = np.split(x, [n_items, n_items + n_annotators])
        skill, bias = np.where(gold, 1 - 1e-6, expit(skill + _USUAL_SKILL)), expit(bias)
        careful, right = skill[who], expit(data.sign * (score[data.left] - score[data.right]))
        guessed = 0.5 + data.sign * (bias - 0.5)[who]
        chance = (careful * right + (1 - careful) * guessed).clip(1e-300)
        meant = careful * right / chance
        return score, skill, bias, chance, meant, guessed, weight * data.sign * meant * (1 - right)

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        _, skill, _, chance, meant, guessed, pull = parts(x)
        for_bias = total(who, (1 - meant) * (1 - guessed) * data.sign, n_annotators)
        gradient = np.concatenate(
            [data.by_item(pull, -1), total(who, meant - skill[who], n_annotators) * ~gold, for_bias]
        )
        return precision @ x**2 / 2 - weight @ np.log(chance), precision * x - gradient

    counts = np.concatenate([data.by_item(weight, 1), np.tile(np.bincount(who, minlength=n_annotators) / 3, 2)])
    score, skill, bias, *_, pull = parts(_minimise(loss, counts / 10 + precision))
    return Scores(score, pull, {"skill": skill, "bias": bias})


METHODS: dict[str, Callable[[Comparisons], Scores]] = {
    "auto": noisy_bradley_terry,
    "bradley_terry": bradley_terry,
    "noisy_bradley_terry": lambda data: noisy_bradley_terry(data, shrink=0.05),
}


def _minimise(loss: Callable[[np.ndarray], tuple[float, np.ndarray]], curvature: np.ndarray) -> np.ndarray:
    """L-BFGS from 0, in units that even out a rough `curvature`."""
    from scipy.optimize import minimize

    unit = curvature**-0.5

    def scaled(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(x * unit)
        return value, gradient * unit

    if not len(unit):
        return unit
    return minimize(scaled, 0 * unit, jac=True, method="L-BFGS-B", options={"maxiter": 200, "ftol": 1e-7}).x * unit


def outside_odds(data: Comparisons, scores: Scores, pair: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each pair, the log-odds that `one` beats `other`, going by their other comparisons alone."""
    gap = scores.score[data.left] - scores.score[data.right]
    information = expit(gap) * expit(-gap) / 2 + 0.01
    by_item, own = data.by_item(information, 1) + _SCORE_SPREAD**-2, total(pair, information, len(one))
    variance = 1 / (by_item[one] - own) + 1 / (by_item[other] - own)
    pull = total(pair, scores.pull * np.where(data.left == one[pair], 1, -1), len(one))
    lead = (scores.score[one] - scores.score[other] - variance * pull) / np.sqrt(variance + 1)
    met_others = np.maximum(by_item[one], by_item[other]) - own - _SCORE_SPREAD**-2 > 1e-9
    return met_others * (log_ndtr(lead) - log_ndtr(-lead)).clip(-4, 4)


def pair_odds(
    panel: Panel, vote: np.ndarray, pair: np.ndarray, sign: np.ndarray, prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The log-odds of each pair's first item, from the `prior` and the votes' signs; and each annotator's accuracy."""
    accuracy, size = np.full(panel.n_annotators, 0.8), np.bincount(pair, minlength=len(prior))
    checked = ((size > 1) | (prior != 0))[pair] / np.bincount(vote)[vote]
    # Comparisons on other tasks check a vote as well as a second vote does.
    company = Panel(np.zeros(len(panel), np.int64), panel.annotator, 1, panel.n_annotators)
    for _ in range(15):
        worth = np.log(accuracy / (1 - accuracy)).clip(0.05)
        worth[-1] = GOLD_WEIGHT
        evidence = total(pair, sign * worth[panel.annotator[vote]], len(prior))
        right = expit(sign * (prior + evidence)[pair])
        accuracy = company.rate(total(vote, right * checked, len(panel)), total(vote, checked, len(panel)), 0.8, 6)
    return _TRANSITIVE * prior + evidence * size.clip(1) ** -SHARED_MISTAKES, accuracy
