"""Open and close tasks in Label Studio under `budget: steer`, and hand them back afterwards."""

import time

from label_studio_dav.pipeline.audit import audit_summary
from label_studio_dav.pipeline.context import SLICE_SECONDS, Run
from label_studio_dav.pipeline.outcomes import is_blind
from label_studio_dav.pipeline.queue_plan import Move, Slot, restoring_moves, steering_moves, stranded
from label_studio_dav.pipeline.sync import reread
from label_studio_dav.studio.client import StudioError

PLANNED = 500
"""How many moves are kept between passes. Planning reads every task, so a large project does it less often."""


def steer(run: Run) -> None:
    """Make the most pressing moves for a moment."""
    state = run.state
    steering = state.connected and state.settings.budget == "steer" and bool(state.config.questions)
    if not (steering or state.queue.steered):
        return
    moves = [Move(*move) for move in run.stored.get("moves") or ()] if state.queue.moves else []
    if steering != state.queue.steering or (state.queue.moves and not moves):
        state.queue.stale, state.queue.next_plan_at = True, 0
    if state.queue.stale and time.time() >= state.queue.next_plan_at:
        moves = plan(run, steering)
    until = time.time() + SLICE_SECONDS
    while moves and time.time() < until:
        run.tell(f"{'Steering' if steering else 'Restoring'} the queue: {state.queue.moves:,} tasks to go")
        _make(run, moves.pop(0))
        state.queue.moves -= 1
    if not (steering or state.queue.moves or state.queue.stale) and state.sync.scan_after is None:
        state.queue.steered = False
    run.save(moves=moves)
    if state.queue.moves or state.queue.stale:
        run.again(0 if state.queue.moves else state.queue.next_plan_at - time.time())


def plan(run: Run, steering: bool) -> list[Move]:
    """The next moves, to steer the queue or else to hand it back."""
    state, started = run.state, time.time()
    slots = [Slot(*row) for row in run.stored.tasks.queue()]
    if steering:
        moves = steering_moves(slots, state.settings, run.studio.clock, _closable(run, slots))
    else:
        moves = restoring_moves(slots, state.project.overlap)
    state.queue.stranded = stranded(slots, moves, run.studio.clock) if steering else 0
    state.queue.steering, state.queue.steered, state.queue.stale, state.queue.moves = steering, True, False, len(moves)
    state.queue.next_plan_at = time.time() + 4 * (time.time() - started)
    run.save(moves=moves[:PLANNED])
    return moves[:PLANNED]


def _closable(run: Run, slots: list[Slot]) -> frozenset[int]:
    """The tasks that the domain vote settles alone. Blind ones stay open, so that people go on checking it."""
    settings = run.state.settings
    if not (settings.close_on_model and audit_summary(run.stored, run.state)["backs_model"]):
        return frozenset()
    sure = [slot.id for slot in slots if slot.source == "model" and slot.status == "settled"]
    born = run.stored.outcomes.prefills(sure)
    return frozenset(task for task in sure if not is_blind(task, born[task]["created_at"], settings))


def _make(run: Run, move: Move) -> None:
    task = run.stored.tasks.get([move.task]).get(move.task)
    if task is None or sum(not annotation["skipped"] for annotation in task["annotations"]) != move.annotations:
        return
    run.check()
    change = {"overlap": move.overlap, "is_labeled": move.is_labeled}
    try:
        run.studio.call("PATCH", f"tasks/{move.task}/", change)
    except StudioError as error:
        if error.status != 404:
            raise
        reread(run, [move.task])
    else:
        run.stored.tasks.save([task | change])
