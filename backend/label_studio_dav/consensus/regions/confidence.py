"""From the decisions on each object to the confidence in a task's whole answer."""

import numpy as np

from label_studio_dav.consensus.core.array_ops import group_sum
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.status import TaskEstimates
from label_studio_dav.consensus.core.votes import Votes
from label_studio_dav.consensus.core.whole_answers import SLACK, close_enough, estimate_tasks
from label_studio_dav.consensus.regions.detection import Objects
from label_studio_dav.consensus.regions.marks import Marks


def judge_regions(
    votes: Votes, marks: Marks, found: Objects, keep: np.ndarray, drawn_right: np.ndarray, state: LearnedState
) -> tuple[np.ndarray, TaskEstimates]:
    """The probability that each object is right in every way, and the tasks' estimates.

    `drawn_right` is the probability that each object's outline and details are, and `keep` whether it is in the answer.
    """
    right = found.chance * found.named.chance * drawn_right
    decided = np.concatenate([np.where(keep, right, 1 - found.chance), 1 - found.unseen])
    kept = group_sum(found.task, keep, votes.n_tasks)
    disputed = (np.bincount(found.member, minlength=len(keep)) < found.witnesses) | (right < 0.8)

    excused_object, excused_vote = found.excused
    due = kept[votes.task] - group_sum(excused_vote, keep[excused_object], len(votes))
    longer = np.maximum(due, np.bincount(marks.vote, minlength=len(votes)))
    matching = keep[found.member] & (marks.label == marks.label[found.named.winner][found.member])
    return right, estimate_tasks(
        votes,
        state,
        answered=votes.per_task > 0,
        confidence=close_enough(np.append(found.task, np.arange(votes.n_tasks)), decided, kept),
        agrees=group_sum(marks.vote, matching, len(votes)) >= (1 - SLACK) * longer,
        conflict=(group_sum(found.task, disputed, votes.n_tasks) > 0) & (votes.per_task > 1),
        kept=votes.accepted,
    )


def annotator_rates(found: Objects, tightness: np.ndarray) -> dict[str, np.ndarray]:
    """An annotator's accuracy is their F1 score on objects, times how well they name and outline them."""
    f1 = 2 / (1 / found.recall + 1 / found.precision)
    accuracy = f1 * found.named.accuracy * tightness
    return {"accuracy": accuracy, "recall": found.recall, "precision": found.precision, "tightness": tightness}
