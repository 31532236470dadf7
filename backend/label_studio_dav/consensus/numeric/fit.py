"""The fit for numbers: what the votes measure, drawn toward what the content suggests."""

import math
from dataclasses import asdict, dataclass, replace

import numpy as np
from scipy.special import stdtr

from label_studio_dav.consensus.core.dav import chosen_alpha0, domain_aware_vote
from label_studio_dav.consensus.core.learned import LearnedState, NeedsRefit
from label_studio_dav.consensus.core.plurality import plurality
from label_studio_dav.consensus.core.status import TaskEstimates
from label_studio_dav.consensus.core.votes import Votes
from label_studio_dav.consensus.core.whole_answers import SHARED_MISTAKES, SLACK, agreement_rate, estimate_tasks
from label_studio_dav.consensus.numeric.raters import Measurement, measure, medians
from label_studio_dav.consensus.voters.regression import given_or_learned, predict_shares
from label_studio_dav.consensus.voters.sources import DomainSources

METHODS = ("auto", "dav", "mean", "median")
_EXACT_AGREEMENT = 0.6
_LEAST_TASKS = 10
_PRIOR_CHECKS = 20


@dataclass(frozen=True)
class NumberConsensus:
    """The consensus. Arrays have a value for each task, NaN where there is none.

    Attributes:
        tolerance: How far off a label may be; 0 if annotators mostly agree exactly, so that `auto` votes on the values.
        domain: The domain vote; `prefill` is the answer that it gives alone.
    """

    label: np.ndarray
    estimates: TaskEstimates
    annotators: dict[str, np.ndarray]
    tolerance: float
    domain: np.ndarray | None
    prefill: np.ndarray
    prefill_confidence: np.ndarray
    alpha0: float | None


@dataclass(frozen=True)
class _Range:
    """The numbers that people give: from `low` to `high`, to so many `digits`, and within `tolerance` alike."""

    low: float
    high: float
    digits: int
    tolerance: float

    @classmethod
    def of(cls, values: np.ndarray, allowed: np.ndarray | None) -> _Range:
        """The tolerance is a tenth of the range of the middle 90% of votes, or half a step if that is more."""
        distinct = np.unique(values)
        steps = np.diff(distinct if allowed is None else allowed)
        tolerance = max(SLACK * np.ptp(np.quantile(values, [0.05, 0.95])), steps.min() / 2 if len(steps) else 0)
        digits = min(3 - math.floor(math.log10(np.diff(distinct).min(initial=1))), 300)
        whole = allowed is None and (distinct % 1 == 0).all()
        return cls(float(distinct[0]), float(distinct[-1]), 0 if whole else digits, float(tolerance))

    def answer(self, estimate: np.ndarray) -> np.ndarray:
        """An estimate as a person could have given it."""
        return estimate.round(self.digits).clip(self.low, self.high) + 0.0


