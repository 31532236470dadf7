"""Published methods that end in a weighted vote: Wawa, GLAD, MACE and KOS.

Each returns probabilities, tasks by classes, and columns that describe the annotators. Gold holds its class while
the weights are learned, and does not show in the probabilities.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import digamma, expit

from label_studio_dav.consensus.rows import normalise, row_maxima, row_sums, softmax
from label_studio_dav.consensus.votes import NONE, Votes

Weighing = tuple[np.ndarray, dict[str, np.ndarray]]
_HABIT_PRIOR = 200


def wawa(votes: Votes) -> Weighing:
    """Worker agreement with aggregate: a vote weighs its annotator's share of agreement with majority vote."""
    counts = votes.counts()
    leaders = normalise((counts == row_maxima(counts)[:, None]).astype(float))
    agreement = _mean_by_annotator(votes, votes.with_gold(leaders)[votes.task, votes.label])
    return signed_shares(votes, agreement[votes.annotator]), {"agreement": agreement}


def glad(votes: Votes) -> Weighing:
    """Whitehill et al. (2009): a vote is right with probability σ(ability · ease of the task).

    Ability and the logarithm of ease have N(1, 1) priors. Each M-step is one step of Fisher scoring for each.
    """
    ability, log_ease = np.ones(votes.n_annotators), np.ones(votes.n_tasks)
    ease, odds = np.exp(log_ease)[votes.task], np.full(len(votes), np.e)

    def step(values: np.ndarray, groups: np.ndarray, slope: np.ndarray, right: np.ndarray) -> None:
        expected = expit(odds)
        gradient = np.bincount(groups, (right - expected) * slope, len(values)) - (values - 1)
        information = np.bincount(groups, expected * (1 - expected) * slope**2, len(values)) + 1
        values += np.clip(gradient / information, -0.5, 0.5)

    def worth(right: np.ndarray) -> np.ndarray:
        nonlocal ease, odds
        step(ability, votes.annotator, ease, right)
        able = ability[votes.annotator]
        odds = able * ease
        step(log_ease, votes.task, odds, right)
        ease = np.exp(log_ease)[votes.task]
        odds = able * ease
        return odds + np.log(votes.n_classes - 1)

    return _reweigh(votes, worth), {"ability": ability}


def mace(votes: Votes) -> Weighing:
    """Hovy et al. (2013): an annotator knows the answer with some competence, and otherwise guesses by habit.

    Fitted by variational Bayes, with a Beta(0.5, 0.5) prior on competence. The Dirichlet prior on habits is stronger
    than the usual 10: the model takes classes to be equally common, and would else put a common one down to habit.
    """
    pairs, size = votes.pairs, votes.n_annotators
    cast = np.bincount(pairs.of_vote)
    odds = np.full(len(cast), float(votes.n_classes))  # of knowing against guessing, given that the vote is right
    competence = np.zeros(size)

    def worth(right: np.ndarray) -> np.ndarray:
        knew = np.bincount(pairs.of_vote, right) * odds / (1 + odds)
        known = np.bincount(pairs.annotator, knew, size)
        guessed = votes.per_annotator - known
        habit = digamma(cast - knew + _HABIT_PRIOR) - digamma(guessed + _HABIT_PRIOR * votes.n_classes)[pairs.annotator]
        odds[:] = np.exp((digamma(known + 0.5) - digamma(guessed + 0.5))[pairs.annotator] - habit)
        competence[:] = (known + 0.5) / (votes.per_annotator + 1)
        return np.log1p(odds)[pairs.of_vote]

    return _reweigh(votes, worth, iterations=50), {"competence": competence}


def kos(votes: Votes, iterations: int = 100) -> Weighing:
    """Karger, Oh and Shah (2011): tasks and annotators pass messages, each leaving out the vote between them.

    The original is for two classes and equal workloads, where this is the same. With more classes, a differing vote
    counts -1 / (classes - 1). An annotator's message is divided by their workload, or the busiest would decide all.
    """
    cell = votes.task * votes.n_classes + votes.label
    gold, against = votes.gold[votes.task], 1 / (votes.n_classes - 1)
    on_gold = np.flatnonzero(gold != NONE)
    verdict = np.where(votes.label == gold, 1, -against)[on_gold]
    trust, workload = np.ones(len(votes)), votes.per_annotator[votes.annotator] + 10
    for _ in range(iterations):
        counts = votes.counts(trust)
        support = ((1 + against) * counts - against * row_sums(counts)[:, None]).ravel()[cell] - trust
        support[on_gold] = verdict * votes.per_task[votes.task[on_gold]] * np.abs(trust).mean()
        passed = (np.bincount(votes.annotator, support)[votes.annotator] - support) / workload
        largest = np.abs(passed).max()
        if largest < 1e-9:  # too little overlap for the messages to go any further
            break
        # Messages grow without bound and have no sign of their own, so most of the trust is taken to be positive.
        trust, previous = passed / np.copysign(largest, passed.sum()), trust
        if np.abs(trust - previous).max() < 1e-4:
            break
    return signed_shares(votes, trust), {"reliability": _mean_by_annotator(votes, trust)}


def signed_shares(votes: Votes, weights: np.ndarray) -> np.ndarray:
    """Each class's share of the weight. A negative vote goes to the other classes, and weightless ones count alike."""
    weights = np.where(np.abs(weights) < 1e-12, 1e-12, weights)
    against = np.bincount(votes.task, np.maximum(-weights, 0), votes.n_tasks)
    return normalise(np.maximum(votes.counts(weights) + against[:, None], 0))


def _reweigh(votes: Votes, worth: Callable[[np.ndarray], np.ndarray], iterations: int = 100) -> np.ndarray:
    """EM from majority vote. `worth` turns each vote's chance of being right into the log-odds that it adds."""
    cell = votes.task * votes.n_classes + votes.label
    posterior = normalise(votes.counts())
    for _ in range(iterations):
        scores = votes.counts(worth(votes.with_gold(posterior).ravel()[cell]))
        posterior, previous = softmax(scores), posterior
        if np.abs(posterior - previous).sum() < 1e-4 * votes.n_tasks:
            break
    return posterior


def _mean_by_annotator(votes: Votes, values: np.ndarray) -> np.ndarray:
    return np.bincount(votes.annotator, values, votes.n_annotators) / np.maximum(votes.per_annotator, 1)
