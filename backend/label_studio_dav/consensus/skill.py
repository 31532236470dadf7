"""Each annotator's accuracy on classes, judged only by what is known of a task without their own vote.

Plain agreement with the others would charge a person for the others' mistakes. So the others give a belief r about
the true class, and an accuracy a makes a vote v as likely as a · r(v) + (1 − a) · Σ r(c) · slip(c → v), with one
pattern of slips for the whole team. On gold tasks r is certain, and this is simply counting.
"""

from dataclasses import dataclass

import numpy as np

from label_studio_dav.consensus.rows import softmax, sum_by
from label_studio_dav.consensus.votes import NONE, Votes

MAX_CELLS = 5_000_000
"""Votes times classes that callers should stay within."""
_ROUNDS = 30
_EDGES = np.linspace(0, 1, 201)


@dataclass(frozen=True)
class Skill:
    """Accuracy by annotator, NaN without a scored vote, and within `low` and `high` at 95%.

    Attributes:
        reference: For each vote, the likeliest class without it, or `NONE` if the vote is not scored.
    """

    accuracy: np.ndarray
    low: np.ndarray
    high: np.ndarray
    reference: np.ndarray


def skill(votes: Votes, scored: np.ndarray) -> Skill:
    """Judge the `scored` votes, each of which must share its task with gold or another vote."""
    count, classes, rows = votes.n_annotators, votes.n_classes, np.arange(len(votes))
    who, label, gold = votes.annotator, votes.label, votes.gold[votes.task]
    known = np.flatnonzero(gold != NONE)
    checked = (votes.per_task[votes.task] > 1) | (gold != NONE)
    by_task, by_label = votes.by_task(rows, len(votes)), np.eye(classes)
    accuracy, off = np.full(count, 0.75), 1 - by_label
    slip, prior = off / (classes - 1), np.full(classes, 1 / classes)
    for _ in range(_ROUNDS):
        own = accuracy[who]
        likelihood = slip.T[label] * (1 - own)[:, None]
        likelihood[rows, label] = own
        evidence = np.log(likelihood)
        belief = softmax((by_task @ evidence + np.log(prior))[votes.task] - evidence)
        belief[known] = by_label[gold[known]]
        truth = belief * likelihood
        truth *= (checked / truth.sum(axis=1))[:, None]
        before, right = accuracy, np.bincount(who, truth[rows, label], count)
        accuracy = (right + 1.5) / (np.bincount(who, checked, count) + 2)
        slips = sum_by(label, truth, classes).T
        prior = (slips.sum(axis=1) + 1) / (slips.sum() + classes)
        slips = (slips + 1) * off
        slip = slips / slips.sum(axis=1, keepdims=True)
        if np.abs(accuracy - before).max(initial=0) < 3e-4:
            break

    if_right, if_wrong = belief[rows, label][scored], (belief * slip.T[label]).sum(axis=1)[scored]
    middles = (_EDGES[1:] + _EDGES[:-1]) / 2
    fit = [np.bincount(who[scored], np.log(a * if_right + (1 - a) * if_wrong + 1e-300), count) for a in middles]
    posterior = softmax(np.column_stack(fit).astype(float))
    below = posterior.cumsum(axis=1)
    unknown = np.where(np.bincount(who[scored], minlength=count) > 0, 0, np.nan)
    low, high = _EDGES[(below < 0.025).sum(axis=1)], _EDGES[1 + (below < 0.975).sum(axis=1)]
    likeliest = _EDGES[1:][posterior.argmax(axis=1)] - (middles[0] * (posterior.argmax(axis=1) < len(middles) - 1))
    low, high = np.minimum(low, likeliest), np.maximum(high, likeliest)
    return Skill(likeliest + unknown, low + unknown, high + unknown, np.where(scored, belief.argmax(axis=1), NONE))
