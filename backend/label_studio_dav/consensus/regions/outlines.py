"""Where a marked object lies, from the boxes or spans that its annotators drew."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from label_studio_dav.consensus.core.array_ops import group_argmax, group_median, group_sum
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.plurality import elect
from label_studio_dav.consensus.core.votes import GOLD_WEIGHT, Votes
from label_studio_dav.consensus.core.whole_answers import SHARED_MISTAKES
from label_studio_dav.consensus.regions.detection import Objects
from label_studio_dav.consensus.regions.marks import Marks
from label_studio_dav.consensus.regions.matching import iou, overlapping

SAME_BOX = 0.5
"""Boxes that overlap this much are close enough."""
_SAME_TURN = 30
"""Boxes turned further than this many degrees from the most typical one do not count toward a mean."""
_ROUNDS = 4


@dataclass(frozen=True)
class Outlines:
    """For each object its `box`, its most `typical` mark and the `chance` that the box is close enough.

    `tightness` says for each annotator how well their outlines match the consensus, from 0 to 1,
    and `weight` how much each mark counted.
    """

    box: np.ndarray
    typical: np.ndarray
    chance: np.ndarray
    tightness: np.ndarray
    weight: np.ndarray


def vote_outlines(votes: Votes, marks: Marks, found: Objects, state: LearnedState) -> Outlines:
    """One of the outlines that were drawn, for offsets into a text, where an average would cut words in two."""
    member = found.member
    extent = np.unique(marks.box[:, 0] + 1j * marks.box[:, 2], return_inverse=True)[1]
    election = elect(votes, marks.vote, member, extent, found.weight, state, "boundaries")
    won = extent == extent[election.winner][member]
    return Outlines(marks.box[election.winner], election.winner, election.chance, election.accuracy, won)


def average_outlines(votes: Votes, marks: Marks, found: Objects, state: LearnedState) -> Outlines:
    """The mean of the outlines, weighted by each annotator's precision and against strays."""
    member = found.member
    who = votes.annotator[marks.vote]
    weight = np.where(votes.by_expert[marks.vote], GOLD_WEIGHT, found.weight)
    box = np.column_stack([group_median(member, side, weight) for side in marks.box.T])
    for turn in range(_ROUNDS):
        fit = iou(marks.box, box[member])
        pull = weight * fit**3 + 1e-9
        box = weighted_mean(member, marks.box, pull)
        others = group_sum(member, pull, 0)[member] - pull
        without = (box[member] * (others + pull)[:, None] - marks.box * pull[:, None]) / others.clip(1e-9)[:, None]
        misfit = 1 - iou(marks.box, without)
        error, chance = judge_outlines(votes, marks, found, misfit, 1 - SAME_BOX, state, f"misfit_{turn}")
        weight = np.where(votes.by_expert[marks.vote], GOLD_WEIGHT * 1e4, found.weight * error[who] ** -2)
    return Outlines(box, group_argmax(member, pull), chance, 1 - error, pull)


def judge_outlines(
    votes: Votes, marks: Marks, found: Objects, misfit: np.ndarray, allowed: float, state: LearnedState, name: str
) -> tuple[np.ndarray, np.ndarray]:
    """Each annotator's usual misfit, and each object's chance that its merged outline is off by less than `allowed`.

    A mark's `misfit` is 1 less its overlap with what the others drew. `state` keeps the usual ones under `name`.
    """
    member = found.member
    size = np.bincount(member, found.weight).clip(1)
    shared = (np.bincount(member)[member] > 1) & ~marks.kept
    misfit = misfit.clip(0.01, 1) * shared
    by_vote = [group_sum(marks.vote, each, len(votes)) for each in (misfit, shared)]
    error = state.per_annotator(name, lambda: votes.rate(by_vote[0], by_vote[1], 0.2, 5))
    expected = (misfit + error[votes.annotator[marks.vote]]) / (1 + shared)
    spread = np.sqrt(size**SHARED_MISTAKES / group_sum(member, found.weight * expected**-2, 0))
    return error, expit(3.5 * np.log(allowed / spread) - 0.5)


def average_turned(
    outlines: Outlines, member: np.ndarray, corners: np.ndarray, turn: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each object's corners and rotation in degrees, for boxes whose `outlines` were found from their bounds."""
    apart = (turn - turn[outlines.typical][member] + 180) % 360 - 180
    weight = outlines.weight * (np.abs(apart) <= _SAME_TURN)
    mean = weighted_mean(member, np.column_stack([corners, apart]), weight)
    return mean[:, :4], (turn[outlines.typical] + mean[:, 4]) % 360


def weighted_mean(group: np.ndarray, rows: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The mean of the rows in each group."""
    return np.column_stack([group_sum(group, column * weight, 0) / group_sum(group, weight, 0) for column in rows.T])


def without_clashes(marks: Marks, objects: Objects, box: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """`keep`, less each object that overlaps a likelier one although no annotator drew the two overlapping."""
    n_objects = len(box)
    own_sheet = np.unique(marks.sheet * (marks.vote.max(initial=0) + 1) + marks.vote, return_inverse=True)[1]
    one, other, _ = overlapping(own_sheet, marks.box, 0)
    allowed = objects.member[one] * n_objects + objects.member[other]
    one, other, _ = overlapping(marks.sheet[objects.first], box, 0)
    rank = np.argsort(np.argsort(objects.chance.round(9), kind="stable"))
    clash = (rank[other] > rank[one]) & ~np.isin(one * n_objects + other, allowed)
    one = one[clash]
    other = other[clash]
    keep = keep.copy()
    while (live := keep[one] & keep[other]).any():
        one = one[live]
        other = other[live]
        keep[one[~np.isin(other, one)]] = False
    return keep
