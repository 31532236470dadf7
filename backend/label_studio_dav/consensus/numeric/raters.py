"""Numbers from annotators who each have a bias, a scale and a noise of their own.

    vote = truth + bias + (scale − 1) · (truth − centre) + noise

The noise's variance is the annotator's times the task's. A vote far outside it loses its weight.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from label_studio_dav.consensus.core.array_ops import group_median
from label_studio_dav.consensus.core.em import run_em
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.prefills import vote_weights
from label_studio_dav.consensus.core.votes import NONE, Votes

_ROUNDS = 25
_PRIOR_VOTES = 20
_PRIOR_TASK_VOTES = 4
_OUTLIER = 4.0
"""In standard deviations."""


@dataclass(frozen=True)
class Measurement:
    """What the votes alone say: `value` and its `variance` for each task; the rest for each annotator."""

    value: np.ndarray
    variance: np.ndarray
    bias: np.ndarray
    scale: np.ndarray
    noise: np.ndarray


def medians(votes: Votes, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Each task's median; NaN where it has no vote."""
    median = np.full(votes.n_tasks, np.nan)
    median[votes.per_task > 0] = group_median(votes.task, values, weight)
    return median


class _Model(NamedTuple):
    """The parameters, and what follows from them for the next E-step.

    Attributes:
        raters: Three rows, with a column an annotator: bias, scale and the variance of the noise.
        hardness: The factor of each task on the variance; `precision` is that of its truth.
        inlier: From 0 to 1 for each vote; `weight` is what it counts for.
    """

    raters: np.ndarray
    hardness: np.ndarray
    inlier: np.ndarray
    weight: np.ndarray
    precision: np.ndarray


def measure(votes: Votes, values: np.ndarray, state: LearnedState) -> Measurement:
    """Fit the model, or only the tasks' part of it if `state` has the annotators'. Gold fixes its task's truth."""
    task = votes.task
    who = votes.annotator
    gold = votes.by_expert
    trust = vote_weights(votes, state)
    teaches = votes.shared & ~gold & ~votes.accepted
    checked = teaches & votes.is_gold[task]
    taught = votes.by_annotator(teaches)
    centre = state.shared("centre", lambda: float(np.median(values)))
    values = values - centre
    first = np.nan_to_num(medians(votes, values, np.where(gold, 1e6, 1.0)))
    scatter = medians(votes, (values - first[task]) ** 2, np.ones(len(votes)))[task]
    spread = _typical_square(values) or 1.0
    residual = teaches.sum() * 2 * _typical_square((values - first[task])[teaches])
    usual = state.shared("usual_noise", lambda: float((residual + 0.2 * spread) / (teaches.sum() + 1)))

    def weighed(raters: np.ndarray, hardness: np.ndarray, truth: np.ndarray) -> _Model:
        bias, scale, noise = raters
        expected = noise[who] * hardness[task]
        inlier = _OUTLIER**2 / np.maximum((values - bias[who] - scale[who] * truth[task]) ** 2 / expected, _OUTLIER**2)
        weight = np.where(gold, 1e9 / usual, trust * inlier / expected)
        return _Model(raters, hardness, inlier, weight, np.maximum(votes.by_task(weight * scale[who] ** 2), 1e-300))

    def e_step(model: _Model) -> np.ndarray:
        bias, scale, _ = model.raters
        return votes.by_task(model.weight * scale[who] * (values - bias[who])) / model.precision

    def lines(model: _Model, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weight = model.weight * teaches
        unscaled = values - model.raters[1][who] * at
        bias = _shrunk(votes.by_annotator(weight * unscaled), votes.by_annotator(weight), taught)
        if checked.any():  # only gold can show a bias that the whole crowd shares
            lean = np.average((unscaled - bias[who])[checked], weights=weight[checked])
            bias[:-1] += lean * (1 - 3 / (3 + gold.sum()))
        slope = votes.by_annotator(weight * at * (values - bias[who] - at))
        return bias, (1 + _shrunk(slope, votes.by_annotator(weight * at**2), taught)).clip(0.1)

    def m_step(model: _Model, truth: np.ndarray) -> _Model:
        at = truth[task]
        bias, scale, noise = model.raters
        if not state.fitted:
            bias, scale = lines(model, at)
        squared = model.inlier * (values - bias[who] - scale[who] * at) ** 2 + scale[who] ** 2 / model.precision[task]
        most = _OUTLIER**2 * np.minimum(noise[who] * model.hardness[task], noise[who] + scatter)
        squared = np.minimum(squared, most) * teaches
        if not state.fitted:
            own = votes.by_annotator(squared / model.hardness[task])
            pooled = (own.sum() + 0.2 * spread) / (taught.sum() + 1)
            noise = (own + _PRIOR_VOTES * pooled) / (taught + _PRIOR_VOTES)
        hardness = votes.by_task(squared / noise[who]) + _PRIOR_TASK_VOTES
        return weighed(np.array([bias, scale, noise]), hardness / (votes.by_task(teaches) + _PRIOR_TASK_VOTES), truth)

    raters = state.per_annotator("raters", lambda: np.outer([0, 1, usual], np.ones(votes.n_annotators)))
    if state.fitted:  # the last place is the expert's, who has no bias; a newcomer has that of the crowd
        raters[0, :-1] += state["crowd_bias"] * (state.places == NONE)
    start = weighed(raters, np.ones(votes.n_tasks), first)
    early = not (state.fitted or checked.any())
    fitted = run_em(e_step, m_step, start, max_iter=_ROUNDS, tol=1e-4 * np.sqrt(usual), stop_early=early)
    bias, scale, noise = fitted.parameters.raters
    if not state.fitted:
        state.per_annotator("raters", lambda: fitted.parameters.raters)
        state.shared("crowd_bias", lambda: float(bias @ taught / max(taught.sum(), 1)))
        state.convergence = fitted.convergence
    voted = votes.per_task > 0
    value = np.where(voted, centre + fitted.posterior, np.nan)
    return Measurement(value, np.where(voted, 1 / fitted.parameters.precision, np.inf), bias, scale, np.sqrt(noise))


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
