"""Fitting the default model: the annotators, the domain vote and the weight between them, from the votes alone."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logit

from label_studio_dav.consensus import anchoring
from label_studio_dav.consensus.blend import Blend, Panel, as_opinion, fit_blend
from label_studio_dav.consensus.blocks import Features
from label_studio_dav.consensus.crowd import PRIOR_ACCURACY, Crowd
from label_studio_dav.consensus.level import ENOUGH_CHECKS, likely_rises, raised
from label_studio_dav.consensus.model import CAUTION, Model
from label_studio_dav.consensus.priority import priority
from label_studio_dav.consensus.rows import column_means, log, lowest, normalise, row_sums, softmax
from label_studio_dav.consensus.subtypes import fit_subtypes
from label_studio_dav.consensus.voters import Lesson, Voter
from label_studio_dav.consensus.votes import NONE, Votes

LEAST_TASKS = 5
"""To learn from the content."""
CORRECTION_WEIGHT = 0.1
"""Of a task whose only own votes are changed prefills. These hold the annotators' slips and none of their assent."""
ANCHOR = 0.2
LONE = 20
FLOOR = -0.3
HOLD = 10
PIN = 1
SHARED = 1
UNVERIFIED = 0.06
STEPS, CONTENT_STEPS, ROUNDS = 20, 5, 2
SHARES_STRENGTH = 100
FLATTEN = 0.5
RELEARN = True
_MOST_CELLS = 100_000  # tasks times classes, to fit a handful of weights
_MOST_SUBTYPED = 50_000


@dataclass(frozen=True)
class Sources:
    """Where a domain vote can come from.

    Attributes:
        keys: As in `Lesson`.
        voter: In place of the default voters.
        given: Another model's probabilities, tasks by classes, NaN where there are none.
        plain: As in the DAV paper: voters learn from the shares of the votes, and a lone voter's output is the
            domain vote as it stands.
    """

    keys: np.ndarray
    features: Features | None = None
    voter: Voter | None = None
    given: np.ndarray | None = None
    plain: bool = False


@dataclass(frozen=True)
class Belief:
    """What is believed of each task, leaving its own gold aside. Matrices are tasks by classes.

    Attributes:
        domain: The domain vote, NaN where there is none.
        domain_alone: What to believe of a task that has only its domain vote.
        annotators: Columns with a value for each annotator.
        alpha0: What the domain vote is worth, in votes.
        weights: Each voter's share of the domain vote.
        learned: The model as plain JSON values.
    """

    posterior: np.ndarray
    domain: np.ndarray | None
    domain_alone: np.ndarray | None
    priority: np.ndarray
    annotators: dict[str, np.ndarray]
    alpha0: float | None
    learned: dict[str, Any]
    weights: dict[str, float] = field(default_factory=dict)


