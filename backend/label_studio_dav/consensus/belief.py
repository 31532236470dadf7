"""The default model: a domain vote as the prior, and each annotator's vote as evidence of learned strength."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from label_studio_dav.consensus.blocks import Features
from label_studio_dav.consensus.rows import log, normalise, softmax
from label_studio_dav.consensus.voters import Lesson, Voter, logistic
from label_studio_dav.consensus.votes import NONE, Votes


@dataclass(frozen=True)
class Sources:
    """Where a domain vote can come from."""

    keys: np.ndarray
    features: Features | None = None
    voter: Voter | None = None
    given: np.ndarray | None = None
    plain: bool = False


@dataclass(frozen=True)
class Belief:
    """What is believed of each task, leaving its own gold aside."""

    posterior: np.ndarray
    domain: np.ndarray | None
    domain_alone: np.ndarray | None
    priority: np.ndarray
    annotators: dict[str, np.ndarray]
    alpha0: float | None
    weights: dict[str, float]
    learned: dict[str, Any]


def fit_belief(votes: Votes, sources: Sources, *, quick: bool = False) -> Belief:
    """Learn the annotators and the domain vote."""
    own, domain = votes.where(~votes.accepted), sources.given
    if sources.features is not None:
        weights = ((own.per_task > 0) | (votes.gold != NONE)) & sources.features.readable
        if weights.sum() >= 5:
            lesson = Lesson(sources.features, own.with_gold(normalise(own.counts())), weights * 1.0, own, sources.keys)
            voted = np.where(sources.features.readable[:, None], (sources.voter or logistic)(lesson), np.nan)
            domain = voted if domain is None else np.where(np.isnan(domain), voted, domain)
    accuracy = np.full(votes.n_annotators, 0.8)
    for _ in range(10):
        right = votes.with_gold(_posterior(own, domain, accuracy))[own.task, own.label]
        accuracy = (np.bincount(own.annotator, right, votes.n_annotators) + 8) / (own.per_annotator + 10)
    belief = apply_belief(votes, domain, {"accuracy": accuracy.tolist()}, np.arange(votes.n_annotators))
    return replace(belief, weights={} if domain is None else {"content": 1.0})


def apply_belief(votes: Votes, domain: np.ndarray | None, learned: dict[str, Any], known: np.ndarray) -> Belief:
    """Apply `Belief.learned`; `known` is each annotator's place in it, or `NONE`."""
    accuracy = np.array([*learned["accuracy"], 0.8])[known]
    posterior = _posterior(votes, domain, accuracy)
    alpha0 = None if domain is None else 1.0
    return Belief(posterior, domain, domain, 1 - posterior.max(axis=1), {"accuracy": accuracy}, alpha0, {}, learned)


def _posterior(votes: Votes, domain: np.ndarray | None, accuracy: np.ndarray) -> np.ndarray:
    worth = np.log(accuracy * max(votes.n_classes - 1, 1) / (1 - accuracy))
    scores = votes.counts(worth[votes.annotator])
    return softmax(scores if domain is None else scores + np.nan_to_num(log(domain + 0.01)))
