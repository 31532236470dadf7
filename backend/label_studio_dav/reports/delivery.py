"""The delivery report: what can be said of a project's labels, as they would be exported now, and what backs it.

It goes to people outside the team, so it holds no task content and names no annotator.
"""

from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from label_studio_dav.consensus.metrics.certificate import RISK, Accuracy
from label_studio_dav.pipeline.audit import Audit
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.fit_record import FitSummary
from label_studio_dav.pipeline.state import State
from label_studio_dav.reports.classes import class_figures
from label_studio_dav.reports.export import current_project
from label_studio_dav.reports.ledger import project_ledger
from label_studio_dav.reports.overview import delivered_answers, vote_figures
from label_studio_dav.reports.requirement import check_requirement
from label_studio_dav.store import ProjectStore

_FORECASTS = ("forecast", "saved_at_finish")


def delivery_report(
    context: Context,
    project: int,
    require: float | None = None,
    report_progress: Callable[[str], None] = lambda _: None,
) -> dict[str, Any]:
    """The report as plain JSON, once the worker has taken in what is pending. `require` adds the gate's verdict."""
    stored, state, notes = current_project(context, project, report_progress)
    report_progress("Working out the accuracy")
    audit = Audit(stored, state)
    table = audit.table
    tasks = stored.tasks.totals()[0]
    labelled = table[table["has_label"]]
    groups = {name: _stated(accuracy) for name, accuracy in audit.groups().items()}
    sources = labelled["source"].value_counts()
    controls, annotators = _controls(stored, state, audit, report_progress)
    ledger = project_ledger(stored, state)
    return {
        "project": {"id": project, "title": state.project.title},
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "version": version("label-studio-dav"),
        "tasks": tasks,
        "unlabelled": tasks - len(labelled),
        "accuracy": groups.pop("all") | {"confidence": 1 - RISK},
        "groups": groups,
        "audit": {
            "drawn": int(table["drawn"].sum()),
            "reviewed": int((table["drawn"] & table["reviewed"]).sum()),
            "confirmed": int((table["drawn"] & table["reviewed"] & ~table["wrong"]).sum()),
            "from_file": int((table["drawn"] & table.index.isin(_given_tasks(stored))).sum()),
        },
        "controls": controls,
        "contributions": {
            "annotators": annotators,
            "votes": ledger["spent"],
            "votes_counted": int(table["votes"].sum()),
            "reviews": ledger["reviews"],
            "corrected": int((table["wrong"] & table["has_label"]).sum()),
            "sources": {name: int(sources.get(name, 0)) for name in ("gold", "consensus", "single", "model")},
        },
        "cost": _without_forecasts(ledger),
        "settings": state.settings.model_dump(),
        "requirement": None if require is None else check_requirement(audit, project, tasks, require),
        "notes": notes,
    }


def _stated(accuracy: Accuracy) -> dict[str, Any]:
    return asdict(accuracy) | ({"at_least": None} if accuracy.estimate is None else {})


def _given_tasks(stored: ProjectStore) -> list[int]:
    return [task for sample in stored.get("given_samples") or () for task in sample["tasks"]]


def _without_forecasts(ledger: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in ledger.items() if name not in _FORECASTS}
    return kept | ({"money": _without_forecasts(kept["money"])} if kept.get("money") else {})


def _controls(
    stored: ProjectStore, state: State, audit: Audit, report_progress: Callable[[str], None]
) -> tuple[dict[str, Any], int]:
    """What is known by control, and how many people's votes count."""
    compared = vote_figures(stored, state, report_progress)["controls"]
    fitted = FitSummary.load(stored).controls
    delivered, _ = delivered_answers(stored, audit.table.index[audit.table["has_label"]].tolist())
    controls = {}
    for question in state.config.questions:
        name = question.name
        votes = compared[question.name]
        fit = fitted.get(question.name)
        report_progress(f"Measuring the classes of {name}")
        answers = {task: answer for task, answer in delivered.get(name, {}).items() if answer is not None}
        controls[name] = {
            "kind": question.kind.name,
            "regions": not question.kind.one_row,
            "method": fit and fit.method,
            "alpha0": fit and fit.alpha0,
            "outside_models": [str(row["model"]) for row in fit.models] if fit else [],
            "tolerance": audit.tolerances[name],
            "agreement": {"alpha": votes["alpha"], "tasks": votes["shared"], "sampled": votes["sampled"]},
            "majority": {key: votes["majority"][key] for key in ("led", "tied", "differ")},
            "classes": class_figures(question, audit, answers, state.config.titles[name]),
        }
    return controls, len({person["id"] for votes in compared.values() for person in votes["annotators"]})
