"""Which tasks should be open in Label Studio's queue, and for how many more votes.

The stream has no order of ours, so we order it by what we leave open. Tasks short of `min_votes` are always open,
which also keeps the team working while the backend is down. Those on which a further vote is worth its price wait,
since the model may yet settle them for free, and are released by priority once the other work runs low.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from label_studio_dav.pipeline.state import USUAL_OVERLAP, Stream
from label_studio_dav.settings import ProjectSettings
from label_studio_dav.store.overlaps import Own

RESERVE = 25
"""Everybody who has ever worked in the project has this many open tasks, while there are that many for them to do."""
AHEAD = 300
"""A stream that serves tasks in order needs only this many of the untouched ones set."""
SHARED_TASKS = 15
SHARED_SHARE = 0.05
"""Of each annotator's tasks, `SHARED_TASKS` or this share get a second opinion, so that their skill can be measured."""
ACTIVE = timedelta(hours=24)
AT_WORK = timedelta(minutes=5)


class Slot(NamedTuple):
    """A task's place in the queue, and its outcome. See `Mirror.queue`."""

    id: int
    annotations: int
    overlap: int
    is_labeled: bool
    visits: list[tuple[str, str, bool]]
    dirty: bool
    status: str | None
    source: str | None
    confidence: float | None
    votes: int | None
    priority: float | None
    next: str | None
    skips_count: bool = False
    """Whether a skip takes up a place in the overlap. See `Stream.skips_count`."""

    @property
    def taken(self) -> int:
        """How many places in its overlap are taken."""
        return len(self.visits) if self.skips_count else self.annotations

    @property
    def room(self) -> int:
        """How many more annotations the stream would take."""
        return 0 if self.is_labeled else max(self.overlap - self.taken, 0)

    @property
    def voters(self) -> set[str]:
        """Who has annotated it."""
        return {user for user, _, skipped in self.visits if not skipped}

    @property
    def visitors(self) -> set[str]:
        """Who has annotated or skipped it, and so is not served it as new work."""
        return {user for user, _, _ in self.visits}


class Move(NamedTuple):
    """The `overlap` and `is_labeled` to give a task, as long as it still has this many annotations and skips."""

    task: int
    visits: int
    overlap: int
    is_labeled: bool


class Supply(NamedTuple):
    """The work that is open.

    Attributes:
        stranded: How many tasks are open, if the team has seen them all and so has no work left, and otherwise 0.
        low: Whether somebody at work has less than their reserve.
        exhausted: Whether no task is open that the team could take.
        slack: How many votes may come before anybody has used up half of their open tasks.
    """

    stranded: int = 0
    low: bool = False
    exhausted: bool = False
    slack: int = 0


def steering_moves(
    slots: Sequence[Slot],
    settings: ProjectSettings,
    now: datetime,
    closable: frozenset[int] = frozenset(),
    in_order: bool = False,
    known: Sequence[int] = (),
    fixed_overlap: int = USUAL_OVERLAP,
) -> list[Move]:
    """The changes that steer the queue, the most pressing first.

    `closable` tasks may close on the domain vote, and `known` ones stay open beside any other work. Unless the
    settings name a total, every task gets its fewest votes, and the others stop at what `fixed_overlap` would cost.
    """
    left = settings.vote_cap(len(slots), fixed_overlap) - sum(slot.annotations for slot in slots)
    slots = [slot for slot in slots if slot.next != "unknown"]
    wanted = _wanted(slots, settings, now, closable)
    team = _seen(slots).keys()
    if any(slot.id in wanted and not team <= slot.visitors for slot in slots):
        wanted |= dict.fromkeys(known, 1)
    is_short = {slot.id for slot in slots if slot.source != "gold" and (slot.votes or 0) < settings.min_votes}
    for task, count in wanted.items():
        wanted[task] = count if task in is_short and settings.total_votes is None else max(min(count, left), 0)
        left -= wanted[task]
    if in_order and settings.total_votes is None:
        untouched = [slot for slot in slots if slot.id in wanted and slot.room and not slot.visits]
        wanted |= {slot.id: slot.room for slot in untouched[AHEAD:]}
    changed = [
        slot
        for slot in slots
        if not slot.dirty and ((room := wanted.get(slot.id, 0)) != slot.room or (room == 0 and not slot.is_labeled))
    ]
    # First open what is shut, then shut what must not be served, then trim the overlap of tasks yet to be served.
    # When the budget is all spoken for, opening comes last, or the team could overspend it meanwhile.
    changed.sort(key=lambda slot: ((slot.room > 0) != (left <= 0), bool(wanted.get(slot.id))))
    return [_move(slot, wanted.get(slot.id, 0)) for slot in changed]


def restoring_moves(slots: Sequence[Slot], owns: Mapping[int, Own], stream: Stream) -> list[Move]:
    """The changes that give each task that we have moved its own place again, those that reopen a task first."""
    moves = [own_move(slot, owns[slot.id], stream) for slot in slots if slot.id in owns]
    return sorted(filter(None, moves), key=lambda move: move.is_labeled)


