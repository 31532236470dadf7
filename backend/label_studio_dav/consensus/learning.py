"""Fitting the default model: the annotators, the domain vote and the weight between them, from the votes alone.

Every loop takes a fixed number of steps and every sample is drawn by the tasks' names, so one more vote changes little.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logit

from label_studio_dav.consensus import anchoring
from label_studio_dav.consensus.blend import SHARES_STRENGTH, Blend, Panel, as_opinion, fit_blend
from label_studio_dav.consensus.blocks import Features
from label_studio_dav.consensus.crowd import PRIOR_ACCURACY, Crowd
from label_studio_dav.consensus.level import ENOUGH_CHECKS, likely_rises
from label_studio_dav.consensus.model import Model
from label_studio_dav.consensus.rows import column_means, log, lowest, normalise, row_sums, softmax
from label_studio_dav.consensus.subtypes import fit_subtypes
from label_studio_dav.consensus.voters import Lesson, Voter
from label_studio_dav.consensus.votes import NONE, Votes

STEPS = 20
"""Of EM on the votes alone."""
QUICK_STEPS = 2
"""Enough for the confidence of labels that another method gives from the votes alone."""
ROUNDS, ROUND_STEPS = 2, 5
"""The blend and the annotators are fitted in turn this often, with this many steps of EM."""
RELEARNING = 2
"""How often the kernels learn again from the consensus. More would drift toward their own opinion."""
ANCHOR = 0.15
"""The share of a task with n votes, times n², that EM goes on reading as it did at the start."""
LONE_PER_CHECK = 20
"""How many lone votes count for each task with a second vote or gold."""
CORRECTION_WEIGHT = 0.1
"""Of a task whose only own votes are changed prefills. These hold the annotators' slips and none of their assent."""
UNVERIFIED = 0.06
"""Doubt in every label while neither overlap, gold nor content can check a single vote."""
LEAST_TASKS = 5
"""To learn from the content."""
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


