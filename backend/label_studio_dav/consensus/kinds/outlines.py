"""Where a marked object lies, from the boxes or spans that its annotators drew."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from label_studio_dav.consensus.kinds.detection import Marks, Objects
from label_studio_dav.consensus.kinds.matching import overlap, overlapping
from label_studio_dav.consensus.kinds.panel import GOLD_WEIGHT, SHARED_MISTAKES, Panel, best_in, total, weighted_median
from label_studio_dav.consensus.kinds.plurality import elect

SAME_BOX = 0.5
"""Boxes that overlap this much are close enough."""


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


def vote_outlines(panel: Panel, marks: Marks, member: np.ndarray) -> Outlines:
    """One of the outlines that were drawn, for offsets into a text, where an average would cut words in two."""
    extent = np.unique(marks.box[:, 0] + 1j * marks.box[:, 2], return_inverse=True)[1]
    choices = elect(panel, marks.vote, member, extent)
    won = extent == extent[choices.winner][member]
    return Outlines(marks.box[choices.winner], choices.winner, choices.chance, choices.accuracy, won)


def average_outlines(panel: Panel, marks: Marks, member: np.ndarray) -> Outlines:
    """The mean of the outlines, weighted by each annotator's precision and against strays."""
    who = panel.annotator[marks.vote]
    weight = np.where(panel.gold[marks.vote], GOLD_WEIGHT, 1.0)
    box = np.column_stack([weighted_median(member, side, weight) for side in marks.box.T])
    for _ in range(4):
        fit = overlap(marks.box, box[member])
        pull = weight * fit**3 + 1e-9
        box = weighted_mean(member, marks.box, pull)
        others = total(member, pull, 0)[member] - pull
        without = (box[member] * (others + pull)[:, None] - marks.box * pull[:, None]) / others.clip(1e-9)[:, None]
        error, chance = judge_outlines(panel, marks, member, 1 - overlap(marks.box, without), 1 - SAME_BOX)
        weight = np.where(panel.gold[marks.vote], GOLD_WEIGHT * 1e4, error[who] ** -2)
    return Outlines(box, best_in(member, pull), chance, 1 - error, pull)


def judge_outlines(
    panel: Panel, marks: Marks, member: np.ndarray, misfit: np.ndarray, allowed: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each annotator's usual misfit, and each object's chance that its merged outline is off by less than `allowed`.

    A mark's `misfit` is 1 less its overlap with what the others drew.
    """
    size = np.bincount(member)
    shared = size[member] > 1
    misfit = misfit.clip(0.01, 1) * shared
    error = panel.rate(total(marks.vote, misfit, len(panel)), total(marks.vote, shared, len(panel)), 0.2, 5)
    expected = (misfit + error[panel.annotator[marks.vote]]) / (1 + shared)
    spread = np.sqrt(size**SHARED_MISTAKES / total(member, expected**-2, 0))
    return error, expit(3.5 * np.log(allowed / spread) - 0.5)


def weighted_mean(group: np.ndarray, rows: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The mean of the rows in each group."""
    return np.column_stack([total(group, column * weight, 0) / total(group, weight, 0) for column in rows.T])


def without_clashes(marks: Marks, objects: Objects, box: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """`keep`, less each object that overlaps a likelier one although no annotator drew the two overlapping."""
    n_objects = len(box)
    one, other, _ = overlapping(marks.vote, marks.box, 0)
    allowed = objects.member[one] * n_objects + objects.member[other]
    one, other, _ = overlapping(objects.task, box, 0)
    rank = np.argsort(np.argsort(objects.chance.round(9), kind="stable"))
    clash = (rank[other] > rank[one]) & ~np.isin(one * n_objects + other, allowed)
    one, other, keep = one[clash], other[clash], keep.copy()
    while (live := keep[one] & keep[other]).any():
        one, other = one[live], other[live]
        keep[one[~np.isin(other, one)]] = False
    return keep
