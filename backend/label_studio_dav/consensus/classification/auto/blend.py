"""The domain vote as a log-linear blend of voters, each with the weight that it earns by predicting the votes."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from label_studio_dav.consensus.classification.auto.hyperparameters import HYPER
from label_studio_dav.consensus.core.array_ops import by_column, column_means, log, row_sums, softmax


@dataclass(frozen=True)
class Blend:
    """softmax(Σ weight · logits + shift), where each voter has logits for every task and class.

    Attributes:
        trust: From 0 to 1: how much of the likeliest weights is kept, given how little they may have gained.
    """

    weights: np.ndarray
    shift: np.ndarray
    trust: float = 1.0

    def scores(self, logits: np.ndarray) -> np.ndarray:
        """Tasks by classes, from voters by tasks by classes."""
        return np.tensordot(self.weights.astype(logits.dtype), logits, 1) + self.shift


def fit_blend(
    logits: np.ndarray,
    likelihood: np.ndarray,
    shares: np.ndarray,
    *,
    expected: np.ndarray | None = None,
    last: Blend | None = None,
) -> Blend:
    """The non-negative weights that maximise Σ log Σ_c q(c | x) P(votes | c). No gold is needed.

    Args:
        logits: Voters by tasks by classes.
        likelihood: Tasks by classes, in any scale.
        shares: How often each class is expected, which the blend's mean is drawn toward.
        expected: The weights to assume until the votes say otherwise; by default, none.
        last: An earlier fit to much the same votes, to start the search from.
    """
    size, count, classes = logits.shape
    start = np.zeros(size) if expected is None else expected
    if not count:
        return Blend(start, np.zeros(classes) if start.any() else log(shares), float(start.any()))
    flat = np.ascontiguousarray(logits.transpose(0, 2, 1), float).reshape(size, -1)  # class by class, for speed
    likelihood = np.asfortranarray(likelihood)
    pull = min(HYPER.shares_strength, count / 4)
    unit = np.concatenate([1 / np.maximum(flat.std(axis=1), 0.1), np.full(classes, np.sqrt(classes))])

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        weights, shift = np.split(scaled * unit, [size])
        prior = softmax((weights @ flat).reshape(classes, count).T + shift)
        surplus = prior * likelihood
        evidence = row_sums(surplus) + 1e-300
        mean = column_means(prior) + 1e-12
        toward = pull * shares / mean / count
        surplus /= evidence[:, None]
        surplus += prior * (toward[:, None] - (prior @ toward + 1)).T
        value = -np.log(evidence).sum() - pull * shares @ np.log(mean)
        slope = np.concatenate([-(flat @ surplus.T.ravel()), -count * column_means(surplus)])
        if expected is None:
            value += HYPER.penalty * weights.sum()
            slope[:size] += HYPER.penalty
        else:
            away = np.concatenate([weights - expected, shift])
            value += 2 * away @ away
            slope += 4 * away
        return value / count, slope * unit / count

    last = last or Blend(start, log(shares) if expected is None else np.zeros(classes))
    first = np.concatenate([last.weights, last.shift]) / unit
    bounds = [(0, None)] * size + [(None, None)] * classes
    found = scipy.optimize.minimize(
        loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 60, "ftol": 1e-8}
    ).x
    blend = Blend((found * unit)[:size], (found * unit)[size:])
    shrunk = _without_shared_bias(blend, logits, likelihood)
    return shrunk if expected is None else replace(blend, trust=shrunk.trust)


def _without_shared_bias(blend: Blend, logits: np.ndarray, likelihood: np.ndarray) -> Blend:
    """Shrink the weights by the part of their gain that may be no knowledge of the truth; keep the classes' shares."""
    prior = softmax(by_column(blend.scores(logits)))
    mean = column_means(prior)
    gain = float(np.mean(log(row_sums(prior * likelihood)) - log(likelihood @ mean)))
    spread = 1 - float(mean @ mean)  # there is little to gain where one class is nearly all
    trust = max(0.0, 1 - (HYPER.shared_bias * min(1, 2 * spread) / max(gain, 1e-9)) ** 2)
    blend = Blend(trust * blend.weights, trust * blend.shift + (1 - trust) * log(mean), trust)
    scores = by_column(blend.scores(logits))
    change = np.zeros(len(mean))
    for _ in range(5):
        change += log(mean) - log(column_means(softmax(scores + change)))
    return replace(blend, shift=blend.shift + change)
