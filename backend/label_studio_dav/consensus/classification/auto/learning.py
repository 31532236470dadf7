"""Fitting the default model: the annotators, the domain vote and the weight between them, from the votes alone.

Every loop takes a fixed number of steps and every sample is drawn by the tasks' names, so one more vote changes little.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from label_studio_dav.consensus.classification.auto.annotators import AnnotatorModel
from label_studio_dav.consensus.classification.auto.blend import Blend, fit_blend
from label_studio_dav.consensus.classification.auto.hyperparameters import HYPER
from label_studio_dav.consensus.classification.auto.model import AutoModel
from label_studio_dav.consensus.classification.auto.outside import Models, OutsideBlend, answered
from label_studio_dav.consensus.classification.auto.subtypes import fit_subtypes
from label_studio_dav.consensus.core.array_ops import column_means, log, normalise, row_maxima, row_sums, softmax
from label_studio_dav.consensus.core.em import Convergence, run_em
from label_studio_dav.consensus.core.sampling import folds, lowest
from label_studio_dav.consensus.core.votes import Votes
from label_studio_dav.consensus.voters.ensemble import VoterEnsemble, as_logits
from label_studio_dav.consensus.voters.sources import DomainSources
from label_studio_dav.consensus.voters.training_set import TrainingSet, Voter

_MOST_CELLS = 100_000  # tasks times classes, to fit a handful of weights
_MOST_SUBTYPED = 50_000
_LEAST_SUBTYPED = 20
_PRIOR_TASKS = 20  # behind the share of hard tasks, and the accuracy of the prefills
_PREFILL_ACCURACY = 0.65
"""Where nobody is blind, a good model and people who copy a poor one look much alike. EM starts from the latter."""
_FORGETTING_WORK = 10_000  # votes times steps of EM


@dataclass(frozen=True)
class AutoFit:
    """The model, and what else the fit found.

    Attributes:
        domain: The domain vote, if anything can make one.
        weights: Each voter's share in it.
        held_out: Gold tasks by classes: the posterior under annotators who were not judged on that task.
        convergence: That of the last EM.
    """

    model: AutoModel
    domain: np.ndarray | None
    weights: dict[str, float]
    held_out: np.ndarray | None = None
    convergence: Convergence | None = None


def fit_auto(votes: Votes, sources: DomainSources, *, quick: bool) -> AutoFit:
    """Learn the model. `quick` spends less, for when another method gives the labels."""
    fit = _Fit(votes, sources.keys)
    if sources.features is not None or sources.given is not None or sources.models:
        fit.learn_annotators(HYPER.steps // 2)
    else:
        fit.learn_annotators(HYPER.quick_steps if quick else HYPER.steps)
    weights = fit.learn_domain(sources)
    total = sum(weights.values()) or 1
    shares = {name: round(float(weight / total), 3) for name, weight in weights.items()}
    fit.finish(subtypes=votes.n_classes == 2 and not quick)
    return AutoFit(fit.model, fit.own_domain, shares, fit.held_out(), fit.convergence)


class _Fit:
    """The state of a fit. A task is `checked` if it has a second vote or gold beside its first."""

    def __init__(self, votes: Votes, keys: np.ndarray) -> None:
        self.votes = votes
        self.keys = keys
        self.domain: np.ndarray | None = None
        self.own_domain: np.ndarray | None = None  # `domain` before outside models join it
        self.blend: Blend | None = None
        self.convergence: Convergence | None = None
        self.is_gold = votes.is_gold
        self.voted = votes.per_task > 0
        self.n_checked = int(np.count_nonzero(votes.per_task + self.is_gold > 1))
        self.checked_share = self.n_checked / max(int(self.voted.sum()), 1)

        sizes = np.bincount(votes.label, 1 / votes.per_task[votes.task], votes.n_classes) + 1.0
        sizes += np.bincount(votes.gold[self.is_gold & ~self.voted], minlength=votes.n_classes)
        self.vote_shares = sizes / sizes.sum()
        annotators = AnnotatorModel.unknown(votes, self.vote_shares)
        prefill_weight = _log_odds(_PREFILL_ACCURACY, votes.n_classes)
        self.model = AutoModel(annotators, self.vote_shares, np.exp(annotators.base), prefill_weight=prefill_weight)

    def learn_annotators(self, steps: int) -> None:
        """EM, with the domain vote as it stands.

        Lone votes count like any others. Overlap alone is no fair sample where doubtful tasks get the second votes.
        """
        varies = self.domain is None or len(self.votes.prefilled)
        fixed_prior = None if varies else self._joint_prior(self.model)
        fitted = run_em(
            lambda model: self._e_step(model, fixed_prior), self._m_step, self.model, max_iter=steps, stop_early=False
        )
        self.model = self._m_step(fitted.parameters, fitted.posterior)
        self.convergence = fitted.convergence

    def _e_step(self, model: AutoModel, prior: np.ndarray | None = None) -> np.ndarray:
        """Tasks by twice the classes: the posterior of each class with the task being clear, and then hard."""
        votes = self.votes
        scores = model.annotators.joint_evidence(votes, np.float32)
        scores += self._joint_prior(model) if prior is None else prior
        rows = np.flatnonzero(self.is_gold)
        possible = np.tile(np.arange(votes.n_classes), 2) == votes.gold[rows, None]
        scores[rows] = np.where(possible, scores[rows], -np.inf)
        return softmax(scores, overwrite=True)

    def _joint_prior(self, model: AutoModel) -> np.ndarray:
        """The prior for each column of the E-step: one row for all tasks, where it is the same for all."""
        same = self.domain is None and not len(self.votes.prefilled)
        prior = log(model.shares) if same else model.prior(self.votes, self.domain)
        return np.tile(prior.astype(np.float32), 2)

    def _m_step(self, model: AutoModel, posterior: np.ndarray) -> AutoModel:
        model = self._with_annotators(model, posterior)
        return self._with_prefills(model, posterior) if len(self.votes.prefilled) else model

    def _with_annotators(self, model: AutoModel, posterior: np.ndarray) -> AutoModel:
        """The M-step for the annotators, who are judged on the clear tasks alone, and for the classes' shares."""
        votes = self.votes
        clear = posterior[:, : votes.n_classes]
        sizes = (self.voted.astype(np.float32) @ posterior).astype(float)
        hard_share = (sizes[votes.n_classes :].sum() + _PRIOR_TASKS * HYPER.hard_share) / (sizes.sum() + _PRIOR_TASKS)
        annotators = model.annotators.updated(model.annotators.expected_counts(votes, clear), self.checked_share)
        model = replace(model, annotators=replace(annotators, hard=float(hard_share)))
        if self.domain is None and self.n_checked:  # lone votes cannot tell the classes' shares from people's leanings
            sizes = np.add(*np.split(sizes, 2))
            sizes += min(HYPER.shares_strength, self.n_checked / 4) * self.vote_shares
            model = replace(model, shares=sizes / sizes.sum())
        return model

    def _with_prefills(self, model: AutoModel, posterior: np.ndarray) -> AutoModel:
        """The M-step for how often prefills are right, and how often each person copies them."""
        prefilled = self.votes.prefilled
        right = np.add(*np.hsplit(posterior, 2))[prefilled.task, prefilled.shown].sum()
        accuracy = (right + _PRIOR_TASKS * _PREFILL_ACCURACY) / (len(prefilled) + _PRIOR_TASKS)
        return replace(
            model,
            annotators=model.annotators.with_copying(self.votes, posterior),
            prefill_weight=max(0.0, _log_odds(accuracy, self.votes.n_classes)),
        )

    def learn_domain(self, sources: DomainSources) -> dict[str, float]:
        """Make the domain vote, if anything can. Returns each voter's weight in it."""
        training = self._training_set(sources)
        given = sources.given
        voters = None if training is None else _Voters.ask(training, sources.voter)
        if voters is None and given is None and not sources.models:
            return {}
        link = None
        weights: dict[str, float] = {}
        for turn in range(HYPER.rounds + 1):
            last = turn == HYPER.rounds
            if voters or given is not None:
                link, weights = self._blend(voters, given, relearning=HYPER.relearning * (last and not sources.plain))
            self._add_models(sources.models)
            if not last:
                self.learn_annotators(HYPER.round_steps)
        sole = given if voters is None else voters.raw if given is None else None
        if sources.plain and sole is not None:
            self.domain = self.own_domain = sole
            self.model = replace(self.model, link=link)
        return weights

    def finish(self, *, subtypes: bool) -> None:
        """Add the parts of the model that EM does not need."""
        votes = self.votes
        self.model = model = replace(
            self.model,
            confusion=self.model.annotators.typical(votes.per_annotator),
            doubt=HYPER.unverified * (1 - self.model.trust) * 3 / (3 + self.n_checked),
            deference=(self._deference(), 1 / (1 + self.n_checked / HYPER.majority_checks)),
        )
        rows = lowest(self.keys, np.flatnonzero(votes.blind.per_task + self.is_gold > 1), _MOST_SUBTYPED)
        if subtypes and len(rows) >= _LEAST_SUBTYPED:
            content = model.prior(votes, self.domain)[rows] - log(model.shares)
            self.model = replace(model, subtypes=fit_subtypes(votes.blind.of_tasks(rows), content, self.keys[rows]))

    def _deference(self) -> float:
        """To a lone vote. It falls as the content gets surer, and as the evidence on people grows."""
        if self.domain is None or np.isnan(self.domain[:, 0]).all():
            return HYPER.deference / (1 + self.n_checked / HYPER.deference_checks)
        doubt = min(float(1 - np.nanmean(row_maxima(self.domain))) / (1 - self.model.shares.max()), 1)
        checks = self.n_checked + self.model.trust * self.voted.sum() / HYPER.lone_per_check
        return float(HYPER.deference * np.sqrt(doubt) / (1 + checks / HYPER.deference_checks))

    def held_out(self) -> np.ndarray | None:
        """As in `AutoFit`. Gold anchors the skills, through which a task would otherwise hear its own gold."""
        gold = np.flatnonzero(self.is_gold)
        if not len(gold):
            return None
        # In a small project the gold has moved the other tasks too, and that takes more steps to undo.
        steps = int(np.clip(_FORGETTING_WORK // max(len(self.votes), 1), 2, HYPER.steps))
        posterior = np.empty((len(gold), self.votes.n_classes))
        for fold in folds(self.keys[gold]):
            rows = gold[fold]
            model = self.model
            for _ in range(steps):
                others = self._e_step(model)
                others[rows] = 0
                model = self._with_annotators(model, others)
            votes = self.votes.of_tasks(rows)
            subtypes = self.model.subtypes and self.model.subtypes.without(votes.blind)
            model = replace(model, subtypes=subtypes)
            posterior[fold] = model.posterior(votes, None if self.domain is None else self.domain[rows])
        return posterior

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
            targets = targets.astype(np.float32)
        return TrainingSet(sources.features, own.with_gold(targets), weights, own, self.keys)

    def _telling(self, covered: np.ndarray) -> np.ndarray:
        """The tasks that can judge a voter. A vote that saw its prefill cannot, whether it agreed or not."""
        rows = np.flatnonzero(covered & ((self.votes.blind.per_task > 0) | self.is_gold))
        return lowest(self.keys, rows, max(_MOST_CELLS // self.votes.n_classes, 2000))

    def _likelihood(self, rows: np.ndarray) -> np.ndarray:
        """These tasks by classes: that of the blind votes and gold."""
        votes = self.votes.blind.of_tasks(rows)
        return votes.with_gold(softmax(self.model.annotators.evidence(votes)))

    def _add_models(self, models: Models) -> None:
        if not models:
            return
        covered = answered(models)
        shares = self.model.shares
        rows = self._telling(covered)
        outside = OutsideBlend.fit(models, self.own_domain, self._likelihood(rows), shares, rows)
        self.domain = outside(models, self.own_domain, shares)
        trust = max(self.model.trust, outside.blend.trust * covered.sum() / self.voted.sum())
        self.model = replace(self.model, outside=outside, trust=trust)

    def _blend(
        self, voters: _Voters | None, given: np.ndarray | None, relearning: int
    ) -> tuple[Blend, dict[str, float]]:
        """Set the domain vote for the annotators as they stand. Returns the last blend and each voter's weight."""
        self.domain = self.own_domain = None  # with many classes, there is no room for the old one beside the new
        trust = 0.0
        weights = {}
        if voters:
            rows = self._telling(voters.readable)
            blend = fit_blend(voters.logits[:, rows], self._likelihood(rows), self.vote_shares, last=self.blend)
            self.blend = blend
            if voters.ensemble and relearning:
                self._relearn(voters.ensemble, blend, relearning)
            scores = blend.scores(voters.logits)
            scores[~voters.readable] = np.nan
            trust = blend.trust
            weights = dict(zip(voters.names, blend.weights, strict=True))
        else:
            scores = np.full((self.votes.n_tasks, self.votes.n_classes), np.nan)
        if given is not None:
            covered = ~np.isnan(given[:, 0])
            ours = scores - row_sums(scores)[:, None] / self.votes.n_classes
            logits = np.array([as_logits(given), np.nan_to_num(ours)] if voters else [as_logits(given)])
            rows = self._telling(covered)
            equal = np.full(len(logits), 1 / len(logits))
            blend = fit_blend(logits[:, rows], self._likelihood(rows), self.vote_shares, expected=equal)
            scores[covered] = blend.scores(logits[:, covered])
            strengths = blend.weights * logits[:, covered].std(axis=(1, 2))
            total = sum(weights.values()) or 1
            weights = {name: weight / total * strengths[-1] for name, weight in weights.items()}
            weights["your model"] = strengths[0]
            trust = max(trust, blend.trust * covered.mean())
        self.domain = self.own_domain = softmax(scores, overwrite=True)
        shares = column_means(self.domain[voters.readable]) if voters else self.model.shares
        self.model = replace(self.model, trust=trust, shares=shares)
        return blend, weights

    def _relearn(self, ensemble: VoterEnsemble, blend: Blend, turns: int) -> None:
        """Teach the voters the consensus.

        The weights stay those of the first logits, in which no task hears an echo of its own votes.
        """
        evidence = self.model.annotators.evidence(self.votes.own).astype(np.float32)
        for turn in range(turns):
            consensus = softmax(evidence + blend.scores(ensemble.logits).astype(np.float32))
            ensemble.relearn(self.votes.with_gold(consensus), blend.weights > 0, kernels_only=turn > 0)


@dataclass(frozen=True)
class _Voters:
    """The logits on the content: those of the default `ensemble`, or of one voter whose probabilities are `raw`."""

    names: list[str]
    logits: np.ndarray
    readable: np.ndarray
    ensemble: VoterEnsemble | None = None
    raw: np.ndarray | None = None

    @classmethod
    def ask(cls, training: TrainingSet, voter: Voter | None) -> _Voters:
        readable = training.features.readable
        if voter is None:
            ensemble = VoterEnsemble(training)
            return cls(ensemble.names, ensemble.logits, readable, ensemble)
        raw = np.where(readable[:, None], voter(training), np.nan)
        return cls(["voter"], as_logits(raw)[None], readable, raw=raw)


def _log_odds(accuracy: float, n_classes: int) -> float:
    return float(logit(accuracy) + np.log(n_classes - 1))
