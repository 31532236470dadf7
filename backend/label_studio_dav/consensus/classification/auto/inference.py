"""What the default model infers of each task and annotator, from a fresh fit or an earlier one."""

from dataclasses import dataclass, replace

import numpy as np

from label_studio_dav.consensus.classification.auto.anchoring import anchoring_columns
from label_studio_dav.consensus.classification.auto.learning import AutoFit, fit_auto
from label_studio_dav.consensus.classification.auto.model import AutoModel
from label_studio_dav.consensus.classification.method import MethodInput, MethodOutput
from label_studio_dav.consensus.core.array_ops import column_means, log, normalise, row_sums, softmax
from label_studio_dav.consensus.core.correction import (
    Correction,
    learn_correction,
    leverage,
    teaching,
)
from label_studio_dav.consensus.core.em import Convergence
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.priority import NextVote
from label_studio_dav.consensus.core.votes import Votes
from label_studio_dav.consensus.voters.ensemble import as_logits
from label_studio_dav.consensus.voters.sources import DomainSources


@dataclass(frozen=True)
class Inference:
    """What is inferred of each task, leaving its own gold aside. Matrices are tasks by classes.

    Attributes:
        posterior: Tempered, and corrected by gold, so that it can serve as a confidence.
        apparent: The posterior as the votes and the content alone have it, which is all that more votes can change.
        teaching: How many other labels a review of each task is expected to put right.
        domain: The domain vote, NaN where there is none.
        domain_alone: The posterior of a task that has only its domain vote.
        annotators: Columns with a value for each annotator.
        alpha0: What the domain vote is worth, in votes.
        weights: Each voter's share of the domain vote.
    """

    posterior: np.ndarray
    domain: np.ndarray | None
    domain_alone: np.ndarray | None
    apparent: np.ndarray
    next_vote: NextVote
    teaching: np.ndarray
    annotators: dict[str, np.ndarray]
    alpha0: float | None
    weights: dict[str, float]
    convergence: Convergence | None


def infer(
    votes: Votes, sources: DomainSources, audited: np.ndarray, state: LearnedState, *, quick: bool = False
) -> Inference:
    """Learn the model, or take it from `state`, and apply it. `audited` marks the tasks with random gold."""
    if votes.n_classes == 1:  # people can still be wrong, so there is a class that nobody chose
        found = infer(replace(votes, n_classes=2), DomainSources(sources.keys), audited, state, quick=quick)
        return replace(found, posterior=found.posterior[:, :1])
    if state.places is None:
        fit = fit_auto(votes, sources, quick=quick)
        state.shared("model", fit.model.to_json)
    else:
        fit = AutoFit(AutoModel.from_json(state["model"], state.places), sources.given, {})

    model = fit.model
    domain = fit.domain
    blended = model.outside(sources.models, domain, model.shares) if model.outside else domain
    alone = None
    if domain is not None:
        alone = model.tempered(softmax(model.content_prior(domain), overwrite=True), np.zeros(votes.n_tasks))
        alone[np.isnan(domain)] = np.nan
    apparent = model.posterior(votes, blended)
    if fit.held_out is not None:
        apparent[votes.is_gold] = fit.held_out
    posterior = model.tempered(apparent, votes.per_task)
    posterior = model.deferring(_corrected(posterior, domain, votes, audited, sources, state), votes)
    by_class = state.shared("leverage", lambda: leverage(posterior, votes.is_gold).tolist())
    annotators = {"accuracy": model.annotators.accuracy(model.shares)}
    if len(votes.prefilled):
        independent = model.without_prefills(votes, model.prior(votes, blended))
        annotators |= anchoring_columns(votes, model.annotators, independent, alone)
    return Inference(
        posterior=posterior,
        domain=domain,
        domain_alone=alone,
        apparent=model.deferring(apparent, votes),
        next_vote=NextVote(model.confusion, model.shares),
        teaching=teaching(posterior, np.array(by_class)),
        annotators=annotators,
        alpha0=state.shared("domain_worth", lambda: None if domain is None else _worth(model, domain)),
        weights=fit.weights,
        convergence=fit.convergence,
    )


def auto(given: MethodInput) -> MethodOutput:
    """The method `auto`: the default model's own posterior."""
    return MethodOutput(normalise(given.posterior))


def _corrected(
    posterior: np.ndarray,
    domain: np.ndarray | None,
    votes: Votes,
    audited: np.ndarray,
    sources: DomainSources,
    state: LearnedState,
) -> np.ndarray:
    """The posterior under the correction that gold teaches. No gold task is corrected by its own gold."""

    saved = state["correction"] if state.fitted else None
    names = list(sources.models) if saved is None else saved.get("models", [])
    columns = [domain, *map(sources.models.get, names)]

    def voters(rows: np.ndarray | slice) -> list[np.ndarray]:
        return [np.zeros_like(posterior[rows]) if column is None else as_logits(column[rows]) for column in columns]

    if saved is not None:
        return Correction.from_json(saved)(posterior, voters(slice(None))) if saved else posterior
    has_domain = False if domain is None else ~np.isnan(domain[:, 0])
    rows = np.flatnonzero(votes.is_gold & ((votes.per_task > 0) | has_domain))
    if not len(rows):
        state.shared("correction", dict)
        return posterior
    correction, held_out = learn_correction(
        posterior[rows], voters(rows), len(names), votes.gold[rows], ~audited[rows], sources.keys[rows]
    )
    state.shared("correction", lambda: correction.to_json() | {"models": names})
    corrected = correction(posterior, voters(slice(None)))
    corrected[rows] = held_out
    return corrected


def _worth(model: AutoModel, domain: np.ndarray) -> float:
    """The number of typical votes that would leave as little doubt as the domain vote does."""
    rows = np.flatnonzero(~np.isnan(domain[:, 0]))[: min(20_000, 2_000_000 // domain.shape[1])]
    prior = softmax(model.content_prior(domain[rows]))
    shares = column_means(prior)
    joint = shares[:, None] * model.confusion
    before = -shares @ log(shares)
    after_content = -row_sums(prior * log(prior)).mean()
    after_vote = -(joint * log(joint / joint.sum(axis=0))).sum()
    left = np.clip(np.array([after_content, after_vote]) / max(before, 1e-9), 1e-3, [1, 0.99])
    return round(abs(float(np.log(left[0]) / np.log(left[1]))), 2)
