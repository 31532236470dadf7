"""Exclusions, experts and renamed labels. They live in the store, not in the settings, which annotators can edit."""

from typing import Any

from label_studio_dav.pipeline.state import State
from label_studio_dav.store import ProjectStore
from label_studio_dav.studio.rules import Rules


def load_rules(stored: ProjectStore, state: State) -> Rules:
    """How the project's annotations count."""
    settings, saved = state.settings, stored_rules(stored, state)
    return Rules(
        settings.ground_truth,
        saved["exclusions"],
        saved["renames"],
        state.renamed_controls,
        state.survey.arrivals,
        saved["experts"],
    )


def stored_rules(stored: ProjectStore, state: State) -> dict[str, Any]:
    """The `exclusions`, `experts` and `renames` of `Rules`, unless made for an earlier project with this id."""
    saved = stored.get("rules")
    if saved and saved["created_at"] == state.project.created_at:
        return {"experts": [], **saved, "renames": state.by_control(saved["renames"])}
    return {"created_at": state.project.created_at, "exclusions": [], "experts": [], "renames": {}}
