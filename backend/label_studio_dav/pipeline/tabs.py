"""Data Manager tabs for disputed and settled tasks. They filter on our predictions' version, not on task data."""

import logging
from typing import Any

from label_studio_dav.pipeline.context import Run
from label_studio_dav.studio.client import StudioError
from label_studio_dav.studio.results import CONSENSUS

TITLES = {"disputed": "Disputed", "settled": "Settled"}

log = logging.getLogger(__name__)


def add_tabs(run: Run) -> None:
    """Create the tabs, once for each time that the project is connected, so that a deleted one stays deleted."""
    if run.state.tabs is not None:
        return
    try:
        existing = _views(run)
        if not existing:  # else ours would take the place of the tab with every task, which exists only once changed
            _create(run, {"title": "Default"})
        found = {status: view["id"] for view in existing for status in TITLES if _is_tab(view, status)}
        for status in TITLES:
            found[status] = found.get(status) or _create(run, {"title": TITLES[status], "filters": _filters(status)})
    except StudioError as error:
        log.warning("Project %s: the Data Manager tabs could not be created. %s", run.id, error)
        if error.status is None or error.status >= 429 or error.status == 401:
            return
        found = {}
    run.state.tabs = found
    run.save()


def remove_tabs(run: Run) -> None:
    """Delete the tabs, but for one that somebody has since given another filter."""
    for view in _views(run):
        if any(_is_tab(view, status, (run.state.tabs or {}).get(status)) for status in TITLES):
            run.studio.call("DELETE", f"dm/views/{view['id']}/")
    run.state.tabs = None


def _views(run: Run) -> list[dict[str, Any]]:
    return list(run.studio.call("GET", "dm/views/", project=run.id))


def _create(run: Run, data: dict[str, Any]) -> int:
    run.check()
    body = {"project": run.id, "data": {"type": "list", "target": "tasks", **data}}
    return int(run.studio.call("POST", "dm/views/", body)["id"])


def _filters(status: str) -> dict[str, Any]:
    column = "filter:tasks:predictions_model_versions"
    item = {"filter": column, "operator": "contains", "type": "List", "value": [f"{CONSENSUS}-{status}"]}
    return {"conjunction": "and", "items": [item]}


def _is_tab(view: dict[str, Any], status: str, known_id: int | None = None) -> bool:
    data = view.get("data") or {}
    return data.get("filters") == _filters(status) and (data.get("title") == TITLES[status] or view["id"] == known_id)
