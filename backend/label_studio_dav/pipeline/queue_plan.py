"""Which tasks should be open in Label Studio's queue, and for how many more votes.

The stream has no order of ours, so we order it by what we leave open. Tasks short of `min_votes` are always open,
which also keeps the team working while the backend is down. Doubtful tasks wait, since the model may yet settle
them for free, and are released by priority once the other work runs low.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from label_studio_dav.settings import ProjectSettings

RESERVE = 25
"""Every active annotator has at least this many open tasks to choose from, while there are that many to do."""
SHARED_TASKS = 15
SHARED_SHARE = 0.05
"""Of each annotator's tasks, `SHARED_TASKS` or this share get a second opinion, so that their skill can be measured."""
ACTIVE = timedelta(hours=24)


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

    @property
    def room(self) -> int:
        """How many more annotations the stream would take."""
        return 0 if self.is_labeled else max(self.overlap - self.annotations, 0)

    @property
    def voters(self) -> set[str]:
        """Who has annotated it."""
        return {user for user, _, skipped in self.visits if not skipped}


class Move(NamedTuple):
    """The `overlap` and `is_labeled` to give a task, as long as it still has this many `annotations`."""

    task: int
    annotations: int
    overlap: int
    is_labeled: bool


def steering_moves(
    slots: Sequence[Slot], settings: ProjectSettings, now: datetime, closable: frozenset[int] = frozenset()
) -> list[Move]:
    """The changes that steer the queue, the most pressing first. `closable` tasks may close on the domain vote."""
    recent = _recent_visits(slots, now)
    # What is open already stays ahead of a near equal, or each refit would swap tasks at the margin.
    ranked = sorted(
        (slot for slot in slots if slot.source != "gold" and slot.id not in closable),
        key=lambda slot: (
            bool(recent) and not _takers(slot, recent),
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
    reserve = max(RESERVE, min(recent.total(), len(slots) // 4))
    _release([slot for slot in spare if slot.status != "settled"], slots, wanted, reserve, recent)

    by_id = {slot.id: slot for slot in slots}
    left = None if settings.total_votes is None else settings.total_votes - sum(slot.annotations for slot in slots)
    for task, count in wanted.items():
        wanted[task] = count if left is None else max(min(count, left), 0)
        left = None if left is None else left - wanted[task]
    moves = [
        Move(slot.id, slot.annotations, slot.annotations + room, room == 0)
        for slot in slots
        if not slot.dirty and ((room := wanted.get(slot.id, 0)) != slot.room or (room == 0 and not slot.is_labeled))
    ]
    # First open what is shut, then shut what must not be served, then trim the overlap of tasks yet to be served.
    # When the budget is all spoken for, opening comes last, or the team could overspend it meanwhile.
    return sorted(moves, key=lambda move: ((by_id[move.task].room > 0) != (left == 0), not move.is_labeled))


def restoring_moves(slots: Sequence[Slot], overlap: int) -> list[Move]:
    """The changes that give every task the project's overlap, those that reopen a task first."""
    moves = [
        Move(slot.id, slot.annotations, overlap, len(slot.voters) >= overlap)
        for slot in slots
        if slot.overlap != overlap or slot.is_labeled not in (len(slot.voters) >= overlap, slot.annotations >= overlap)
    ]
    return sorted(moves, key=lambda move: move.is_labeled)


def stranded(slots: Sequence[Slot], moves: Sequence[Move], now: datetime) -> int:
    """How many tasks the moves leave open, if the team has seen them all and so has no work left. Otherwise 0."""
    shut = {move.task: move.is_labeled for move in moves}
    left = [slot for slot in slots if not shut.get(slot.id, slot.room == 0)]
    team = _recent_visits(slots, now) or Counter(user for slot in slots for user in slot.voters)
    return len(left) if team and not any(_takers(slot, team) for slot in left) else 0


def _recent_visits(slots: Sequence[Slot], now: datetime) -> Counter[str]:
    since = (now - ACTIVE).isoformat()
    return Counter(user for slot in slots for user, at, _ in slot.visits if at >= since)


def _takers(slot: Slot, active: Counter[str]) -> set[str]:
    """The active annotators to whom the stream would serve the task."""
    return active.keys() - {user for user, _, _ in slot.visits}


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


def _release(
    doubtful: list[Slot], slots: Sequence[Slot], wanted: dict[int, int], reserve: int, active: Counter[str]
) -> None:
    """Add doubtful tasks to `wanted` until the team has its reserve, and each active annotator their own."""
    seen = Counter(user for slot in slots if slot.id in wanted for user in {visit[0] for visit in slot.visits})
    for slot in doubtful:
        short = {user for user in active if len(wanted) - seen[user] < RESERVE}
        if len(wanted) >= reserve and not short:
            return
        if slot.id not in wanted and (len(wanted) < reserve or short & _takers(slot, active)):
            wanted[slot.id] = 1
            seen.update({visit[0] for visit in slot.visits})
