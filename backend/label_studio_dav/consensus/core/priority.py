"""The worth of one more vote on a task: the expected gain in the probability that its label is right.

One vote often cannot overturn a label that two could. So the worth is the larger of the gain at once, and the gain
for each vote from buying one and, if it dissents, another. A very doubtful label is worth a vote even where typical
votes say little: some annotators are better than typical, overlap shows who, and a vote may put a part of an answer
right. Later votes mostly repeat the earlier ones' mistakes, so on a task with n votes the worth is divided by √n.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from label_studio_dav.consensus.core.array_ops import row_argmax, row_maxima

REPETITION = 0.33
"""How far one vote repeats the mistakes of another, for `effective_votes`."""
RARE = 0.5
"""A class is rare below this much of an even share."""
FORESIGHT = 0.2
"""The least share of the doubt that a second vote is credited with removing."""
_SCATTER = 8  # answers that stand for all the possible ones
_BLOCK = 2**15  # tasks times classes


@dataclass(frozen=True)
class NextVote:
    """The vote of a typical annotator, among classes.

    Attributes:
        confusion: Classes by labels.
        shares: How often each class occurs.
    """

    confusion: np.ndarray
    shares: np.ndarray

    def worth(self, posterior: np.ndarray, n_votes: np.ndarray) -> np.ndarray:
        """For tasks with this posterior, tasks by classes, and these numbers of votes."""
        blocks = np.array_split(posterior, 1 + posterior.size // _BLOCK)
        return _worth(np.concatenate([self._gain(block) for block in blocks]), row_maxima(posterior), n_votes)

    def _gain(self, posterior: np.ndarray) -> np.ndarray:
        label = row_argmax(posterior)
        by_class = np.ascontiguousarray(posterior.T)
        right = np.diag(self.confusion)[:, None]
        wrong = self.confusion.take(label, axis=0).T
        # For each rival class: a vote for it that is right, and one that is wrong while the label is right.
        won = by_class * self._winnings.take(label, axis=1)
        lost = row_maxima(posterior) * wrong
        at_once = np.maximum(won - lost, 0).sum(axis=0)
        in_two = np.maximum(won * right - lost * wrong, 0).sum(axis=0)
        assent = (by_class * self.confusion.take(label, axis=1)).sum(axis=0)
        return np.maximum(at_once, in_two / (2 - assent))

    @cached_property
    def _winnings(self) -> np.ndarray:
        """Classes by labels: what a vote is expected to win on a task of that class that has that label."""
        stakes = class_stakes(self.shares)
        winnings = np.diag(self.confusion)[:, None] * np.maximum(stakes[:, None] / stakes, 1)
        np.fill_diagonal(winnings, 0)
        return winnings


class ScatteredVote(NextVote):
    """A vote among answers that are too many to list, over which the wrong ones scatter."""

    @classmethod
    def of(cls, accuracy: float) -> ScatteredVote:
        """For votes that are right this often."""
        return cls(_peaked(np.full(_SCATTER, accuracy), np.arange(_SCATTER)), np.full(_SCATTER, 1 / _SCATTER))

    @staticmethod
    def posterior(confidence: np.ndarray) -> np.ndarray:
        """Tasks by stand-in answers, the first of which is the label."""
        return _peaked(confidence, np.zeros(len(confidence), int))

    def worth(self, posterior: np.ndarray, n_votes: np.ndarray) -> np.ndarray:
        return whole_answer_priority(row_maxima(posterior), self.confusion[0, 0], n_votes)


def whole_answer_priority(confidence: np.ndarray, accuracy: float, n_votes: np.ndarray) -> np.ndarray:
    """The worth of a `ScatteredVote` that is right with `accuracy`."""
    in_two = (1 - confidence) * accuracy**2 / (2 - confidence * accuracy)
    return _worth(np.maximum(accuracy - confidence, in_two), confidence, n_votes)


def effective_votes(n_votes: np.ndarray, repetition: float = REPETITION) -> np.ndarray:
    """How many independent votes would tell as much as these, which share mistakes: three count as 2.3, ten as 5."""
    return n_votes / np.sqrt(1 + repetition * np.maximum(n_votes - 1, 0))


def class_stakes(shares: np.ndarray) -> np.ndarray:
    """What it costs to miss a task of each class, in ordinary errors.

    Accuracy hardly notices the loss of a rare class. So the rare classes together count for up to half of the tasks.
    """
    rarity = (1 - len(shares) * shares / RARE).clip(0)
    return 1 + rarity / max(rarity.sum(), 1) / (2 * shares.clip(1e-6))


def _worth(gain: np.ndarray, held: np.ndarray, n_votes: np.ndarray) -> np.ndarray:
    n_votes = np.maximum(n_votes, 1)
    return np.maximum(gain, FORESIGHT * (1 - held) / n_votes) / np.sqrt(n_votes)


def _peaked(height: np.ndarray, place: np.ndarray) -> np.ndarray:
    height = height.clip(1.1 / _SCATTER, 0.9999)[:, None]
    return np.where(np.arange(_SCATTER) == place[:, None], height, (1 - height) / (_SCATTER - 1))
