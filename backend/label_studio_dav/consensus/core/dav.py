"""Domain-aware voting: Eq. 5 of Beñaran-Muñoz, Hernández-González and Pérez, for classes, ticks and numbers alike."""

from collections.abc import Callable

import numpy as np

from label_studio_dav.consensus.core.learned import LearnedState


def domain_aware_vote(totals: np.ndarray, n_votes: np.ndarray, domain: np.ndarray, alpha0: float) -> np.ndarray:
    """(the sum of the votes + α₀ · the domain vote) / (votes + α₀), for arrays that broadcast.

    Where the domain vote is NaN, the votes stand alone. Where there is no vote it stands alone, whatever α₀ is.
    With neither, the result is 0.

    Example:
        >>> domain_aware_vote(np.array([2, 1]), np.array(3), np.array([0.2, 0.8]), 1).round(2).tolist()
        [0.55, 0.45]
    """
    weight = np.where(n_votes > 0, alpha0, 1) * ~np.isnan(domain)
    return (totals + weight * np.nan_to_num(domain)) / np.maximum(n_votes + weight, 1e-300)


def chosen_alpha0(given: float | None, state: LearnedState, learn: Callable[[], float]) -> float:
    """The caller's α₀, even over that of an earlier fit; or else the learned one."""
    if given is not None and state.fitted:
        return given
    return state.shared("alpha0", lambda: learn() if given is None else given)
