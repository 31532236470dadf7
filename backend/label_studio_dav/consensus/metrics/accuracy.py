"""Each annotator's accuracy on classes, judged only by what is known of a task without their own vote.

Plain agreement with the others would charge a person for the others' mistakes. So the others give a posterior r about
the true class, and an accuracy a makes a vote v as likely as a · r(v) + (1 − a) · Σ r(c) · slip(c → v), with one
pattern of slips for the whole team. On gold tasks r is certain, and this is simply counting.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from label_studio_dav.consensus.core.array_ops import group_sum, normalise, row_sums, softmax
from label_studio_dav.consensus.core.em import run_em
from label_studio_dav.consensus.core.votes import NONE, Votes

MAX_CELLS = 5_000_000
"""Votes times classes that callers should stay within."""
_ROUNDS = 30
_EDGES = np.linspace(0, 1, 201)


@dataclass(frozen=True)
class AnnotatorAccuracy:
    """Accuracy by annotator, NaN without a scored vote, and within `low` and `high` at 95%.

    Attributes:
        reference: For each vote, the likeliest class without it, or `NONE` if the vote is not scored.
    """

    accuracy: np.ndarray
    low: np.ndarray
    high: np.ndarray
    reference: np.ndarray


class _Team(NamedTuple):
    accuracy: np.ndarray
    slip: np.ndarray
    prior: np.ndarray


def annotator_accuracy(votes: Votes, scored: np.ndarray) -> AnnotatorAccuracy:
    """Judge the `scored` votes, each of which must share its task with gold or another vote."""
    count = votes.n_annotators
    classes = votes.n_classes
    who = votes.annotator
    label = votes.label
    rows = np.arange(len(votes))
    gold = votes.gold[votes.task]
    known = np.flatnonzero(gold != NONE)
    checked = votes.shared | (gold != NONE)
    by_task = votes.indicator(rows, len(votes))
    certain = np.eye(classes)

    def likelihood(team: _Team) -> np.ndarray:
        own = team.accuracy[who]
        chance = team.slip.T[label] * (1 - own)[:, None]
        chance[rows, label] = own
        return chance

    def e_step(team: _Team) -> np.ndarray:
        """Votes by classes: the posterior of each vote's task without that vote."""
        evidence = np.log(likelihood(team))
        others = softmax((by_task @ evidence + np.log(team.prior))[votes.task] - evidence)
        others[known] = certain[gold[known]]
        return others

    def m_step(team: _Team, others: np.ndarray) -> _Team:
        truth = others * likelihood(team)
        truth *= (checked / row_sums(truth))[:, None]
        right = np.bincount(who, truth[rows, label], count)
        confusions = group_sum(label, truth, classes).T
        return _Team(
            accuracy=(right + 1.5) / (np.bincount(who, checked, count) + 2),
            slip=normalise((confusions + 1) * (1 - certain)),
            prior=(confusions.sum(axis=1) + 1) / (confusions.sum() + classes),
        )

    start = _Team(np.full(count, 0.75), (1 - certain) / (classes - 1), np.full(classes, 1 / classes))
    fitted = run_em(e_step, m_step, start, max_iter=_ROUNDS, tol=3e-4)
    others = fitted.posterior
    if_right = others[rows, label][scored]
    if_wrong = row_sums(others * fitted.parameters.slip.T[label])[scored]
    middles = (_EDGES[1:] + _EDGES[:-1]) / 2
    fit = [np.bincount(who[scored], np.log(a * if_right + (1 - a) * if_wrong + 1e-300), count) for a in middles]
    posterior = softmax(np.column_stack(fit).astype(float))
    below = posterior.cumsum(axis=1)
    unknown = np.where(np.bincount(who[scored], minlength=count) > 0, 0, np.nan)
    low = _EDGES[(below < 0.025).sum(axis=1)]
    high = _EDGES[1 + (below < 0.975).sum(axis=1)]
    likeliest = _EDGES[1:][posterior.argmax(axis=1)] - (middles[0] * (posterior.argmax(axis=1) < len(middles) - 1))
    low = np.minimum(low, likeliest)
    high = np.maximum(high, likeliest)
    return AnnotatorAccuracy(
        likeliest + unknown, low + unknown, high + unknown, np.where(scored, others.argmax(axis=1), NONE)
    )
