"""Set a project's overlap, which the pages of Label Studio Community cannot, and put it back on a disconnect."""

import json
import time

from label_studio_dav.errors import InputError
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.state import State
from label_studio_dav.store import ProjectStore
from label_studio_dav.studio.client import BULK_TIMEOUT, Studio

MAX_OVERLAP = 100


def latest_overlap(stored: ProjectStore, state: State) -> int:
    """The project's overlap, counting a change of ours that the worker has yet to read."""
    change = stored.get("overlap_change")
    is_unread = change and change["at"] > (state.sync.synced_at or 0)
    return int(change["ours"]) if is_unread else state.project.overlap


def check_overlap(context: Context, project: int, overlap: int) -> None:
    """Raise `InputError` unless the change is one that `restore_overlap` could undo."""
    if not 1 <= overlap <= MAX_OVERLAP:
        raise InputError(f"The overlap must be a whole number from 1 to {MAX_OVERLAP}.")
    found = context.studio.project(project)
    stored = context.store.project(project)
    now = found["maximum_annotations"]
    if overlap == now:
        return
    if State.load(stored).queue.steered:
        owns = stored.own_overlaps.get()
        is_uneven = any(owns.get(task.id, task).overlap != now for task in stored.tasks.queue())
    else:
        is_uneven = _has_other_overlaps(context.studio, project, now)
    if is_uneven or found["overlap_cohort_percentage"] < 100:
        raise InputError(
            "Some of this project's tasks have an overlap of their own, which Label Studio would overwrite for good. "
            "Leave the overlap as it is, or steer, which gives each task its own back."
        )


def set_overlap(context: Context, project: int, overlap: int) -> None:
    """Have so many people label each task, after `check_overlap`. Label Studio reopens those that have had fewer."""
    found = context.studio.project(project)
    stored = context.store.project(project)
    now = found["maximum_annotations"]
    earlier = stored.get("overlap_change") or {}
    if overlap == now:
        return
    is_ours = earlier.get("created_at") == found["created_at"] and earlier["ours"] == now
    own = earlier["own"] if is_ours else now
    stored.put(overlap_change={"created_at": found["created_at"], "own": own, "ours": overlap, "at": time.time()})
    try:
        _send(context.studio, project, overlap)
    except Exception:
        if context.studio.project(project)["maximum_annotations"] == now:
            stored.put(overlap_change=earlier or None)
        raise
    context.store.request([(project, "settings")])


def restore_overlap(context: Context, project: int) -> None:
    """Give the project the overlap that it had before ours, unless somebody has set another since."""
    stored = context.store.project(project)
    if change := stored.get("overlap_change"):
        found = context.studio.project(project)
        if (found["created_at"], found["maximum_annotations"]) == (change["created_at"], change["ours"]):
            _send(context.studio, project, change["own"])
        stored.put(overlap_change=None)


def _send(studio: Studio, project: int, overlap: int) -> None:
    studio.call("PATCH", f"projects/{project}/", {"maximum_annotations": overlap}, timeout=BULK_TIMEOUT)


def _has_other_overlaps(studio: Studio, project: int, overlap: int) -> bool:
    other = {"filter": "filter:tasks:overlap", "operator": "not_equal", "type": "Number", "value": overlap}
    query = json.dumps({"filters": {"conjunction": "and", "items": [other]}})
    return bool(studio.call("GET", "tasks/", project=project, query=query, include="id", page_size=1)["total"])
