"""Keep the mirror equal to Label Studio.

Three reads cover for each other. Tasks whose `updated_at` has moved are read on every pass. Label Studio's counts
show what leaves no such trace, as deleted tasks and bulk writes of predictions do. A full read now and then catches
the rest, such as renamed labels.
"""

import time
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from label_studio_dav.pipeline import imports
from label_studio_dav.pipeline.context import Run
from label_studio_dav.pipeline.state import State
from label_studio_dav.pipeline.turns import turns
from label_studio_dav.settings import named_versions
from label_studio_dav.studio.results import is_ours
from label_studio_dav.studio.tasks import Task, is_imported, keep_origins

SMALLEST_PAGE = 100
PAGE = 2500
"""The bounds of a page, which is sized by how long the last one took: Label Studio is slow for others meanwhile."""
WINDOW = 20_000
"""Label Studio counts all the tasks that match a query, for every page. So a long read spans so many ids a page."""
FULL_READ_SHARE = 0.05
"""Full reads of a large project are put off, so that they take no more than this share of Label Studio's time."""
# A task's `updated_at` is set before its transaction commits, so each read reaches back a little.
MARGIN = timedelta(seconds=3)
# Without our settings, Label Studio on SQLite drops the annotations of an import that meets any other write. Imports
# often come in parts, so after one we write nothing of our own accord for about as long as a like part would take.
IMPORT_PAUSE = 3.0
IMPORT_PAUSE_PER_TASK = 0.004
REST_PER_TASK = 1e-5
"""Counting tasks, and looking for changed ones, makes Label Studio scan the project. So the counts are followed by a
rest, of ten seconds in a million tasks, during which only a webhook or a request leads to a read, and none to a count.
"""
POLL_SPEED_UP = 10
"""Just after a change we poll this many times as often, in case there are more and no webhook reports them."""


def read_sparingly(run: Run, *, is_asked: bool) -> None:
    """Read the tasks, but while resting only the changed ones, and only if asked."""
    state = run.state
    rest = state.sync.resting_until - time.time()
    if rest <= 0 or state.publishing.unsure or not state.sync.mirrored:
        return read_tasks(run)
    run.again(rest)
    if is_asked:
        read_tasks(run, with_counts=False)


def read_tasks(run: Run, *, with_counts: bool = True) -> None:
    """Bring the mirror up to date with whatever has changed since the last pass."""
    state = run.state
    if state.sync.cursor is None:
        state.sync.cursor = run.studio.clock - MARGIN
    if not state.sync.mirrored:
        scan(run)
    if state.sync.mirrored:
        last = run.stored.tasks.last_id()
        if with_counts:
            _read_and_count(run)
        else:
            _read_changes(run)
        _follow_imports(run, last)
        state.sync.synced_at = time.time()
        run.again(max(run.context.environment.poll_seconds / POLL_SPEED_UP, (time.time() - state.fit.changed_at) / 4))
    run.save()


def scan(run: Run) -> None:
    """Go on with a full read for a moment, or start one if it is time."""
    state = run.state
    if state.sync.scan_after is None and _is_full_read_due(run):
        state.sync.scan_after = 0
    for _ in turns(run):
        if state.sync.scan_after is None:
            return
        state.sync.scan_after = _read_page(run, state.sync.scan_after, None)
        if state.sync.scan_after is None:
            state.sync.mirrored = True
            state.sync.scanned_at = time.time()
        run.save()
    if not state.sync.mirrored:
        run.report_progress(f"Reading tasks: {run.stored.tasks.totals()[0]:,} so far")
    if state.sync.scan_after is not None:
        run.again()


def reread(run: Run, ids: Sequence[int]) -> None:
    """Read a few tasks again."""
    for start in range(0, len(ids), 100):
        part = list(ids[start : start + 100])
        _absorb(run, run.studio.tasks_by_id(run.id, part), expected=part)


def forget_tasks(run: Run) -> None:
    """Empty the mirror, so that the next pass starts with a full read."""
    run.state.sync.mirrored = False
    run.state.sync.scan_after = 0
    run.state.sync.cursor = None
    run.state.fit.inputs = ""
    run.save(fit=None)
    run.stored.clear()


def _is_full_read_due(run: Run) -> bool:
    sync = run.state.sync
    waited = time.time() - sync.scanned_at
    if waited < run.context.environment.full_read_seconds:
        return False
    return FULL_READ_SHARE * waited * sync.tasks_a_second >= run.stored.tasks.totals()[0]


def _read_and_count(run: Run) -> None:
    """Read the changed tasks, then look into any difference between Label Studio's counts and ours.

    Counts are compared only if they held still around the read. If we may have missed a write of our own, nothing
    is written until they have been.
    """
    state = run.state
    for _ in range(5):
        before = _their_totals(run, 0, None)
        _read_changes(run)
        state.sync.resting_until = time.time() + REST_PER_TASK * before[0]
        gap = _gap(run, before, 0, None)
        if gap == state.sync.count_offset:
            break
        if _their_totals(run, 0, None) == before:
            _repair(run, 0, None)
            state.sync.count_offset = _gap(run, before, 0, None) if _their_totals(run, 0, None) == before else (0, 0)
            break
        if not state.publishing.unsure:
            return
    else:
        _repair(run, 0, None)
    state.publishing.unsure = False


def _follow_imports(run: Run, last: int) -> None:
    """See to what the import of the tasks beyond this id, if any, has done."""
    state = run.state
    mirror = run.stored.tasks
    state.sync.dropped = [task["id"] for task in mirror.get(state.sync.dropped).values() if imports.is_bare(task)]
    if mirror.last_id() <= last:
        return
    if not run.studio.has_our_settings:
        state.sync.dropped = (state.sync.dropped + imports.dropped(run, last))[: imports.REMEMBERED]
    if state.queue.steered and state.project.stream.overlap_cohort_percentage < 100:
        state.sync.scan_after = 0  # Label Studio has dealt every task a new overlap, without a trace


def _read_changes(run: Run) -> None:
    state = run.state
    started = run.studio.clock
    tasks, left = run.studio.tasks(run.id, SMALLEST_PAGE, since=state.sync.cursor)  # new votes wait for no turn
    more = left > 0
    _absorb(run, tasks)
    while more:
        run.report_progress(f"Reading changed tasks, now at task {tasks[-1]['id']}")
        tasks, more = _fetch(run, tasks[-1]["id"], None, state.sync.cursor)
        _absorb(run, tasks)
    state.sync.cursor = started - MARGIN


def _repair(run: Run, after: int, upto: int | None) -> None:
    """Halve a range whose counts differ until the parts that differ are short, and read those."""
    ids = run.stored.tasks.ids(after, upto)
    if len(ids) <= 200:
        position: int | None = after
        while position is not None:
            position = _read_page(run, position, upto)
        return
    run.report_progress("Looking for changes that Label Studio did not report")
    middle = ids[len(ids) // 2]
    for low, high in ((after, middle), (middle, upto)):
        if _gap(run, _their_totals(run, low, high), low, high) != (0, 0):
            _repair(run, low, high)


def _their_totals(run: Run, after: int, upto: int | None) -> tuple[int, int]:
    totals = run.studio.totals(run.id, after=after, upto=upto)
    return totals.tasks, totals.predictions


def _gap(run: Run, theirs: tuple[int, int], after: int, upto: int | None) -> tuple[int, int]:
    tasks, predictions, _ = run.stored.tasks.totals(after, upto)
    return theirs[0] - tasks, theirs[1] - predictions


def _fetch(run: Run, after: int, upto: int | None, since: datetime | None) -> tuple[list[Task], bool]:
    sync = run.state.sync
    pace = run.studio.pace
    with pace.turn():
        allowed = pace.call_seconds()
        started = time.monotonic()
        size = min(max(int(allowed * sync.tasks_a_second), SMALLEST_PAGE), PAGE)
        tasks, more = _list(run, size, after, upto, since)
        if more:
            sync.tasks_a_second = min(size / max(time.monotonic() - started, 0.001), 2 * sync.tasks_a_second)
    return tasks, more


def _list(run: Run, size: int, after: int, upto: int | None, since: datetime | None) -> tuple[list[Task], bool]:
    """The next page, and whether more may follow."""
    sync = run.state.sync
    near = after + WINDOW
    if sync.far_to_go and (upto is None or near < upto):
        tasks, _ = run.studio.tasks(run.id, size, after=after, upto=near, since=since)
        if tasks:
            return tasks, True
    tasks, left = run.studio.tasks(run.id, size, after=after, upto=upto, since=since)
    sync.far_to_go = left > WINDOW
    return tasks, left > 0


def _read_page(run: Run, after: int, upto: int | None) -> int | None:
    """Make the mirror exact from `after` on. Returns where to go on, or None once `upto` is reached."""
    tasks, more = _fetch(run, after, upto, None)
    reached = tasks[-1]["id"] if more else upto
    _absorb(run, tasks, expected=run.stored.tasks.ids(after, reached))
    return reached if more else None


def _absorb(run: Run, fresh: list[Task], expected: Sequence[int] = ()) -> None:
    """Store the tasks that differ from the mirror, and drop the `expected` ones that did not come."""
    state = run.state
    mirror = run.stored.tasks
    known = mirror.get([task["id"] for task in fresh])
    new_evidence = []
    other_changes = []
    saved = [annotation for task in fresh for annotation in keep_origins(task, known.get(task["id"]))]
    if state.sync.mirrored or state.history.added:
        state.history.date_editors(saved)
    for task in fresh:
        old = known.get(task["id"])
        if old is None or _evidence(old, state) != _evidence(task, state):
            new_evidence.append(task)
        elif old != task:
            other_changes.append(task)
    gone = sorted(set(expected) - {task["id"] for task in fresh})
    imported = sum(task["id"] not in known and is_imported(task) for task in fresh)
    if imported and state.sync.mirrored and not run.studio.has_our_settings:
        state.sync.importing_until = (
            max(state.sync.importing_until, time.time() + IMPORT_PAUSE) + IMPORT_PAUSE_PER_TASK * imported
        )
    if new_evidence or gone:
        state.fit.changed += len(new_evidence) + len(gone)
        state.fit.changed_at = time.time()
        run.touched += [task["id"] for task in new_evidence] + gone
        run.save()
    if new_evidence or gone or other_changes:
        run.check()
        state.queue.stale = True
        mirror.save(new_evidence, dirty=True)
        mirror.save(other_changes)
        mirror.remove(gone)


def _evidence(task: Task, state: State) -> Any:
    voters = named_versions(state.backend.extra_params.get("model_version"))
    predictions = [p for p in task["predictions"] if p["version"] in voters and not is_ours(p["version"])]
    return task["created_at"], task["data"], task["annotations"], predictions
