"""Bradley-Terry with careless annotators (Bugakova et al., 2019).

    P(left wins) = skill · σ(left's score − right's) + (1 − skill) · bias

An annotator compares the items with probability `skill`, and otherwise picks the left with probability `bias`.
"""

import numpy as np
import scipy
from scipy.special import expit

from label_studio_dav.consensus.core.array_ops import group_sum
from label_studio_dav.consensus.pairwise.bradley_terry import LBFGS
from label_studio_dav.consensus.pairwise.comparisons import ItemScores, PairedItems

SCORE_SPREAD = 2.0
_SKILL_SPREAD = 2.0
_BIAS_SPREAD = 1.0
_USUAL_SKILL = 1.0


def noisy_bradley_terry(data: PairedItems, *, shrink: float = 1.0) -> ItemScores:
    """The likeliest scores. `shrink` scales the priors that hold scores together and annotators alike."""
    n_items = data.n_items
    n_annotators = data.votes.n_annotators
    weight = data.weight
    who = data.votes.annotator[data.vote]
    is_expert = np.arange(n_annotators) == data.votes.expert
    spreads = np.repeat([SCORE_SPREAD, _SKILL_SPREAD, _BIAS_SPREAD], [n_items, n_annotators, n_annotators])
    precision = shrink / spreads**2
    counts = np.concatenate([data.by_item(weight, 1), np.tile(np.bincount(who, minlength=n_annotators) / 3, 2)])
    unit = (counts / 10 + precision) ** -0.5  # evens out the curvature

    def parts(x: np.ndarray) -> tuple[np.ndarray, ...]:
        score, skill, bias = np.split(x, [n_items, n_items + n_annotators])
        skill = np.where(is_expert, 1 - 1e-6, expit(skill + _USUAL_SKILL))
        bias = expit(bias)
        careful = skill[who]
        right = expit(data.sign * (score[data.left] - score[data.right]))
        guessed = 0.5 + data.sign * (bias - 0.5)[who]
        chance = (careful * right + (1 - careful) * guessed).clip(1e-300)
        meant = careful * right / chance
        return score, skill, bias, chance, meant, guessed, weight * data.sign * meant * (1 - right)

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        x = scaled * unit
        _, skill, _, chance, meant, guessed, pull = parts(x)
        for_skill = group_sum(who, data.discount * (meant - skill[who]), n_annotators) * ~is_expert
        for_bias = group_sum(who, data.discount * (1 - meant) * (1 - guessed) * data.sign, n_annotators)
        gradient = np.concatenate([data.by_item(pull, -1), for_skill, for_bias])
        return precision @ x**2 / 2 - weight @ np.log(chance), (precision * x - gradient) * unit

    best = scipy.optimize.minimize(loss, 0 * unit, jac=True, method="L-BFGS-B", options=LBFGS)
    score, skill, bias, *_, pull = parts(best.x * unit)
    return ItemScores(score, pull, {"skill": skill, "bias": bias})
