"""Connect a project, change its settings, and undo it all."""

import json
import time
from collections.abc import Callable, Mapping
from typing import Any

from label_studio_dav.admin.doctor import UNREACHABLE, address_findings
from label_studio_dav.errors import DavError, InputError
from label_studio_dav.pipeline import sync
from label_studio_dav.pipeline.context import Context, Run, holding
from label_studio_dav.pipeline.options import checked_settings
from label_studio_dav.pipeline.project import read_project
from label_studio_dav.pipeline.publish import delete_version
from label_studio_dav.pipeline.steer import steer
from label_studio_dav.pipeline.tabs import remove_tabs
from label_studio_dav.reports.status import record_refusal
from label_studio_dav.settings import ProjectSettings, extra_parameters
from label_studio_dav.studio.client import StudioError
from label_studio_dav.studio.results import PREFILL, is_ours


def connect(context: Context, project: int, backend_url: str, changes: Mapping[str, Any]) -> None:
    """Add our ML backend and its webhook to a project, or point them at a new address. It is safe to repeat."""
    studio = context.studio
    label_config = studio.project(project)["label_config"]
    address = backend_url.strip().rstrip("/").removesuffix(f"/{context.secret}")
    existing = _our_backend(context, project)
    extra_params = _merged(context, project, existing, changes, label_config)
    if findings := address_findings(context, address):
        raise DavError(" ".join(map(str, findings)))
    url = f"{address}/{context.secret}"
    if existing is None:
        # The title is the version that `/setup` returns, or the Data Manager would show no prediction scores.
        _save(context, "POST", "ml/", {"project": project, "url": url, "title": PREFILL, "extra_params": extra_params})
    else:
        _save(context, "PATCH", f"ml/{existing['id']}", {"project": project, "url": url, "extra_params": extra_params})
    hooks = [hook for hook in studio.webhooks(project) if context.is_ours(hook)]
    wanted = {"url": f"{url}/webhook", "is_active": True, "send_payload": True, "send_for_all_actions": True}
    kept = next((hook for hook in hooks if wanted.items() <= hook.items()), None)
    for hook in hooks:
        if hook is not kept:
            studio.call("DELETE", f"webhooks/{hook['id']}/")
    if kept is None:
        studio.call("POST", "webhooks/", {"project": project, **wanted})
    _saved(context, project)


def configure(context: Context, project: int, changes: Mapping[str, Any]) -> None:
    """Change some settings where they live, in Label Studio. None restores a default."""
    label_config = context.studio.project(project)["label_config"]
    backend = _our_backend(context, project)
    if backend is None:
        raise DavError(f"Project {project} is not connected. Run `label-studio-dav connect {project}` first.")
    extra_params = _merged(context, project, backend, changes, label_config)
    body = {"project": project, "url": backend["url"], "extra_params": extra_params}
    _save(context, "PATCH", f"ml/{backend['id']}", body)
    _saved(context, project)


def disconnect(
    context: Context,
    project: int,
    *,
    keep_predictions: bool = False,
    report_progress: Callable[[str], None] = lambda _: None,
) -> None:
    """Remove our backend, webhook, tabs and predictions, and give each task the project's overlap. Reviews stay.

    If it is interrupted, running it again finishes the work.
    """
    studio = context.studio
    studio.project(project)
    for path, found in (("ml/{}", studio.backends(project)), ("webhooks/{}/", studio.webhooks(project))):
        for entry in filter(context.is_ours, found):
            studio.call("DELETE", path.format(entry["id"]))
    context.store.request([(project, "settings")])
    while True:
        with holding(context, project) as run:
            if run is not None:
                _undo(run, keep_predictions, report_progress)
                return
        report_progress("Waiting for the worker to finish")
        time.sleep(0.2)


def _undo(run: Run, keep_predictions: bool, report_progress: Callable[[str], None]) -> None:
    run.state.backend.read_at = 0
    read_project(run)
    while run.state.queue.steered:
        report_progress(f"Restoring the overlap of each task: {run.state.queue.moves:,} to go")
        sync.read_tasks(run)
        sync.scan(run)
        steer(run)
    remove_tabs(run)
    if not keep_predictions:
        for version in filter(is_ours, run.studio.call("GET", f"projects/{run.id}/model-versions/")):
            report_progress(f"Deleting the predictions of {version}")
            delete_version(run, version)
    run.state.publishing.unsure = False
    sync.forget_tasks(run)
    run.stored.close_requests([request.id for request in run.stored.requests()])


def _our_backend(context: Context, project: int) -> dict[str, Any] | None:
    return next(filter(context.is_ours, context.studio.backends(project)), None)


def _merged(
    context: Context, project: int, backend: dict[str, Any] | None, changes: Mapping[str, Any], label_config: str
) -> str:
    """The extra parameters as JSON text, which is what the field on Label Studio's Model page can show and edit."""
    try:
        saved = extra_parameters(backend["extra_params"]) if backend else {}
        merged = {name: value for name, value in {**saved, **changes}.items() if value is not None}
        if unknown := [name for name in changes if name not in (*saved, *merged, *ProjectSettings.model_fields)]:
            merged[unknown[0]] = None
        checked_settings(merged, label_config)
    except InputError as error:
        record_refusal(context.store.project(project), str(error))
        raise
    return json.dumps(merged)


def _save(context: Context, method: str, path: str, body: dict[str, Any]) -> None:
    try:
        context.studio.call(method, path, body)
    except StudioError as error:
        if error.status == 400:
            raise DavError(str(UNREACHABLE)) from None
        raise


def _saved(context: Context, project: int) -> None:
    context.store.project(project).put(refused=None)
    context.store.request([(project, "settings")])
