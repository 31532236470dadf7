"""Numbers from annotators who each have a bias, a scale and a noise of their own.

    vote = truth + bias + (scale − 1) · (truth − centre) + noise

The noise's variance is the annotator's times the task's. A vote far outside it loses its weight.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from label_studio_dav.consensus.kinds.panel import SHARED_MISTAKES, Panel, weighted_median

_ROUNDS = 25
_PRIOR_VOTES = 20
_PRIOR_TASK_VOTES = 4
_OUTLIER = 4.0
"""In standard deviations."""
_EXACT_AGREEMENT = 0.6


@dataclass(frozen=True)
class Measurement:
    """What the votes alone say: `value` and its `variance` for each task; the rest for each annotator."""

    value: np.ndarray
    variance: np.ndarray
    bias: np.ndarray
    scale: np.ndarray
    noise: np.ndarray


def medians(panel: Panel, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Each task's median; NaN where it has no vote."""
    median = np.full(panel.n_tasks, np.nan)
    median[panel.size > 0] = weighted_median(panel.task, values, weight)
    return median


def measure(panel: Panel, values: np.ndarray, trust: np.ndarray) -> Measurement:
    """Fit the model. Gold fixes its task's truth. Only votes with a `trust` of 1 teach anything about annotators."""
    task, who, gold = panel.task, panel.annotator, panel.gold
    centre = np.median(values)
    votes, teaches = values - centre, panel.shared & ~gold & (trust == 1)
    truth = np.nan_to_num(medians(panel, votes, np.where(gold, 1e6, 1.0)))
    spread = _typical_square(votes) or 1.0
    usual = (teaches.sum() * 2 * _typical_square((votes - truth[task])[teaches]) + 0.2 * spread) / (teaches.sum() + 1)
    bias, scale = np.zeros(panel.n_annotators), np.ones(panel.n_annotators)
    noise, hardness, share = np.full(panel.n_annotators, usual), np.ones(panel.n_tasks), panel.by_annotator(teaches)
    scatter = medians(panel, (votes - truth[task]) ** 2, np.ones(len(panel)))[task]
    checked = teaches & (panel.by_task(gold) > 0)[task]
    for _ in range(_ROUNDS):
        expected = noise[who] * hardness[task]
        inlier = _OUTLIER**2 / np.maximum((votes - bias[who] - scale[who] * truth[task]) ** 2 / expected, _OUTLIER**2)
        weight = np.where(gold, 1e9 / usual, trust * inlier / expected)
        precision = np.maximum(panel.by_task(weight * scale[who] ** 2), 1e-300)
        previous, truth = truth, panel.by_task(weight * scale[who] * (votes - bias[who])) / precision
        weight, at = weight * teaches, truth[task]

        bias = _shrunk(panel.by_annotator(weight * (votes - scale[who] * at)), panel.by_annotator(weight), share)
        if checked.any():  # only gold can show a bias that the whole crowd shares
            lean = (weight * (votes - scale[who] * at - bias[who]))[checked].sum() / weight[checked].sum()
            bias[:-1] += lean * (1 - 3 / (3 + gold.sum()))
        slope = panel.by_annotator(weight * at * (votes - bias[who] - at))
        scale = (1 + _shrunk(slope, panel.by_annotator(weight * at**2), share)).clip(0.1)
        squared = inlier * (votes - bias[who] - scale[who] * at) ** 2 + scale[who] ** 2 / precision[task]
        squared = np.minimum(squared, _OUTLIER**2 * np.minimum(expected, noise[who] + scatter)) * teaches
        own = panel.by_annotator(squared / hardness[task])
        pooled = (own.sum() + 0.2 * spread) / (share.sum() + 1)
        noise = (own + _PRIOR_VOTES * pooled) / (share + _PRIOR_VOTES)
        hardness = (panel.by_task(squared / noise[who]) + _PRIOR_TASK_VOTES) / (
            panel.by_task(teaches) + _PRIOR_TASK_VOTES
        )
        if np.abs(truth - previous).mean() < 1e-4 * np.sqrt(pooled) and not checked.any():
            break
    voted = panel.size > 0
    return Measurement(
        np.where(voted, centre + truth, np.nan), np.where(voted, 1 / precision, np.inf), bias, scale, np.sqrt(noise)
    )


def prior_of(measured: Measurement, guess: np.ndarray | None, taught: np.ndarray) -> tuple[np.ndarray, float]:
    """What to expect of each task before its votes, trusting a model's `guess` as it deserves; and the variance."""
    value = measured.value[taught]
    mean = np.full(len(taught), value.mean())
    if guess is not None:
        known = ~np.isnan(guess)
        if (rows := taught & known).sum() > 2 and guess[rows].var() > 0:
            slope = np.cov(guess[rows], measured.value[rows], bias=True)[0, 1] / guess[rows].var()
            mean[known] = measured.value[rows].mean() + max(slope, 0) * (guess[known] - guess[rows].mean())
    misses = np.mean((value - mean[taught]) ** 2)
    return mean, max(misses - np.median(measured.variance[taught]), 0.2 * misses, 1e-300)


def combine(measured: Measurement, mean: np.ndarray, variance: float) -> tuple[np.ndarray, np.ndarray]:
    """The truth and its variance, under a prior with heavy tails: a task far from its expectation is let be."""
    gap = np.nan_to_num(measured.value - mean)
    prior = np.where(np.isinf(measured.variance), variance, (3 * variance + gap**2) / 4)
    pull = prior / (prior + measured.variance)
    return mean + pull * gap, 1 / (1 / prior + 1 / measured.variance)


def chance_within(tolerance: float, offset: np.ndarray, variance: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """The probability that a label `offset` from the estimate is within `tolerance` of the truth."""
    spread = np.sqrt(variance * (1 + SHARED_MISTAKES * (votes.clip(1) - 1))).clip(1e-300)
    return stdtr(6, (tolerance - offset) / spread) - stdtr(6, (-tolerance - offset) / spread)


def is_exact(panel: Panel, option: np.ndarray) -> bool:
    """Whether annotators give the very same number far more often than chance, as when they count or copy."""
    same = np.unique(panel.task * (option.max() + 1) + option, return_counts=True)[1]
    pairs, by_chance = panel.size @ (panel.size - 1), ((np.bincount(option) / len(option)) ** 2).sum()
    return bool(pairs and same @ (same - 1) / pairs - by_chance >= _EXACT_AGREEMENT * (1 - by_chance) - 1e-12)


def _typical_square(values: np.ndarray) -> float:
    """A mean square that a few wild values do not sway."""
    squares = values[values != 0] ** 2
    return float(np.minimum(squares, 100 * np.median(squares)).sum() / len(values)) if len(squares) else 0.0


def _shrunk(evidence: np.ndarray, information: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Each annotator's effect, around 0, shrunk by as much as their differences look like chance."""
    known = information > 0
    if known.sum() < 2:
        return np.zeros(len(evidence))
    evidence = evidence - information * evidence.sum() / information.sum()
    between = max(((evidence[known] ** 2 / information[known]).sum() - known.sum()) / information.sum(), 0)
    effect = evidence * between / (1 + information * between)
    return (effect - effect @ votes / votes.sum()) * known
