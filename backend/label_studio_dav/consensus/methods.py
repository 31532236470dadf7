"""The methods for single choices. To add one, write a function from `Evidence` to `Estimate` and list it in `METHODS`.

A method gives the labels and their probabilities. Confidence, status and priority come from `belief`, for all alike.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from label_studio_dav.consensus.em import expectation_maximisation, full_confusion, one_coin
from label_studio_dav.consensus.mmsr import mmsr
from label_studio_dav.consensus.rows import normalise, row_sums, softmax
from label_studio_dav.consensus.votes import Votes
from label_studio_dav.consensus.weighted import Weighing, glad, kos, mace, wawa


@dataclass(frozen=True)
class Evidence:
    """What a method works from: at least one vote and two classes, unless `learned` is given.

    Attributes:
        domain: The out-of-sample domain vote, tasks by classes, NaN where there is none.
        posterior: What the default model believes, tasks by classes.
        alpha0: The weight of the domain vote, or None to learn it.
        learned: `Estimate.learned` of an earlier fit, for an `incremental` method.
    """

    votes: Votes
    domain: np.ndarray | None = None
    posterior: np.ndarray | None = None
    alpha0: float | None = None
    learned: dict[str, Any] | None = None


@dataclass(frozen=True)
class Estimate:
    """A method's answer.

    Attributes:
        probabilities: Tasks by classes. The rows of gold tasks should not show their own gold.
        annotators: Further columns for `Result.annotators`.
        learned: Plain JSON values.
    """

    probabilities: np.ndarray
    alpha0: float | None = None
    annotators: dict[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    learned: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Method:
    """A way to merge votes.

    Attributes:
        uses_domain: Whether the domain vote has a part in its labels.
        incremental: Whether it can label a few tasks alone, given `Evidence.learned`.
    """

    fit: Callable[[Evidence], Estimate]
    uses_domain: bool = False
    incremental: bool = False


def auto(evidence: Evidence) -> Estimate:
    """The default model's own posterior."""
    assert evidence.posterior is not None
    return Estimate(normalise(evidence.posterior))


def majority(evidence: Evidence) -> Estimate:
    """Each class's share of the votes."""
    return Estimate(normalise(evidence.votes.counts()))


def dav(evidence: Evidence) -> Estimate:
    """Domain-aware voting, Eq. 5 of Beñaran-Muñoz et al.: (votes for c + α₀ q(c | x)) / (votes + α₀)."""
    counts, domain = evidence.votes.counts(), evidence.domain
    if domain is None:
        return Estimate(normalise(counts), learned=evidence.learned or {"alpha0": evidence.alpha0})
    alpha0 = evidence.learned["alpha0"] if evidence.learned else evidence.alpha0
    if alpha0 is None:
        assert evidence.posterior is not None
        alpha0 = best_alpha0(counts, domain, evidence.posterior)
    weight = np.where(evidence.votes.per_task > 0, alpha0, 1)[:, None]
    return Estimate(normalise(counts + weight * np.nan_to_num(domain)), alpha0, learned={"alpha0": alpha0})


def best_alpha0(counts: np.ndarray, domain: np.ndarray, posterior: np.ndarray) -> float:
    """The α₀ whose labels the default model expects to be right most often, under a weak prior around 1.

    Maximising the votes' likelihood would instead say how well the content predicts votes, which is far more weight
    than the labels can bear.
    """
    rows = np.flatnonzero((row_sums(counts) > 0) & ~np.isnan(domain[:, 0]))[:50_000]
    counts, domain, tried = counts[rows], domain[rows], np.log(2) * np.linspace(-5, 5, 41)
    right = np.array([posterior[rows, (counts + alpha0 * domain).argmax(axis=1)].sum() for alpha0 in np.exp(tried)])
    return round(float(np.exp(softmax(right[None] - tried**2 / 2)[0] @ tried)), 3)


def _weighing(weigh: Callable[[Votes], Weighing]) -> Method:
    def fit(evidence: Evidence) -> Estimate:
        probabilities, annotators = weigh(evidence.votes)
        return Estimate(probabilities, annotators=annotators)

    return Method(fit)


METHODS: dict[str, Method] = {
    "auto": Method(auto, uses_domain=True, incremental=True),
    "dav": Method(dav, uses_domain=True, incremental=True),
    "majority": Method(majority, incremental=True),
    "dawid_skene": Method(lambda evidence: Estimate(expectation_maximisation(evidence.votes, full_confusion))),
    "one_coin": Method(lambda evidence: Estimate(expectation_maximisation(evidence.votes, one_coin))),
    "wawa": _weighing(wawa),
    "glad": _weighing(glad),
    "kos": _weighing(kos),
    "mace": _weighing(mace),
    "mmsr": _weighing(mmsr),
}
