"""Exclusions, experts and renamed labels. They live in the store, not in the settings, which annotators can edit."""

from typing import Any

from label_studio_dav.pipeline.state import State
from label_studio_dav.store import ProjectStore
from label_studio_dav.studio.history import WHOLE
from label_studio_dav.studio.rules import Rules


def load_rules(stored: ProjectStore, state: State) -> Rules:
    """How the project's annotations count."""
    settings = state.settings
    saved = stored_rules(stored, state)
    renames = dict(saved["renames"])
    arrivals = dict(state.survey.arrivals)
    for question in state.config.questions:
        if labeller := question.control.labeller:  # it holds the labels that the question goes by
            renames[labeller.name] = renames.get(labeller.name, {}) | renames.get(question.name, {})
            late = {label: at for label, at in arrivals.get(labeller.name, {}).items() if label != WHOLE}
            arrivals[question.name] = arrivals.get(question.name, {}) | late
    return Rules(
        settings.ground_truth,
        saved["exclusions"],
        renames,
        state.renamed_controls,
        arrivals,
        saved["experts"],
        state.config.repeated,
    )


def stored_rules(stored: ProjectStore, state: State) -> dict[str, Any]:
    """The `exclusions`, `experts` and `renames` of `Rules`, unless made for an earlier project with this id."""
    saved = stored.get("rules")
    if saved and saved["created_at"] == state.project.created_at:
        return {"experts": [], **saved, "renames": state.by_control(saved["renames"])}
    return {"created_at": state.project.created_at, "exclusions": [], "experts": [], "renames": {}}
