"""Write predictions one call at a time. Each such call holds Label Studio's write lock for a few milliseconds."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from label_studio_dav.pipeline.context import Run
from label_studio_dav.pipeline.predictions import Write, writes_for
from label_studio_dav.pipeline.sync import reread
from label_studio_dav.studio.client import StudioError
from label_studio_dav.studio.tasks import Prediction, Task


def pending(run: Run, tasks: Sequence[Task]) -> list[tuple[Task, list[Write]]]:
    """Each task with the writes that its outcome calls for."""
    outcomes = run.stored.outcomes.get([task["id"] for task in tasks])
    config = run.state.config
    return [(task, writes_for(task, outcomes.get(task["id"]), config)) for task in tasks]


def with_ids(run: Run, tasks: Sequence[Task]) -> list[Task]:
    """The tasks, read again where a bulk import has left us without a prediction's id."""
    if unread := [task["id"] for task in tasks if any(p["id"] is None for p in task["predictions"])]:
        reread(run, unread)
        return list(run.stored.tasks.get([task["id"] for task in tasks]).values())
    return list(tasks)


def request_body(task: Task, prediction: Prediction) -> dict[str, Any]:
    """A prediction as Label Studio takes it."""
    fields = {"model_version": prediction["version"], "score": prediction["score"], "result": prediction["result"]}
    return {"task": task["id"], **fields}


@contextmanager
def writing(run: Run) -> Iterator[None]:
    """Until the mirror has what Label Studio took, the next pass must find out before it writes."""
    publishing = run.state.publishing
    publishing.unsure = True
    publishing.writes += 1
    publishing.allowance = max(publishing.allowance - 1, 0)
    run.save()
    yield
    publishing.unsure = False


def write_task(run: Run, task: Task, writes: Sequence[Write]) -> bool:
    """Send a task's writes, and keep `task` and the mirror in step. False if Label Studio refused one."""
    mirror = run.stored.tasks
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
        return False
    mirror.mark([task["id"]], unpublished=0)
    return True


def _send(run: Run, task: Task, write: Write) -> None:
    old = write.old
    new = write.new
    path = "predictions/" if old is None else f"predictions/{old['id']}/"
    method = "DELETE" if new is None else "POST" if old is None else "PATCH"
    started = time.monotonic()
    with writing(run):
        reply = run.studio.call(method, path, new and request_body(task, new))
        kept = [prediction for prediction in task["predictions"] if prediction is not old]
        if new is not None:
            kept.append(new | {"id": reply["id"]})
        task["predictions"] = sorted(kept, key=lambda prediction: prediction["id"] or 0)
        run.stored.tasks.save([task])
    costs = run.state.publishing.costs
    costs.single += 0.1 * (time.monotonic() - started - costs.single)
