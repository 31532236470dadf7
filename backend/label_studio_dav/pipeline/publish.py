"""Make our predictions in Label Studio equal to the outcomes, with as few seconds of its time as we can."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from label_studio_dav.pipeline.context import SLICE_SECONDS, Run
from label_studio_dav.pipeline.predictions import LABEL, LEVELS, Write, writes_for
from label_studio_dav.pipeline.sync import reread
from label_studio_dav.store.mirror import UNPLANNED
from label_studio_dav.studio.client import BULK_TIMEOUT, StudioError
from label_studio_dav.studio.results import PREFILL
from label_studio_dav.studio.tasks import Prediction, Task, is_imported

BULK_ROWS = 50_000


def plan(run: Run) -> None:
    """Sort the tasks whose outcome or predictions have changed by how much their writes matter."""
    mirror = run.stored.tasks
    while tasks := mirror.unpublished(UNPLANNED):
        levels: dict[int, list[int]] = {}
        for task, writes in _pending(run, tasks):
            levels.setdefault(_level(writes), []).append(task["id"])
        if len(tasks) - len(levels.get(0, ())) >= 10 and not run.state.publishing.weigh_bulk:
            run.state.publishing.weigh_bulk = True
            run.save()
        for level, ids in levels.items():
            mirror.mark(ids, unpublished=level)


def publish_tasks(run: Run, tasks: Sequence[Task]) -> None:
    """Write for a few tasks that people have just worked on, ahead of any backlog."""
    current = run.stored.tasks.get([task["id"] for task in tasks if not is_imported(task)])
    _write_singly(run, list(current.values()), time.time() + SLICE_SECONDS)


def publish(run: Run) -> None:
    """Write for a moment: in bulk if that pays, then by level."""
    restore_selection(run)
    plan(run)
    mirror, state = run.stored.tasks, run.state
    if not (backlog := mirror.backlog()):
        return
    until = time.time() + SLICE_SECONDS
    if state.publishing.weigh_bulk and state.publishing.bulk_refused != state.project.label_config:
        state.publishing.weigh_bulk = _publish_in_bulk(run)
    for level in LEVELS:
        while time.time() < until and (tasks := mirror.unpublished(level, 25)):
            run.tell(f"Writing predictions: {sum(backlog.values()):,} tasks to go")
            _write_singly(run, tasks, until)
    if mirror.backlog():
        run.again()


def delete_version(run: Run, version: str) -> None:
    """Delete all predictions of one version. That ends prefill in Label Studio, so the selection is put back."""
    state = run.state
    if state.project.model_version and state.project.model_version != version:
        state.publishing.restore_version = state.project.model_version
    with _writing(run):
        run.studio.call(
            "DELETE", f"projects/{run.id}/model-versions/", {"model_version": version}, timeout=BULK_TIMEOUT
        )
    state.project.model_version = run.studio.project(run.id)["model_version"]
    restore_selection(run)


def restore_selection(run: Run) -> None:
    """Select again the model that `delete_version` made Label Studio forget, also after a crash in between."""
    state = run.state
    if state.publishing.restore_version and not state.project.model_version:
        try:
            run.studio.call("PATCH", f"projects/{run.id}/", {"model_version": state.publishing.restore_version})
        except StudioError as error:
            if error.status != 400:  # else that model has gone meanwhile
                raise
        state.project.model_version, state.publishing.restore_version = state.publishing.restore_version, None
    elif state.publishing.restore_version and not state.health.failures:  # a call that timed out may clear it yet
        state.publishing.restore_version = None


def _level(writes: list[Write]) -> int:
    return max((write.level for write in writes), default=0)


def _pending(run: Run, tasks: list[Task]) -> list[tuple[Task, list[Write]]]:
    outcomes, config = run.stored.outcomes.get([task["id"] for task in tasks]), run.state.config
    return [(task, writes_for(task, outcomes.get(task["id"]), config)) for task in tasks]


def _body(task: Task, prediction: Prediction) -> dict[str, Any]:
    fields = {"model_version": prediction["version"], "score": prediction["score"], "result": prediction["result"]}
    return {"task": task["id"], **fields}


@contextmanager
def _writing(run: Run) -> Iterator[None]:
    """Until the mirror has what Label Studio took, the next pass must find out before it writes."""
    run.state.publishing.unsure = True
    run.state.publishing.writes += 1
    run.save()
    yield
    run.state.publishing.unsure = False


def _write_singly(run: Run, tasks: list[Task], until: float) -> None:
    mirror = run.stored.tasks
    if unread := [task["id"] for task in tasks if any(p["id"] is None for p in task["predictions"])]:
        reread(run, unread)
        tasks = list(mirror.get([task["id"] for task in tasks]).values())
    for task, writes in _pending(run, tasks):
        if time.time() >= until:
            break
        try:
            for write in writes:
                _send(run, task, write)
        except StudioError as error:
            if error.status not in (400, 404):
                raise
            reread(run, [task["id"]])  # the task or the prediction has probably gone
            if mirror.get([task["id"]]).get(task["id"]) == task:
                mirror.mark([task["id"]], unpublished=0)
                message = f"Label Studio refused our prediction for task {task['id']}. {error}"
                run.stored.put(rejected={"message": message, "fits": run.state.fit.count})
        else:
            mirror.mark([task["id"]], unpublished=0)


def _send(run: Run, task: Task, write: Write) -> None:
    old, new, costs, started = write.old, write.new, run.state.publishing.costs, time.time()
    path = "predictions/" if old is None else f"predictions/{old['id']}/"
    method = "DELETE" if new is None else "POST" if old is None else "PATCH"
    with _writing(run):
        reply = run.studio.call(method, path, new and _body(task, new))
        kept = [prediction for prediction in task["predictions"] if prediction is not old]
        if new is not None:
            kept.append(new | {"id": reply["id"]})
        task["predictions"] = sorted(kept, key=lambda prediction: prediction["id"] or 0)
        run.stored.tasks.save([task])
    costs.single = _blend(costs.single, time.time() - started, 0.1)


def _bulk_seconds(run: Run, rows: int) -> float:
    costs = run.state.publishing.costs
    return costs.bulk_per_task * run.stored.tasks.totals()[0] + costs.bulk_per_row * rows


def _publish_in_bulk(run: Run) -> bool:
    """Import the missing predictions in one call, after deleting any version that is far cheaper to write afresh.

    Returns whether more may be waiting for another such call.
    """
    costs, mirror = run.state.publishing.costs, run.stored.tasks
    pending = _pending(run, [task for level in LEVELS for task in mirror.unpublished(level, BULK_ROWS)])
    stale = Counter(write.old["version"] for _, writes in pending for write in writes if write.old)
    dear = {
        version: count
        for version, count in stale.items()
        if not version.startswith(PREFILL) and count * costs.single > 30
    }
    stored = run.studio.call("GET", f"projects/{run.id}/model-versions/") if dear else {}
    for version, count in dear.items():
        total = stored.get(version, count)
        if count * costs.single > 2 * (total * costs.delete_per_row + _bulk_seconds(run, total)):
            _drop_version(run, version, total)
            pending = _pending(run, mirror.unpublished(LABEL, BULK_ROWS))
    missing = [(task, write.new) for task, writes in pending for write in writes if write.new and not write.old]
    if len(missing) * costs.single <= _bulk_seconds(run, len(missing)) or len(missing) < 2:
        return False
    _import(run, missing)
    return True


def _drop_version(run: Run, version: str, count: int) -> None:
    run.tell(f"Replacing {count:,} predictions")
    started, costs = time.time(), run.state.publishing.costs
    delete_version(run, version)
    costs.delete_per_row = _blend(costs.delete_per_row, (time.time() - started) / count, 0.5)
    for page in run.stored.tasks.pages():
        touched = [task for task in page if any(p["version"] == version for p in task["predictions"])]
        for task in touched:
            task["predictions"] = [p for p in task["predictions"] if p["version"] != version]
        run.stored.tasks.save(touched)
    plan(run)


def _import(run: Run, missing: list[tuple[Task, Prediction]]) -> None:
    run.tell(f"Writing {len(missing):,} predictions")
    state, expected, started = run.state, _bulk_seconds(run, len(missing)), time.time()
    rows = [_body(task, prediction) for task, prediction in missing]
    with _writing(run):
        timeout = 30 + 20 * expected
        created = run.studio.call("POST", f"projects/{run.id}/import/predictions", rows, timeout=timeout)["created"]
        if created == len(rows):
            for task, prediction in missing:
                task["predictions"].append(prediction)
            run.stored.tasks.save([task for task, _ in missing])
    ratio = _blend(1, (time.time() - started) / expected, 0.5)
    state.publishing.costs.bulk_per_task *= ratio
    state.publishing.costs.bulk_per_row *= ratio
    if created != len(rows):
        # The bulk route silently drops what its validator dislikes, such as nested choices; single calls take them.
        state.publishing.bulk_refused = state.project.label_config
        reread(run, [task["id"] for task, _ in missing])
    plan(run)


def _blend(average: float, measured: float, weight: float) -> float:
    return (1 - weight) * average + weight * measured
