"""The fit for free text: `auto` and `rover` vote word by word, and the other methods pick one whole answer."""

from array import array
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from label_studio_dav.consensus.core.array_ops import group_mode, group_sum
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.status import TaskEstimates
from label_studio_dav.consensus.core.votes import NONE, Votes
from label_studio_dav.consensus.core.whole_answers import SLACK, close_enough, estimate_tasks
from label_studio_dav.consensus.text.alignment import GAP, Alignment, Sequences, align
from label_studio_dav.consensus.text.rasa import nearest_answers
from label_studio_dav.consensus.text.rover import Reading, rover, slot_chances, weighted_rover

METHODS = ("auto", "rover", "rasa", "hrrasa")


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
    stray = _mean_distances(votes, sequences)
    cells = align(sequences, stray.round(9))
    winners = np.zeros(0, np.int64)
    if method == "rover":
        reading = rover(votes, cells)
    elif method == "auto":
        reading = weighted_rover(votes, cells, stray, state)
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


def _mean_distances(votes: Votes, sequences: Sequences) -> np.ndarray:
    """How far each vote is from those on its task: word edits, as a share of the longer answer."""
    flat = array("q", sequences.words.tobytes())
    places = zip(sequences.start.tolist(), sequences.length.tolist(), strict=True)
    answers = np.fromiter((flat[start : start + size] for start, size in places), object, len(votes))
    one, other = votes.votes_of(votes.task)
    once = one < other
    distance = cpdist(
        answers[one[once]], answers[other[once]], scorer=Levenshtein.normalized_distance, dtype=np.float64
    )
    total = group_sum(one[once], distance, len(votes)) + group_sum(other[once], distance, len(votes))
    return total / votes.per_task[votes.task]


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
