"""The uncertainty measures of section 6 of the DAV paper.

Each takes vote counts and a domain vote, both tasks by classes, and gives each task a number from 0 (sure) to 1.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import betainc, entr

from label_studio_dav.consensus.core.array_ops import normalise, row_sums
from label_studio_dav.consensus.core.dav import domain_aware_vote

Uncertainty = Callable[[np.ndarray, np.ndarray], np.ndarray]


def entropy(counts: np.ndarray, domain: np.ndarray) -> np.ndarray:
    """The entropy of the DAV estimate at α₀ = 1, as a share of the most it can be."""
    estimate = normalise(domain_aware_vote(counts, row_sums(counts)[:, None], domain, 1))
    return row_sums(entr(estimate)) / np.log(counts.shape[1])


def dirichlet(counts: np.ndarray, domain: np.ndarray) -> np.ndarray:
    """The entropy under a uniform Dirichlet prior in place of the domain vote, so that a lone vote is not sure."""
    return entropy(counts, np.ones_like(domain))


def label_and_model(counts: np.ndarray, domain: np.ndarray) -> np.ndarray:
    """Sheng, Provost and Ipeirotis (2008), between the two leading classes.

    The geometric mean of the Beta tail beyond an even split of the votes and the domain vote's nearness to a tie.
    """
    (second, first), (runner_up, best) = (np.partition(matrix, -2)[:, -2:].T for matrix in (counts, domain))
    return np.sqrt(2 * betainc(first + 1, second + 1, 0.5) * (1 - best + runner_up))
