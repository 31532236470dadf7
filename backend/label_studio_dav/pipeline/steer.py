"""Open and close tasks in Label Studio under `budget: steer`, and hand them back afterwards."""

import time
from collections.abc import Collection

from label_studio_dav.pipeline.audit import audit_summary
from label_studio_dav.pipeline.context import Run
from label_studio_dav.pipeline.newcomers import known_tasks
from label_studio_dav.pipeline.outcomes import is_blind
from label_studio_dav.pipeline.predictions import LEAK, Write
from label_studio_dav.pipeline.queue_plan import Move, Slot, Supply, restoring_moves, rewritten, steering_moves, supply
from label_studio_dav.pipeline.sync import reread
from label_studio_dav.pipeline.turns import turns
from label_studio_dav.pipeline.writes import pending, with_ids, write_task
from label_studio_dav.store.overlaps import Own
from label_studio_dav.studio.client import StudioError
from label_studio_dav.studio.tasks import Task

PLANNED = 500
"""How many moves are kept between passes. Planning reads every task, so a large project does it less often."""
PLAN_LASTS = 25
"""While there is work to spare, a plan stands for so many times the processor time that it took."""
MOVES_A_VOTE = 3
"""So many moves follow each vote at once: enough to keep ahead of the team, however fast it works."""


def follow_votes(run: Run, voted: Collection[int]) -> None:
    """Move the tasks that have just had a vote, and a few more, ahead of other work."""
    if not (voted and run.state.queue.steering):
        return
    moves = _next_moves(run)
    if run.state.settings.total_votes is None:  # else their order is what keeps to the budget
        moves.sort(key=lambda move: move.task not in voted)
    for _ in range(min(MOVES_A_VOTE * len(voted), len(moves))):
        _make(run, moves.pop(0))
    run.save(moves=moves)


def steer(run: Run) -> None:
    """Make the most pressing moves for a moment."""
    queue = run.state.queue
    steering = _is_asked(run)
    if not (steering or queue.steered):
        return
    moves = _next_moves(run)
    for _ in turns(run):
        if not moves:
            break
        run.report_progress(f"{'Steering' if steering else 'Restoring'} the queue: {queue.moves:,} tasks to go")
        with run.studio.pace.turn():
            _make(run, moves.pop(0))
    is_done = not (steering or queue.moves or queue.stale) and run.state.sync.scan_after is None
    if is_done:
        run.check()
        run.stored.own_overlaps.clear()
        queue.steered = False
        queue.stream = None
    run.save(moves=moves)
    if queue.moves or queue.stale:
        run.again(0 if queue.moves else _plan_due_at(run) - time.time())


def plan(run: Run, steering: bool) -> list[Move]:
    """The next moves, to steer the queue or else to hand it back."""
    state = run.state
    queue = run.state.queue
    stream = run.state.project.stream
    started = time.monotonic()
    began = time.thread_time()
    slots = [Slot._make((*row, stream.skips_count)) for row in run.stored.tasks.queue()]
    if steering:
        closable = _closable(run, slots)
        known = known_tasks(run, slots)
        moves = steering_moves(
            slots, state.settings, run.studio.clock, closable, stream.is_in_order, known, state.fixed_overlap
        )
        if unknown := [slot for slot in slots if slot.next == "unknown"]:  # we cannot tell what these need
            moves = restoring_moves(unknown, run.stored.own_overlaps.get(), stream) + moves
    else:
        moves = restoring_moves(slots, run.stored.own_overlaps.get(), stream)
    queue.stranded, queue.low, queue.exhausted, slack = supply(slots, moves, run.studio.clock) if steering else Supply()
    queue.planned_for = state.fit.count, state.fit.changed, slack
    queue.lasts_until = time.time() + PLAN_LASTS * (time.thread_time() - began)
    queue.steering = steering
    queue.steered = True
    queue.stale = False
    queue.moves = len(moves)
    queue.next_plan_at = time.time() + 4 * (time.monotonic() - started)
    run.save(moves=moves[:PLANNED])
    return moves[:PLANNED]


def _is_asked(run: Run) -> bool:
    state = run.state
    return state.connected and state.settings.budget == "steer" and bool(state.config.questions)


