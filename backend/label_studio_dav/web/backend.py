"""What we answer to Label Studio, whichever server carries it. Nothing here fits or downloads."""

import re
import threading
from typing import Any

from label_studio_dav.admin.checks import SetupCheck
from label_studio_dav.errors import InputError
from label_studio_dav.jobs.scheduler import Scheduler
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.options import checked_settings
from label_studio_dav.studio.results import PREFILL, PREFILL_ONCE

TRAIN_ACTION = "START_TRAINING"
EVENTS = (
    "ANNOTATION_CREATED",
    "ANNOTATIONS_CREATED",
    "ANNOTATION_UPDATED",
    "ANNOTATIONS_DELETED",
    "TASKS_CREATED",
    "TASKS_DELETED",
    "PROJECT_UPDATED",
)
"""The webhook actions that can change a consensus. Any other is taken as a hint too."""
_REMEMBERED_OFFERS = 1000


class Backend:
    """The ML backend protocol. Methods raise `InputError` for a request that Label Studio would not send."""

    def __init__(self, context: Context, scheduler: Scheduler) -> None:
        self._store = context.store
        self._scheduler = scheduler
        self._offered: dict[tuple[int, str], None] = {}
        self._offering = threading.Lock()
        self._names = SetupCheck(context)

    def setup(self, project: Any, label_config: Any, extra_params: Any) -> str:
        """Validate settings, which may never be saved, and return the version that the labelling stream may show."""
        number = project_id(project)
        if not isinstance(label_config, str | None):
            raise InputError("`schema` must be the labelling config, as text.")
        try:
            checked_settings(extra_params, label_config or "<View/>")
            self._names.check(number, label_config or "<View/>", extra_params)
        except InputError as error:
            self._scheduler.refused_settings(number, extra_params, str(error))
            raise
        self._scheduler.saw_settings(number, extra_params)
        return PREFILL

    def predict(self, project: Any, tasks: Any) -> list[Any]:
        """One entry a task: its stored prefill, or an empty list, after which Label Studio asks again next time."""
        if not (isinstance(tasks, list) and all(isinstance(task, dict) for task in tasks)):
            raise InputError("`tasks` must be a list of tasks.")
        ids = [task["id"] for task in tasks if _is_id(task.get("id"))]
        stored = self._store.project(project_id(project)).outcomes.prefills(ids)
        return [self._prefill(task, stored.get(task["id"]) if _is_id(task.get("id")) else None) for task in tasks]

    def event(self, action: Any, project: Any) -> None:
        """Take a webhook as a hint to read. One that names no project is a hint for all."""
        if project is None:
            self._scheduler.changed(None)
        elif action == TRAIN_ACTION:
            self._scheduler.retrain(project_id(project))
        else:
            self._scheduler.changed(project_id(project))

    def _prefill(self, task: dict[str, Any], stored: Any) -> Any:
        """Only a task's first annotator gets it, so that every further vote is blind."""
        if not (stored and stored["prefill"]) or task.get("created_at", stored["created_at"]) != stored["created_at"]:
            return []
        if any(not annotation.get("was_cancelled") for annotation in _listed(task, "annotations")):
            return []  # these are fresher than our mirror
        if task.get("overlap", 1) in (0, 1):
            return {**stored["prefill"], "model_version": PREFILL}
        if any(prediction.get("model_version") == PREFILL_ONCE for prediction in _listed(task, "predictions")):
            return []
        with self._offering:  # two people may ask before Label Studio has stored the first one's prefill
            if (key := (task["id"], stored["created_at"])) in self._offered:
                return []
            self._offered[key] = None
            if len(self._offered) > _REMEMBERED_OFFERS:
                del self._offered[next(iter(self._offered))]
        return {**stored["prefill"], "model_version": PREFILL_ONCE}


def project_id(project: Any) -> int:
    """The id in `"2.1798907673"`, as `/setup` and `/predict` name a project, or in a webhook's project object."""
    named = project.get("id") if isinstance(project, dict) else project
    if match := re.fullmatch(r"([0-9]{1,15})(\.[0-9]*)?", str(named)):
        return int(match[1])
    raise InputError("`project` must be a Label Studio project or its id.")


def _is_id(value: Any) -> bool:
    return isinstance(value, int) and 0 <= value < 2**63


def _listed(task: dict[str, Any], name: str) -> list[dict[str, Any]]:
    entries = task.get(name)
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []
