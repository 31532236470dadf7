"""Bounds on the number of wrong labels, from a random audit. Each holds with 95% confidence.

Ranking by confidence follows Candès, Ilyas and Zrnic (2025), "Probably approximately correct labels". The bound that
allows for a growing sample is a confidence sequence for sampling without replacement, after Waudby-Smith and Ramdas
(2020), "Confidence sequences for sampling without replacement".
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit, gammaln, logit, logsumexp

RISK = 0.05

_ALTERNATIVES = np.array([0, 0.1, 0.25, 0.4, 0.55, 0.7, 0.8, 0.9])
"""A number of errors is ruled out once these shares of it, taken together, explain the sample far better."""
_GRID = 4000
_DRIFT = 0.5
"""How far, in log-odds, a reviewed task's confidence may lie from an equal task's, as it is fitted without its gold."""
LEAST_SAMPLE = 10
"""Reviews that an estimate waits for, if that many were drawn."""


def errors_at_most(population: int, sampled: int, errors: int) -> int:
    """The exact hypergeometric bound, for a sample whose size was fixed beforehand.

    Example:
        >>> errors_at_most(1_000_000, 59, 0) < 50_000
        True
    """
    possible = range(errors, population - (sampled - errors) + 1)
    ruled_out = bisect_left(possible, True, key=lambda total: _at_most(errors, population, total, sampled) <= RISK)
    return possible[ruled_out - 1]


def errors_at_most_anytime(population: int, sampled: int, errors: int) -> int:
    """A wider bound, which holds even if the sample was added to until it looked good."""
    totals = np.unique(np.linspace(errors, population - (sampled - errors), _GRID).round())
    smaller = _log_chance(population, np.floor(_ALTERNATIVES[:, None] * totals), sampled, errors)
    ratio = logsumexp(smaller, axis=0) - np.log(len(_ALTERNATIVES)) - _log_chance(population, totals, sampled, errors)
    last = np.flatnonzero(ratio < -np.log(RISK))[-1]
    return int(totals[last + 1] - 1 if last + 1 < len(totals) else totals[last])


def trusted_count(audited: np.ndarray, wrong: np.ndarray, allowed: int) -> int:
    """How many tasks can go unreviewed and leave at most `allowed` errors, once the audit's own are corrected.

    The arrays run from the most confident task to the least. More errors can only lie above a later cut, so the
    cut before the first audited error that is one too many needs no correction for having tried the others.
    """
    population = len(audited)
    sampled = int(audited.sum())
    found = np.flatnonzero(audited & wrong)
    tolerated = bisect_left(
        range(len(found) + 1), True, key=lambda errors: errors_at_most(population, sampled, errors) - errors > allowed
    )
    if tolerated > len(found):
        return population
    unaudited = np.flatnonzero(~audited)
    even_if_all_wrong = unaudited[allowed] if allowed < len(unaudited) else population
    return int(max(found[tolerated - 1] if tolerated else 0, even_if_all_wrong))


@dataclass(frozen=True)
class Accuracy:
    """The share of some labels that is right. `estimate` is None where no audit speaks for them.

    Attributes:
        audited: How many random reviews the figures rest on.
    """

    labels: int
    audited: int
    estimate: float | None
    at_least: float


@dataclass(frozen=True)
class AuditedLabels:
    """Labels of which some have been reviewed, at random or not. Each array has an entry a task.

    Attributes:
        key: A random number that nothing else depends on. The audit takes the tasks in its order.
        drawn: Whether it has taken this one.
        confidence: In the label that the task has, or would have without its review.
        reviewed: Whether an expert has given its answer.
        wrong: For a reviewed task, whether it would have had a wrong label without that.
    """

    key: np.ndarray
    drawn: np.ndarray
    confidence: np.ndarray
    reviewed: np.ndarray
    wrong: np.ndarray

    def accuracy(self, counted: np.ndarray, within: np.ndarray | None = None) -> Accuracy:
        """The accuracy of the `counted` labels, of which the reviewed ones are right.

        The sample comes from the tasks `within` a set that holds them all, and that does not depend on the keys.
        Reviews tend to clear the least confident tasks, whose errors in the sample would then speak of nothing. So
        the bound is taken above a cut in confidence, and each unreviewed task below it counts as wrong.
        """
        labels = int(counted.sum())
        unreviewed = counted & ~self.reviewed
        if not unreviewed.any():
            return Accuracy(labels, 0, 1.0 if labels else None, float(labels > 0))
        frame = np.ones(len(counted), bool) if within is None else within
        cut = self._cut(frame, unreviewed)
        covered = unreviewed & (self.confidence >= cut)
        above = frame & (self.confidence >= _moved(cut, -_DRIFT))
        sample, errors = self._bound(above)
        left = errors - int((above & self.reviewed & self.wrong).sum())
        at_most = np.clip(left, 0, covered.sum()) + (unreviewed & ~covered).sum()
        at_least = float(1 - at_most / labels)
        if len(sample) < np.clip((above & self.drawn).sum(), 1, LEAST_SAMPLE):
            return Accuracy(labels, 0, None, at_least)
        sample = np.flatnonzero(frame & self.drawn & self.reviewed & (self.key <= self.key[sample].max()))
        # By rank, since the confidence of reviewed tasks drifts.
        share = (self.confidence[frame & ~self.drawn | unreviewed] >= self.confidence[unreviewed].min()).mean()
        alike = sample[self.confidence[sample] >= np.quantile(self.confidence[sample], 1 - share, method="lower")]
        estimate = (
            1 - float(self.error_chances(alike if len(alike) >= LEAST_SAMPLE else sample)[unreviewed].sum()) / labels
        )
        return Accuracy(labels, len(sample), max(estimate, at_least), at_least)

    def as_sure_as(self, group: np.ndarray) -> np.ndarray:
        """The tasks that may be as sure as one of a group, so that their sample speaks for it."""
        return self.confidence >= _moved(self.confidence[group].min(initial=1), -_DRIFT)

    def as_unsure_as(self, group: np.ndarray) -> np.ndarray:
        """The same, for a group of the least sure tasks."""
        return self.confidence <= _moved(self.confidence[group].max(initial=0), _DRIFT)

    def sample(self, within: np.ndarray) -> np.ndarray:
        """The reviewed tasks that are a uniform sample of a set."""
        return self._bound(within)[0]

    def error_chances(self, sample: np.ndarray) -> np.ndarray:
        """Without a review, each task errs as often as those of like confidence in a sample do."""
        levels, level, sizes = np.unique(self.confidence[sample], return_inverse=True, return_counts=True)
        rates = np.bincount(level, self.wrong[sample]) / sizes
        smooth = isotonic_regression(rates, weights=sizes, increasing=False).x
        return np.interp(self.confidence, levels, smooth)

    def _bound(self, within: np.ndarray) -> tuple[np.ndarray, int]:
        """The sample, and a bound on the errors that a set had before any review.

        The sample is the set's first tasks in the order of the keys. One that was skipped, or is still to be
        reviewed, counts as wrong, so the sample ends before whichever of them gives the best bound.
        """
        tasks = np.flatnonzero(within)
        tasks = tasks[np.argsort(self.key[tasks])]
        reviewed = (self.drawn & self.reviewed)[tasks]
        errors = np.concatenate([[0], np.cumsum(self.wrong[tasks] | ~reviewed)])
        ends = np.flatnonzero(np.append(~reviewed, True))
        ends = ends[(ends > 0) & (np.arange(len(ends)) <= ends / 2)]  # while most of the sample is reviewed
        if not len(ends):
            return tasks[:0], len(tasks)
        end = ends[np.argmin(_rough_bound(errors[ends]) / ends)]
        return tasks[:end][reviewed[:end]], errors_at_most_anytime(len(tasks), int(end), int(errors[end]))

    def _cut(self, frame: np.ndarray, unreviewed: np.ndarray) -> float:
        """Where the bound should come out best, going by the confidence alone and not by the audit's findings."""
        sample = self.sample(frame)
        if not len(sample):
            return 0.0
        rate = len(sample) / frame.sum()
        order = np.flatnonzero(frame)
        order = order[np.argsort(-self.confidence[order], kind="stable")]
        doubt = 1 - self.confidence[order]
        expected = np.cumsum(doubt)
        corrected = np.cumsum(doubt * self.reviewed[order])
        sampled = np.cumsum(np.isin(order, sample))
        cuts, below = np.unique(np.sort(self.confidence[unreviewed]), return_index=True)
        last = np.searchsorted(doubt, 1 - _moved(cuts, -_DRIFT), "right") - 1
        bound = _rough_bound(rate * expected[last]) / rate - corrected[last] + below
        has_sample = sampled[last] >= min(len(sample), LEAST_SAMPLE)
        return float(cuts[np.argmin(np.where(has_sample, bound, np.inf))])


def _moved(confidence: np.ndarray | float, log_odds: float) -> np.ndarray:
    return expit(logit(confidence) + log_odds)


def _rough_bound(errors: np.ndarray) -> np.ndarray:
    """About what `errors_at_most_anytime` allows for in a sample with so many errors."""
    return errors + 3 * np.sqrt(errors) + 4.4


def _log_choose(n: np.ndarray | float, k: np.ndarray | float) -> np.ndarray:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def _log_chance(population: int, totals: np.ndarray, sampled: int, errors: np.ndarray | int) -> np.ndarray:
    """Of drawing so many errors in one particular order, if the population holds `totals` of them."""
    return _log_choose(population - sampled, totals - errors) - _log_choose(population, totals)


def _at_most(errors: int, population: int, total: int, sampled: int) -> float:
    drawn = np.arange(errors + 1)
    return float(np.exp(_log_choose(sampled, drawn) + _log_chance(population, np.array(total), sampled, drawn)).sum())
