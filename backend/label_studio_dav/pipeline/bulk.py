"""Write and delete many predictions in one call, without holding Label Studio's write lock for long.

An import holds the lock while it inserts its rows, and then for a moment for each thousand tasks that it recounts.
Label Studio as it comes recounts the whole project, which keeps it busy for seconds, so such an import waits until
nobody is working. A delete holds the lock throughout, so it takes few tasks at a time. The route that deletes
a whole version cannot be cut up, and is not used.
"""

import json
import time
from collections.abc import Sequence

from label_studio_dav.pipeline.context import Run
from label_studio_dav.pipeline.predictions import Write
from label_studio_dav.pipeline.sync import reread
from label_studio_dav.pipeline.writes import request_body, write_task, writing
from label_studio_dav.studio.results import is_ours
from label_studio_dav.studio.tasks import Prediction, Task

IMPORT_ROWS = 10_000
IMPORT_BYTES = 5_000_000
DELETE_TASKS = 40


def import_size(run: Run) -> int:
    """How many rows an import may have now. 0 if even the smallest would keep people waiting."""
    pace = run.studio.pace
    spare = pace.call_seconds() - import_seconds(run, 0)
    if spare > pace.call_seconds() / 2:
        return min(int(spare / run.state.publishing.costs.bulk_per_row), IMPORT_ROWS)
    return IMPORT_ROWS if pace.is_quiet() else 0


def import_seconds(run: Run, rows: int) -> float:
    """How long an import should take."""
    return run.state.publishing.costs.bulk_per_task * _recounted(run) + run.state.publishing.costs.bulk_per_row * rows


def import_predictions(run: Run, missing: Sequence[tuple[Task, Prediction]]) -> None:
    """Create the first of these predictions, as many as fit in one call."""
    rows = []
    size = 0
    for task, prediction in missing:
        rows.append(request_body(task, prediction))
        if (size := size + len(json.dumps(rows[-1]))) > IMPORT_BYTES:
            break
    sent = missing[: len(rows)]
    publishing = run.state.publishing
    with run.studio.pace.turn(), writing(run):
        expected = import_seconds(run, len(rows))
        started = time.monotonic()
        path = f"projects/{run.id}/import/predictions"
        created = run.studio.call("POST", path, rows, timeout=30 + 20 * expected)["created"]
        _learn_cost(run, len(rows), time.monotonic() - started)
        if created == len(rows):
            for task, prediction in sent:
                task["predictions"].append(prediction)
            run.stored.tasks.save([task for task, _ in sent])
    if created != len(rows):
        # The bulk route silently drops what its validator dislikes, such as nested choices; single calls take them.
        publishing.bulk_refused = run.state.project.label_config
        reread(run, [task["id"] for task, _ in sent])


def has_only_ours(task: Task) -> bool:
    """Whether the task has predictions, and none of another model."""
    return bool(task["predictions"]) and all(is_ours(prediction["version"]) for prediction in task["predictions"])


def delete_predictions(run: Run, tasks: Sequence[Task]) -> None:
    """Delete every prediction of the first few of these tasks, which have only ours.

    The route knows no versions. So the tasks are read again first, and Label Studio passes over any whose number of
    predictions has changed even since then.
    """
    each = len(tasks[0]["predictions"])
    most = DELETE_TASKS if run.studio.pace.is_quiet() else DELETE_TASKS // 3
    ids = [task["id"] for task in tasks if len(task["predictions"]) == each][: max(most // each, 1)]
    with run.studio.pace.turn():
        reread(run, ids)
        fresh = run.stored.tasks.get(ids).values()
        chosen = [task for task in fresh if has_only_ours(task) and len(task["predictions"]) == each]
        with writing(run):
            deleted = run.studio.delete_predictions(run.id, [task["id"] for task in chosen], each)
            if deleted == each * len(chosen):
                run.stored.tasks.save([task | {"predictions": []} for task in chosen])
                return
            reread(run, ids)
    # Its counter is off for some, as when two people's writes have crossed.
    for task in run.stored.tasks.get([task["id"] for task in chosen]).values():
        delete_singly(run, task)


def delete_singly(run: Run, task: Task) -> None:
    """Delete our predictions of a task by their ids."""
    ours = [prediction for prediction in task["predictions"] if is_ours(prediction["version"])]
    with run.studio.pace.turn():
        write_task(run, task, [Write(0, prediction, None) for prediction in ours])


def _recounted(run: Run) -> int:
    return 0 if run.studio.has_our_settings else run.stored.tasks.totals()[0]


def _learn_cost(run: Run, rows: int, seconds: float) -> None:
    """Put the time down to the rows, or to the recount. That may turn out to be free, as on a server with workers."""
    costs = run.state.publishing.costs
    recounted = _recounted(run)
    per_row = costs.bulk_per_row
    if recounted:
        costs.bulk_per_task = max(seconds - per_row * rows, 0) / recounted
    if rows >= 100 and not (recounted and costs.bulk_per_task):
        costs.bulk_per_row = (per_row + seconds / rows) / 2
