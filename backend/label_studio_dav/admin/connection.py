"""Connect a project, change its settings, and undo it all."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from label_studio_dav.admin.backend_settings import BackendSettings
from label_studio_dav.admin.doctor import NO_WEBHOOKS, address_findings
from label_studio_dav.admin.overlap import check_overlap, restore_overlap, set_overlap
from label_studio_dav.errors import DavError, InputError
from label_studio_dav.pipeline import sync
from label_studio_dav.pipeline.backend import Save, delete_backends, read_backend, read_models, saved_values
from label_studio_dav.pipeline.context import Context, Run, holding
from label_studio_dav.pipeline.project import read_project
from label_studio_dav.pipeline.state import State
from label_studio_dav.pipeline.steer import steer
from label_studio_dav.pipeline.tabs import remove_tabs
from label_studio_dav.pipeline.withdraw import withdraw
from label_studio_dav.reports.health import record_refusal
from label_studio_dav.store.jobs import DISCONNECT, JobKey
from label_studio_dav.studio.client import StudioError


def connect(
    context: Context, project: int, backend_url: str, changes: Mapping[str, Any], overlap: int | None = None
) -> list[str]:
    """Add our ML backend and, if allowed, its webhook to a project, or give them a new address. Safe to repeat.

    A project that was connected before gets its earlier settings back. Returns notes on that.
    """
    studio = context.studio
    settings = BackendSettings(context, project)
    notes = [] if settings.backend else settings.restore(changes)
    extra_params = settings.changed(changes)
    address = backend_url.strip().rstrip("/").removesuffix(f"/{context.secret}")
    findings = address_findings(context, address)
    if errors := [finding for finding in findings if finding.level == "error"]:
        raise DavError(" ".join(map(str, errors)))
    if overlap is not None:
        check_overlap(context, project, overlap)
    url = f"{address}/{context.secret}"
    if not context.store.jobs.cancel(JobKey(project, DISCONNECT)):
        raise InputError("That project is still being disconnected. Connect it once that has finished.")
    settings.save(url, extra_params)
    hooks = [hook for hook in studio.webhooks(project) if context.is_ours(hook)]
    wanted = {"url": f"{url}/webhook", "is_active": True, "send_payload": True, "send_for_all_actions": True}
    kept = next((hook for hook in hooks if wanted.items() <= hook.items()), None)
    for hook in hooks:
        if hook is not kept:
            studio.call("DELETE", f"webhooks/{hook['id']}/")
    if kept is None and NO_WEBHOOKS not in findings:
        studio.call("POST", "webhooks/", {"project": project, **wanted})
    if overlap is not None:
        set_overlap(context, project, overlap)
    return notes


def configure(context: Context, project: int, changes: Mapping[str, Any], overlap: int | None = None) -> None:
    """Change some settings where they live, in Label Studio, and perhaps the overlap. None restores a default."""
    settings = BackendSettings(context, project)
    if settings.backend is None:
        raise DavError(f"Project {project} is not connected. Run `label-studio-dav connect {project}` first.")
    extra_params = settings.changed(changes)
    if overlap is not None:  # before steering ends, which then hands each task the new overlap as its own
        check_overlap(context, project, overlap)
        set_overlap(context, project, overlap)
    settings.save(settings.url, extra_params)


def disconnect(
    context: Context,
    project: int,
    *,
    keep_predictions: bool = False,
    report_progress: Callable[[str], None] = lambda _: None,
) -> None:
    """Remove our backend, webhook, tabs and predictions, and give the project and each task its own overlap.

    Reviews and settings are kept. Of a project that Label Studio no longer has, it drops our copy. If it is
    interrupted, running it again finishes the work.
    """
    _remove_backend(context, project)
    context.store.request([(project, "settings")])
    while True:
        with holding(context, project) as run:
            if run is not None:
                _undo(run, keep_predictions, report_progress)
                return
        report_progress("Waiting for the worker to finish")
        time.sleep(0.2)


def _remove_backend(context: Context, project: int) -> None:
    studio = context.studio
    stored = context.store.project(project)
    try:
        save = Save.load(stored, studio.project(project)["created_at"])
    except StudioError as error:
        if error.status == 404 and project in context.store.projects():
            return
        raise
    backends = list(filter(context.is_ours, read_models(studio, project).backends))
    ids = [backend["id"] for backend in backends]
    if backends:  # with its settings, which the worker may not have read yet
        written = save.written if save.was_undone(backends[0], State.load(stored)) else saved_values(backends[0])
        Save(created_at=save.created_at, written=written, deleted=sorted({*save.deleted, *ids})).store(stored)
    delete_backends(context, project, ids, with_webhooks=True)


def _undo(run: Run, keep_predictions: bool, report_progress: Callable[[str], None]) -> None:
    run.state.backend.read_at = 0
    read_project(run)
    if not run.state.project.missing:
        _clean_up(run, keep_predictions, report_progress)
        read_backend(run)  # in case a health check has brought it back meanwhile
    run.state.publishing.unsure = run.state.queue.steered = False
    sync.forget_tasks(run)
    run.stored.close_requests([request.id for request in run.stored.requests()])
    record_refusal(run.stored, None)
    run.stored.put(llm=None)  # connecting again sends nothing until the lead says so


def _clean_up(run: Run, keep_predictions: bool, report_progress: Callable[[str], None]) -> None:
    while run.state.queue.steered:
        report_progress(f"Restoring the overlap of each task: {run.state.queue.moves:,} to go")
        sync.read_tasks(run)
        sync.scan(run)
        steer(run)
    restore_overlap(run.context, run.id)
    remove_tabs(run)
    while not (keep_predictions or withdraw(run)):
        _, predictions, _ = run.stored.tasks.totals()
        among = f", of the {predictions:,} in the project" if predictions and run.state.sync.mirrored else ""
        report_progress(f"Deleting our predictions{among}")
