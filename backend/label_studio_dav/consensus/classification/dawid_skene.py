"""Dawid and Skene (1979): each annotator has a confusion matrix of their own, fitted by maximum likelihood.

    P(c | votes)  ∝  share[c] · Π over votes of confusion[annotator, c, vote]

Example:
    >>> from label_studio_dav import aggregate
    >>> import pandas as pd
    >>> votes = pd.DataFrame({"task": [1, 1, 1, 2, 2, 2], "annotator": list("abcabc"), "label": list("xxyyyy")})
    >>> aggregate(votes, method="dawid_skene").labels.label.tolist()
    ['x', 'y']
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from label_studio_dav.consensus.classification.method import MethodInput, MethodOutput
from label_studio_dav.consensus.core.array_ops import group_sum, log, normalise, softmax
from label_studio_dav.consensus.core.em import run_em
from label_studio_dav.consensus.core.votes import Votes

Likelihoods = Callable[[Votes, np.ndarray], np.ndarray]
"""From expected counts to P(label | annotator, class), both (annotator, label) pairs by classes."""


def dawid_skene(given: MethodInput) -> MethodOutput:
    """EM from majority vote."""
    return fit_confusions(given.votes, full_confusion)


def full_confusion(votes: Votes, counts: np.ndarray) -> np.ndarray:
    """A free confusion matrix for each annotator."""
    counts = np.maximum(counts, 1e-10)
    return counts / group_sum(votes.pairs.annotator, counts, votes.n_annotators)[votes.pairs.annotator]


def fit_confusions(votes: Votes, likelihoods: Likelihoods, *, max_iter: int = 100, tol: float = 1e-3) -> MethodOutput:
    """EM for any form of confusion matrix. Gold tasks hold their class while it runs."""
    matrix = votes.pairs.single
    voted = (votes.per_task > 0).astype(np.float32)

    def m_step(_: Any, posterior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        anchored = votes.with_gold(posterior)
        return likelihoods(votes, matrix.T @ anchored), voted @ anchored / max(voted.sum(), 1)

    def e_step(parameters: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        confusions, shares = parameters
        scores = matrix @ log(confusions).astype(np.float32)
        scores += log(shares)
        return softmax(scores, overwrite=True)

    start = normalise(votes.counts().astype(np.float32))
    fitted = run_em(e_step, m_step, m_step(None, start), max_iter=max_iter, tol=tol, posterior=start)
    return MethodOutput(normalise(fitted.posterior.astype(float)), convergence=fitted.convergence)
