"""Expectation-maximisation: the one loop, for which each model supplies the two steps.

The objective is the log posterior of the parameters θ, with the true answers z summed out:

    log p(θ) + Σ over tasks of log Σ_z p(z | θ) · p(the task's votes | z, θ)

The E-step gives p(z | votes, θ). The M-step raises the expected log joint under it, fully or by a Newton step. Gold
fixes z. A model that damps or bounds its steps says so, since its objective may then stop short of a maximum.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from label_studio_dav.consensus.core.array_ops import row_blocks


@dataclass(frozen=True)
class Convergence:
    """How a run of EM ended.

    Attributes:
        n_iter: The number of E-steps.
        change: How far the last one moved the posterior: the sum over a row, as a mean over the rows.
        converged: Whether that was under the tolerance.
    """

    n_iter: int
    change: float
    converged: bool


@dataclass(frozen=True)
class EMFit[Parameters]:
    """The last parameters, and the posterior under them."""

    parameters: Parameters
    posterior: np.ndarray
    convergence: Convergence


def run_em[Parameters](
    e_step: Callable[[Parameters], np.ndarray],
    m_step: Callable[[Parameters, np.ndarray], Parameters],
    parameters: Parameters,
    *,
    max_iter: int,
    tol: float = 1e-3,
    stop_early: bool = True,
    posterior: np.ndarray | None = None,
) -> EMFit[Parameters]:
    """Take E-steps, with an M-step between each two.

    Args:
        e_step: From parameters to the posterior, with a row for each unknown.
        m_step: From the parameters and that posterior to better parameters.
        stop_early: If false, take all the steps, so that one more vote cannot change how many are taken.
        posterior: The one that `parameters` were estimated from, if any, to measure the first step against.
    """
    change = math.inf
    for n_iter in range(1, max_iter + 1):
        last = n_iter == max_iter
        previous = posterior if stop_early or last else None
        del posterior  # it may be the largest array of a fit
        posterior = e_step(parameters)
        if previous is not None:
            change = _mean_change(previous, posterior)
        if last or change < tol:
            return EMFit(parameters, posterior, Convergence(n_iter, change, change < tol))
        parameters = m_step(parameters, posterior)
    raise ValueError("max_iter must be at least 1")


def _mean_change(before: np.ndarray, after: np.ndarray) -> float:
    blocks = row_blocks(after.shape)
    return float(sum(np.abs(after[rows] - before[rows]).sum() for rows in blocks)) / max(len(after), 1)