def learn(votes: Votes, sources: Sources, *, quick: bool) -> tuple[Model, np.ndarray | None, dict[str, float]]:
    """The model, the domain vote if anything can make one, and each voter's share in it."""
    steps = QUICK_STEPS if quick and sources.features is None and sources.given is None else STEPS
    fit = _Fit(votes, sources.keys, steps // 2)
    fit.learn_annotators(steps)
    weights = fit.learn_domain(sources)
    total = sum(weights.values()) or 1
    shares = {name: round(float(weight / total), 3) for name, weight in weights.items()}
    return fit.finished(subtypes=votes.n_classes == 2 and not quick), fit.domain, shares


class _Fit:
    """The state of a fit. A task is `checked` if it has a second vote or gold beside its first, and `lone` if not."""

    def __init__(self, votes: Votes, keys: np.ndarray, first_steps: int) -> None:
        self.votes, self.keys = votes, keys
        self.domain: np.ndarray | None = None
        self.is_gold, voted = votes.gold != NONE, votes.per_task > 0
        self.checked = (votes.per_task > 1) | (self.is_gold & voted)
        self.lone = voted & ~self.checked
        self.n_checked, self.n_lone = int(self.checked.sum()), int(self.lone.sum())

        shares = (voted | self.is_gold) @ votes.with_gold(normalise(votes.counts())) + 1
        shares /= shares.sum()
        self.expected = np.sqrt(shares) / np.sqrt(shares).sum()  # biased annotators exaggerate an imbalance
        crowd = self._first_skills(Crowd.unknown(votes.n_annotators, shares), first_steps)
        prefill_weight = _log_odds(PRIOR_ACCURACY, votes.n_classes)
        self.start = self.model = Model(crowd, shares, np.exp(crowd.base), prefill_weight=prefill_weight)

    def learn_annotators(self, steps: int) -> None:
        """EM, with the domain vote as it stands."""
        votes, overlap = self.votes, np.count_nonzero(self.votes.per_task > 1)
        # Lone votes cannot tell skill from the classes' shares, so they teach only as far as something checks them.
        # Yet they must count beside overlap, which is no fair sample where doubtful tasks get the second votes.
        weights = self.checked + self.lone * min(1, LONE_PER_CHECK * self.n_checked / max(self.n_lone, 1))
        if self.domain is not None:
            weights = np.maximum(weights, self.lone * ~np.isnan(self.domain[:, 0]) * self.model.trust**3)
        shared = self.n_checked / max(weights.sum(), 1)
        # With few votes a task, EM can drift to habits that fit as well and are far less plausible.
        held = ANCHOR / np.maximum(votes.per_task, 1)[:, None] ** 2
        anchor = held * softmax(self.start.evidence(votes) + self.start.prior(votes, None))
        prior = self.model.prior(votes, self.domain)
        for _ in range(steps):
            model = self.model
            if self.domain is None or len(votes.prefilled):
                prior = model.prior(votes, self.domain)
            if len(votes.prefilled):
                copying = anchoring.copying(votes.prefilled, model.crowd, model.without_prefills(votes, prior))
                model = replace(model, crowd=replace(model.crowd, copying=copying))
            posterior = votes.with_gold(softmax(model.evidence(votes) + prior) * (1 - held) + anchor)
            crowd = model.crowd.updated(votes.own, votes.unchanged, posterior * weights[:, None], shared=shared)
            shares = model.shares
            if self.domain is not None and self.n_checked:
                # The content may rank the annotators, but only checks can say how good they are as a whole.
                fall = np.average(model.crowd.skill - crowd.skill, weights=votes.per_annotator)
                crowd = crowd.raised((1 - shared) * float(fall))
            elif self.domain is None and overlap:
                sizes = (votes.per_task > 0) @ posterior + min(SHARES_STRENGTH, overlap / 4) * self.expected
                sizes += 10 * self.n_lone * self.start.shares  # lone votes would let the shares wander
                shares = sizes / sizes.sum()
            self.model = replace(model, crowd=crowd, shares=shares, prefill_weight=self._prefill_weight(posterior))

    def learn_domain(self, sources: Sources) -> dict[str, float]:
        """Make the domain vote, if anything can. Returns each voter's weight in it."""
        lesson, given = self._lesson(sources), sources.given
        voters = None if lesson is None else _Voters.ask(lesson, sources.voter)
        if voters:
            self._find_level(voters.opinions, voters.readable, merit=voters.merit)
        elif given is not None:
            self._find_level(as_opinion(given)[None], ~np.isnan(given[:, 0]), expected=np.ones(1))
        else:
            return {}
        for _ in range(ROUNDS):
            self._blend(voters, given, relearning=0)
            self.learn_annotators(ROUND_STEPS)
        link, weights = self._blend(voters, given, relearning=0 if sources.plain else RELEARNING)
        sole = given if voters is None else voters.raw if given is None else None
        if sources.plain and sole is not None:
            self.domain, self.model = sole, replace(self.model, link=link)
        return weights

    def finished(self, *, subtypes: bool) -> Model:
        """The model, with the parts that EM does not need."""
        votes, model = self.votes, self.model
        doubt = model.doubt + UNVERIFIED * (1 - model.trust) * 3 / (3 + self.n_checked)
        model = replace(model, confusion=model.crowd.typical(votes.per_annotator), doubt=doubt)
        rows = lowest(self.keys, np.flatnonzero(votes.blind.per_task + self.is_gold > 1), _MOST_SUBTYPED)
        if not subtypes or len(rows) < 20:
            return model
        content = model.prior(votes, self.domain)[rows] - log(model.shares)
        return replace(model, subtypes=fit_subtypes(votes.blind.of_tasks(rows), content, self.keys[rows]))

    def _first_skills(self, crowd: Crowd, steps: int) -> Crowd:
        """Skills from the checked tasks alone, which EM would take too long to find among many lone votes."""
        if not (self.n_lone and self.n_checked):
            return crowd
        votes = self.votes.own.of_tasks(np.flatnonzero(self.checked))
        prior = log(column_means(votes.with_gold(normalise(votes.counts()))) + 0.01)
        for _ in range(steps):
            crowd = crowd.with_skills(votes, votes.with_gold(softmax(crowd.evidence(votes) + prior)))
        # Second votes often go to the hardest tasks, so a low level there says little of the rest.
        crowd, need = crowd.raised(max(0, -0.3 - crowd.level)), self.n_lone / (self.n_lone + self.n_checked)
        return replace(crowd, level=need * crowd.level, skill=need * crowd.skill)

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

    def _find_level(self, opinions: np.ndarray, covered: np.ndarray, **options: Any) -> None:
        rows = lowest(self.keys, self._telling(covered), 5000)
        if self.n_checked >= ENOUGH_CHECKS or not len(rows):
            return
        crowd, votes, shares = self.model.crowd, self.votes.blind.of_tasks(rows), self.model.shares
        fit = partial(fit_blend, opinions[:, rows], shares=self.expected, **options)
        chosen, suggested = likely_rises(crowd, votes, opinions[:, rows], fit, self.n_checked)
        # Deference decides the labels, but must not pass for certainty.
        benefit = (crowd.raised(chosen).accuracy(shares) - crowd.raised(suggested).accuracy(shares)).sum()
        self.start = replace(self.start, crowd=self.start.crowd.raised(chosen))
        self.model = replace(self.model, crowd=crowd.raised(chosen), doubt=benefit / max(votes.n_annotators, 1) / 2)

    def _blend(
        self, voters: "_Voters | None", given: np.ndarray | None, relearning: int
    ) -> tuple[Blend, dict[str, float]]:
        """Set the domain vote for the annotators as they stand. Returns the last blend and each voter's weight."""
        likelihood = self.votes.with_gold(softmax(self.model.crowd.evidence(self.votes.blind)))
        scores, trust, weights = np.full(likelihood.shape, np.nan), 0.0, {}
        if voters:
            rows = self._telling(voters.readable)
            blend = fit_blend(voters.opinions[:, rows], likelihood[rows], self.expected, merit=voters.merit)
            if voters.panel and relearning:
                # The weights stay those of the first opinions, in which no task hears an echo of its own votes.
                evidence = self.model.crowd.evidence(self.votes.own)
                for _ in range(relearning):
                    consensus = self.votes.with_gold(softmax(evidence + blend.scores(voters.opinions)))
                    voters.panel.relearn(consensus, blend.weights > 0)
            scores = np.where(voters.readable[:, None], blend.scores(voters.opinions), np.nan)
            trust, weights = blend.trust, dict(zip(voters.names, blend.weights, strict=True))
        if given is not None:
            covered, ours = ~np.isnan(given[:, 0]), scores - row_sums(scores)[:, None] / self.votes.n_classes
            opinions = np.array([as_opinion(given), np.nan_to_num(ours)] if voters else [as_opinion(given)])
            rows, equal = self._telling(covered), np.full(len(opinions), 1 / len(opinions))
            blend = fit_blend(opinions[:, rows], likelihood[rows], self.expected, expected=equal)
            scores[covered] = blend.scores(opinions[:, covered])
            strengths, total = blend.weights * opinions[:, covered].std(axis=(1, 2)), sum(weights.values()) or 1
            weights = {name: weight / total * strengths[-1] for name, weight in weights.items()}
            weights["your model"], trust = strengths[0], max(trust, blend.trust * covered.mean())
        self.domain = softmax(scores)
        shares = column_means(self.domain[voters.readable]) if voters else self.model.shares
        self.model = replace(self.model, trust=trust, shares=shares)
        return blend, weights

    def _prefill_weight(self, posterior: np.ndarray) -> float:
        prefilled = self.votes.prefilled
        right = posterior[prefilled.task, prefilled.shown].sum()
        return max(0.0, _log_odds((right + 10 * PRIOR_ACCURACY) / (len(prefilled) + 10), self.votes.n_classes))


@dataclass(frozen=True)
class _Voters:
    """The opinions on the content: those of the default `panel`, or of one voter whose probabilities are `raw`."""

    names: list[str]
    opinions: np.ndarray
    readable: np.ndarray
    merit: np.ndarray | None = None
    panel: Panel | None = None
    raw: np.ndarray | None = None

    @classmethod
    def ask(cls, lesson: Lesson, voter: Voter | None) -> "_Voters":
        readable = lesson.features.readable
        if voter is None:
            panel = Panel(lesson)
            return cls(panel.names, panel.opinions, readable, panel.merit, panel)
        raw = np.where(readable[:, None], voter(lesson), np.nan)
        return cls(["voter"], as_opinion(raw)[None], readable, raw=raw)


def _log_odds(accuracy: float, n_classes: int) -> float:
    return float(logit(accuracy) + np.log(n_classes - 1))
