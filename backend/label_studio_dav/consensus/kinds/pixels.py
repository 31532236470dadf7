"""Vote on the pixels of each object.

A mask is its `runs`: the rising positions, row by row, at which it begins and ends. Pixels that the same votes cover
share one fate, so the methods work on those few patterns and never on an image.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from label_studio_dav.consensus.kinds.detection import Marks
from label_studio_dav.consensus.kinds.panel import GOLD_WEIGHT, Panel, ranges, total

_ROUNDS = 10


def runs_of(mask: np.ndarray) -> np.ndarray:
    """The runs of a boolean array."""
    return np.flatnonzero(np.diff(mask.ravel(), prepend=False, append=False))


def mask_of(runs: Sequence[int] | np.ndarray, height: int, width: int) -> np.ndarray:
    """The boolean array of these runs."""
    lengths = np.diff([0, *runs, height * width])
    return (np.arange(len(lengths)) % 2 == 1).repeat(lengths).reshape(height, width)


def overlay(masks: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Every position at which some mask changes, and masks by the stretches between them: which covers which."""
    edges = np.sort(np.concatenate(masks), kind="stable")
    edges = edges[np.diff(edges, prepend=-1) > 0]
    return edges, np.array([np.searchsorted(runs, edges[:-1], "right") & 1 for runs in masks], bool)


