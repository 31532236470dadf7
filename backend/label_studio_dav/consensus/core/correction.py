"""Learning from gold what a crowd gets systematically wrong, which no model can see from the votes.

A multinomial logistic regression on the gold tasks corrects the posterior p of every task:

    log P(c)  =  log p(c) + w₀ log p(c) + Σ over voters of w · logits(c) + Σ_j p(j) · confusion[j, c] + constant

Gaussian priors are centred on no correction. Their width is not known, so the fits under several widths are averaged
by their evidence (Laplace's approximation): a crowd without a bias is left nearly as it was. Votes cannot show
that an outside model is better than the team, so for each model a prior that is centred on it joins the average.

Gold that was chosen, and not drawn at random, may have been chosen for being wrong. As in a case-control study, it gets
an intercept of its own for the label being right, which is dropped afterwards.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax

from label_studio_dav.consensus.core.array_ops import group_sum, log, row_argmax, row_maxima, softmax
from label_studio_dav.consensus.core.sampling import folds, lowest

MOST_CLASSES = 15
"""With more there is no term for each pair of classes."""
_VOTER_WIDTH = 0.3  # of the prior on a weight, at a scale of 1
_CONFUSION_WIDTH = 0.6
_RIVAL = (-0.65, 1.0)
"""The weights of the posterior and of an outside model, if that model is better than the team."""
_CHOSEN_WIDTH = 3.0
_SCALES = np.array([0.1, 0.3, 1, 3])
_MOST_CELLS = 5_000_000  # of the design: tasks times classes times parameters
_MOST_TASKS = 5000
_NEWTON_STEPS = 30
_CLASS_PRECISION = 6.0  # of a class's shift, before any gold


@dataclass(frozen=True)
class Correction:
    """What gold has taught.

    Attributes:
        weights: For the posterior's logarithm, and then for each voter.
        confusion: Classes by classes; empty where there are too many.
    """

    weights: np.ndarray
    confusion: np.ndarray

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Correction:
        """The reverse of `to_json`."""
        return cls(np.array(saved["weights"]), np.array(saved["confusion"]))

    def to_json(self) -> dict[str, Any]:
        """Plain values."""
        return {"weights": self.weights.tolist(), "confusion": self.confusion.tolist()}

    def __call__(self, posterior: np.ndarray, voters: list[np.ndarray]) -> np.ndarray:
        """The corrected posterior. It and each voter's logits are tasks by classes."""
        scores = (1 + self.weights[0]) * log(posterior)
        for weight, logits in zip(self.weights[1:], voters, strict=True):
            scores += weight * logits
        return softmax(scores + posterior @ self.confusion if self.confusion.size else scores)


