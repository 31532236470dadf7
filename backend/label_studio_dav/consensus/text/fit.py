"""The fit for free text.

`auto` votes word by word. Where the answers barely line up, that can join two words which nobody wrote side by side,
and then the most central answer wins whole.
"""

from array import array
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist
from scipy import sparse

from label_studio_dav.consensus.core.array_ops import group_argmax, group_mode, group_sum
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.status import TaskEstimates
from label_studio_dav.consensus.core.votes import NONE, Votes
from label_studio_dav.consensus.core.whole_answers import SLACK, close_enough, estimate_tasks
from label_studio_dav.consensus.text.alignment import GAP, Alignment, Sequences, align
from label_studio_dav.consensus.text.rasa import nearest_answers
from label_studio_dav.consensus.text.rover import Reading, rover, slot_chances, weighted_rover

METHODS = ("auto", "rover", "rasa", "hrrasa")
_SKILL_POWER = 4
"""Sharpens the annotators' weights in the choice of a whole answer, where no word has a majority to lean on."""


@dataclass(frozen=True)
class TextConsensus:
    """The consensus, as the `reading` of the aligned `cells`.

    Attributes:
        whole: For each task, the vote that wins as it was written, or `NONE` if the text is spliced from several.
    """

    cells: Alignment
    reading: Reading
    whole: np.ndarray
    estimates: TaskEstimates
    accuracy: np.ndarray


def merge_texts(votes: Votes, sequences: Sequences, method: str, state: LearnedState) -> TextConsensus:
    """Merge the word sequences by one of the `METHODS`."""
    distances = _distances(votes, sequences)
    stray = distances.sum(axis=1) / votes.per_task[votes.task]
    cells = align(sequences, stray.round(9))
    if method == "rover":
        reading = rover(votes, cells)
        winners = np.zeros(0, np.int64)
    elif method == "auto":
        reading = weighted_rover(votes, cells, stray, state)
        winners = _most_central(votes, sequences, cells, reading, distances)
        winners = winners[reading.slips(cells)[winners] > 0]
        winners = winners[_is_garbled(votes, sequences, cells, reading, votes.task[winners])]
    else:
        winners, weight = nearest_answers(votes, sequences, state, hybrid=method == "hrrasa")
        reading = Reading(np.zeros(len(cells.slot_task), np.int64), weight)
    whole = np.full(votes.n_tasks, NONE)
    whole[votes.task[winners]] = winners
    whole[votes.is_gold] = np.flatnonzero(votes.by_expert)
    kept = whole[votes.task[cells.vote]] == cells.vote
    reading.word[cells.slot[kept]] = cells.word[kept]

    length = group_sum(cells.slot_task, reading.word != GAP, votes.n_tasks)
    confidence = close_enough(cells.slot_task, slot_chances(votes, cells, reading, state), length)
    slips = reading.slips(cells)
    right = 1 - slips / np.maximum(length[votes.task], slips).clip(1)
    accuracy = state.per_annotator("accuracy", lambda: votes.rate(right, np.ones(len(votes)), 0.9, 2))
    # Where there is no word to doubt, the doubt is whether there should be any.
    confidence *= np.where(length > 0, 1, -np.expm1(votes.by_task(np.log(1 - accuracy)[votes.annotator])))
    estimates = estimate_tasks(
        votes,
        state,
        answered=votes.per_task > 0,
        confidence=confidence,
        agrees=right >= 1 - SLACK,
        conflict=votes.by_task(slips) > 0,
        kept=votes.accepted,
    )
    return TextConsensus(cells, reading, whole, estimates, accuracy)


def _is_garbled(
    votes: Votes, sequences: Sequences, cells: Alignment, reading: Reading, tasks: np.ndarray
) -> np.ndarray:
    """Whether the reading of each of these tasks joins two words that nobody wrote side by side."""
    asked = np.bincount(tasks, minlength=votes.n_tasks) > 0
    span = sequences.words.max(initial=0) + 1

    def joins(text: np.ndarray, task: np.ndarray, word: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first = np.flatnonzero((text[1:] == text[:-1]) & asked[task[1:]])
        return task[first], (task[first] * span + word[first]) * span + word[first + 1]

    owner = np.arange(len(votes)).repeat(sequences.length)
    _, written = joins(owner, votes.task[owner], sequences.words)
    slots = np.flatnonzero(reading.word != GAP)
    task, read = joins(cells.slot_task[slots], cells.slot_task[slots], reading.word[slots])
    return np.isin(tasks, task[~np.isin(read, written)])


def _most_central(
    votes: Votes, sequences: Sequences, cells: Alignment, reading: Reading, distances: sparse.csr_array
) -> np.ndarray:
    """The vote of each task with the lowest word error rate against the reading and against the other votes."""
    length = sequences.length.clip(1)
    weight = reading.weight**_SKILL_POWER
    pairs = distances.tocoo()
    error = pairs.data * np.maximum(length[pairs.row], length[pairs.col]) / length[pairs.col]
    against_votes = group_sum(pairs.row, error * weight[pairs.col], len(votes)) / votes.by_task(weight)[votes.task]
    mean_length = (votes.by_task(length) / votes.per_task.clip(1))[votes.task]
    return group_argmax(votes.task, -against_votes - reading.slips(cells) / mean_length)


def _distances(votes: Votes, sequences: Sequences) -> sparse.csr_array:
    """Votes by votes, for those on one task: word edits, as a share of the longer answer."""
    flat = array("q", sequences.words.tobytes())
    places = zip(sequences.start.tolist(), sequences.length.tolist(), strict=True)
    answers = np.fromiter((flat[start : start + size] for start, size in places), object, len(votes))
    one, other = votes.votes_of(votes.task)
    once = one < other
    distance = cpdist(
        answers[one[once]], answers[other[once]], scorer=Levenshtein.normalized_distance, dtype=np.float64
    )
    half = sparse.csr_array((distance, (one[once], other[once])), shape=(len(votes), len(votes)))
    return half + half.T


def choose_spellings(
    votes: Votes, sequences: Sequences, found: TextConsensus, body: np.ndarray, tail: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How each word of the reading is spelled, and what punctuation follows it, as in the votes closest to it.

    `body` and `tail` have those two codes for each of the sequences' words.
    """
    cells = found.cells
    reading = found.reading
    weight = reading.weight / (1 + reading.slips(cells))
    weight *= 1 + 1e-4 * votes.annotator / votes.n_annotators  # so that one vote wins all the ties of a task
    slots = np.flatnonzero(reading.word != GAP)
    said = np.flatnonzero((cells.word != GAP) & (reading.word != GAP)[cells.slot])
    slot = cells.slot[said]
    vote = cells.vote[said]
    position = cells.position[said]
    agrees = cells.word[said] == reading.word[slot]
    # What follows a word depends less on the word than on its place, such as at the end of the text.
    closes = np.isin(slot, slots[np.diff(cells.slot_task[slots], append=-1) != 0])
    fits = closes == (position == (sequences.start + sequences.length - 1)[vote])
    body = body[position]
    tail = tail[position]
    bodies, _ = group_mode(slot, body, weight[vote] * agrees)
    tails, _ = group_mode(slot, tail, weight[vote] * (0.01 + fits) * (1 + agrees))
    return body[bodies], tail[tails]
