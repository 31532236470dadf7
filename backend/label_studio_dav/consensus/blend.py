"""The domain vote as a log-linear blend of voters, each with the weight that it earns by predicting the votes."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from label_studio_dav.consensus.kernels import KernelRidge, ridges
from label_studio_dav.consensus.rows import column_means, log, row_sums, softmax
from label_studio_dav.consensus.trees import out_of_bag_trees
from label_studio_dav.consensus.voters import Lesson

SHARED_BIAS = 0.03
"""The gain, in nats a task, that content can show by predicting the annotators' shared mistakes alone."""
PENALTY = 2.0
"""The price of a unit of weight, in nats."""
WEAK_PENALTY = 0.02
"""A further price for each task, for a voter with no merit of its own."""
SHARES_STRENGTH = 100
"""How many tasks the expected shares of the classes are worth, at most."""
_MOST_CELLS = 100_000


@dataclass(frozen=True)
class Blend:
    """softmax(Σ weight · opinion + shift), where an opinion is a score for each task and class.

    Attributes:
        trust: From 0 to 1: how much of the likeliest weights is kept, given how little they may have gained.
    """

    weights: np.ndarray
    shift: np.ndarray
    trust: float = 1.0

    def scores(self, opinions: np.ndarray) -> np.ndarray:
        """Tasks by classes, from voters by tasks by classes."""
        return np.tensordot(self.weights.astype(opinions.dtype), opinions, 1) + self.shift


class Panel:
    """The default voters: ridge regressions over each view of the content, and trees over its columns.

    Attributes:
        opinions: Voters by tasks by classes, out of sample and on one scale.
        merit: How well each voter alone predicts the targets, from 0 to 1 for the best.
    """

    def __init__(self, lesson: Lesson) -> None:
        self._lesson, self._views = lesson, ridges(lesson)
        targets = self._centred(lesson.targets)
        found = {name: view(targets) for name, view in self._views.items()}
        if tables := [block.matrix for block in lesson.features.blocks if block.geometry == "table"]:
            matrix = np.hstack(tables) if len(tables) > 1 else np.ascontiguousarray(tables[0])
            found["trees"] = out_of_bag_trees(lesson, matrix, targets)
        self.names = list(found)
        self.opinions = np.array([self._as_opinion(fit, lesson.targets) for fit in found.values()])
        rows = lesson.sample(_MOST_CELLS // targets.shape[1])
        fits = [fit[rows].ravel() for fit in found.values()]
        merit = np.array([max(fit @ targets[rows].ravel(), 0) ** 2 / (fit @ fit + 1e-12) for fit in fits])
        self.merit = merit / max(merit.max(), 1e-12)

    def relearn(self, targets: np.ndarray, wanted: np.ndarray) -> None:
        """Give the `wanted` kernels better targets."""
        for place, view in enumerate(self._views.values()):
            if wanted[place] and isinstance(view, KernelRidge):
                self.opinions[place] = self._as_opinion(view(self._centred(targets)), targets)

    def _mean(self, targets: np.ndarray) -> np.ndarray:
        return self._lesson.weights @ targets / self._lesson.weights.sum()

    def _centred(self, targets: np.ndarray) -> np.ndarray:
        return targets - self._mean(targets)

    def _as_opinion(self, fit: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """A regression's output as standardised scores, with the extremes drawn in."""
        mean = np.clip(self._mean(targets), 1e-4, 1 - 1e-4).astype(np.float32)
        scores = np.arcsinh((fit + mean) / (3 * np.sqrt(mean * (1 - mean))))
        scores -= column_means(scores[self._lesson.rows])
        scores -= row_sums(scores)[:, None] / scores.shape[1]
        return scores / max(float(scores[self._lesson.rows].std()), 1e-3)


def as_opinion(probabilities: np.ndarray) -> np.ndarray:
    """Probabilities as scores. No class is ruled out, and a task with NaN has no preference."""
    scores = np.log(np.nan_to_num(probabilities) + 0.02 / probabilities.shape[1])
    return scores - row_sums(scores)[:, None] / scores.shape[1]


def fit_blend(
    opinions: np.ndarray,
    likelihood: np.ndarray,
    shares: np.ndarray,
    *,
    merit: np.ndarray | None = None,
    expected: np.ndarray | None = None,
) -> Blend:
    """The non-negative weights that maximise Σ log Σ_c q(c | x) P(votes | c). No gold is needed.

    Args:
        opinions: Voters by tasks by classes.
        likelihood: Tasks by classes, in any scale.
        shares: How often each class is expected, which the blend's mean is drawn toward.
        merit: From 0 to 1 for each voter. Weak voters pay more for their weight.
        expected: The weights to assume until the votes say otherwise; by default, none.
    """
    size, count, classes = opinions.shape
    start = np.zeros(size) if expected is None else expected
    if not count:
        return Blend(start, np.zeros(classes) if start.any() else log(shares), float(start.any()))
    flat = opinions.reshape(size, -1).astype(float)
    price = np.full(size, PENALTY) + (0 if merit is None else WEAK_PENALTY * count * (1 - merit))
    pull = min(SHARES_STRENGTH, count / 4)
    unit = np.concatenate([1 / np.maximum(flat.std(axis=1), 0.1), np.full(classes, np.sqrt(classes))])

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        weights, shift = np.split(scaled * unit, [size])
        prior = softmax((weights @ flat).reshape(count, classes) + shift)
        joint = prior * likelihood
        evidence, mean = row_sums(joint) + 1e-300, column_means(prior) + 1e-12
        toward = pull * shares / mean / count
        surplus = joint / evidence[:, None] + prior * (toward - 1 - (prior @ toward)[:, None])
        value = -np.log(evidence).sum() - pull * shares @ np.log(mean)
        slope = np.concatenate([-flat @ surplus.ravel(), -count * column_means(surplus)])
        if expected is None:
            value += price @ weights
            slope[:size] += price
        else:
            away = np.concatenate([weights - expected, shift])
            value += 2 * away @ away
            slope += 4 * away
        return value / count, slope * unit / count

    first = np.concatenate([start, log(shares) if expected is None else np.zeros(classes)]) / unit
    bounds = [(0, None)] * size + [(None, None)] * classes
    found = minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 60, "ftol": 1e-8}).x
    blend = Blend((found * unit)[:size], (found * unit)[size:])
    shrunk = _without_shared_bias(blend, opinions, likelihood)
    return shrunk if expected is None else replace(blend, trust=shrunk.trust)


def _without_shared_bias(blend: Blend, opinions: np.ndarray, likelihood: np.ndarray) -> Blend:
    """Shrink the weights by the part of their gain that may be no knowledge of the truth; keep the classes' shares."""
    prior = softmax(blend.scores(opinions))
    mean = column_means(prior)
    gain = float(np.mean(log(row_sums(prior * likelihood)) - log(likelihood @ mean)))
    spread = 1 - float(mean @ mean)  # there is little to gain where one class is nearly all
    trust = max(0.0, 1 - (SHARED_BIAS * min(1, 2 * spread) / max(gain, 1e-9)) ** 2)
    blend = Blend(trust * blend.weights, trust * blend.shift + (1 - trust) * log(mean), trust)
    for _ in range(5):
        blend = replace(blend, shift=blend.shift + log(mean) - log(column_means(softmax(blend.scores(opinions)))))
    return blend
