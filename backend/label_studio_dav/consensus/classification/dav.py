"""Domain-aware voting (Beñaran-Muñoz, Hernández-González and Pérez): the content counts as α₀ more votes.

    v(c | x, votes) = (votes for c + α₀ · q(c | x)) / (votes + α₀)

Example:
    >>> from label_studio_dav import aggregate
    >>> import pandas as pd
    >>> votes = pd.DataFrame({"task": [1, 1, 1, 2, 2, 2], "annotator": list("abcabc"), "label": list("xxyyyy")})
    >>> aggregate(votes, method="dav", alpha0=1).labels.label.tolist()
    ['x', 'y']
"""

import numpy as np

from label_studio_dav.consensus.classification.method import MethodInput, MethodOutput
from label_studio_dav.consensus.core.array_ops import normalise, row_sums, softmax
from label_studio_dav.consensus.core.dav import chosen_alpha0, domain_aware_vote


def dav(given: MethodInput) -> MethodOutput:
    """Eq. 5, at the α₀ that is given, or else at the `best_alpha0`."""
    counts = given.votes.counts()
    domain = given.domain
    if domain is None:
        return MethodOutput(normalise(counts))
    alpha0 = chosen_alpha0(given.alpha0, given.state, lambda: best_alpha0(counts, domain, given.posterior))
    estimate = domain_aware_vote(counts, given.votes.per_task[:, None], domain, alpha0)
    return MethodOutput(normalise(estimate), alpha0=alpha0)


def best_alpha0(counts: np.ndarray, domain: np.ndarray, posterior: np.ndarray) -> float:
    """The α₀ whose labels the default model expects to be right most often, under a weak prior around 1.

    Maximising the votes' likelihood would instead say how well the content predicts votes, which is far more weight
    than the labels can bear.
    """
    rows = np.flatnonzero((row_sums(counts) > 0) & ~np.isnan(domain[:, 0]))[:50_000]
    counts = counts[rows]
    domain = domain[rows]
    tried = np.log(2) * np.linspace(-5, 5, 41)
    n_votes = row_sums(counts)[:, None]
    labels = [domain_aware_vote(counts, n_votes, domain, alpha0).argmax(axis=1) for alpha0 in np.exp(tried)]
    right = np.array([posterior[rows, label].sum() for label in labels])
    return round(float(np.exp(softmax(right[None] - tried**2 / 2)[0] @ tried)), 3)