def learn_correction(
    posterior: np.ndarray,
    voters: list[np.ndarray],
    n_rivals: int,
    gold: np.ndarray,
    chosen: np.ndarray,
    keys: np.ndarray,
) -> tuple[Correction, np.ndarray]:
    """The correction, and each of these tasks' posterior under one that did not see its gold.

    Args:
        posterior: Gold tasks by classes, as is each voter's logits. None of them has seen its own task's gold.
        n_rivals: How many of the voters, the last ones, are outside models.
        gold: The class of each task; `chosen` marks those that were not drawn at random.
        keys: By which tasks are sampled and put in folds.
    """
    size = posterior.shape[1]
    n_pairs = size**2 if size <= MOST_CLASSES else 0
    width = np.array([_VOTER_WIDTH] * (1 + len(voters)) + [_CONFUSION_WIDTH] * n_pairs)
    rows = lowest(keys, np.arange(len(gold)), min(_MOST_CELLS // (size * len(width)), _MOST_TASKS))
    design = _design(posterior[rows], [logits[rows] for logits in voters], chosen[rows])
    data = _Gold(design, log(posterior[rows]), np.eye(size)[gold[rows]])

    centres = np.zeros((1 + n_rivals, len(width) + 1))
    for rival in range(1, 1 + n_rivals):
        centres[rival, [0, 1 + len(voters) - rival]] = _RIVAL
    priors = [(scale, centres[0]) for scale in _SCALES] + [(1.0, centre) for centre in centres[1:]]
    scales, centres = map(np.array, zip(*priors, strict=True))

    def fit(data: _Gold, scale: float, centre: np.ndarray) -> tuple[np.ndarray, float]:
        moved = data._replace(offset=data.offset + data.design @ centre)
        departure, evidence = _fit(moved, np.append(scale * width, _CHOSEN_WIDTH))
        return centre + departure, evidence

    def as_correction(parameters: np.ndarray) -> Correction:
        weights, confusion = np.split(parameters[:-1], [1 + len(voters)])
        return Correction(weights, confusion.reshape(size, size) if n_pairs else confusion)

    fits, evidence = zip(*(fit(data, *prior) for prior in priors), strict=True)
    share = softmax((np.array(evidence) - np.log(scales))[None])[0]  # a narrow prior is likelier beforehand
    correction = as_correction(share @ np.array(fits))

    held_out = correction(posterior, voters)
    prior = float(np.exp(share @ np.log(scales))), share @ centres
    for fold in folds(keys[rows]):
        others = _Gold(*(np.delete(part, fold, axis=0) for part in data))
        unseen = as_correction(fit(others, *prior)[0])
        held_out[rows[fold]] = unseen(posterior[rows[fold]], [logits[rows[fold]] for logits in voters])
    return correction, held_out


def leverage(posterior: np.ndarray, is_gold: np.ndarray) -> np.ndarray:
    """For each class, how many other labels a review is expected to put right, for each unit of `_information`.

    A review narrows the doubt about its class's shift in log-odds, and so corrects labels that are close to a tie.
    """
    size = posterior.shape[1]
    if size > MOST_CLASSES:
        return np.zeros(size)
    label = row_argmax(posterior)
    information = _information(posterior)
    precision = _CLASS_PRECISION + group_sum(label, information * is_gold, size)
    near_a_tie = group_sum(label, (4 * information) ** 4 * ~is_gold, size) / 4  # tasks for each unit of log-odds
    return near_a_tie / precision**2 / 4


def teaching(posterior: np.ndarray, leverage: np.ndarray) -> np.ndarray:
    """For each task, how many other labels its review is expected to put right."""
    return leverage[row_argmax(posterior)] * _information(posterior)


def _information(posterior: np.ndarray) -> np.ndarray:
    top = row_maxima(posterior)
    return top * (1 - top)


class _Gold(NamedTuple):
    design: np.ndarray  # tasks by classes by parameters
    offset: np.ndarray
    truth: np.ndarray


def _design(posterior: np.ndarray, voters: list[np.ndarray], chosen: np.ndarray) -> np.ndarray:
    count, size = posterior.shape
    parts = [np.stack([log(posterior), *voters], axis=2)]
    if size <= MOST_CLASSES:
        parts.append(np.einsum("nj,kc->nkjc", posterior, np.eye(size)).reshape(count, size, -1))
    is_label = np.arange(size) == posterior.argmax(axis=1)[:, None]
    return np.concatenate([*parts, (is_label & chosen[:, None])[..., None]], axis=2)


def _fit(data: _Gold, width: np.ndarray) -> tuple[np.ndarray, float]:
    """The likeliest parameters, by damped Newton steps, and the log evidence for a prior of these widths."""
    parameters = np.zeros(len(width))
    for _ in range(_NEWTON_STEPS):
        scores = log_softmax(data.offset + data.design @ parameters, axis=1)
        stated = np.exp(scores)
        centred = data.design - np.einsum("nk,nkd->nd", stated, data.design)[:, None]
        weighted = (centred * np.sqrt(stated)[..., None]).reshape(-1, len(width))
        hessian = weighted.T @ weighted + np.diag(width**-2)
        step = np.linalg.solve(hessian, np.einsum("nk,nkd->d", data.truth, centred) - parameters / width**2)
        parameters = parameters + step / max(1, np.abs(centred @ step).max(initial=0) / 2)
        if np.abs(step).max() < 1e-4:
            break
    fit = (scores * data.truth).sum() - np.square(parameters / width).sum() / 2
    return parameters, float(fit - np.linalg.slogdet(hessian)[1] / 2 - np.log(width).sum())
