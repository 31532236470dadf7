"""The one EM loop, on a mixture of two coins whose objective is easy to write down."""

import numpy as np
import pytest
from scipy.stats import binom

from label_studio_dav.consensus.core.array_ops import normalise
from label_studio_dav.consensus.core.em import run_em

HEADS = np.random.default_rng(0).binomial(10, np.repeat([0.3, 0.7], 500))


def joint(coins):
    return binom.pmf(HEADS[:, None], 10, coins) / 2


def fitted(**options):
    return run_em(
        lambda coins: normalise(joint(coins)),
        lambda _, posterior: HEADS @ posterior / (10 * posterior.sum(axis=0)),
        np.array([0.45, 0.5]),
        **options,
    )


def test_the_objective_never_falls():
    objective = [np.log(joint(fitted(max_iter=n, tol=0).parameters).sum(axis=1)).sum() for n in range(1, 15)]
    assert (np.diff(objective) > -1e-9).all() and objective[-1] > objective[0] + 100


def test_the_report_says_whether_it_converged():
    cut, done, fixed = fitted(max_iter=3), fitted(max_iter=100), fitted(max_iter=100, stop_early=False)
    assert (cut.convergence.n_iter, cut.convergence.converged) == (3, False)
    assert done.convergence.converged and done.convergence.n_iter < fixed.convergence.n_iter == 100
    assert done.parameters == pytest.approx([0.3, 0.7], abs=0.02)
    assert done.posterior == pytest.approx(normalise(joint(done.parameters)))