def _next_moves(run: Run) -> list[Move]:
    queue = run.state.queue
    steering = _is_asked(run)
    moves = [Move(*move) for move in run.stored.get("moves") or ()] if queue.moves else []
    if _follow_project(run) or steering != queue.steering or (queue.moves and not moves):
        queue.stale = True
        queue.next_plan_at = 0
    if queue.rereading:
        queue.moves = 0
        queue.next_plan_at = time.time()
        return []
    return plan(run, steering) if queue.stale and time.time() >= _plan_due_at(run) else moves


def _plan_due_at(run: Run) -> float:
    """A plan that has been carried out can absorb some votes, since Label Studio closes a task that has had its own."""
    queue = run.state.queue
    fit = run.state.fit
    fits, changed, slack = queue.planned_for
    has_slack = not queue.moves and fit.count == fits and 0 < fit.changed - changed < slack
    return max(queue.next_plan_at, queue.lasts_until) if has_slack and queue.next_plan_at else queue.next_plan_at


def _follow_project(run: Run) -> bool:
    """Take in a change of the project's own settings, after which Label Studio rewrites overlaps without a trace."""
    queue = run.state.queue
    sync = run.state.sync
    new = run.state.project.stream
    old = queue.stream or new
    queue.stream = new
    if old.overlap_cohort_percentage != new.overlap_cohort_percentage and new.maximum_annotations > 1:
        run.stored.own_overlaps.clear()  # it has dealt every task a new overlap, which is now that task's own
        sync.scan_after = 0
        queue.rereading = True
    elif old.maximum_annotations != new.maximum_annotations:
        # Which tasks it rewrites depends on their overlaps, and it has gone by ours.
        owns = run.stored.own_overlaps.get()
        overlaps = {row.id: owns[row.id].overlap if row.id in owns else row.overlap for row in run.stored.tasks.queue()}
        run.stored.own_overlaps.save(rewritten(overlaps, new).items())
        sync.scan_after = 0
    queue.rereading = queue.rereading and sync.scan_after is not None
    return old != new


def _closable(run: Run, slots: list[Slot]) -> frozenset[int]:
    """The tasks that the domain vote settles alone. Blind ones stay open, so that people go on checking it."""
    settings = run.state.settings
    if not (settings.close_on_model and audit_summary(run.stored)["backs_model"]):
        return frozenset()
    sure = [slot.id for slot in slots if slot.source == "model" and slot.status == "settled"]
    born = run.stored.outcomes.prefills(sure)
    return frozenset(task for task in sure if not is_blind(task, born[task]["created_at"], settings))


def _make(run: Run, move: Move) -> None:
    mirror = run.stored.tasks
    queue = run.state.queue
    task = mirror.get([move.task]).get(move.task)
    if task is not None and len(task["annotations"]) == move.visits:
        run.check()
        if not run.stored.own_overlaps.get(move.task):
            run.stored.own_overlaps.save([(move.task, Own(task["overlap"], task["is_labeled"], move.visits))])
        if _hide_answers(run, task, move):
            _send(run, move)
    else:
        queue.stale = True
    queue.moves -= 1


def _hide_answers(run: Run, task: Task, move: Move) -> bool:
    """Empty the predictions that the stream must not show once the task has moved. False if that was refused."""
    if not _leaks(run, task, move):
        return True
    return all(write_task(run, known, _leaks(run, known, move)) for known in with_ids(run, [task]))


def _leaks(run: Run, task: Task, move: Move) -> list[Write]:
    moved = task.copy()
    moved["overlap"] = move.overlap
    moved["is_labeled"] = move.is_labeled
    return [write for _, writes in pending(run, [moved]) for write in writes if write.level == LEAK]


def _send(run: Run, move: Move) -> None:
    mirror = run.stored.tasks
    change = {"overlap": move.overlap, "is_labeled": move.is_labeled}
    try:
        run.studio.call("PATCH", f"tasks/{move.task}/", change)
    except StudioError as error:
        if error.status != 404:
            raise
        reread(run, [move.task])
    else:
        mirror.save([task | change for task in mirror.get([move.task]).values()])
    run.state.publishing.allowance = max(run.state.publishing.allowance - 1, 0)
