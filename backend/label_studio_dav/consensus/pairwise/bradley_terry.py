"""Bradley and Terry (1952): P(left wins) = σ(left's score − right's). A faint prior keeps every score finite."""

import numpy as np
import scipy
from scipy.special import expit

from label_studio_dav.consensus.core.array_ops import group_sum
from label_studio_dav.consensus.pairwise.comparisons import ItemScores, PairedItems

LBFGS = {"maxiter": 200, "ftol": 1e-7}
_RIDGE = 1e-3


def bradley_terry(data: PairedItems) -> ItemScores:
    """The likeliest scores. There must be a comparison."""
    weight = data.weight * np.abs(data.sign)
    winner, loser = np.where(data.sign > 0, (data.left, data.right), (data.right, data.left))
    met, result = np.unique(winner * data.n_items + loser, return_inverse=True)
    winner, loser = np.divmod(met, data.n_items)
    wins = group_sum(result, weight, len(met))
    unit = (data.by_item(weight, 1) / 4 + _RIDGE) ** -0.5  # evens out the curvature

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        score = scaled * unit
        right = expit(score[winner] - score[loser]).clip(1e-300)
        surprise = wins * (1 - right)
        gradient = _RIDGE * score - group_sum(winner, surprise, data.n_items) + group_sum(loser, surprise, data.n_items)
        return _RIDGE * score @ score / 2 - wins @ np.log(right), gradient * unit

    score = scipy.optimize.minimize(loss, 0 * unit, jac=True, method="L-BFGS-B", options=LBFGS).x * unit
    return ItemScores(score, weight * data.sign * expit(-data.sign * (score[data.left] - score[data.right])), {})
