"""Read a project's own settings, and ours in it."""

import time

from label_studio_dav.errors import DavError, InputError
from label_studio_dav.pipeline.context import Run
from label_studio_dav.pipeline.options import checked_settings
from label_studio_dav.pipeline.state import ProjectState, State, Stream, digest
from label_studio_dav.pipeline.sync import forget_tasks
from label_studio_dav.settings import extra_parameters
from label_studio_dav.studio.client import StudioError
from label_studio_dav.studio.config import parse_config


def read_project(run: Run) -> None:
    """Read the project and, when they may have changed, our settings in it."""
    try:
        project = run.studio.project(run.id)
    except StudioError as error:
        if error.status == 404 and run.state.project.created_at:
            run.state.connected = run.state.queue.steered = False
            forget_tasks(run)
        if error.status == 404:
            return
        raise
    if project["created_at"] != run.state.project.created_at:
        run.stored.clear()
        run.state = State(project=ProjectState(created_at=project["created_at"]))
        run.stored.put(fit=None)
    state = run.state
    if project["maximum_annotations"] != state.project.overlap:
        state.sync.scan_after = 0  # Label Studio has rewritten overlaps without a trace
    if project["label_config"] != state.project.label_config:
        state.backend.read_at = 0
    if project["label_config"] != state.project.label_config or not state.history.since:
        old, new = (parse_config(xml or "<View/>") for xml in (state.project.label_config, project["label_config"]))
        state.history.record_edit(old, new, run.studio.clock)
    state.project.title, state.project.label_config = project["title"] or "", project["label_config"] or "<View/>"
    state.project.overlap, state.project.model_version = project["maximum_annotations"], project["model_version"]
    state.project.stream = Stream.model_validate(project)
    state.project.shows_predictions = project["show_collab_predictions"]
    is_due = time.time() - state.backend.read_at >= run.context.environment.poll_seconds
    if not state.backend.read_at or (
        is_due and time.time() >= state.sync.importing_until
    ):  # this read writes there too
        _read_settings(run)


def _read_settings(run: Run) -> None:
    state = run.state
    ours = [backend for backend in run.studio.backends(run.id) if run.context.is_ours(backend)]
    state.connected, state.backend.seen_params = bool(ours), [digest(backend["extra_params"]) for backend in ours]
    if ours:
        state.backend.title, state.project.users = ours[0]["title"] or "", run.studio.users()
        try:
            checked_settings(ours[0]["extra_params"], state.project.label_config)
        except InputError as error:
            raise DavError(f"The settings saved in Label Studio cannot be used. {error}") from None
        if (saved := extra_parameters(ours[0]["extra_params"])) != state.backend.extra_params:
            state.backend.extra_params = saved
            run.stored.put(refused=None)
    state.backend.read_at = time.time()
