"""Fitting the default model: the annotators, the domain vote and the weight between them, from the votes alone.

Every loop takes a fixed number of steps and every sample is drawn by the tasks' names, so one more vote changes little.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logit

from label_studio_dav.consensus.classification.auto.anchoring import blind_agreement
from label_studio_dav.consensus.classification.auto.annotators import AnnotatorModel
from label_studio_dav.consensus.classification.auto.blend import Blend, fit_blend
from label_studio_dav.consensus.classification.auto.hyperparameters import HYPER
from label_studio_dav.consensus.classification.auto.model import AutoModel
from label_studio_dav.consensus.classification.auto.skill_prior import likely_shifts
from label_studio_dav.consensus.classification.auto.subtypes import fit_subtypes
from label_studio_dav.consensus.core.array_ops import column_means, log, normalise, row_sums, softmax
from label_studio_dav.consensus.core.em import Convergence, run_em
from label_studio_dav.consensus.core.prefills import copying_rates
from label_studio_dav.consensus.core.sampling import lowest
from label_studio_dav.consensus.core.votes import Votes
from label_studio_dav.consensus.voters.ensemble import VoterEnsemble, as_logits
from label_studio_dav.consensus.voters.sources import DomainSources
from label_studio_dav.consensus.voters.training_set import TrainingSet, Voter

_MOST_CELLS = 100_000  # tasks times classes, to fit a handful of weights
_MOST_SUBTYPED = 50_000


@dataclass(frozen=True)
class AutoFit:
    """The model, the domain vote if anything can make one, each voter's share in it, and how the last EM ended."""

    model: AutoModel
    domain: np.ndarray | None
    weights: dict[str, float]
    convergence: Convergence | None = None


