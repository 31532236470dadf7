"""Our ML backend's row in Label Studio, which holds the project's settings.

Label Studio saves the whole row after each health check, and checks whenever somebody opens a task. A check that began
before a change of ours can so put the old settings back, or a deleted row. We therefore keep our latest `Save`, read
it back, and make it again if it was undone. For the same reason, we never read the row through `GET ml/`, which checks.
"""

import json
import logging
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from label_studio_dav.errors import DavError, InputError
from label_studio_dav.pipeline.context import Context, Run
from label_studio_dav.pipeline.options import checked_settings
from label_studio_dav.pipeline.state import State, digest
from label_studio_dav.settings import extra_parameters
from label_studio_dav.store import ProjectStore
from label_studio_dav.studio.client import TIMEOUT, Studio, StudioError

WATCH_SECONDS = 10.0
"""How long after a save the old values are taken for a health check's doing. One takes 6 s at most."""

log = logging.getLogger(__name__)


class Models(NamedTuple):
    """A project's ML backends, oldest first, and the model versions that its predictions have."""

    backends: list[dict[str, Any]]
    versions: list[str]


class Save(BaseModel):
    """What we last did to the backend of the project that was `created_at`.

    Attributes:
        written: The `url` and `extra_params` that it was given.
        replaced: Those that it had until shortly before.
        deleted: Ids of backends that `disconnect` deleted. Label Studio never gives an id out twice.
    """

    created_at: str
    key: str = Field(default_factory=lambda: uuid.uuid4().hex)
    written: dict[str, Any] = {}
    replaced: list[dict[str, Any]] = []
    deleted: list[int] = []

    @classmethod
    def load(cls, stored: ProjectStore, created_at: str) -> Save:
        """The latest, or a blank one."""
        found = stored.get("last_save")
        return cls(**found) if found and found["created_at"] == created_at else cls(created_at=created_at, key="")

    def store(self, stored: ProjectStore) -> None:
        """Keep it, for the worker to read back."""
        stored.put(last_save=self.model_dump())

    def is_watched(self, state: State) -> bool:
        """Whether no read has yet shown that it lasted."""
        return bool(self.key) and (self.key != state.backend.seen_save or state.backend.watch_until > 0)

    def was_undone(self, backend: Mapping[str, Any], state: State) -> bool:
        """Whether the backend has again just what this save replaced."""
        return self.is_watched(state) and saved_values(backend) in self.replaced


def read_models(studio: Studio, project: int, timeout: float = TIMEOUT) -> Models:
    """By the one route that lists backends without writing to Label Studio's database."""
    path = f"projects/{project}/model-versions/"
    reply = studio.call("GET", path, timeout=timeout, extended="true", include_live_models="true")
    versions = [row["model_version"] for row in reply["static"] if row["model_version"]]
    return Models(sorted(reply["live"] or [], key=lambda backend: backend["id"]), sorted(versions))


def delete_backends(context: Context, project: int, ids: list[int], *, with_webhooks: bool) -> None:
    """Delete backends, and perhaps all our webhooks, which outlive them. Somebody else may be quicker."""
    hooks = filter(context.is_ours, context.studio.webhooks(project)) if with_webhooks else ()
    for path in [*(f"ml/{backend}" for backend in ids), *(f"webhooks/{hook['id']}/" for hook in hooks)]:
        try:
            context.studio.call("DELETE", path)
        except StudioError as error:
            if error.status != 404:
                raise


def saved_values(backend: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a backend that is ours to set."""
    return {"url": backend["url"], "extra_params": backend["extra_params"]}


def latest_parameters(stored: ProjectStore, state: State) -> dict[str, Any]:
    """The project's extra parameters, counting a save that the worker has yet to read. They outlast the backend."""
    save = Save.load(stored, state.project.created_at)
    is_unread = save.written and save.key != state.backend.seen_save
    return extra_parameters(save.written["extra_params"]) if is_unread else dict(state.backend.extra_params)


def read_backend(run: Run) -> None:
    """Find out whether the project is connected, and with which settings."""
    state = run.state
    save = Save.load(run.stored, state.project.created_at)  # first, so that the read is the later of the two
    models = read_models(run.studio, run.id)
    state.project.versions = models.versions
    ours = [backend for backend in models.backends if run.context.is_ours(backend)]
    if revived := [backend["id"] for backend in ours if backend["id"] in save.deleted]:
        log.warning("Project %s: a backend that was disconnected is still in Label Studio. Deleting it.", run.id)
        ours = [backend for backend in ours if backend["id"] not in revived]
        delete_backends(run.context, run.id, revived, with_webhooks=not ours)  # it came back with a new one
    if ours:
        ours[0] |= _repairs(run, ours[0], save)
    state.connected = bool(ours)
    state.backend.seen_params = [digest(backend["extra_params"]) for backend in ours]
    if ours:
        _adopt(run, ours[0])
    state.backend.read_at = time.time()


def _repairs(run: Run, backend: dict[str, Any], save: Save) -> dict[str, Any]:
    """Write again what Label Studio has undone, or what a backend that was added anew by hand lacks."""
    state = run.state
    wanted = {}
    is_new = backend["id"] != state.backend.id and not (state.connected and state.backend.id is None)
    if save.was_undone(backend, state):
        log.warning("Project %s: Label Studio put the earlier settings back. Saving ours again.", run.id)
        wanted = save.written
    elif is_new and not backend["extra_params"] and (earlier := latest_parameters(run.stored, state)):
        kept = workable(earlier, lambda parameters: checked_settings(parameters, state.project.label_config))
        wanted = {"url": backend["url"], "extra_params": json.dumps(kept)}
    if wanted:
        run.studio.call("PATCH", f"ml/{backend['id']}", {"project": run.id, **wanted})
    if save.replaced and (wanted or save.key != state.backend.seen_save):
        state.backend.watch_until = time.time() + WATCH_SECONDS
    elif time.time() >= state.backend.watch_until:
        state.backend.watch_until = 0
    state.backend.id = backend["id"]
    state.backend.seen_save = save.key
    return wanted


def _adopt(run: Run, backend: dict[str, Any]) -> None:
    state = run.state
    state.backend.title = backend["title"] or ""
    state.project.users = run.studio.users()
    try:
        checked_settings(backend["extra_params"], state.project.label_config)
    except InputError as error:
        fix = "Change that with `configure`, in the console's Settings, or on the project's Model page."
        raise DavError(f"The settings saved in Label Studio cannot be used. {error} {fix}") from None
    if (saved := extra_parameters(backend["extra_params"])) != state.backend.extra_params:
        state.backend.extra_params = saved
        state.fit.inputs = ""
        run.stored.put(refused=None)


def workable(parameters: dict[str, Any], check: Callable[[dict[str, Any]], object]) -> dict[str, Any]:
    """Those of some earlier extra parameters that still pass a check, which raises `InputError`."""
    kept: dict[str, Any] = {}
    for name in [*parameters, *parameters]:  # one may be valid only beside a later one
        if name not in kept:
            with suppress(InputError):
                check(kept | {name: parameters[name]})
                kept[name] = parameters[name]
    return kept
