"""The worth of one more vote on a task: the expected gain in the probability that its label is right.

One vote often cannot overturn a label that two could. So the worth is the larger of the gain at once, and the gain
for each vote from buying one and, if it dissents, another. A very doubtful label is worth a vote even where typical
votes say little: some annotators are better than typical, overlap shows who, and a vote may put a part of an answer
right. Later votes mostly repeat the earlier ones' mistakes, so on a task with n votes the worth is divided by √n.
"""

from dataclasses import dataclass

import numpy as np

from label_studio_dav.consensus.core.array_ops import row_maxima, row_sums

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
        tasks = np.arange(len(posterior))
        label = posterior.argmax(axis=1)
        stakes = class_stakes(self.shares)
        right = np.diag(self.confusion)
        wrong = self.confusion.take(label, axis=0)
        # For each rival class: a vote for it that is right, and one that is wrong while the label is right.
        won = posterior * right * np.maximum(stakes / stakes[label, None], 1)
        won[tasks, label] = 0
        lost = posterior[tasks, label, None] * wrong
        at_once = row_sums((won - lost).clip(0))
        in_two = row_sums((won * right - lost * wrong).clip(0))
        assent = row_sums(posterior * self.confusion.T[label])
        return np.maximum(at_once, in_two / (2 - assent))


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
