"""One change to our ML backend in a project: read what it has, check what it should have, and save that."""

import json
from collections.abc import Mapping
from typing import Any

from label_studio_dav.admin.checks import check_names
from label_studio_dav.admin.doctor import UNREACHABLE
from label_studio_dav.errors import DavError
from label_studio_dav.pipeline.backend import Save, latest_parameters, read_models, saved_values, workable
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.options import checked_settings
from label_studio_dav.pipeline.state import State
from label_studio_dav.reports.health import record_refusal
from label_studio_dav.settings import ProjectSettings, extra_parameters
from label_studio_dav.studio.client import StudioError
from label_studio_dav.studio.results import PREFILL


class BackendSettings:
    """A project's settings as Label Studio has them now.

    Attributes:
        backend: Ours, if the project has one.
        url: Its address.
    """

    def __init__(self, context: Context, project: int) -> None:
        self._context = context
        self._stored = context.store.project(project)
        self._state = State.load(self._stored)
        self._project = context.studio.project(project)
        self._last = Save.load(self._stored, self._project["created_at"])
        self.backend = next(filter(context.is_ours, read_models(context.studio, project).backends), None)
        values = self.backend or {"url": "", "extra_params": None}
        if self.backend and self._last.was_undone(self.backend, self._state):
            values = self._last.written
        self.url: str = values["url"]
        self._saved = values["extra_params"]

    def restore(self, changes: Mapping[str, Any]) -> list[str]:
        """Start from the settings of the project's earlier backend, where they still work. Returns notes on that.

        Those that are among the `changes` are left behind.
        """
        is_same = self._state.project.created_at == self._project["created_at"]
        earlier = latest_parameters(self._stored, self._state) if is_same else {}
        earlier = {name: value for name, value in earlier.items() if name not in changes}
        self._saved = kept = workable(earlier, lambda parameters: self._check(parameters, {}))
        notes = [f"Its earlier settings apply again: {', '.join(kept)}."] if kept else []
        if dropped := [name for name in earlier if name not in kept]:
            notes.append(f"These no longer fit the project, and are back at their defaults: {', '.join(dropped)}.")
        return notes

    def changed(self, changes: Mapping[str, Any]) -> str:
        """The extra parameters after some changes, as JSON text, which is what the Model page can show and edit."""
        saved = extra_parameters(self._saved)
        merged = {name: value for name, value in {**saved, **changes}.items() if value is not None}
        if unknown := [name for name in changes if name not in (*saved, *merged, *ProjectSettings.model_fields)]:
            merged[unknown[0]] = None
        self._check(merged, saved)
        return json.dumps(merged)

    def save(self, url: str, extra_params: str) -> None:
        """Write them, adding the backend if need be, and have the worker read them back."""
        project = self._stored.id
        written = {"url": url, "extra_params": extra_params}
        replaced = self._last.replaced if self._last.is_watched(self._state) else []
        try:
            if self.backend is None:
                self._add(written)
            else:
                self._keep_backend(self.backend["id"])
                self._context.studio.call("PATCH", f"ml/{self.backend['id']}", {"project": project, **written})
                replaced = [*replaced, saved_values(self.backend)]
        except StudioError as error:
            raise DavError(str(UNREACHABLE)) if error.status == 400 else error from None
        replaced = [values for values in replaced if values != written]
        save = Save(created_at=self._last.created_at, written=written, replaced=replaced, deleted=self._last.deleted)
        save.store(self._stored)
        record_refusal(self._stored, None)
        self._context.store.request([(project, "settings")])

    def _add(self, values: dict[str, str]) -> None:
        studio = self._context.studio
        project = self._stored.id
        try:
            # The title is the version that `/setup` returns, or the Data Manager would show no prediction scores.
            studio.call("POST", "ml/", {"project": project, "title": PREFILL, **values})
        except StudioError as error:
            # Its guard on webhooks stops Label Studio after it has saved the backend, and before it selects it.
            if error.status != 403 or not any(map(self._context.is_ours, read_models(studio, project).backends)):
                raise
            if self._project["show_collab_predictions"] and not self._project["model_version"]:
                studio.call("PATCH", f"projects/{project}/", {"model_version": PREFILL})

    def _keep_backend(self, backend: int) -> None:
        """Call off the deletion of a backend that an unfinished `disconnect` has left."""
        if backend in self._last.deleted:
            self._last.deleted.remove(backend)
            self._last.store(self._stored)

    def _check(self, parameters: dict[str, Any], saved: dict[str, Any]) -> None:
        checked_settings(parameters, self._project["label_config"])
        check_names(self._context, self._stored.id, self._project["label_config"], parameters, saved)
