"""The delivery report, which a worker makes, and the API's token."""

import mimetypes
from typing import Any

from flask import Blueprint, Response, abort, g, redirect, request, url_for
from flask.typing import ResponseReturnValue

from label_studio_dav.reports.delivery_file import REPORT_FORMATS
from label_studio_dav.store.database import API_TOKEN
from label_studio_dav.store.jobs import JobKey
from label_studio_dav.web.console.pages import context, done, project_routes, render

routes = project_routes("delivery")
token_routes = Blueprint("api", __name__)

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; sandbox"


def report_response(report: dict[str, Any], format: str) -> Response:
    """A report in one of `REPORT_FORMATS`."""
    kind = mimetypes.types_map[f".{format}"]
    return Response(REPORT_FORMATS[format](report), mimetype=kind, headers={"Content-Security-Policy": _POLICY})


@routes.post("/report")
def start() -> ResponseReturnValue:
    """Ask for a report."""
    context().store.jobs.ask(JobKey(g.project.id, "delivery"))
    return redirect(url_for("console.export.show", _anchor="report"), 303)


@routes.get(f"/report.<any({', '.join(REPORT_FORMATS)}):format>")
def show(format: str) -> ResponseReturnValue:
    """The latest report, to look at or to `download`."""
    made = g.project.figures("delivery").result or abort(404, "There is no report yet.")
    response = report_response(made["report"], format)
    if "download" in request.args:
        response.headers.set("Content-Disposition", "attachment", filename=f"project-{g.project.id}-report.{format}")
    return response


@token_routes.get("/api")
def token() -> ResponseReturnValue:
    """The token, and how to use it."""
    return render("api", token=context().store.secret(API_TOKEN), address=request.url_root.rstrip("/"))


@token_routes.post("/api")
def renew() -> ResponseReturnValue:
    """Replace the token."""
    context().store.secret(API_TOKEN, renew=True)
    return done("The token is replaced, and the old one no longer works.", ".token")
