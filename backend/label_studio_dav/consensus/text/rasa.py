"""Pick the answer nearest to a reliability-weighted mean: RASA (Li and Fukumoto, 2019) and HRRASA (Li, 2020).

Both need only the inner products of the answers to one task, so no mean vector is ever formed.
"""

import numpy as np
from scipy import sparse
from scipy.special import chdtri

from label_studio_dav.consensus.core.array_ops import group_argmax, group_sum
from label_studio_dav.consensus.core.em import run_em
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.votes import GOLD_WEIGHT, Votes
from label_studio_dav.consensus.text.alignment import Sequences

_ITERATIONS = 100
_LEAST_DISTANCE = 1e-5


def nearest_answers(
    votes: Votes, sequences: Sequences, state: LearnedState, *, hybrid: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The winning vote of each task that has one, and each vote's weight; over unit vectors of words and word pairs."""
    counts = phrase_counts(sequences.length, sequences.words, 2)
    size = np.diff(counts.indptr)
    unit = sparse.csr_array((size.repeat(size) ** -0.5, counts.indices, counts.indptr), shape=counts.shape)
    products = inner_products(votes, unit)
    products.data[size[products.indices] + size.repeat(np.diff(products.indptr)) == 0] = 1  # empty answers agree
    if not hybrid:
        return _rasa(votes, products, 1.0, state)
    shared = inner_products(votes, phrase_counts(sequences.length, sequences.words, 4))
    one, other = votes.votes_of(votes.task)
    gleu = shared.data / np.maximum(shared.diagonal()[one], shared.diagonal()[other]).clip(1)
    return _rasa(votes, products, local_reliability(votes, products, gleu), state)


def _rasa(
    votes: Votes, products: sparse.csr_array, local: np.ndarray | float, state: LearnedState
) -> tuple[np.ndarray, np.ndarray]:
    """`products` holds the inner products of votes on the same task. HRRASA adds each vote's `local` reliability."""
    own = products.diagonal()
    bound = chdtri(votes.by_annotator(votes.shared).clip(1), 0.025)

    def weights(skill: np.ndarray) -> np.ndarray:
        weight = np.where(votes.by_expert, GOLD_WEIGHT * skill.max(), skill[votes.annotator] * local)
        return weight / votes.by_task(weight)[votes.task]

    def skills(_: np.ndarray, weight: np.ndarray) -> np.ndarray:
        toward = products @ weight
        distance = own - 2 * toward + votes.by_task(weight * toward)[votes.task]
        skill = bound / votes.by_annotator(distance / local).clip(_LEAST_DISTANCE)
        skill[-1] = np.median(skill)  # for a newcomer
        return skill

    def learn() -> np.ndarray:
        fitted = run_em(weights, skills, np.ones(votes.n_annotators), max_iter=_ITERATIONS, tol=1e-5)
        state.convergence = fitted.convergence
        return fitted.parameters

    weight = weights(state.per_annotator("reliability", learn))
    cosine = products @ weight / np.sqrt(own.clip(1e-12))
    return group_argmax(votes.task, votes.by_expert * 1.0, cosine, weight), weight


def local_reliability(votes: Votes, products: sparse.csr_array, similarity: np.ndarray) -> np.ndarray:
    """How much each vote resembles the others on its task, half as vectors and half by `similarity` of the pairs."""
    one, other = votes.votes_of(votes.task)
    own = products.diagonal()
    close = np.exp(-(own[one] + own[other] - 2 * products.data) / (own[one] * own[other]).clip(1e-12))
    resemblance = group_sum(one, (close + similarity) / 2 * (one != other), len(votes))
    return np.maximum(resemblance / (votes.per_task[votes.task] - 1).clip(1), 1e-6)


def inner_products(votes: Votes, vectors: sparse.csr_array) -> sparse.csr_array:
    """Votes by votes, with an entry for each pair on one task, in the order of `votes.votes_of(votes.task)`."""
    one, other = votes.votes_of(votes.task)
    if not len(one):
        return sparse.csr_array((0, 0))
    # With columns of its own for each task, one sparse product gives every pair and no others.
    task = votes.task.repeat(np.diff(vectors.indptr))
    keys, column = np.unique(task * vectors.shape[1] + vectors.indices, return_inverse=True)
    apart = sparse.csr_array((vectors.data, column, vectors.indptr), shape=(len(votes), len(keys)))
    values = (apart @ apart.T)[one, other]
    return sparse.csr_array(
        (values, other, np.append(0, np.cumsum(votes.per_task[votes.task]))), shape=(len(votes),) * 2
    )


def phrase_counts(length: np.ndarray, words: np.ndarray, longest: int) -> sparse.csr_array:
    """Sequences by phrases of up to `longest` words. Each repeat within a sequence has a column of its own.

    The product of two rows is then the number of phrases that they share.
    """
    owner = np.arange(len(length)).repeat(length)
    place = np.arange(len(words))
    phrase = np.zeros(len(words), np.int64)
    rows = []
    columns = []
    offset = 0
    for n in range(longest):
        fits = place + n < np.cumsum(length)[owner[place]]
        place = place[fits]
        kinds, phrase = np.unique(phrase[fits] * (words.max(initial=0) + 1) + words[place + n], return_inverse=True)
        rows.append(owner[place])
        columns.append(offset + phrase)
        offset += len(kinds)
    keys = np.sort(np.concatenate(rows) * offset + np.concatenate(columns))
    place = np.arange(len(keys))
    repeat = place - np.maximum.accumulate(place * (np.diff(keys, prepend=-1) != 0))
    row, column = np.divmod(keys, max(offset, 1))
    shape = (len(length), max(offset, 1) * (repeat.max(initial=0) + 1))
    starts = np.searchsorted(row, np.arange(len(length) + 1))
    return sparse.csr_array((np.ones(len(keys)), column + offset * repeat, starts), shape=shape)
