"""Pick the answer nearest to a reliability-weighted mean: RASA (Li and Fukumoto, 2019) and HRRASA (Li, 2020).

Both need only the inner products of the answers to one task, so no mean vector is ever formed.
"""

import numpy as np
from scipy import sparse
from scipy.special import chdtri

from label_studio_dav.consensus.kinds.panel import GOLD_WEIGHT, Panel, best_in, total

_ITERATIONS = 100
_LEAST_DISTANCE = 1e-5


def rasa(panel: Panel, products: sparse.csr_array, local: np.ndarray | float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """The winning vote of each task that has one, and each vote's weight.

    `products` holds the inner products of votes on the same task. HRRASA adds each vote's `local` reliability.
    """
    counts = panel.by_annotator(panel.shared)
    bound, own = chdtri(counts.clip(1), 0.025), products.diagonal()
    skill, weight = np.ones(panel.n_annotators), np.zeros(len(panel))
    for _ in range(_ITERATIONS):
        previous, weight = weight, np.where(panel.gold, GOLD_WEIGHT * skill.max(), skill[panel.annotator] * local)
        weight /= panel.by_task(weight)[panel.task]
        toward = products @ weight
        distance = own - 2 * toward + panel.by_task(weight * toward)[panel.task]
        skill = bound / panel.by_annotator(distance / local).clip(_LEAST_DISTANCE)
        if np.abs(weight - previous).max(initial=0) < 1e-4:
            break
    return best_in(panel.task, panel.gold * 1.0, toward / np.sqrt(own.clip(1e-12)), weight), weight


def local_reliability(panel: Panel, products: sparse.csr_array, similarity: np.ndarray) -> np.ndarray:
    """How much each vote resembles the others on its task, half as vectors and half by `similarity` of the pairs."""
    one, other = panel.votes_of(panel.task)
    own = products.diagonal()
    close = np.exp(-(own[one] + own[other] - 2 * products.data) / (own[one] * own[other]).clip(1e-12))
    resemblance = total(one, (close + similarity) / 2 * (one != other), len(panel))
    return np.maximum(resemblance / (panel.size[panel.task] - 1).clip(1), 1e-6)


def inner_products(panel: Panel, vectors: sparse.csr_array) -> sparse.csr_array:
    """Votes by votes, with an entry for each pair on one task, in the order of `panel.votes_of(panel.task)`."""
    one, other = panel.votes_of(panel.task)
    if not len(one):
        return sparse.csr_array((0, 0))
    # With columns of its own for each task, one sparse product gives every pair and no others.
    task = panel.task.repeat(np.diff(vectors.indptr))
    keys, column = np.unique(task * vectors.shape[1] + vectors.indices, return_inverse=True)
    apart = sparse.csr_array((vectors.data, column, vectors.indptr), shape=(len(panel), len(keys)))
    values = (apart @ apart.T)[one, other]
    return sparse.csr_array((values, other, np.append(0, np.cumsum(panel.size[panel.task]))), shape=(len(panel),) * 2)


def phrase_counts(length: np.ndarray, words: np.ndarray, longest: int) -> sparse.csr_array:
    """Sequences by phrases of up to `longest` words. Each repeat within a sequence has a column of its own.

    The product of two rows is then the number of phrases that they share.
    """
    owner = np.arange(len(length)).repeat(length)
    place, phrase, rows, columns, offset = np.arange(len(words)), np.zeros(len(words), np.int64), [], [], 0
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
