"""Which of the marked objects are real, and what they are, given who marked them and who passed them by.

An annotator marks a real object with probability `recall`, and marks a false one at a rate of their own. Both rates
are learned by expectation-maximisation.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from label_studio_dav.consensus.core.array_ops import group_sum
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.plurality import Election
from label_studio_dav.consensus.core.prefills import KEPT_WEIGHT, kept_weights
from label_studio_dav.consensus.core.votes import GOLD_WEIGHT, Votes
from label_studio_dav.consensus.core.whole_answers import BLIND_SPOT
from label_studio_dav.consensus.regions.marks import Marks
from label_studio_dav.consensus.regions.naming import name_objects

_ROUNDS = 20
_PRIOR_OBJECTS = 10
_DECOYS = 30.0
"""For each real object, so many things are taken to be around that could be marked by mistake."""
_FALSE_MARKS = 0.08
"""For each real object, until the votes say otherwise."""
_TRUST = 0.5
"""The share of the log-odds that holds up, as annotators overlook the same things."""


@dataclass(frozen=True)
class Objects:
    """What the marks amount to.

    Attributes:
        member: The object of each mark; `weight` is 1 for each, or less for an unchanged prefill.
        task, real: For each object, its task and the probability that it is real if annotators were independent.
        chance: That probability, allowing for the mistakes that they share.
        named: The vote on each object's label.
        excused: Each object and vote, as two arrays, where the vote had none of the object's labels to mark it with.
        witnesses: For each object, the other votes on its task.
        recall, precision: For each annotator.
        unseen: For each task, the probability that it holds an object that nobody marked.
    """

    member: np.ndarray
    weight: np.ndarray
    task: np.ndarray
    real: np.ndarray
    chance: np.ndarray
    named: Election
    excused: tuple[np.ndarray, np.ndarray]
    witnesses: np.ndarray
    recall: np.ndarray
    precision: np.ndarray
    unseen: np.ndarray

    @property
    def first(self) -> np.ndarray:
        """A mark of each object."""
        return np.unique(self.member, return_index=True)[1]


def detect(
    votes: Votes,
    marks: Marks,
    member: np.ndarray,
    state: LearnedState,
    excused: tuple[np.ndarray, np.ndarray] | None = None,
) -> Objects:
    """Weigh the objects that `member` groups the marks into. `excused` is as in `Objects`, for another reason."""
    n_objects = member.max(initial=-1) + 1
    task = np.zeros(n_objects, np.int64)
    task[member] = votes.task[marks.vote]
    drawn = np.bincount(marks.vote, minlength=len(votes))
    excused_object, excused_vote = excused or _excused(votes, marks, member, task)
    witnesses = votes.per_task[task] - np.bincount(excused_object, minlength=n_objects)
    marked_share = np.bincount(member, minlength=n_objects) / witnesses
    weight = kept_weights(marks.kept, member, witnesses)
    # Who kept a whole prefill may not have looked for more. But to pass by one of its objects is to delete it.
    prefilled = group_sum(member, marks.kept, n_objects) > 0
    attention = np.where(votes.accepted, KEPT_WEIGHT, 1)

    def density(present: np.ndarray) -> float:
        return float((present.sum() + 1) / (np.count_nonzero(votes.per_task) + 1))

    def m_step(real: np.ndarray) -> np.ndarray:
        found = group_sum(marks.vote, real[member], len(votes))
        present = group_sum(task, real, votes.n_tasks)
        due = present[votes.task] - group_sum(excused_vote, real[excused_object], len(votes))
        recall = votes.rate(found, due, 0.85, _PRIOR_OBJECTS)
        decoys = _DECOYS * (due + density(present)) / 2
        mistaken = votes.rate(drawn - found, decoys, _FALSE_MARKS / _DECOYS, _PRIOR_OBJECTS * _DECOYS)
        return np.array([recall, np.minimum(mistaken, recall / 2)])

    def passes_by(values: np.ndarray) -> np.ndarray:
        """The sum of one value a vote, over the witnesses of each object who did not mark it."""
        marked = group_sum(member, values[marks.vote], n_objects)
        return votes.by_task(values)[task] - marked - group_sum(excused_object, values[excused_vote], n_objects)

    def log_odds(rates: np.ndarray) -> np.ndarray:
        recall, mistaken = rates
        seen = np.log(recall / mistaken)
        passed = np.log((1 - recall) / (1 - mistaken))
        seen[-1] = GOLD_WEIGHT
        passed[-1] = -GOLD_WEIGHT
        passed = passed[votes.annotator]
        passes = passes_by(passed)
        if len(votes.unchanged):
            passes = np.where(prefilled, passes, passes_by(passed * attention))
        return passes + group_sum(member, seen[votes.annotator[marks.vote]] * weight, n_objects) - np.log(_DECOYS)

    rates = state.by_em(
        "detection",
        e_step=lambda rates: expit(log_odds(rates)),
        m_step=m_step,
        start=lambda: m_step(np.minimum(1, 1.5 * marked_share)),
        steps=_ROUNDS,
    )
    recall = rates[0]
    odds = log_odds(rates)
    real = expit(odds)
    found = group_sum(marks.vote, real[member], len(votes))
    present = group_sum(task, real, votes.n_tasks)

    looked = kept_weights(votes.accepted, votes.task, votes.per_task)
    missed_by_all = votes.by_task(np.log(1 - recall)[votes.annotator] * looked)
    missed_by_all = np.exp(missed_by_all / np.sqrt(votes.by_task(looked).clip(1)))
    missed_by_all = np.maximum(missed_by_all, BLIND_SPOT * (1 - recall[-1]))
    expected = 0.75 * present + 0.25 * state.shared("density", lambda: density(present))
    # Objects that few annotators found suggest others that none did: the bootstrap estimate of unseen species.
    rare = group_sum(task, (1 - marked_share) ** witnesses, votes.n_tasks)
    return Objects(
        member=member,
        weight=weight,
        task=task,
        real=real,
        chance=expit(_TRUST * odds),
        named=name_objects(votes, marks, member, weight, real, state),
        excused=(excused_object, excused_vote),
        witnesses=witnesses,
        recall=recall,
        precision=state.per_annotator("precision", lambda: votes.rate(found, drawn, 0.9, _PRIOR_OBJECTS)),
        unseen=-np.expm1(-missed_by_all * expected - rare),
    )


def _excused(votes: Votes, marks: Marks, member: np.ndarray, task: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if marks.offers is None:
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    owner, label = np.divmod(np.unique(member * marks.n_labels + marks.label), marks.n_labels)
    entry, vote = votes.votes_of(task[owner])
    key = owner[entry] * len(votes) + vote
    able = np.append(key[marks.offers.has(vote, label[entry])], member * len(votes) + marks.vote)
    return np.divmod(np.setdiff1d(key, able), len(votes))
