"""α₀ with its preview, the other settings in a form made from their model, and renamed labels."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from flask import g, request
from flask.typing import ResponseReturnValue

from label_studio_dav.admin import connection, rules
from label_studio_dav.consensus.voters.registry import VOTERS
from label_studio_dav.errors import DavError, InputError
from label_studio_dav.pipeline.backend import latest_parameters
from label_studio_dav.pipeline.fit_record import FitSummary
from label_studio_dav.pipeline.options import checked_settings
from label_studio_dav.pipeline.rules import stored_rules
from label_studio_dav.reports.preview import GRID, weighted_questions, with_alpha0
from label_studio_dav.settings import ProjectSettings, parse_assignments, parse_settings
from label_studio_dav.web.console.concurrency import slow
from label_studio_dav.web.console.content import glimpses
from label_studio_dav.web.console.pages import Project, context, done, page_of, project_routes, refused, render
from label_studio_dav.web.console.wording import titled

routes = project_routes("settings")

_SCHEMA = ProjectSettings.model_json_schema()["properties"]
_HEADINGS = {"method": "Consensus", "target_accuracy": "Settling", "prefill": "Prefill", "budget": "Budget"}
"""Each starts a group of the form at the named setting."""


class Field(NamedTuple):
    """One setting in the form. It is a list of `choices` if it has any, and else a line of text."""

    name: str
    title: str
    description: str
    value: str
    saved: str
    choices: list[str]
    numeric: bool


@routes.get("/settings")
def show() -> ResponseReturnValue:
    """The settings, α₀ first."""
    return _page()


@routes.post("/settings")
@slow
def save() -> ResponseReturnValue:
    """Save the settings that were edited, and leave alone any that somebody else has changed meanwhile."""
    form = request.form
    edited = [name for name in _SCHEMA if name in form and form[name].strip() != form.get(f"was.{name}")]
    try:
        _configure(parse_assignments([f"{name}={form[name]}" for name in edited]))
    except DavError as error:
        return _page(problem=titled(str(error))), 400
    return done("Saved. The consensus is being fitted again." if edited else "Nothing was changed.", ".show")


@routes.get("/settings/alpha0")
def changes() -> ResponseReturnValue:
    """The labels that one value of α₀ would change."""
    project: Project = g.project
    try:
        value = _alpha0(request.args.get("alpha0", ""))
    except InputError as error:
        return refused(DavError(titled(str(error))), ".show")
    known = value in ("auto", *GRID)
    figures = project.following("preview", None if known else [value]) if project.ready else None
    rows = figures.result["rows"] if figures and figures.result and not figures.superseded else []
    row = next((row for row in rows if row["alpha0"] == value), None)
    page = page_of(row["changes"] if row else [])
    shown = glimpses(project, [change[0] for change in page["rows"]])
    return render("alpha0", value=value, figures=figures, row=row, page=page, glimpses=shown, settings=_settings())


@routes.post("/settings/alpha0")
@slow
def save_alpha0() -> ResponseReturnValue:
    """Save α₀, and with a number give up any method that has no such weight."""
    try:
        value, settings = _alpha0(request.form.get("alpha0", "")), _settings()
        method = {} if with_alpha0(settings, value).method == settings.method else {"method": None}
        _configure({"alpha0": None if value == "auto" else value, **method})
    except DavError as error:
        return refused(DavError(titled(str(error))), ".show")
    return done(f"α₀ is now {value}. The consensus is being fitted again.", ".show")


@routes.get("/settings/labels")
def labels() -> ResponseReturnValue:
    """Labels that the config no longer has, and those that have been mapped."""
    project: Project = g.project
    figures = project.following("report") if project.ready else None
    return render(
        "labels",
        figures=figures,
        questions=[question for question in project.state.config.questions if question.control.labels],
        reports=figures.result["controls"] if figures and figures.result else {},
        renames=stored_rules(project.stored, project.state)["renames"],
    )


@routes.post("/settings/labels")
def rename() -> ResponseReturnValue:
    """Map a label to its new name or, without one, take that back."""
    form = request.form
    try:
        rules.rename(context(), g.project.id, form.get("control", ""), form.get("old", ""), form.get("new"))
    except InputError as error:
        return refused(error, ".labels")
    return done(f"{'Mapped' if 'new' in form else 'Removed'}. The consensus is being fitted again.", ".labels")


def _page(problem: str | None = None) -> str:
    project: Project = g.project
    settings, groups = _settings(), [("Other", list[Field]())]
    weighted = bool(weighted_questions(project.state))
    for name in _SCHEMA:
        if name in _HEADINGS:
            groups.append((_HEADINGS[name], []))
        if name != "alpha0":
            groups[-1][1].append(_field(name, getattr(settings, name)))
    return render(
        "settings",
        settings=settings,
        weighted=weighted,
        preview=project.following("preview") if weighted and project.ready else None,
        fitted=FitSummary.load(project.stored).controls,
        groups=[group for group in groups if group[1]],
        problem=problem,
    )


def _field(name: str, value: Any) -> Field:
    schema, questions = _SCHEMA[name], g.project.state.config.questions
    types = {option.get("type") for option in schema.get("anyOf", [schema])}
    choices = {
        "method": ["auto", *(method for question in questions for method in question.kind.methods)],
        "voter": ["auto", *VOTERS],
    }.get(name, ["true", "false"] if "boolean" in types else schema.get("enum", []))
    saved = value if isinstance(value, str) else "" if value in (None, {}) else json.dumps(value, ensure_ascii=False)
    choices = list(dict.fromkeys([*choices, saved])) if choices else []
    typed = request.form.get(name, saved), request.form.get(f"was.{name}", saved)
    return Field(name, schema["title"], schema["description"], *typed, choices, bool(types & {"number", "integer"}))


def _alpha0(text: str) -> float | str:
    value: Any = text.strip().lower()
    with suppress(ValueError):
        value = float(value)
    value = parse_settings({"alpha0": value}).alpha0
    return int(value) if value != "auto" and value == int(value) else value


def _configure(changes: dict[str, Any]) -> None:
    if not changes:
        return
    wanted = {name: value for name, value in (_parameters() | changes).items() if value is not None}
    checked_settings(wanted, g.project.state.project.label_config)  # most slips need no Label Studio to be named
    connection.configure(context(), g.project.id, changes)


def _parameters() -> dict[str, Any]:
    return latest_parameters(g.project.stored, g.project.state)


def _settings() -> ProjectSettings:
    return parse_settings(_parameters())
