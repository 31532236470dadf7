"""GLAD (Whitehill et al., 2009): annotators differ in ability, and tasks in ease.

    P(a vote is right) = σ(ability · ease)

Ability and the logarithm of ease have N(1, 1) priors. Each M-step is one step of Fisher scoring for each.

Example:
    >>> from label_studio_dav import aggregate
    >>> import pandas as pd
    >>> votes = pd.DataFrame({"task": [1, 1, 1, 2, 2, 2], "annotator": list("abcabc"), "label": list("xxyyyy")})
    >>> aggregate(votes, method="glad").labels.label.tolist()
    ['x', 'y']
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from label_studio_dav.consensus.classification.method import MethodInput, MethodOutput
from label_studio_dav.consensus.classification.weighting import fit_weights


class _Abilities(NamedTuple):
    """`ability` is by annotator and `log_ease` by task. `ease` and `odds` follow from them, for each vote."""

    ability: np.ndarray
    log_ease: np.ndarray
    ease: np.ndarray
    odds: np.ndarray


def glad(given: MethodInput) -> MethodOutput:
    """EM from majority vote."""
    votes = given.votes

    def update(old: _Abilities, right: np.ndarray) -> _Abilities:
        ability = _fisher_step(old.ability, votes.annotator, old.ease, old.odds, right)
        able = ability[votes.annotator]
        odds = able * old.ease
        log_ease = _fisher_step(old.log_ease, votes.task, odds, odds, right)
        ease = np.exp(log_ease)[votes.task]
        return _Abilities(ability, log_ease, ease, able * ease)

    usual = np.full(len(votes), np.e)
    start = _Abilities(np.ones(votes.n_annotators), np.ones(votes.n_tasks), usual, usual)
    fitted = fit_weights(votes, start, update, lambda found: found.odds + np.log(votes.n_classes - 1), max_iter=100)
    return MethodOutput(fitted.posterior, {"ability": fitted.parameters.ability}, fitted.convergence)


def _fisher_step(
    values: np.ndarray, group: np.ndarray, slope: np.ndarray, odds: np.ndarray, right: np.ndarray
) -> np.ndarray:
    """`slope` is the derivative of each vote's log-odds by the value of its `group`."""
    expected = expit(odds)
    gradient = np.bincount(group, (right - expected) * slope, len(values)) - (values - 1)
    information = np.bincount(group, expected * (1 - expected) * slope**2, len(values)) + 1
    return values + np.clip(gradient / information, -0.5, 0.5)
