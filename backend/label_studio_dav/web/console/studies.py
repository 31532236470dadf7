"""Replay and compare, which take many fits and so run only when asked for."""

from flask import Response, abort, g, redirect, url_for
from flask.typing import ResponseReturnValue

from label_studio_dav.store.jobs import JobKey
from label_studio_dav.web.console.pages import context, project_routes, render

routes = project_routes("studies")

_PAGES = {"replay": "console.overview.show", "compare": "console.studies.compare"}


@routes.get("/compare")
def compare() -> ResponseReturnValue:
    """Every method on the project's own votes."""
    return render("compare", figures=g.project.figures("compare", _control()))


@routes.post("/<any(replay, compare):study>")
def start(study: str) -> ResponseReturnValue:
    """Ask for a study of one control."""
    if not g.project.figures(study, _control()).busy:
        context().store.jobs.ask(JobKey(g.project.id, study, _control()))
    return redirect(url_for(_PAGES[study], control=_control(), _anchor=study), 303)


@routes.get("/replay.svg")
def chart() -> ResponseReturnValue:
    """The latest replay's chart."""
    replay = g.project.figures("replay", _control()).result or abort(404, "There is no replay yet.")
    return Response(replay["chart"], mimetype="image/svg+xml")


def _control() -> str:
    return str((g.project.question or abort(404, "The project has no control that can be merged.")).name)