@dataclass(frozen=True)
class _Prior:
    """What to expect of a task before its votes: `usual`, or a line on the domain vote; and the `variance` about that.

    Attributes:
        enough: Whether enough tasks taught it to be believed.
        say: From 0 to 1. Until votes have been checked against each other, nothing says that they are noisier than it.
    """

    usual: float
    intercept: float
    slope: float
    variance: float
    enough: bool
    say: float

    @classmethod
    def of(cls, votes: Votes, measured: Measurement, guess: np.ndarray) -> _Prior:
        own = votes.own.per_task > 0
        taught = own if own.any() else votes.per_task > 0
        usual = float(measured.value[taught].mean())
        enough = bool(own.sum() >= _LEAST_TASKS)
        checks = int(votes.shared.sum())
        prior = cls(usual, usual, 0.0, 0.0, enough, enough * checks / (checks + _PRIOR_CHECKS))
        if (rows := taught & ~np.isnan(guess)).sum() > 2 and guess[rows].var() > 0:
            slope = max(float(np.cov(guess[rows], measured.value[rows], bias=True)[0, 1] / guess[rows].var()), 0)
            intercept = float(measured.value[rows].mean() - slope * guess[rows].mean())
            prior = replace(prior, slope=slope, intercept=intercept)
        misses = np.mean((measured.value - prior.mean(guess))[taught] ** 2)
        return replace(prior, variance=float(max(misses - np.median(measured.variance[taught]), 0.2 * misses, 1e-300)))

    def mean(self, guess: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(guess), self.usual, self.intercept + self.slope * guess)

    def combine(self, measured: Measurement, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The truth and its variance. The prior has heavy tails: a task far from its expectation is let be."""
        voted = np.isfinite(measured.variance)
        gap = np.nan_to_num(measured.value - mean)
        prior = np.where(voted, (3 * self.variance + gap**2) / 4, self.variance)
        estimate = mean + gap - self.say * gap * (1 - prior / (prior + measured.variance))
        together = 1 / (1 / prior + 1 / measured.variance)
        alone = np.where(voted, measured.variance, together)
        return estimate, self.say * together + (1 - self.say) * alone


def merge_numbers(
    votes: Votes,
    values: np.ndarray,
    allowed: np.ndarray | None,
    sources: DomainSources,
    method: str,
    alpha0: float | None,
    state: LearnedState,
) -> NumberConsensus:
    """Merge the `values` of the votes by one of the `METHODS`. `allowed` lists the answers, if they are few."""
    span = _Range(**state.shared("range", lambda: asdict(_Range.of(values, allowed))))
    span = replace(span, low=values.min(initial=span.low), high=values.max(initial=span.high))
    if span.digits == 0 and (values % 1).any():
        raise NeedsRefit("`learned` is from a fit of whole numbers.")
    measured = measure(votes, values, state)
    domain = _domain(votes, values, span, sources)
    guess = np.full(votes.n_tasks, np.nan) if domain is None else domain
    prior = _Prior(**state.shared("prior", lambda: asdict(_Prior.of(votes, measured, guess))))
    mean = prior.mean(guess)
    estimate, variance = prior.combine(measured, mean)

    uses_domain = method in ("auto", "dav")
    alpha0 = chosen_alpha0(alpha0, state, lambda: min(float(np.median(measured.noise)) ** 2 / prior.variance, 1e6))
    if method == "auto":
        label = _unanimous_or(votes, values, span.answer(estimate))
    elif method == "median":
        label = medians(votes, values, np.ones(len(votes)))
    else:
        label = domain_aware_vote(votes.by_task(values), votes.per_task, guess, alpha0 * uses_domain)
    voted = votes.per_task > 0
    answered = voted | (~np.isnan(guess) & uses_domain)
    label = _snap(np.where(answered, label, np.nan), allowed, estimate)
    confidence = _chance_within(span.tolerance, np.nan_to_num(label - estimate), variance, votes.per_task)
    exact = state.shared("exact", lambda: method == "auto" and _is_exact(votes))
    if exact:
        winner, chance = plurality(votes, state)
        label[voted] = values[winner[voted]]
        confidence[voted] = chance[voted]
    label[votes.is_gold] = values[votes.by_expert]

    tolerance = 0 if exact else span.tolerance
    agrees = np.abs(values - label[votes.task]) <= tolerance
    conflict = (votes.by_task(~agrees) > 0) & (votes.per_task > 1)
    prefill = _snap(span.answer(mean), allowed, mean)
    sure = _chance_within(span.tolerance, prefill - mean, np.full(len(mean), prior.variance), np.ones(len(mean)))
    rates = {"bias": measured.bias, "scale": measured.scale, "noise": measured.noise}
    estimates = estimate_tasks(votes, state, answered=answered, confidence=confidence, agrees=agrees, conflict=conflict)
    return NumberConsensus(
        label=label,
        estimates=replace(estimates, unsupported=voted & (votes.by_task(agrees) == 0)),
        annotators={"accuracy": agreement_rate(votes, state, agrees), **rates},
        tolerance=tolerance,
        domain=domain,
        prefill=prefill,
        prefill_confidence=sure * prior.enough,
        alpha0=alpha0 if uses_domain and domain is not None else None,
    )


def _domain(votes: Votes, values: np.ndarray, span: _Range, sources: DomainSources) -> np.ndarray | None:
    own = votes.own
    if sources.features is None or not len(own):
        return sources.given
    target = measure(own, values[~votes.accepted], LearnedState()).value
    low, high = np.nanquantile(target, [0.005, 0.995])
    margin = (high - low) / 2 or 1  # voters of shares are at their most linear away from 0 and 1
    scaled = np.nan_to_num((target.clip(low, high) - low + margin / 2) / (3 * margin))
    shares = predict_shares(sources, own, scaled[:, None])
    if shares is None:
        return sources.given
    return given_or_learned(sources.given, (shares[:, 0] * 3 * margin + low - margin / 2).clip(span.low, span.high))


def _unanimous_or(votes: Votes, values: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """Several people who give the very same number are taken at their word."""
    first = np.append(values, 0)[np.cumsum(votes.per_task) - votes.per_task]
    unanimous = (votes.per_task > 1) & (votes.by_task(values != first[votes.task]) == 0)
    return np.where(unanimous, first, otherwise)


def _is_exact(votes: Votes) -> bool:
    """Whether annotators give the very same number far more often than chance, as when they count or copy."""
    same, pairs = votes.agreeing_pairs()
    by_chance = ((np.bincount(votes.label) / len(votes)) ** 2).sum()
    return bool(pairs and same / pairs - by_chance >= _EXACT_AGREEMENT * (1 - by_chance) - 1e-12)


def _snap(values: np.ndarray, allowed: np.ndarray | None, toward: np.ndarray) -> np.ndarray:
    """The nearest allowed values. Midway between two, the one on the side of `toward`."""
    if allowed is None:
        return values
    nudged = values + 1e-9 * np.sign(toward - values)
    return np.where(np.isnan(values), np.nan, allowed[np.searchsorted((allowed[1:] + allowed[:-1]) / 2, nudged)])


def _chance_within(tolerance: float, offset: np.ndarray, variance: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """The probability that a label `offset` from the estimate is within `tolerance` of the truth."""
    spread = np.sqrt(variance * (1 + SHARED_MISTAKES * (votes.clip(1) - 1))).clip(1e-300)
    return stdtr(6, (tolerance - offset) / spread) - stdtr(6, (-tolerance - offset) / spread)