def join(edges: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The runs of the stretches that are `inside`."""
    return edges[runs_of(inside)]


@dataclass(frozen=True)
class Canvas:
    """The objects' pixels as patterns, their tasks' votes as seats, and a cell for each pattern and seat of an object.

    Attributes:
        edges, stretches: For each object, its `overlay` and the pattern of each stretch.
        object, area: For each pattern.
        seat_object, seat_vote: For each seat.
        mark_seat: For each mark.
        pattern, seat, covered: For each cell.
    """

    panel: Panel
    edges: list[np.ndarray]
    stretches: list[np.ndarray]
    object: np.ndarray
    area: np.ndarray
    seat_object: np.ndarray
    seat_vote: np.ndarray
    mark_seat: np.ndarray
    pattern: np.ndarray
    seat: np.ndarray
    covered: np.ndarray

    def by_pattern(self, values: np.ndarray) -> np.ndarray:
        """The sum of one value a cell, for each pattern."""
        return total(self.pattern, values, len(self.area))

    def overlaps(self, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each seat: the area that it shares with `inside`, its own area, and that of `inside`."""
        area, n_seats = self.area[self.pattern] * self.covered, len(self.seat_vote)
        whole = total(self.object, self.area * inside, len(self.edges))[self.seat_object]
        return total(self.seat, area * inside[self.pattern], n_seats), total(self.seat, area, n_seats), whole

    def misfit(self, inside: np.ndarray) -> np.ndarray:
        """For each seat, 1 less its intersection over union with `inside`."""
        shared, own, whole = self.overlaps(inside)
        return 1 - shared / (own + whole - shared).clip(1e-9)

    def shares(self) -> np.ndarray:
        """For each pattern, the share of its task's votes that cover it."""
        return self.by_pattern(self.covered) / np.bincount(self.seat_object)[self.object]

    def masks(self, inside: np.ndarray) -> list[np.ndarray]:
        """The runs of each object, given the patterns that are inside."""
        return [join(edges, inside[stretches]) for edges, stretches in zip(self.edges, self.stretches, strict=True)]


def paint(panel: Panel, marks: Marks, member: np.ndarray, task: np.ndarray, masks: list[np.ndarray]) -> Canvas:
    """Lay out the marks' masks. `member` is each mark's object, and `task` each object's task."""
    seat_object, seat_vote = panel.votes_of(task)
    size = panel.size[task]
    first_seat = np.cumsum(size) - size
    place = marks.vote - seat_vote[first_seat[member]]
    seated = [[np.empty(0, np.int64)] * n for n in size.tolist()]
    for owner, seat, runs in zip(member.tolist(), place.tolist(), masks, strict=True):
        seated[owner][seat] = runs
    edges, stretches, areas, covered, n_patterns = [], [], [np.empty(0)], [np.empty(0, bool)], 0
    for votes in seated:
        bounds, inside = overlay(votes)
        key = np.uint64(3) ** np.arange(len(votes), dtype=np.uint64) @ inside
        _, first, pattern = np.unique(key, return_index=True, return_inverse=True)
        edges.append(bounds)
        stretches.append(pattern + n_patterns)
        areas.append(np.bincount(pattern, np.diff(bounds)) * (key[first] > 0))
        covered.append(inside[:, first].T.ravel())
        n_patterns += len(first)
    owner = np.arange(len(task)).repeat(np.array([len(area) for area in areas[1:]], np.int64))
    cells = ranges(first_seat[owner], size[owner])
    seats = seat_object, seat_vote, first_seat[member] + place
    return Canvas(panel, edges, stretches, owner, np.concatenate(areas), *seats, *cells, np.concatenate(covered))


def weighted(canvas: Canvas) -> np.ndarray:
    """Learn how much of an object each annotator covers and how far they spill over, across all their tasks.

    This is STAPLE (Warfield et al., 2004) among those who marked the object, with a surround as large as the object.
    """
    panel, marked = canvas.panel, np.bincount(canvas.mark_seat, minlength=len(canvas.seat_vote)) > 0
    counted = marked & (total(canvas.seat_object, marked, 0)[canvas.seat_object] > 1)
    who, trials = panel.annotator[canvas.seat_vote[canvas.seat]], total(canvas.seat_vote, counted, len(panel))
    covers, spills = np.full(panel.n_annotators, 0.9), np.full(panel.n_annotators, 0.1)
    for _ in range(2 * _ROUNDS):
        yes, no = np.log(covers / spills).clip(0.01), np.log((1 - covers) / (1 - spills)).clip(max=-0.01)
        yes[-1], no[-1] = GOLD_WEIGHT, -GOLD_WEIGHT
        odds = canvas.by_pattern(np.where(canvas.covered, yes[who], no[who]) * marked[canvas.seat])
        shared, own, whole = canvas.overlaps(expit(odds))
        inside, outside = shared / whole.clip(1), ((own - shared) / whole.clip(1)).clip(max=1)
        covers = panel.rate(total(canvas.seat_vote, inside * counted, len(panel)), trials, 0.9, 2)
        spills = panel.rate(total(canvas.seat_vote, outside * counted, len(panel)), trials, 0.1, 2)
    return odds > -1e-9


def majority(canvas: Canvas) -> np.ndarray:
    """The pixels that at least half of the votes cover."""
    return canvas.shares() >= 0.5


def expectation_maximisation(canvas: Canvas) -> np.ndarray:
    """One accuracy for each vote, learned on its own image (Lee et al., 2018)."""
    belief = canvas.shares()
    truth, region = belief.round(), total(canvas.object, canvas.area, 0)[canvas.seat_object].clip(1)
    for _ in range(_ROUNDS):
        shared, own, whole = canvas.overlaps(truth)
        worth = -logit(((own + whole - 2 * shared) / region).clip(1e-12, 1 - 1e-12))[canvas.seat]
        truth = belief = expit(logit(belief) + canvas.by_pattern(np.where(canvas.covered, worth, -worth)))
    return belief > 0.5


def rasa(canvas: Canvas) -> np.ndarray:
    """Each vote weighs by its overlap with the weighted majority on its own image (Li and Fukumoto, 2019)."""
    inside = majority(canvas)
    for _ in range(_ROUNDS - 1):
        weight = np.log1p(1 / (canvas.misfit(inside) + 1e-5))
        weight /= total(canvas.seat_object, weight, 0)[canvas.seat_object]
        inside = canvas.by_pattern(weight[canvas.seat] * canvas.covered) >= 0.5
    return inside


METHODS: dict[str, Callable[[Canvas], np.ndarray]] = {
    "auto": weighted,
    "majority": majority,
    "em": expectation_maximisation,
    "rasa": rasa,
}
"""Each says which patterns are inside."""
