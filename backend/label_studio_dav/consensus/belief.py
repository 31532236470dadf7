"""What the default model believes of each task and annotator, from a fresh fit or an earlier one."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from label_studio_dav.consensus import anchoring
from label_studio_dav.consensus.learning import Sources, learn
from label_studio_dav.consensus.model import CAUTION, Model
from label_studio_dav.consensus.priority import priority
from label_studio_dav.consensus.rows import column_means, log, row_sums, softmax
from label_studio_dav.consensus.votes import Votes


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
    """Learn the model and apply it. `quick` spends less, for when another method gives the labels."""
    if votes.n_classes == 1:  # people can still be wrong, so there is a class that nobody chose
        return _first_class(fit_belief(replace(votes, n_classes=2), Sources(sources.keys), quick=quick))
    model, domain, weights = learn(votes, sources, quick=quick)
    alpha0 = None if domain is None else _worth(model, domain)
    return replace(_believe(model, votes, domain, model.to_json() | {"alpha0": alpha0}), weights=weights)


def apply_belief(votes: Votes, domain: np.ndarray | None, learned: dict[str, Any], known: np.ndarray) -> Belief:
    """Apply `Belief.learned` to other votes. `known` is each annotator's place in it, or `NONE`."""
    if votes.n_classes == 1:
        return _first_class(apply_belief(replace(votes, n_classes=2), None, learned, known))
    return _believe(Model.from_json(learned, known), votes, domain, learned)


def _believe(model: Model, votes: Votes, domain: np.ndarray | None, learned: dict[str, Any]) -> Belief:
    posterior, alone = model.posterior(votes, domain), None
    if domain is not None:
        alone = np.where(np.isnan(domain), np.nan, model.hedged(softmax(model.content_prior(domain)), 1))
    annotators = {"accuracy": model.crowd.accuracy(model.shares)}
    if len(votes.prefilled):
        independent = model.without_prefills(votes, model.prior(votes, domain))
        annotators |= anchoring.report(votes, model.crowd, independent, alone)
    worth = priority(posterior, model.confusion)
    return Belief(
        model.hedged(posterior, np.where(votes.per_task > 0, CAUTION, 1)),
        domain,
        alone,
        worth,
        annotators,
        learned["alpha0"],
        learned,
    )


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


def _first_class(belief: Belief) -> Belief:
    return replace(belief, posterior=belief.posterior[:, :1])