def fit_belief(votes: Votes, sources: Sources, *, quick: bool = False) -> Belief:
    """Learn the model and apply it. `quick` takes fewer steps, for when another method gives the labels."""
    if votes.n_classes == 1:  # people can still be wrong, so there is a class that nobody chose
        return _first_class(fit_belief(replace(votes, n_classes=2), Sources(sources.keys), quick=quick))
    fit = _Fit(votes, sources.keys)
    fit.learn_annotators(STEPS // 4 if quick else STEPS)
    weights = fit.learn_domain(sources)
    model = fit.finished(subtypes=votes.n_classes == 2 and not quick)
    alpha0 = None if fit.domain is None else _worth(model, fit.domain)
    return replace(_believe(model, votes, fit.domain, model.to_json() | {"alpha0": alpha0}), weights=weights)


def apply_belief(votes: Votes, domain: np.ndarray | None, learned: dict[str, Any], known: np.ndarray) -> Belief:
    """Apply `Belief.learned` to other votes. `known` is each annotator's place in it, or `NONE`."""
    if votes.n_classes == 1:
        return _first_class(apply_belief(replace(votes, n_classes=2), None, learned, known))
    return _believe(Model.from_json(learned, known), votes, domain, learned)


class _Fit:
    """The state of a fit. Every loop takes a fixed number of steps, so that one more vote changes little."""

    def __init__(self, votes: Votes, keys: np.ndarray) -> None:
        self.votes, self.keys = votes, keys
        self.domain: np.ndarray | None = None
        self.is_gold = votes.gold != NONE
        voted = (votes.per_task > 0) | self.is_gold
        shares = voted @ votes.with_gold(normalise(votes.counts())) + 1
        shares /= shares.sum()
        self.first = shares
        self.expected = shares**FLATTEN / (shares**FLATTEN).sum()
        crowd = Crowd.unknown(votes.n_annotators, shares)
        self.model = Model(crowd, shares, np.exp(crowd.base), prefill_weight=_log_odds(PRIOR_ACCURACY, len(shares)))
        self.checked = (votes.per_task > 1) | (self.is_gold & (votes.per_task > 0))
        self.lone = (votes.per_task > 0) & ~self.checked
        self.checks = np.count_nonzero(self.checked)
        self.start = self.model = replace(self.model, crowd=self._first_skills())

    def _first_skills(self) -> Crowd:
        """Skills from the checked tasks alone, which EM would take too long to find among many lone votes."""
        crowd, votes = self.model.crowd, self.votes.own.of_tasks(np.flatnonzero(self.checked))
        lone_share = np.count_nonzero(self.lone) / max(np.count_nonzero(self.votes.per_task), 1)
        if not lone_share or not self.checks:
            return crowd
        prior = log(column_means(votes.with_gold(normalise(votes.counts()))) + 0.01)
        for _ in range(STEPS // 2):
            crowd = crowd.with_skills(votes, votes.with_gold(softmax(crowd.evidence(votes) + prior)))
        # Second votes often go to the hardest tasks, so a low level there says little of the rest.
        crowd = raised(crowd, max(0, FLOOR - crowd.level))
        return replace(crowd, level=lone_share * crowd.level, skill=lone_share * crowd.skill)

    def learn_annotators(self, steps: int) -> None:
        """EM, with the domain vote as it stands.

        Lone votes cannot tell skill from the classes' shares, and they slow EM down. Yet they must count, since
        overlap is no fair sample where doubtful tasks get the second votes. So `LONE` of them count for
        each task that has a check, and more as far as the content can check them.
        """
        votes, n_lone = self.votes, np.count_nonzero(self.lone)
        overlap = np.count_nonzero(votes.per_task > 1)
        weights = self.checked + self.lone * min(1, LONE * self.checks / max(n_lone, 1))
        if self.domain is not None:
            weights = np.maximum(weights, self.lone * ~np.isnan(self.domain[:, 0]) * self.model.trust**3)
        shared = min(1, SHARED * self.checks / max(weights.sum(), 1))
        # With few votes a task, EM can drift to habits that fit as well and are far less plausible.
        # So a share of each such task stays with the first reading, in which people differ in accuracy at most.
        held = ANCHOR / np.maximum(votes.per_task, 1)[:, None] ** 2
        anchor = held * softmax(self.start.evidence(votes) + self.start.prior(votes, None))
        for _ in range(steps):
            model = self.model
            prior = model.prior(votes, self.domain)
            if len(votes.prefilled):
                copying = anchoring.copying(votes.prefilled, model.crowd, _independent(model, votes, prior))
                model = replace(model, crowd=replace(model.crowd, copying=copying))
            posterior = votes.with_gold(softmax(model.evidence(votes) + prior) * (1 - held) + anchor)
            crowd = model.crowd.updated(votes.own, votes.unchanged, posterior * weights[:, None], shared=shared)
            if self.domain is not None and self.checks and PIN:
                crowd = raised(
                    crowd, (1 - shared**PIN) * np.average(model.crowd.skill - crowd.skill, weights=votes.per_annotator)
                )
            self.model = replace(model, crowd=crowd, prefill_weight=self._prefill_weight(posterior))
            if self.domain is None and overlap:
                sizes = (votes.per_task > 0) @ posterior + min(SHARES_STRENGTH, overlap / 4) * self.expected
                sizes += HOLD * n_lone * self.first
                self.model = replace(self.model, shares=sizes / sizes.sum())

    def _settle_level(self, opinions: np.ndarray, covered: np.ndarray, **options: Any) -> None:
        rows = lowest(self.keys, self._telling(covered), 5000)
        if self.checks >= ENOUGH_CHECKS or not len(rows):
            return
        crowd, votes = self.model.crowd, self.votes.blind.of_tasks(rows)
        fit = partial(fit_blend, opinions[:, rows], shares=self.expected, **options)
        trust = fit(votes.with_gold(softmax(crowd.evidence(votes)))).trust
        rises = likely_rises(crowd, votes, opinions[:, rows], fit, self.checks)
        chosen, suggested = (raised(crowd, rise * min(1, 3 * trust)) for rise in rises)
        benefit = (chosen.accuracy(self.model.shares) - suggested.accuracy(self.model.shares)).sum()
        self.start = replace(self.start, crowd=raised(self.start.crowd, chosen.level - crowd.level))
        self.model = replace(self.model, crowd=chosen, doubt=benefit / max(self.votes.n_annotators, 1) / 2)

    def learn_domain(self, sources: Sources) -> dict[str, float]:
        """Make the domain vote, if anything can. Returns each voter's share in it."""
        lesson, given, panel = self._lesson(sources), sources.given, None
        if lesson is None and given is None:
            return {}
        raw, names = given, []
        if lesson is not None:
            readable = lesson.features.readable
            if sources.voter is None:
                panel = Panel(lesson)
                opinions, names = panel.opinions, panel.names
            else:
                raw = np.where(readable[:, None], sources.voter(lesson), np.nan)
                opinions, names = as_opinion(raw)[None], ["voter"]
            self._settle_level(opinions, readable, merit=panel.merit if panel else None)
        elif given is not None:
            self._settle_level(as_opinion(given)[None], ~np.isnan(given[:, 0]), expected=np.ones(1))

        for round_ in range(ROUNDS + 1):
            likelihood = self.votes.with_gold(softmax(self.model.crowd.evidence(self.votes.blind)))
            scores, trust, weights = np.full(likelihood.shape, np.nan), 0.0, {}
            if lesson is not None:
                rows = self._telling(readable)
                blend = fit_blend(
                    opinions[:, rows], likelihood[rows], self.expected, merit=panel.merit if panel else None
                )
                if panel and round_ == ROUNDS and RELEARN and not sources.plain:
                    # The weights stay those of the first opinions, in which no task hears an echo of its own votes.
                    panel.relearn(
                        self.votes.with_gold(softmax(self.model.crowd.evidence(lesson.votes) + blend.scores(opinions))),
                        blend.weights > 0,
                    )
                scores[readable], trust = blend.scores(opinions)[readable], blend.trust
                weights = dict(zip(names, blend.weights, strict=True))
            if given is not None:
                blend, trust = self._add_given(scores, given, likelihood, trust, weights)
            self.domain = softmax(scores)
            shares = column_means(self.domain[~np.isnan(scores[:, 0])])
            self.model = replace(self.model, trust=trust, shares=shares if lesson else self.model.shares)
            if round_ < ROUNDS:
                self.learn_annotators(CONTENT_STEPS)

        if sources.plain and panel is None and (lesson is None or given is None):
            self.domain, self.model = raw, replace(self.model, link=blend)
        total = sum(weights.values()) or 1
        return {name: round(float(weight / total), 3) for name, weight in weights.items()}

    def finished(self, *, subtypes: bool) -> Model:
        """The model, with the parts that EM does not need."""
        votes, model = self.votes, self.model
        doubt = model.doubt + UNVERIFIED * (1 - model.trust) * 3 / (3 + self.checks)
        model = replace(model, confusion=model.crowd.typical(votes.per_annotator), doubt=doubt)
        rows = lowest(self.keys, np.flatnonzero(votes.blind.per_task + self.is_gold > 1), _MOST_SUBTYPED)
        if not subtypes or len(rows) < 20:
            return model
        content = model.prior(votes, self.domain)[rows] - log(model.shares)
        return replace(model, subtypes=fit_subtypes(votes.blind.of_tasks(rows), content, self.keys[rows]))

    def _lesson(self, sources: Sources) -> Lesson | None:
        if sources.features is None:
            return None
        own = self.votes.own
        weights = np.where((self.votes.blind.per_task > 0) | self.is_gold, 1, CORRECTION_WEIGHT * (own.per_task > 0))
        weights = weights * sources.features.readable
        if np.count_nonzero(weights) < LEAST_TASKS:
            return None
        if sources.plain:
            targets = normalise(own.counts())
        else:
            targets = softmax(self.model.crowd.evidence(own) + log(self.model.shares))
        return Lesson(sources.features, own.with_gold(targets), weights, own, self.keys)

    def _telling(self, covered: np.ndarray) -> np.ndarray:
        """The tasks that can judge a voter. A vote that saw its prefill cannot, whether it agreed or not."""
        rows = np.flatnonzero(covered & ((self.votes.blind.per_task > 0) | self.is_gold))
        return lowest(self.keys, rows, max(_MOST_CELLS // self.votes.n_classes, 2000))

    def _add_given(
        self, scores: np.ndarray, given: np.ndarray, likelihood: np.ndarray, trust: float, weights: dict[str, float]
    ) -> tuple[Blend, float]:
        """Blend another model into `scores` and `weights` where it has a vote. Returns that blend and the new trust."""
        covered = ~np.isnan(given[:, 0])
        ours = np.nan_to_num(scores - row_sums(scores)[:, None] / scores.shape[1])
        opinions = np.array([as_opinion(given), ours] if weights else [as_opinion(given)])
        rows = self._telling(covered)
        expected = np.full(len(opinions), 1 / len(opinions))
        blend = fit_blend(opinions[:, rows], likelihood[rows], self.expected, expected=expected)
        scores[covered] = blend.scores(opinions[:, covered])
        strengths = blend.weights * opinions[:, covered].std(axis=(1, 2))
        total = sum(weights.values()) or 1
        weights.update({name: weight / total * strengths[-1] for name, weight in weights.items()})
        weights["your model"] = strengths[0]
        return blend, max(trust, blend.trust * covered.mean())

    def _prefill_weight(self, posterior: np.ndarray) -> float:
        prefilled = self.votes.prefilled
        right = posterior[prefilled.task, prefilled.shown].sum()
        return max(0.0, _log_odds((right + 10 * PRIOR_ACCURACY) / (len(prefilled) + 10), self.votes.n_classes))


def _believe(model: Model, votes: Votes, domain: np.ndarray | None, learned: dict[str, Any]) -> Belief:
    posterior, alone = model.posterior(votes, domain), None
    if domain is not None:
        alone = np.where(np.isnan(domain), np.nan, model.hedged(softmax(model.content_prior(domain)), 1))
    annotators = {"accuracy": model.crowd.accuracy(model.shares)}
    if len(votes.prefilled):
        independent = _independent(model, votes, model.prior(votes, domain))
        annotators |= anchoring.report(votes, model.crowd, independent, alone)
    worth = priority(posterior, model.confusion, votes.own.per_task)
    return Belief(
        model.hedged(posterior, np.where(votes.per_task > 0, CAUTION, 1)),
        domain,
        alone,
        worth,
        annotators,
        learned["alpha0"],
        learned,
    )


def _independent(model: Model, votes: Votes, prior: np.ndarray) -> np.ndarray:
    return votes.with_gold(softmax(prior + model.crowd.evidence(votes.blind)))


def _worth(model: Model, domain: np.ndarray) -> float:
    """The number of typical votes that would leave as little doubt as the domain vote does."""
    prior = softmax(model.content_prior(domain[~np.isnan(domain[:, 0])][:20_000]))
    shares = column_means(prior)
    joint = shares[:, None] * model.confusion
    before = -shares @ log(shares)
    after_content = -row_sums(prior * log(prior)).mean()
    after_vote = -(joint * log(joint / joint.sum(axis=0))).sum()
    left = np.clip(np.array([after_content, after_vote]) / max(before, 1e-9), 1e-3, [1, 0.99])
    return round(abs(float(np.log(left[0]) / np.log(left[1]))), 2)


def _log_odds(accuracy: float, n_classes: int) -> float:
    return float(logit(accuracy) + np.log(n_classes - 1))


def _first_class(belief: Belief) -> Belief:
    return replace(belief, posterior=belief.posterior[:, :1])
