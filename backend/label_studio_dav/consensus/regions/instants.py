"""Instants on an axis of any unit. They have no length to overlap by, so they are given one."""

import numpy as np

from label_studio_dav.consensus.core.array_ops import group_argmax, ranges
from label_studio_dav.consensus.regions.marks import Marks

WIDTH = 3
"""In radii. Two stretches of this width overlap by half where their middles are one radius apart."""
_USUAL_GAPS = 3
_LEAST_INSTANTS = 10
_NEIGHBOURS = 8


def instant_radius(marks: Marks) -> float:
    """Three times the median gap from an instant to another annotator's nearest; 0 until enough instants have one."""
    own = np.flatnonzero((marks.box[:, 0] == marks.box[:, 2]) & ~marks.kept)
    own = own[np.lexsort([marks.box[own, 0], marks.sheet[own]])]
    one, other = ranges(np.arange(len(own)) - _NEIGHBOURS, np.full(len(own), 2 * _NEIGHBOURS + 1))
    one = own[one]
    other = own[other.clip(0, len(own) - 1)]
    rivals = (marks.sheet[one] == marks.sheet[other]) & (marks.vote[one] != marks.vote[other])
    gaps = np.abs(marks.box[one, 0] - marks.box[other, 0])[rivals]
    nearest = gaps[group_argmax(one[rivals], -gaps)]
    return _USUAL_GAPS * float(np.median(nearest)) if len(nearest) >= _LEAST_INSTANTS else 0.0


def widened(box: np.ndarray, radius: float) -> np.ndarray:
    """Spans as boxes, with each instant made a stretch, in a lane of its own so that it meets only other instants."""
    half = np.maximum(WIDTH * radius / 2, 256 * np.spacing(np.abs(box[:, :1]) + 1))
    return np.where(box[:, :1] == box[:, 2:3], box + half * [-1, 0, 1, 0] + [0, 1, 0, 1], box)
