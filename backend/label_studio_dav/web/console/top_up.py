"""How many tasks the console offers to draw into the audit."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from label_studio_dav.web.console.pages import Figures, Project

FIRST_AUDIT = 100
"""As for the `audit` command."""


class TopUp(NamedTuple):
    """A `size` of 0 means that no number is advised, or none yet while the `figures` are busy."""

    size: int
    figures: Figures | None = None


def top_up(project: Project, audit: Mapping[str, Any]) -> TopUp:
    """The number that the report advises or, until the audit has an estimate, a first sample."""
    if audit["accuracy"] is None:
        tasks, _, _ = project.stored.tasks.totals()
        return TopUp(min(FIRST_AUDIT, max(tasks - audit["drawn"], 1)))
    figures = project.following("report")
    found = (figures.result or {}).get("top_up")
    is_current = found and found["drawn"] == audit["drawn"] and not figures.superseded
    return TopUp(found["size"] if found and is_current else 0, figures)