def fit_auto(votes: Votes, sources: DomainSources, *, quick: bool) -> AutoFit:
    """Learn the model. `quick` spends less, for when another method gives the labels."""
    steps = HYPER.quick_steps if quick and sources.features is None and sources.given is None else HYPER.steps
    fit = _Fit(votes, sources.keys, steps // 2)
    fit.learn_annotators(steps)
    weights = fit.learn_domain(sources)
    total = sum(weights.values()) or 1
    shares = {name: round(float(weight / total), 3) for name, weight in weights.items()}
    return AutoFit(fit.finished(subtypes=votes.n_classes == 2 and not quick), fit.domain, shares, fit.convergence)


class _Fit:
    """The state of a fit. A task is `checked` if it has a second vote or gold beside its first, and `lone` if not."""

    def __init__(self, votes: Votes, keys: np.ndarray, first_steps: int) -> None:
        self.votes = votes
        self.keys = keys
        self.domain: np.ndarray | None = None
        self.convergence: Convergence | None = None
        self.is_gold = votes.is_gold
        voted = votes.per_task > 0
        self.checked = (votes.per_task > 1) | (self.is_gold & voted)
        self.lone = voted & ~self.checked
        self.n_checked = int(self.checked.sum())
        self.n_lone = int(self.lone.sum())

        shares = (voted | self.is_gold) @ votes.with_gold(normalise(votes.counts())) + 1
        shares /= shares.sum()
        self.expected = np.sqrt(shares) / np.sqrt(shares).sum()  # biased annotators exaggerate an imbalance
        annotators = self._first_skills(AnnotatorModel.unknown(votes.n_annotators, shares), first_steps)
        prefill_weight = _log_odds(HYPER.prior_accuracy, votes.n_classes)
        self.start = self.model = AutoModel(annotators, shares, np.exp(annotators.base), prefill_weight=prefill_weight)

    def learn_annotators(self, steps: int) -> None:
        """EM, with the domain vote as it stands. The weights and the anchor below hold it back from the maximum."""
        votes = self.votes
        overlap = np.count_nonzero(self.votes.per_task > 1)
        # Lone votes cannot tell skill from the classes' shares, so they teach only as far as something checks them.
        # Yet they must count beside overlap, which is no fair sample where doubtful tasks get the second votes.
        weights = self.checked + self.lone * min(1, HYPER.lone_per_check * self.n_checked / max(self.n_lone, 1))
        if self.domain is not None:
            weights = np.maximum(weights, self.lone * ~np.isnan(self.domain[:, 0]) * self.model.trust**3)
        shared = self.n_checked / max(weights.sum(), 1)
        # With few votes a task, EM can drift to habits that fit as well and are far less plausible.
        held = HYPER.anchor / np.maximum(votes.per_task, 1)[:, None] ** 2
        anchor = held * softmax(self.start.evidence(votes) + self.start.prior(votes, None))
        fixed_prior = self.model.prior(votes, self.domain) if self.domain is not None else None

        def prior(model: AutoModel) -> np.ndarray:
            return model.prior(votes, self.domain) if fixed_prior is None or len(votes.prefilled) else fixed_prior

        def with_copying(model: AutoModel) -> AutoModel:
            if not len(votes.prefilled):
                return model
            agreeing = blind_agreement(votes.prefilled, model.annotators, model.without_prefills(votes, prior(model)))
            annotators = replace(model.annotators, copying=copying_rates(votes.prefilled, agreeing))
            return replace(model, annotators=annotators)

        def e_step(model: AutoModel) -> np.ndarray:
            return votes.with_gold(softmax(model.evidence(votes) + prior(model)) * (1 - held) + anchor)

        def m_step(model: AutoModel, posterior: np.ndarray) -> AutoModel:
            weighted = posterior * weights[:, None]
            annotators = model.annotators.updated(votes.own, votes.unchanged, weighted, shared=shared)
            shares = model.shares
            if self.domain is not None and self.n_checked:
                # The content may rank the annotators, but only checks can say how good they are as a whole.
                fall = np.average(model.annotators.skill - annotators.skill, weights=votes.per_annotator)
                annotators = annotators.raised((1 - shared) * float(fall))
            elif self.domain is None and overlap:
                sizes = (votes.per_task > 0) @ posterior + min(HYPER.shares_strength, overlap / 4) * self.expected
                sizes += 10 * self.n_lone * self.start.shares  # lone votes would let the shares wander
                shares = sizes / sizes.sum()
            return replace(model, annotators=annotators, shares=shares, prefill_weight=self._prefill_weight(posterior))

        fitted = run_em(
            e_step,
            lambda model, posterior: with_copying(m_step(model, posterior)),
            with_copying(self.model),
            max_iter=steps,
            stop_early=False,
        )
        self.model = m_step(fitted.parameters, fitted.posterior)
        self.convergence = fitted.convergence

    def learn_domain(self, sources: DomainSources) -> dict[str, float]:
        """Make the domain vote, if anything can. Returns each voter's weight in it."""
        training = self._training_set(sources)
        given = sources.given
        voters = None if training is None else _Voters.ask(training, sources.voter)
        if voters:
            self._set_skill_prior(voters.logits, voters.readable, validation_score=voters.validation_score)
        elif given is not None:
            self._set_skill_prior(as_logits(given)[None], ~np.isnan(given[:, 0]), expected=np.ones(1))
        else:
            return {}
        for _ in range(HYPER.rounds):
            self._blend(voters, given, relearning=0)
            self.learn_annotators(HYPER.round_steps)
        link, weights = self._blend(voters, given, relearning=0 if sources.plain else HYPER.relearning)
        sole = given if voters is None else voters.raw if given is None else None
        if sources.plain and sole is not None:
            self.domain = sole
            self.model = replace(self.model, link=link)
        return weights

    def finished(self, *, subtypes: bool) -> AutoModel:
        """The model, with the parts that EM does not need."""
        votes = self.votes
        model = self.model
        doubt = model.doubt + HYPER.unverified * (1 - model.trust) * 3 / (3 + self.n_checked)
        model = replace(model, confusion=model.annotators.typical(votes.per_annotator), doubt=doubt)
        rows = lowest(self.keys, np.flatnonzero(votes.blind.per_task + self.is_gold > 1), _MOST_SUBTYPED)
        if not subtypes or len(rows) < 20:
            return model
        content = model.prior(votes, self.domain)[rows] - log(model.shares)
        return replace(model, subtypes=fit_subtypes(votes.blind.of_tasks(rows), content, self.keys[rows]))

    def _first_skills(self, annotators: AnnotatorModel, steps: int) -> AnnotatorModel:
        """Skills from the checked tasks alone, which EM would take too long to find among many lone votes."""
        if not (self.n_lone and self.n_checked):
            return annotators
        votes = self.votes.own.of_tasks(np.flatnonzero(self.checked))
        prior = log(column_means(votes.with_gold(normalise(votes.counts()))) + 0.01)
        annotators = run_em(
            lambda annotators: votes.with_gold(softmax(annotators.evidence(votes) + prior)),
            lambda annotators, posterior: annotators.with_skills(votes, posterior),
            annotators,
            max_iter=steps + 1,
            stop_early=False,
        ).parameters
        # Second votes often go to the hardest tasks, so a low level there says little of the rest.
        annotators = annotators.raised(max(0, -0.3 - annotators.level))
        need = self.n_lone / (self.n_lone + self.n_checked)
        return replace(annotators, level=need * annotators.level, skill=need * annotators.skill)

    def _training_set(self, sources: DomainSources) -> TrainingSet | None:
        if sources.features is None:
            return None
        own = self.votes.own
        weights = np.where(
            (self.votes.blind.per_task > 0) | self.is_gold, 1, HYPER.correction_weight * (own.per_task > 0)
        )
        weights = weights * sources.features.readable
        if np.count_nonzero(weights) < HYPER.least_tasks:
            return None
        if sources.plain:
            targets = normalise(own.counts())
        else:
            targets = softmax(self.model.annotators.evidence(own) + log(self.model.shares))
        return TrainingSet(sources.features, own.with_gold(targets), weights, own, self.keys)

    def _telling(self, covered: np.ndarray) -> np.ndarray:
        """The tasks that can judge a voter. A vote that saw its prefill cannot, whether it agreed or not."""
        rows = np.flatnonzero(covered & ((self.votes.blind.per_task > 0) | self.is_gold))
        return lowest(self.keys, rows, max(_MOST_CELLS // self.votes.n_classes, 2000))

    def _set_skill_prior(self, logits: np.ndarray, covered: np.ndarray, **options: Any) -> None:
        rows = lowest(self.keys, self._telling(covered), 5000)
        if self.n_checked >= HYPER.enough_checks or not len(rows):
            return
        annotators = self.model.annotators
        votes = self.votes.blind.of_tasks(rows)
        shares = self.model.shares
        fit = partial(fit_blend, logits[:, rows], shares=self.expected, **options)
        chosen, suggested = likely_shifts(annotators, votes, logits[:, rows], fit, self.n_checked)
        # Deference decides the labels, but must not pass for certainty.
        benefit = (annotators.raised(chosen).accuracy(shares) - annotators.raised(suggested).accuracy(shares)).sum()
        self.start = replace(self.start, annotators=self.start.annotators.raised(chosen))
        self.model = replace(
            self.model, annotators=annotators.raised(chosen), doubt=benefit / max(votes.n_annotators, 1) / 2
        )

    def _blend(
        self, voters: "_Voters | None", given: np.ndarray | None, relearning: int
    ) -> tuple[Blend, dict[str, float]]:
        """Set the domain vote for the annotators as they stand. Returns the last blend and each voter's weight."""
        likelihood = self.votes.with_gold(softmax(self.model.annotators.evidence(self.votes.blind)))
        scores = np.full(likelihood.shape, np.nan)
        trust = 0.0
        weights = {}
        if voters:
            rows = self._telling(voters.readable)
            blend = fit_blend(
                voters.logits[:, rows], likelihood[rows], self.expected, validation_score=voters.validation_score
            )
            if voters.ensemble and relearning:
                # The weights stay those of the first logits, in which no task hears an echo of its own votes.
                evidence = self.model.annotators.evidence(self.votes.own)
                for _ in range(relearning):
                    consensus = self.votes.with_gold(softmax(evidence + blend.scores(voters.logits)))
                    voters.ensemble.relearn(consensus, blend.weights > 0)
            scores = np.where(voters.readable[:, None], blend.scores(voters.logits), np.nan)
            trust = blend.trust
            weights = dict(zip(voters.names, blend.weights, strict=True))
        if given is not None:
            covered = ~np.isnan(given[:, 0])
            ours = scores - row_sums(scores)[:, None] / self.votes.n_classes
            logits = np.array([as_logits(given), np.nan_to_num(ours)] if voters else [as_logits(given)])
            rows = self._telling(covered)
            equal = np.full(len(logits), 1 / len(logits))
            blend = fit_blend(logits[:, rows], likelihood[rows], self.expected, expected=equal)
            scores[covered] = blend.scores(logits[:, covered])
            strengths = blend.weights * logits[:, covered].std(axis=(1, 2))
            total = sum(weights.values()) or 1
            weights = {name: weight / total * strengths[-1] for name, weight in weights.items()}
            weights["your model"] = strengths[0]
            trust = max(trust, blend.trust * covered.mean())
        self.domain = softmax(scores)
        shares = column_means(self.domain[voters.readable]) if voters else self.model.shares
        self.model = replace(self.model, trust=trust, shares=shares)
        return blend, weights

    def _prefill_weight(self, posterior: np.ndarray) -> float:
        prefilled = self.votes.prefilled
        right = posterior[prefilled.task, prefilled.shown].sum()
        return max(0.0, _log_odds((right + 10 * HYPER.prior_accuracy) / (len(prefilled) + 10), self.votes.n_classes))


@dataclass(frozen=True)
class _Voters:
    """The logits on the content: those of the default `ensemble`, or of one voter whose probabilities are `raw`."""

    names: list[str]
    logits: np.ndarray
    readable: np.ndarray
    validation_score: np.ndarray | None = None
    ensemble: VoterEnsemble | None = None
    raw: np.ndarray | None = None

    @classmethod
    def ask(cls, training: TrainingSet, voter: Voter | None) -> "_Voters":
        readable = training.features.readable
        if voter is None:
            ensemble = VoterEnsemble(training)
            return cls(ensemble.names, ensemble.logits, readable, ensemble.validation_score, ensemble)
        raw = np.where(readable[:, None], voter(training), np.nan)
        return cls(["voter"], as_logits(raw)[None], readable, raw=raw)


def _log_odds(accuracy: float, n_classes: int) -> float:
    return float(logit(accuracy) + np.log(n_classes - 1))