def own_move(slot: Slot, own: Own, stream: Stream) -> Move | None:
    """The change, if any, that leaves a task as Label Studio would have it had we never moved it."""
    counted = slot.visitors if stream.skip_queue == "IGNORE_SKIPPED" else slot.voters
    is_labeled = own.is_labeled if own.visits == len(slot.visits) else len(counted) >= own.overlap
    if (slot.overlap, slot.is_labeled) == (own.overlap, is_labeled):
        return None
    return Move(slot.id, len(slot.visits), own.overlap, is_labeled)


def rewritten(overlaps: Mapping[int, int], stream: Stream) -> dict[int, Own]:
    """What Label Studio makes of these overlaps, by task, when the project's own changes to that of `stream`."""
    cohort = {task for task, overlap in overlaps.items() if overlap > 1}
    cohort = cohort or set(list(overlaps)[: round(len(overlaps) * stream.overlap_cohort_percentage / 100)])
    return {task: Own(stream.maximum_annotations if task in cohort else 1) for task in overlaps}


def supply(slots: Sequence[Slot], moves: Sequence[Move], now: datetime) -> Supply:
    """What the moves leave the team. Known tasks are no work of their own."""
    shut = {move.task: move.is_labeled for move in moves}
    left = [slot for slot in slots if slot.source != "gold" and not shut.get(slot.id, slot.room == 0)]
    seen = _seen(left)
    team = _visits_since(slots, now - ACTIVE) or {user for slot in slots for user in slot.voters}
    stranded = len(left) if team and all(seen[user] == len(left) for user in team) else 0
    is_low = any(len(left) - seen[user] < RESERVE for user in _visits_since(slots, now - AT_WORK))
    slack = min(len(left) - max(seen.values(), default=0), AHEAD) // 2
    return Supply(stranded, is_low, exhausted=stranded == len(left), slack=slack)


def _move(slot: Slot, room: int) -> Move:
    return Move(slot.id, len(slot.visits), slot.taken + room if room else slot.annotations, room == 0)


def _wanted(
    slots: Sequence[Slot], settings: ProjectSettings, now: datetime, closable: frozenset[int]
) -> dict[int, int]:
    """How many more votes to ask for, by task, in the order in which a budget is spent."""
    recent = _visits_since(slots, now - ACTIVE)
    # What is open already stays ahead of a near equal, or each refit would swap tasks at the margin.
    ranked = sorted(
        (slot for slot in slots if slot.source != "gold" and slot.id not in closable),
        key=lambda slot: (
            bool(recent) and recent.keys() <= slot.visitors,
            -(slot.priority or 0) * (1.5 if slot.room else 1),
        ),
    )
    ranked = [slot for slot in ranked if slot.annotations < settings.max_votes]
    # Annotations that are no votes, such as an excluded person's, count toward the maximum but not the minimum.
    wanted = {
        slot.id: min(short, settings.max_votes - slot.annotations)
        for slot in ranked
        if (short := settings.min_votes - (slot.votes or 0)) > 0
    }
    spare = [slot for slot in ranked if slot.id not in wanted]
    for slot in _second_opinions(slots, spare):
        wanted[slot.id] = 1
    doubtful = [slot for slot in spare if slot.next == "vote"]
    # The team's reserve also serves a newcomer, who has seen none of it.
    for slot in doubtful:
        if len(wanted) >= max(RESERVE, min(recent.total(), len(slots) // 4)):
            break
        wanted[slot.id] = 1
    _release(doubtful, slots, wanted)
    return wanted


def _visits_since(slots: Sequence[Slot], moment: datetime) -> Counter[str]:
    since = moment.isoformat()
    return Counter(user for slot in slots for user, at, _ in slot.visits if at >= since)


def _seen(slots: Iterable[Slot]) -> Counter[str]:
    """How many of the tasks each person has visited."""
    return Counter(user for slot in slots if slot.visits for user in slot.visitors)


def _second_opinions(slots: Sequence[Slot], spare: list[Slot]) -> list[Slot]:
    """For each annotator who has too few shared tasks, their oldest lone ones, whether settled or not."""
    done = Counter(user for slot in slots for user in slot.voters)
    shared = Counter(u for slot in slots if slot.annotations > 1 or slot.source == "gold" for u in slot.voters)
    chosen = []
    for slot in sorted((slot for slot in spare if slot.annotations == 1), key=lambda slot: slot.id):
        (user,) = slot.voters
        if shared[user] < max(SHARED_TASKS, SHARED_SHARE * done[user]):
            shared[user] += 1
            chosen.append(slot)
    return chosen


def _release(doubtful: list[Slot], slots: Sequence[Slot], wanted: dict[int, int]) -> None:
    """Add doubtful tasks to `wanted` until everybody has their own reserve, however long they have been away."""
    seen = _seen(slot for slot in slots if slot.id in wanted)
    short = {user for user in _seen(slots) if len(wanted) - seen[user] < RESERVE}
    for slot in doubtful:
        if not short:
            return
        if slot.id not in wanted and not short <= slot.visitors:
            wanted[slot.id] = 1
            seen.update(slot.visitors)
            short = {user for user in short if len(wanted) - seen[user] < RESERVE}
