"""A project's health and figures, from the store alone."""

from dataclasses import asdict, replace
from typing import Any

from label_studio_dav.pipeline.audit import audit_summary
from label_studio_dav.pipeline.backend import latest_parameters
from label_studio_dav.pipeline.fit_record import ControlFit, FitSummary
from label_studio_dav.pipeline.state import State
from label_studio_dav.reports.health import condition, refusal
from label_studio_dav.reports.ledger import project_ledger
from label_studio_dav.reports.models import llm_spending, llm_status
from label_studio_dav.reports.next_step import next_step
from label_studio_dav.reports.progress import read_progress
from label_studio_dav.settings import named_versions
from label_studio_dav.store import ProjectStore
from label_studio_dav.studio import server_settings
from label_studio_dav.studio.config import Config
from label_studio_dav.studio.results import CONSENSUS


def revision(stored: ProjectStore) -> dict[str, Any]:
    """A JSON value that changes whenever an outcome may have, or is about to as the lead has changed something."""
    unread = any(request.what in ("review", "rules", "everything") for request in stored.requests())
    state = State.load(stored)
    return {
        "unread": unread or latest_parameters(stored, state) != state.backend.extra_params,
        "inputs": state.fit.inputs,
        "fits": state.fit.count,
        "at": state.fit.changed_at,
        "dirty": stored.tasks.count_dirty(),
    }


def project_health(stored: ProjectStore, state: State) -> dict[str, Any]:
    """What is going on and what is wrong."""
    unpublished = sum(stored.tasks.backlog().values())
    steering = state.queue.steered and (state.queue.moves or state.queue.stale)
    behind = unpublished or steering or not state.fit.inputs or stored.tasks.count_dirty()
    now = condition(stored, state, bool(behind))
    warnings = _warnings(stored, state) if state.connected else []
    if state.connected and (llm := llm_status(stored, state)):
        warnings += llm["notes"]
    if refused := refusal(stored):
        warnings.insert(0, refused)
    if state.connected and (rejected := stored.get("rejected")) and rejected["fits"] == state.fit.count:
        warnings.append(rejected["message"])
    return {
        "project": stored.id,
        "title": state.project.title,
        "connected": state.connected,
        "activity": now.activity,
        "progress": now.progress,
        "error": now.error,
        "warnings": warnings,
        "synced_at": state.sync.synced_at,
        "fitted_at": state.fit.finished_at,
        "fits": state.fit.count,
        "changed_since_fit": state.fit.changed,
        "writes": state.publishing.writes,
        "unpublished": unpublished,
    }


def project_status(stored: ProjectStore) -> dict[str, Any]:
    """`project_health`, then the counts, what each control's fit found, the audit, the ledger and the next step."""
    state = State.load(stored)
    fit = FitSummary.load(stored)
    census = stored.outcomes.census()
    tasks, _, annotations = stored.tasks.totals()
    controls = fit.controls
    audit = audit_summary(stored)
    status = project_health(stored, state)
    if state.settings.close_on_model and not audit["backs_model"]:
        status["warnings"].append(
            "No task is closed on the model's vote alone, because the audit has not proved its accuracy yet."
        )
    status |= {
        "settings": state.settings.model_dump(),
        "tasks": tasks,
        "annotations": annotations,
        **{name: sum(row.tasks for row in census if row.status == name) for name in ("settled", "open", "disputed")},
        "unreadable": fit.unreadable,
        "notes": fit.notes,
        "controls": {name: _control(control) for name, control in controls.items()},
        "llm": llm_status(stored, state),
        "audit": audit,
        "ledger": project_ledger(stored, state, census) | llm_spending(stored, state),
    }
    return status | {"next_step": asdict(next_step(read_progress(stored, state, status, census, revision(stored))))}


def config_warnings(config: Config) -> list[str]:
    """The controls that get no consensus."""
    if not config.questions:
        present = ", ".join(f"{control.name!r} (<{control.tag}>)" for control in config.unsupported)
        return ["The labelling config has no control that can be merged" + (f", only {present}." if present else ".")]
    return [
        f"The control {control.name!r} (<{control.tag}>) cannot be merged, so it gets no consensus, and a task that "
        "uses it is not settled until you leave it out (`leave_out`)."
        for control in config.unsupported
    ]


def selection_warning(selected: str | None, shows_predictions: bool, backend_title: str, prefill: bool) -> str | None:
    """What is wrong with the predictions that the project's Annotation settings select for the labelling stream."""
    fix = (
        f"In the project's Settings, under Annotation, use predictions to prelabel tasks and select {backend_title!r}."
    )
    if shows_predictions and (selected or "").startswith(CONSENSUS):
        return (
            f"ANNOTATORS SEE THE CONSENSUS: {selected!r} is selected for prefill, so votes are not independent. {fix}"
        )
    if prefill and not (shows_predictions and selected == backend_title):
        return f"Label Studio does not ask us for prefills. {fix} Or set prefill=false."
    return None


def _warnings(stored: ProjectStore, state: State) -> list[str]:
    selection = selection_warning(
        state.project.model_version, state.project.shows_predictions, state.backend.title, state.settings.prefill
    )
    warnings = [selection] if selection else []
    warnings += [
        f"No prediction has the version {version!r} any more, so your own model does not vote."
        for version in named_versions(state.settings.model_version)
        if state.project.versions is not None and version not in state.project.versions
    ]
    if dropped := state.sync.dropped:
        warnings.append(
            f"Label Studio has dropped the annotations or predictions of an import, from task {dropped[0]} on. Delete "
            f"those tasks and import the file again. To prevent this: {server_settings.ADVICE}"
        )
    if state.queue.stranded:
        warnings.append(
            f"The team has seen every task that still needs a vote ({state.queue.stranded:,}), so its queue is empty. "
            "Bring in another annotator, or decide the disputed ones in the console's review."
        )
    return warnings + _unmerged_warnings(state.config, stored.get("vote_warnings") or [])


def _unmerged_warnings(config: Config, about_votes: list[str]) -> list[str]:
    """One for each cause. Once a control that cannot be merged is in use, the warning about its results covers it."""
    if not config.questions:
        return config_warnings(config)
    unused = tuple(
        control
        for control in config.unsupported
        if not any(f"named {control.name!r}" in warning for warning in about_votes)
    )
    return config_warnings(replace(config, unsupported=unused)) + about_votes


def _control(control: ControlFit) -> dict[str, Any]:
    shown = control.model_dump(include={"kind", "method", "alpha0", "notes", "domain_accuracy"})
    return shown | {"annotator_accuracy": control.accuracy}
