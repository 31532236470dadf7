"""Refuse settings that are valid, but name something that the project does not have."""

import difflib
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from label_studio_dav.answers.kind import field_value
from label_studio_dav.errors import InputError
from label_studio_dav.pipeline.backend import read_models
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.state import State
from label_studio_dav.settings import extra_parameters, named_versions
from label_studio_dav.store import ProjectStore
from label_studio_dav.studio.client import TIMEOUT, Studio, StudioError
from label_studio_dav.studio.config import parse_config
from label_studio_dav.studio.results import is_ours, item_name

SETUP_TIMEOUT = 1.2
"""Label Studio gives `/setup` three seconds."""
SAMPLED_TASKS = 100
"""Label Studio counts only the outermost keys of task data. Those within are looked for in so many tasks."""
_NAMING = ("fields", "leave_out", "model_version")


class SetupCheck:
    """`check_names` for `/setup`. An annotator waits for most such calls, but those carry settings that we know."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._passed: dict[int, dict[str, Any]] = {}

    def check(self, project: int, label_config: str, extra_params: Any) -> None:
        """Look for the names that are new. If Label Studio is too slow to say, they pass, and `status` will tell."""
        wanted = extra_parameters(extra_params)
        if any(map(wanted.get, _NAMING)) and wanted != self._passed.get(project):
            saved = State.load(self._context.store.project(project)).backend.extra_params
            with suppress(StudioError):
                check_names(self._context, project, label_config, wanted, saved, SETUP_TIMEOUT)
            self._passed[project] = wanted


def check_names(
    context: Context,
    project: int,
    label_config: str,
    wanted: Mapping[str, Any],
    saved: Mapping[str, Any],
    timeout: float = TIMEOUT,
) -> None:
    """Raise `InputError` if valid extra parameters newly name a field, control or model version that is not there."""

    def added(setting: str) -> list[str]:
        return [name for name in wanted.get(setting) or () if name not in (saved.get(setting) or ())]

    if names := added("leave_out"):
        _check_left_out(context.store.project(project), label_config, names)
    if fields := added("fields"):
        _check_fields(context.studio, project, fields, timeout)
    known = named_versions(saved.get("model_version"))
    if named := [version for version in named_versions(wanted.get("model_version")) if version not in known]:
        versions = [each for each in read_models(context.studio, project, timeout).versions if not is_ours(each)]
        for version in set(named) - set(versions):
            advice = _suggestion(version, versions) or "Import that model's predictions first."
            raise InputError(f"model_version cannot be {version[:60]!r}: no prediction has that version. {advice}")


def _check_left_out(stored: ProjectStore, label_config: str, names: list[str]) -> None:
    controls = list(parse_config(label_config).controls)
    unknown = set(names) - {*controls, "relation"}
    if not (unknown and State.load(stored).sync.mirrored):
        return
    for page in stored.tasks.pages():
        unknown -= {item_name(item) for task in page for each in task["annotations"] for item in each["result"]}
        if not unknown:
            return
    name = min(unknown)
    advice = _suggestion(name, controls)
    raise InputError(f"leave_out cannot name {name[:60]!r}, which no control or annotation has. {advice}".strip())


def _check_fields(studio: Studio, project: int, fields: list[str], timeout: float) -> None:
    columns = list(studio.call("GET", f"projects/{project}/summary/", timeout=timeout)["all_data_columns"] or ())
    if not (unknown := [key for key in fields if key not in columns]):
        return
    query: dict[str, Any] = {"project": project, "page_size": SAMPLED_TASKS, "include": "data", "resolve_uri": "false"}
    sample = [task["data"] for task in studio.call("GET", "tasks/", timeout=timeout, **query)["tasks"]]
    for key in unknown if sample else ():
        outermost = re.split(r"[.\[]", key)[0]
        only_later = outermost in columns and not any(outermost in data for data in sample)
        if not only_later and all(field_value(data, key) is None for data in sample):
            raise InputError(f"fields cannot name {key[:60]!r}, which no task has. {_suggestion(key, columns)}".strip())


def _suggestion(name: str, known: list[str]) -> str:
    closest = difflib.get_close_matches(name, known, n=10, cutoff=0)
    return f"The project has {', '.join(repr(each[:60]) for each in closest)}." if closest else ""
