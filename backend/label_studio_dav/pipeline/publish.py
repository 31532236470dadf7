"""Make our predictions in Label Studio equal to the outcomes: at once for new votes, and gently for the rest."""

import time
from collections.abc import Iterator, Sequence
from itertools import islice

from label_studio_dav.pipeline import bulk
from label_studio_dav.pipeline.context import SLICE_SECONDS, Run
from label_studio_dav.pipeline.predictions import LABEL, SCORE, Write
from label_studio_dav.pipeline.turns import turns
from label_studio_dav.pipeline.writes import pending, with_ids, write_task
from label_studio_dav.store.mirror import UNPLANNED
from label_studio_dav.studio.results import CONSENSUS
from label_studio_dav.studio.tasks import Prediction, Task

CALLS_A_VOTE = 2
"""While votes come in, scores that have drifted get only the calls that this leaves over."""
LULL_SECONDS = 3.0
"""Once no vote has come for this long, they are all written."""
FEW_WRITES = 10
REPLACE_FROM = 200
"""From this many stale predictions on, deleting them and importing new ones is quicker than a call for each."""


def plan(run: Run) -> None:
    """Sort the tasks whose outcome or predictions have changed by how much their writes matter."""
    mirror = run.stored.tasks
    while tasks := mirror.unpublished(UNPLANNED):
        levels: dict[int, list[int]] = {}
        for task, writes in pending(run, tasks):
            levels.setdefault(max((write.level for write in writes), default=0), []).append(task["id"])
        if len(tasks) - len(levels.get(0, ())) >= FEW_WRITES and not run.state.publishing.weigh_bulk:
            run.state.publishing.weigh_bulk = True
            run.save()
        for level, ids in levels.items():
            mirror.mark(ids, unpublished=level)


def publish_tasks(run: Run, tasks: Sequence[Task]) -> None:
    """Write for a few tasks that people have just worked on, ahead of any backlog."""
    current = run.stored.tasks.get([task["id"] for task in tasks])
    run.state.publishing.allowance += CALLS_A_VOTE * sum(bool(task["annotations"]) for task in current.values())
    until = time.monotonic() + SLICE_SECONDS
    for task, writes in pending(run, with_ids(run, list(current.values()))):
        if time.monotonic() < until:
            write_task(run, task, writes)


def publish(run: Run) -> None:
    """Write for a moment: in bulk where that pays and keeps nobody waiting, and otherwise by level."""
    plan(run)
    mirror = run.stored.tasks
    for _ in turns(run):
        backlog = mirror.backlog()
        levels = [level for level in sorted(backlog, reverse=True) if level != SCORE or not _drift_waits(run)]
        if not levels:
            break
        run.report_progress(f"Writing predictions: {sum(backlog.values()):,} tasks to go")
        if levels[0] > LABEL or not _in_bulk(run, backlog, levels):
            _write_next(run, levels[0])
        plan(run)
    if backlog := mirror.backlog():
        run.again(_drift_waits(run) if list(backlog) == [SCORE] else 0)


def _drift_waits(run: Run) -> float:
    """For how many more seconds scores that have drifted must wait."""
    lull = run.state.fit.changed_at + LULL_SECONDS - time.time()
    return 0 if run.state.publishing.allowance else max(lull, 0)


def _write_next(run: Run, level: int) -> None:
    mirror = run.stored.tasks
    with run.studio.pace.turn():
        first = mirror.unpublished(level, 1)
        if any(prediction["id"] is None for task in first for prediction in task["predictions"]):
            with_ids(run, mirror.unpublished(level, 50))  # in one call for this task and the next ones
            return
        for task, writes in pending(run, first):
            write_task(run, task, writes)


def _in_bulk(run: Run, backlog: dict[int, int], levels: list[int]) -> bool:
    """Make one bulk call, if there is one to make now."""
    state = run.state
    if state.publishing.bulk_refused == state.project.label_config or not (size := bulk.import_size(run)):
        return False
    if run.studio.pace.is_quiet() and _replace(run, backlog, levels, size):
        return True
    if not state.publishing.weigh_bulk:
        return False
    missing = list(islice(_missing(run), size))
    if len(missing) < 2 or len(missing) * state.publishing.costs.single <= bulk.import_seconds(run, len(missing)):
        state.publishing.weigh_bulk = False
        return False
    bulk.import_predictions(run, missing)
    return True


def _missing(run: Run) -> Iterator[tuple[Task, Prediction]]:
    for page in run.stored.tasks.pages(level=LABEL):
        for task, writes in pending(run, page):
            yield from ((task, write.new) for write in writes if write.new and not write.old)


def _replace(run: Run, backlog: dict[int, int], levels: list[int], size: int) -> bool:
    """Delete some stale predictions, to be imported afresh, if there are many and an import has room for them."""
    mirror = run.stored.tasks
    costs = run.state.publishing.costs
    total = sum(backlog.values())
    if total < REPLACE_FROM or total * costs.single < 2 * bulk.import_seconds(run, total):
        return False
    if total - sum(mirror.backlog(with_predictions=True).values()) >= size:
        return False
    for level in levels:
        found = pending(run, mirror.unpublished(level, 2 * bulk.DELETE_TASKS, with_predictions=True))
        if stale := [task for task, writes in found if _is_replaceable(task, writes)]:
            bulk.delete_predictions(run, stale)
            run.state.publishing.weigh_bulk = True
            return True
    return False


def _is_replaceable(task: Task, writes: list[Write]) -> bool:
    """Whether the task has only a stale consensus, which no editor and no annotation can have begun from."""
    return (
        task["is_labeled"]
        and any(write.old for write in writes)
        and all(prediction["version"].startswith(CONSENSUS) for prediction in task["predictions"])
        and not any(annotation["began_from"] for annotation in task["annotations"])
    )
