"""Vote on the pixels of each object.

A mask is its `runs`: the rising positions, row by row, at which it begins and ends. Pixels that the same votes cover
share one fate, so the methods work on those few patterns and never on an image.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from label_studio_dav.consensus.core.array_ops import group_argmax, group_sum, ranges
from label_studio_dav.consensus.core.em import run_em
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.votes import GOLD_WEIGHT, Votes
from label_studio_dav.consensus.regions.detection import Objects
from label_studio_dav.consensus.regions.marks import Marks
from label_studio_dav.consensus.regions.outlines import judge_outlines

SAME_MASK = 0.75
"""Masks that overlap this much are close enough."""
_ROUNDS = 10


def runs_of(mask: np.ndarray) -> np.ndarray:
    """The runs of a boolean array."""
    padded = np.zeros(mask.size + 2, bool)  # far quicker on small masks than padding by `np.diff`
    padded[1:-1] = mask.ravel()
    return (padded[1:] != padded[:-1]).nonzero()[0]


def mask_of(runs: Sequence[int] | np.ndarray, height: int, width: int) -> np.ndarray:
    """The boolean array of these runs."""
    lengths = np.diff([0, *runs, height * width])
    return (np.arange(len(lengths)) % 2 == 1).repeat(lengths).reshape(height, width)


def overlay(masks: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Every position at which some mask changes, and masks by the stretches between them: which covers which."""
    edges = np.sort(np.concatenate(masks), kind="stable")
    edges = np.concatenate([edges[:1], edges[1:][edges[1:] > edges[:-1]]])
    return edges, np.array([runs.searchsorted(edges[:-1], "right") & 1 for runs in masks], bool)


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
        mark_seat, mark_weight: For each mark.
        pattern, seat, covered: For each cell.
    """

    votes: Votes
    edges: list[np.ndarray]
    stretches: list[np.ndarray]
    object: np.ndarray
    area: np.ndarray
    seat_object: np.ndarray
    seat_vote: np.ndarray
    mark_seat: np.ndarray
    mark_weight: np.ndarray
    pattern: np.ndarray
    seat: np.ndarray
    covered: np.ndarray

    def by_pattern(self, values: np.ndarray) -> np.ndarray:
        """The sum of one value a cell, for each pattern."""
        return group_sum(self.pattern, values, len(self.area))

    def overlaps(self, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each seat: the area that it shares with `inside`, its own area, and that of `inside`."""
        area = self.area[self.pattern] * self.covered
        n_seats = len(self.seat_vote)
        whole = group_sum(self.object, self.area * inside, len(self.edges))[self.seat_object]
        return group_sum(self.seat, area * inside[self.pattern], n_seats), group_sum(self.seat, area, n_seats), whole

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


def paint(votes: Votes, marks: Marks, found: Objects, masks: list[np.ndarray]) -> Canvas:
    """Lay out the marks' masks. Each of an object's witnesses has a seat, whether or not they marked it."""
    task = found.task
    member = found.member
    size = found.witnesses
    seat_object, seat_vote = votes.votes_of(task)
    seat_key = seat_object * len(votes) + seat_vote
    seat_key = seat_key[~np.isin(seat_key, found.excused[0] * len(votes) + found.excused[1])]
    seat_object, seat_vote = np.divmod(seat_key, max(len(votes), 1))
    first_seat = np.cumsum(size) - size
    place = np.searchsorted(seat_key, member * len(votes) + marks.vote) - first_seat[member]
    seated = [[np.empty(0, np.int64)] * n for n in size.tolist()]
    for owner, seat, runs in zip(member.tolist(), place.tolist(), masks, strict=True):
        seated[owner][seat] = runs
    edges = []
    stretches = []
    areas = [np.empty(0)]
    covered = [np.empty(0, bool)]
    n_patterns = 0
    for drawn in seated:
        bounds, inside = overlay(drawn)
        key = np.uint64(3) ** np.arange(len(drawn), dtype=np.uint64) @ inside
        _, first, pattern = np.unique(key, return_index=True, return_inverse=True)
        edges.append(bounds)
        stretches.append(pattern + n_patterns)
        areas.append(np.bincount(pattern, bounds[1:] - bounds[:-1]) * (key[first] > 0))
        covered.append(inside[:, first].T.ravel())
        n_patterns += len(first)
    owner = np.arange(len(task)).repeat(np.array([len(area) for area in areas[1:]], np.int64))
    cells = ranges(first_seat[owner], size[owner])
    seats = seat_object, seat_vote, first_seat[member] + place, found.weight
    return Canvas(votes, edges, stretches, owner, np.concatenate(areas), *seats, *cells, np.concatenate(covered))


