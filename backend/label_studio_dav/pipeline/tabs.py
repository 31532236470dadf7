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
    if run.state.publishing.tabs is not None:
        return
    try:
        existing = _views(run)
        hidden = _hidden_columns(run)
        if not existing:  # Label Studio adds its tab with every task only to a project that has no tabs
            _create(run, "Default", [], hidden)
        found = {status: view["id"] for view in existing for status in TITLES if _is_tab(view, status)}
        for status in TITLES:
            found[status] = found.get(status) or _create(run, TITLES[status], _filters(status), hidden)
    except StudioError as error:
        log.warning("Project %s: the Data Manager tabs could not be created. %s", run.id, error)
        if error.status is None or error.status >= 429 or error.status == 401:
            return
        found = {}
    run.state.publishing.tabs = found
    run.save()


def remove_tabs(run: Run) -> None:
    """Delete the tabs, but for one that somebody has since given another filter."""
    for view in _views(run):
        if any(_is_tab(view, status, (run.state.publishing.tabs or {}).get(status)) for status in TITLES):
            run.studio.call("DELETE", f"dm/views/{view['id']}/")
    run.state.publishing.tabs = None


def _views(run: Run) -> list[dict[str, Any]]:
    return list(run.studio.call("GET", "dm/views/", project=run.id))


def _hidden_columns(run: Run) -> dict[str, list[str]]:
    """Those that a new tab hides. Without this list it would show all, the consensus and others' answers among them."""
    columns = run.studio.call("GET", "dm/columns/", project=run.id)["columns"]
    own = [column for column in columns if column.get("visibility_defaults") and not column.get("parent")]
    return {
        mode: [f"tasks:{column['id']}" for column in own if not column["visibility_defaults"].get(mode)]
        for mode in ("explore", "labeling")
    }


def _create(run: Run, title: str, filters: list[dict[str, Any]], hidden: dict[str, list[str]]) -> int:
    run.check()
    data = {"title": title, "filters": {"conjunction": "and", "items": filters}, "hiddenColumns": hidden}
    body = {"project": run.id, "data": {"type": "list", "target": "tasks", **data}}
    return int(run.studio.call("POST", "dm/views/", body)["id"])


def _filters(status: str) -> list[dict[str, Any]]:
    column = "filter:tasks:predictions_model_versions"
    return [{"filter": column, "operator": "contains", "type": "List", "value": [f"{CONSENSUS}-{status}"]}]


def _is_tab(view: dict[str, Any], status: str, known_id: int | None = None) -> bool:
    data = view.get("data") or {}
    values = [item.get("value") for item in (data.get("filters") or {}).get("items", ())]
    return [f"{CONSENSUS}-{status}"] in values and (data.get("title") == TITLES[status] or view["id"] == known_id)
