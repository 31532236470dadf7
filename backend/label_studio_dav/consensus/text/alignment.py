"""Line up the word sequences of each task, as ROVER does (Fiscus, 1997), for many tasks at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

GAP = 0
_BATCH_CELLS = 2_000_000


@dataclass(frozen=True)
class Sequences:
    """One sequence of positive word ids a vote, end to end in `words`. Votes are sorted by task."""

    task: np.ndarray
    length: np.ndarray
    words: np.ndarray

    @property
    def start(self) -> np.ndarray:
        """Where each vote begins in `words`."""
        return np.cumsum(self.length) - self.length


@dataclass(frozen=True)
class Alignment:
    """One cell for each slot of a task and each vote on that task. Slots are numbered in reading order, task by task.

    Attributes:
        position: The cell's place in `Sequences.words`, or -1 where the vote has no word in the slot.
        word: The cell's word, or `GAP`.
        slot_task: The task of each slot.
    """

    slot: np.ndarray
    vote: np.ndarray
    position: np.ndarray
    word: np.ndarray
    slot_task: np.ndarray


def align(sequences: Sequences, order: np.ndarray) -> Alignment:
    """Add each task's votes to its slots one by one, by rising `order`, each at the least edit distance."""
    ranked = np.lexsort((order, sequences.task))
    words = np.append(sequences.words, GAP).astype(np.int32)
    start = sequences.start
    parts = [np.empty((4, 0), np.int64)]
    for votes in _batches(sequences, ranked):
        positions, width = _align_batch(words, start[votes], sequences.length[votes])
        row, column = np.nonzero(np.arange(positions.shape[1]) < width[:, None])
        vote = votes[row].ravel()
        parts.append(
            np.stack([sequences.task[vote], column.repeat(votes.shape[1]), vote, positions[row, column].ravel()])
        )
    task, column, vote, position = np.concatenate(parts, axis=1)
    widths = np.zeros(sequences.task.max(initial=-1) + 1, np.int64)
    np.maximum.at(widths, task, column + 1)
    slot = (np.cumsum(widths) - widths)[task] + column
    return Alignment(slot, vote, position, words[position].astype(np.int64), np.arange(len(widths)).repeat(widths))


def _batches(sequences: Sequences, ranked: np.ndarray) -> Iterator[np.ndarray]:
    """Tasks by votes, for tasks with equally many votes and of about the same length."""
    _, first, count = np.unique(sequences.task, return_index=True, return_counts=True)
    if not len(first):
        return
    longest = np.maximum.reduceat(sequences.length, first) + 1
    group = count * 100 + (2 * np.log2(np.maximum(longest, 8))).astype(int)
    for key in np.unique(group):
        members = np.flatnonzero(group == key)
        step = max(1, _BATCH_CELLS // int(longest[members].max()) ** 2)
        for begin in range(0, len(members), step):
            yield ranked[first[members[begin : begin + step], None] + np.arange(count[members[0]])]


def _align_batch(words: np.ndarray, start: np.ndarray, length: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Word positions, as tasks by slots by votes, and each task's number of slots."""
    tasks = np.arange(len(start))
    positions = np.empty((len(start), 0, 0), np.int64)
    width = np.zeros(len(start), np.int64)
    for turn in range(start.shape[1]):
        offsets = np.arange(length[:, turn].max())
        own = np.where(offsets < length[:, turn, None], start[:, turn, None] + offsets, -1)
        old, new, width = _trace(words[positions], width, words[own], length[:, turn])
        kept = np.pad(positions, ((0, 0), (0, 1), (0, 0)), constant_values=-1)[tasks[:, None], old]
        added = np.pad(own, ((0, 0), (0, 1)), constant_values=-1)[tasks[:, None], new]
        positions = np.concatenate([kept, added[..., None]], axis=2)
    return positions, width


def _trace(
    slots: np.ndarray, width: np.ndarray, words: np.ndarray, length: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cheapest edit path of each task: the old slot and the word in each new slot (-1 for none), and how many.

    A word is free in a slot that already holds it, and so is a gap.
    """
    n_tasks, n_slots, _ = slots.shape
    small = np.min_scalar_type(-n_slots - words.shape[1] - 2)  # narrow integers are several times as fast
    skip = np.pad((slots != GAP).all(axis=2), ((0, 0), (1, 0))).astype(small)
    skipped = skip.cumsum(axis=1, dtype=small)
    moves = np.ones((words.shape[1] + 1, n_tasks, n_slots + 1), np.int8)  # 0 pair, 1 skip a slot, 2 open one
    by_vote = np.ascontiguousarray(slots.transpose(2, 0, 1))
    cost = skipped
    for word in range(words.shape[1]):
        paired = cost[:, :-1] + (by_vote != words[:, word, None]).all(axis=0)
        cost = cost + 1
        np.minimum(cost[:, 1:], paired, out=cost[:, 1:])
        cost = skipped + np.minimum.accumulate(cost - skipped, axis=1)
        moves[word + 1, :, 0] = 2
        moves[word + 1, :, 1:] = (cost[:, 1:] != paired) * (np.int8(1) + (cost[:, 1:] != cost[:, :-1] + skip[:, 1:]))

    tasks = np.arange(n_tasks)
    row = length.copy()
    column = width.copy()
    backwards = [(np.full(n_tasks, -1), np.full(n_tasks, -1))]
    count = np.zeros(n_tasks, np.int64)
    while (going := row + column > 0).any():
        move = moves[row, tasks, column]
        uses_slot = going & (move != 2)
        uses_word = going & (move != 1)
        column -= uses_slot
        row -= uses_word
        count += going
        backwards.append(((column + 1) * uses_slot - 1, (row + 1) * uses_word - 1))
    step = np.maximum(count[:, None] - np.arange(count.max()), 0)
    path = np.array(backwards)[step, :, tasks[:, None]]
    return path[..., 0], path[..., 1], count
