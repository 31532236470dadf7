"""Delete our predictions from a project that is being disconnected, while people may be working in it."""

import time

from label_studio_dav.pipeline import bulk, sync
from label_studio_dav.pipeline.context import Run
from label_studio_dav.pipeline.turns import turns
from label_studio_dav.pipeline.writes import with_ids
from label_studio_dav.studio.results import PREFILL, is_ours
from label_studio_dav.studio.tasks import Task

PATIENCE = 300.0
"""Seconds that somebody has to submit a task that they opened prefilled. Once the prefill is gone, Submit fails."""


def withdraw(run: Run) -> bool:
    """Delete for a moment. True once none of our predictions is left."""
    publishing = run.state.publishing
    publishing.withdrawn_at = publishing.withdrawn_at or time.time()
    counts = run.studio.call("GET", f"projects/{run.id}/model-versions/") or {}
    if not any(count and is_ours(version) for version, count in counts.items()):  # the selected one is always listed
        _deselect(run)
        publishing.withdrawn_at = None
        return True
    sync.read_tasks(run)
    if not run.state.sync.mirrored:
        return False
    tasks = _holders(run)
    if not tasks:  # the mirror has missed some, and Label Studio's counters do not show where
        run.state.sync.scan_after = run.state.sync.scan_after or 0
        sync.scan(run)
        return False
    free = [task for task in tasks if not _may_be_open(task)]
    if not free and time.time() < publishing.withdrawn_at + PATIENCE and not run.studio.pace.is_quiet():
        run.report_progress(f"Waiting for people to submit the tasks that they opened prefilled: {len(tasks):,} to go")
        time.sleep(1)
        return False
    left = [task["id"] for task in free or tasks]
    for _ in turns(run):
        run.report_progress(f"Deleting our predictions: {run.stored.tasks.totals()[1]:,} are in the project")
        front = _ours_in(run, left[: bulk.DELETE_TASKS])
        left = [task["id"] for task in front] + left[bulk.DELETE_TASKS :]
        if not left:
            break
        if alone := [task for task in front if bulk.has_only_ours(task)]:
            bulk.delete_predictions(run, alone)
        else:
            for task in with_ids(run, front)[:1]:
                bulk.delete_singly(run, task)
    return False


def _has_ours(task: Task) -> bool:
    return any(is_ours(prediction["version"]) for prediction in task["predictions"])


def _ours_in(run: Run, ids: list[int]) -> list[Task]:
    return list(filter(_has_ours, run.stored.tasks.get(ids).values()))


def _holders(run: Run) -> list[Task]:
    """Tasks with predictions of ours: enough for a slice, with those that may be open besides."""
    found: list[Task] = []
    for page in run.stored.tasks.pages(with_predictions=True):
        found += filter(_has_ours, page)
        if not all(map(_may_be_open, found)):
            break
    return found


def _may_be_open(task: Task) -> bool:
    """Whether the stream has served the task with our prefill, and nothing has come back."""
    return not task["annotations"] and any(
        prediction["version"].startswith(PREFILL) for prediction in task["predictions"]
    )


def _deselect(run: Run) -> None:
    """Deleting a version, by now an empty one, is what makes Label Studio forget that it was selected."""
    selected = run.studio.project(run.id)["model_version"]
    if selected and is_ours(selected):
        run.studio.call("DELETE", f"projects/{run.id}/model-versions/", {"model_version": selected})