def staple(canvas: Canvas, state: LearnedState) -> np.ndarray:
    """Learn how much of an object each annotator covers and how far they spill over, across all their tasks.

    This is STAPLE (Warfield et al., 2004) among those who marked the object, with a surround as large as the object.
    """
    votes = canvas.votes
    weight = group_sum(canvas.mark_seat, canvas.mark_weight, len(canvas.seat_vote))
    counted = (weight == 1) & (group_sum(canvas.seat_object, weight > 0, 0)[canvas.seat_object] > 1)
    who = votes.annotator[canvas.seat_vote[canvas.seat]]
    trials = group_sum(canvas.seat_vote, counted, len(votes))

    def log_odds(rates: np.ndarray) -> np.ndarray:
        covers, spills = rates
        yes = np.log(covers / spills).clip(0.01)
        no = np.log((1 - covers) / (1 - spills)).clip(max=-0.01)
        yes[-1] = GOLD_WEIGHT
        no[-1] = -GOLD_WEIGHT
        return canvas.by_pattern(np.where(canvas.covered, yes[who], no[who]) * weight[canvas.seat])

    def m_step(posterior: np.ndarray) -> np.ndarray:
        shared, own, whole = canvas.overlaps(posterior)
        inside = shared / whole.clip(1)
        outside = ((own - shared) / whole.clip(1)).clip(max=1)
        covers = votes.rate(group_sum(canvas.seat_vote, inside * counted, len(votes)), trials, 0.9, 2)
        spills = votes.rate(group_sum(canvas.seat_vote, outside * counted, len(votes)), trials, 0.1, 2)
        return np.array([covers, spills])

    rates = state.by_em(
        "pixel_rates",
        e_step=lambda rates: expit(log_odds(rates)),
        m_step=m_step,
        start=lambda: np.outer([0.9, 0.1], np.ones(votes.n_annotators)),
        steps=2 * _ROUNDS,
    )
    return log_odds(rates) > -1e-9


def majority(canvas: Canvas, state: LearnedState) -> np.ndarray:
    """The pixels that at least half of the votes cover."""
    return canvas.shares() >= 0.5


def per_image_em(canvas: Canvas, state: LearnedState) -> np.ndarray:
    """One accuracy for each vote, learned on its own image (Lee et al., 2018)."""
    region = group_sum(canvas.object, canvas.area, 0)[canvas.seat_object].clip(1)

    def log_odds(prior: np.ndarray, truth: np.ndarray) -> np.ndarray:
        shared, own, whole = canvas.overlaps(truth)
        worth = -logit(((own + whole - 2 * shared) / region).clip(1e-12, 1 - 1e-12))[canvas.seat]
        return logit(prior) + canvas.by_pattern(np.where(canvas.covered, worth, -worth))

    start = log_odds(canvas.shares(), canvas.shares().round())
    fitted = run_em(
        expit, lambda _, posterior: log_odds(posterior, posterior), start, max_iter=_ROUNDS, stop_early=False
    )
    return fitted.posterior > 0.5


def rasa(canvas: Canvas, state: LearnedState) -> np.ndarray:
    """Each vote weighs by its overlap with the weighted majority on its own image (Li and Fukumoto, 2019)."""
    inside = majority(canvas, state)
    for _ in range(_ROUNDS - 1):
        weight = np.log1p(1 / (canvas.misfit(inside) + 1e-5))
        weight /= group_sum(canvas.seat_object, weight, 0)[canvas.seat_object]
        inside = canvas.by_pattern(weight[canvas.seat] * canvas.covered) >= 0.5
    return inside


METHODS: dict[str, Callable[[Canvas, LearnedState], np.ndarray]] = {
    "auto": staple,
    "majority": majority,
    "em": per_image_em,
    "rasa": rasa,
}
"""Each says which patterns are inside."""


@dataclass(frozen=True)
class MergedMasks:
    """For each object its `runs`, whether to `keep` it, and the `chance` that it is close enough.

    Attributes:
        typical: The mark of each object that is most like it, and whether the two are `identical`.
        tightness: For each annotator, how well their masks match the consensus, from 0 to 1.
    """

    runs: list[np.ndarray]
    keep: np.ndarray
    chance: np.ndarray
    typical: np.ndarray
    identical: np.ndarray
    tightness: np.ndarray


def merge_masks(
    votes: Votes, marks: Marks, found: Objects, masks: list[np.ndarray], method: str, state: LearnedState
) -> MergedMasks:
    """Merge the runs of each object's marks by one of the `METHODS`."""
    member = found.member
    size = np.bincount(member)
    canvas = paint(votes, marks, found, masks)
    inside = METHODS[method](canvas, state)
    misfit = canvas.misfit(inside)[canvas.mark_seat]
    typical = group_argmax(member, -misfit)
    # The consensus is made of the marks themselves, which hides some of their misfit.
    unbiased = misfit * (size / (size - 1).clip(1))[member]
    error, chance = judge_outlines(votes, marks, found, unbiased, 1 - SAME_MASK, state, "misfit")
    keep = group_sum(canvas.object, canvas.area * inside, len(size)) > 0
    if method == "auto":
        keep &= found.real > 0.5
    return MergedMasks(canvas.masks(inside), keep, chance, typical, misfit[typical] < 1e-9, 1 - error)
