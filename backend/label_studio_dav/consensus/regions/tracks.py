"""Boxes that move through a video. A track is an array of key frames: frame, goes on after it, x1, y1, x2, y2."""

import numpy as np

from label_studio_dav.consensus.core.array_ops import group_argmax, group_sum, ranges
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.votes import GOLD_WEIGHT, Votes
from label_studio_dav.consensus.regions.detection import Objects
from label_studio_dav.consensus.regions.marks import Marks
from label_studio_dav.consensus.regions.matching import SAME_OBJECT, iou, match, overlapping
from label_studio_dav.consensus.regions.outlines import SAME_BOX, Outlines, judge_outlines

_SAMPLES = 200
"""Two tracks are compared on at most so many frames."""


def track_overlap(first: np.ndarray, second: np.ndarray) -> float:
    """The mean IoU over the frames that either is on."""
    ends = [first[0, 0], first[-1, 0], second[0, 0], second[-1, 0]]
    frames = np.union1d(np.linspace(min(ends), max(ends), _SAMPLES).round(), ends)
    one, one_there = _at(first, frames)
    other, other_there = _at(second, frames)
    return float(iou(one, other)[one_there & other_there].sum() / (one_there | other_there).sum())


def _at(track: np.ndarray, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The box on each frame, and whether the track is there."""
    before = np.searchsorted(track[:, 0], frames, "right") - 1
    there = (before >= 0) & ((track[before, 1] > 0) | (track[before, 0] == frames)) & (frames <= track[-1, 0])
    return np.column_stack([np.interp(frames, track[:, 0], side) for side in track[:, 2:].T]), there


def match_tracks(marks: Marks, tracks: list[np.ndarray]) -> np.ndarray:
    """`match` for marks whose boxes are their lifespans."""
    one, other, _ = overlapping(marks.sheet, marks.box, SAME_OBJECT / 2)
    rivals = marks.vote[one] < marks.vote[other]
    one = one[rivals]
    other = other[rivals]
    overlap = _overlaps(tracks, one, other)
    near = overlap > SAME_OBJECT
    pairs = np.append(one[near], other[near]), np.append(other[near], one[near]), np.tile(overlap[near], 2)
    return match(pairs, marks.vote, marks.label)


def typical_tracks(
    votes: Votes, marks: Marks, found: Objects, tracks: list[np.ndarray], state: LearnedState
) -> Outlines:
    """Each object's drawn track that overlaps most with all of them, weighted by their annotators' precision."""
    member = found.member
    size = np.bincount(member)
    one, other = ranges((np.cumsum(size) - size)[member], size[member])
    other = np.argsort(member, kind="stable")[other]
    overlap = _overlaps(tracks, one, other)
    misfit = group_sum(one, 1 - overlap, len(member)) / (size[member] - 1).clip(1)
    error, chance = judge_outlines(votes, marks, found, misfit, 1 - SAME_BOX, state, "misfit")
    weight = found.weight * error[votes.annotator[marks.vote]] ** -2
    weight = np.where(votes.by_expert[marks.vote], GOLD_WEIGHT * 1e4, weight)
    typical = group_argmax(member, group_sum(one, overlap * weight[other], len(member)))
    return Outlines(marks.box[typical], typical, chance, 1 - error, weight)


def _overlaps(tracks: list[np.ndarray], one: np.ndarray, other: np.ndarray) -> np.ndarray:
    pairs = zip(one.tolist(), other.tolist(), strict=True)
    return np.array([1.0 if a == b else track_overlap(tracks[a], tracks[b]) for a, b in pairs])
