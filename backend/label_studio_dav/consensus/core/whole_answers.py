"""Confidence and priority for the kinds whose answers are too many to list: sets, numbers, texts and regions."""

import numpy as np
from scipy.special import pdtr

from label_studio_dav.consensus.core.array_ops import group_sum
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.prefills import PRIOR_COPYING
from label_studio_dav.consensus.core.priority import ScatteredVote, whole_answer_priority
from label_studio_dav.consensus.core.status import TaskEstimates
from label_studio_dav.consensus.core.votes import Votes

SHARED_MISTAKES = 0.35
"""n votes are as telling as n ** (1 - this) independent ones."""
BLIND_SPOT = 0.2
"""The share of a crowd's mistakes that no number of votes would bring to light."""
SLACK = 0.1
"""An answer of many parts is close enough if no more than this share of them is wrong."""
_UNPROVEN = 5
"""Of annotators whose work nothing has checked, one in so many is taken to be careless."""
_USUAL_ACCURACY = 0.8
_PRIOR_VOTES = 2


def estimate_tasks(
    votes: Votes,
    state: LearnedState,
    *,
    answered: np.ndarray,
    confidence: np.ndarray,
    agrees: np.ndarray,
    conflict: np.ndarray | None = None,
    kept: np.ndarray | bool = False,
) -> TaskEstimates:
    """Allow for annotators whom nothing has checked, and find what one more vote is worth.

    Args:
        answered: Whether each task has a label; `confidence` is the model's probability that it is close enough.
        agrees: Whether each vote is close enough to its task's label.
        conflict: Whether some evidence is against each label. By default, whether some vote disagrees.
        kept: Whether each vote kept a prefill of unknown quality, and so may not have been examined at all.
    """
    people = ~votes.by_expert
    checks = state.per_annotator("checks", lambda: votes.by_annotator(votes.shared & people & ~votes.accepted))
    careless = np.where(kept, PRIOR_COPYING, 1 / (checks + _UNPROVEN)[votes.annotator])
    all_careless = votes.by_task(np.log(careless) * people)
    confidence = confidence * np.where(all_careless < 0, -np.expm1(all_careless), 1) * answered

    def vote_accuracy() -> float:
        right = (agrees * np.where(votes.is_gold, 1, confidence)[votes.task]) @ people
        return float((right + _PRIOR_VOTES * _USUAL_ACCURACY) / (people.sum() + _PRIOR_VOTES))

    accuracy = state.shared("vote_accuracy", vote_accuracy)
    return TaskEstimates(
        answered=answered,
        confidence=confidence,
        conflict=votes.by_task(~agrees) > 0 if conflict is None else conflict,
        priority=whole_answer_priority(confidence, accuracy, votes.per_task),
        tied=np.zeros(votes.n_tasks, bool),
        next_vote=ScatteredVote.of(accuracy),
    )


def agreement_rate(votes: Votes, state: LearnedState, agrees: np.ndarray) -> np.ndarray:
    """How often each annotator's own answer agrees with the label."""
    return state.per_annotator(
        "agreement", lambda: votes.rate(agrees, np.ones(len(votes)), _USUAL_ACCURACY, _PRIOR_VOTES)
    )


def close_enough(task: np.ndarray, right: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """For each task, the probability that at most `SLACK` of its `parts` are wrong, given each decision's chance."""
    mistakes = group_sum(task, -np.log(np.maximum(right, 1e-9)), len(parts))
    return pdtr(np.floor(SLACK * parts + 1e-9), mistakes)
