"""α₀ with its preview, the other settings with the overlap, and renamed labels."""

from contextlib import suppress
from typing import Any

from flask import g, request
from flask.typing import ResponseReturnValue

from label_studio_dav.admin import connection, rules
from label_studio_dav.admin.overlap import latest_overlap
from label_studio_dav.errors import DavError, InputError
from label_studio_dav.pipeline.backend import latest_parameters
from label_studio_dav.pipeline.fit_record import FitSummary
from label_studio_dav.pipeline.options import checked_settings
from label_studio_dav.pipeline.rules import stored_rules
from label_studio_dav.reports.preview import GRID, weighted_questions, with_alpha0
from label_studio_dav.settings import ProjectSettings, parse_settings
from label_studio_dav.studio.results import is_ours
from label_studio_dav.web.console.concurrency import slow
from label_studio_dav.web.console.content import glimpses
from label_studio_dav.web.console.pages import Project, context, done, page_of, project_routes, refused, render
from label_studio_dav.web.console.settings_form import Input, edited_values, fingerprint, form_inputs, grouped
from label_studio_dav.web.console.wording import titled

routes = project_routes("settings")

_DEFAULTS = parse_settings(None)
_LISTED_KEYS = 30


@routes.get("/settings")
def show() -> ResponseReturnValue:
    """The settings, α₀ first."""
    return _page()


@routes.post("/settings")
@slow
def save() -> ResponseReturnValue:
    """Save the settings that were edited, and leave alone any that somebody else has changed meanwhile."""
    form = request.form
    overlap = None
    if form.get("overlap", "").strip() not in ("", form.get("was.overlap")):
        overlap = form.get("overlap", 0, int)
    try:
        changes = edited_values(_inputs(), form)
        _configure(changes, overlap)
    except DavError as error:
        return _page(problem=titled(str(error))), 400
    return done("Saved. The labels are being updated." if changes or overlap else "Nothing was changed.", ".show")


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
        value = _alpha0(request.form.get("alpha0", ""))
        settings = _settings()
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
    settings = _settings()
    inputs = _inputs()
    form = request.form
    weighted = bool(weighted_questions(project.state))
    saved = {name: each.entries(getattr(settings, name)) for name, each in inputs.items()}
    typed = {name: each.sent(form) for name, each in inputs.items() if f"was.{name}" in form}
    groups, advanced = grouped(inputs)
    hidden = [each for members in advanced.values() for each in members]
    return render(
        "settings",
        settings=settings,
        weighted=weighted,
        preview=project.following("preview") if weighted and project.ready else None,
        fitted=FitSummary.load(project.stored).controls,
        groups=groups,
        advanced=advanced,
        entries=saved | typed,
        was={name: form.get(f"was.{name}", fingerprint(entries)) for name, entries in saved.items()},
        overlap=latest_overlap(project.stored, project.state),
        unusual=[each.title for each in hidden if getattr(settings, each.name) != getattr(_DEFAULTS, each.name)],
        unfolded=any(typed.get(each.name, saved[each.name]) != saved[each.name] for each in hidden),
        problem=problem,
    )


def _inputs() -> dict[str, Input]:
    project: Project = g.project
    state = project.state
    first = next(project.stored.tasks.pages(), [])[:1]
    keys = [key for task in first for key in task["data"]][:_LISTED_KEYS]
    versions = [version for version in state.project.versions or () if not is_ours(version)]
    return form_inputs(state.project.label_config, state.config, keys, versions)


def _alpha0(text: str) -> float | str:
    value: Any = text.strip().lower()
    with suppress(ValueError):
        value = float(value)
    value = parse_settings({"alpha0": value}).alpha0
    return int(value) if value != "auto" and value == int(value) else value


def _configure(changes: dict[str, Any], overlap: int | None = None) -> None:
    if not changes and overlap is None:
        return
    wanted = {name: value for name, value in (_parameters() | changes).items() if value is not None}
    checked_settings(wanted, g.project.state.project.label_config)  # most slips need no Label Studio to be named
    connection.configure(context(), g.project.id, changes, overlap)


def _parameters() -> dict[str, Any]:
    return latest_parameters(g.project.stored, g.project.state)


def _settings() -> ProjectSettings:
    return parse_settings(_parameters())
