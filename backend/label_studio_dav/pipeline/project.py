"""Read a project's own settings, and ours in it."""

import time
from datetime import timedelta

from label_studio_dav.pipeline.backend import read_backend
from label_studio_dav.pipeline.context import Run
from label_studio_dav.pipeline.state import ProjectState, State, Stream
from label_studio_dav.store.jobs import CLOCK_SLACK
from label_studio_dav.studio.client import StudioError
from label_studio_dav.studio.config import parse_config


def read_project(run: Run) -> None:
    """Read the project and, when they may have changed, our settings in it."""
    try:
        project = run.studio.project(run.id)
    except StudioError as error:
        if error.status != 404:
            raise
        # Nothing is dropped, since a token of another organisation gets the same answer.
        run.state.connected = False
        run.state.project.missing = True
        run.state.backend.read_at = 0
        return
    if project["created_at"] != run.state.project.created_at:
        run.stored.clear()
        run.state = State(project=ProjectState(created_at=project["created_at"]))
        run.stored.put(fit=None)
    state = run.state
    if project["maximum_annotations"] != state.project.overlap:
        state.sync.scan_after = 0  # Label Studio has rewritten overlaps without a trace
    if project["label_config"] != state.project.label_config:
        state.backend.read_at = 0
        state.fit.inputs = ""  # so that figures about the consensus wait for the refit
    if project["label_config"] != state.project.label_config or not state.history.since:
        old, new = (parse_config(xml or "<View/>") for xml in (state.project.label_config, project["label_config"]))
        state.history.record_edit(old, new, run.studio.clock)
    state.project.title = project["title"] or ""
    state.project.label_config = project["label_config"] or "<View/>"
    state.project.overlap = project["maximum_annotations"]
    state.project.model_version = project["model_version"]
    state.project.instructions = project.get("expert_instruction") or ""
    state.project.stream = Stream.model_validate(project)
    state.project.shows_predictions = project["show_collab_predictions"]
    state.project.missing = False
    if state.sync.cursor and (state.sync.cursor - run.studio.clock).total_seconds() > CLOCK_SLACK:
        # Its clock has been set back, so what has changed since bears an earlier time than our latest read.
        state.sync.cursor = run.studio.clock - timedelta(seconds=run.context.environment.poll_seconds + 60)
        state.sync.scan_after = 0
    if _is_backend_due(run):
        read_backend(run)
    if state.connected and state.backend.watch_until:
        run.again(state.backend.watch_until - time.time())


def _is_backend_due(run: Run) -> bool:
    backend = run.state.backend
    now = time.time()
    return now - backend.read_at >= run.context.environment.poll_seconds or 0 < backend.watch_until <= now
