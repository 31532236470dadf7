"""Group the marks that different annotators made for the same object."""

import numpy as np

from label_studio_dav.consensus.core.array_ops import group_argmax, group_sum, ranges
from label_studio_dav.consensus.regions.marks import Marks
from label_studio_dav.errors import InputError

SAME_OBJECT = 0.2
_OTHER_LABEL = 0.9
_OTHER_LANDMARK = 0.5
_PAIRS_AT_ONCE = 2_000_000
_MOST_PAIRS = 2_000_000


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of boxes, given as x1, y1, x2, y2 along the last axis."""
    sides = np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2])
    shared = _area(sides.clip(0))
    areas = _area(first[..., 2:] - first[..., :2]) + _area(second[..., 2:] - second[..., :2])
    return shared / np.maximum(areas - shared, 1e-300)


def _area(sides: np.ndarray) -> np.ndarray:
    return sides[..., 0] * sides[..., 1]


def overlapping(task: np.ndarray, boxes: np.ndarray, above: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs of boxes on one task that overlap by more than `above`, both ways round, and their overlap."""
    edges, rank = np.unique(boxes[:, [0, 2]].ravel(), return_inverse=True)
    left, right = (task[:, None] * len(edges) + rank.reshape(-1, 2)).T
    order = np.argsort(left, kind="stable")
    after = np.arange(1, len(order) + 1)
    count = (np.searchsorted(left[order], right[order]) - after).clip(0)
    parts = []
    room = _MOST_PAIRS + 100 * len(task)
    for rows in np.split(after - 1, np.flatnonzero(np.diff(np.cumsum(count) // _PAIRS_AT_ONCE)) + 1):
        owner, other = ranges(after[rows], count[rows])
        one = order[rows[owner]]
        other = order[other]
        value = iou(boxes[one], boxes[other])
        parts.append((one[value > above], other[value > above], value[value > above]))
        if (room := room - len(parts[-1][0])) < 0:
            raise InputError("Too many regions lie on top of each other: over 200 on each, on average.")
    one, other, value = map(np.concatenate, zip(*parts, strict=True))
    return np.concatenate([one, other]), np.concatenate([other, one]), np.tile(value, 2)


def match_boxes(marks: Marks) -> np.ndarray:
    """`match` for marks on an image, where neighbouring objects often touch."""
    return match(overlapping(marks.sheet, marks.box, SAME_OBJECT), marks.vote, marks.label)


def match_points(marks: Marks) -> np.ndarray:
    """`match` by distance, for marks whose boxes are squares around a point, each reaching as far as it is wide.

    Landmarks lie close together and are told apart by their labels, so those count for more than they do for boxes.
    """
    one, other, _ = overlapping(marks.sheet, marks.box, 0)
    centre = (marks.box[:, :2] + marks.box[:, 2:]) / 2
    width = marks.box[:, 2] - marks.box[:, 0]
    nearness = 1 - 2 * np.hypot(*(centre[one] - centre[other]).T) / (width[one] + width[other])
    nearness = nearness * np.where(marks.label[one] == marks.label[other], 1, _OTHER_LANDMARK)
    near = nearness > 0
    return match((one[near], other[near], nearness[near]), marks.vote, marks.label)


def match(pairs: tuple[np.ndarray, np.ndarray, np.ndarray], vote: np.ndarray, label: np.ndarray) -> np.ndarray:
    """Each mark's object, numbered from 0, given the `overlapping` pairs. An object has at most one mark of a vote.

    The mark that the others resemble most founds an object and takes from each other vote the closest mark,
    if that is mutual. All marks that lead their neighbourhood do so at once, so the rounds are few.
    """
    n_marks = len(vote)
    n_votes = vote.max(initial=0) + 1
    one, other, similarity = (part[vote[pairs[0]] != vote[pairs[1]]] for part in pairs)
    similarity = similarity * np.where(label[one] == label[other], 1, _OTHER_LABEL)
    closest = group_argmax(one * n_votes + vote[other], similarity)
    support = group_sum(one[closest], similarity[closest] ** 2, n_marks)
    closest = closest[np.isin(other[closest] * n_marks + one[closest], one[closest] * n_marks + other[closest])]
    one = one[closest]
    other = other[closest]
    similarity = similarity[closest]
    rank = np.argsort(np.argsort(support.round(9), kind="stable"))
    founder = np.full(n_marks, -1)
    while (free := founder < 0).any():
        live = free[one] & free[other]
        one = one[live]
        other = other[live]
        similarity = similarity[live]
        free[one[rank[other] > rank[one]]] = False
        founder[free] = np.flatnonzero(free)
        offers = np.flatnonzero(free[one])
        offers = offers[group_argmax(other[offers], similarity[offers])]
        founder[other[offers]] = one[offers]
    return np.unique(founder, return_inverse=True)[1]
