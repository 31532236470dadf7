"""Export: a worker writes the file, and the server only hands it over."""

import tempfile

from flask import abort, g, redirect, request, send_file, url_for
from flask.typing import ResponseReturnValue

from label_studio_dav.errors import InputError
from label_studio_dav.files import FORMATS
from label_studio_dav.reports.export import STATUSES, checked_statuses
from label_studio_dav.store.jobs import JobKey
from label_studio_dav.web.console.concurrency import slow
from label_studio_dav.web.console.pages import Project, context, project_routes, refused, render

routes = project_routes("export")


@routes.get("/export")
def show() -> ResponseReturnValue:
    """The formats, the latest file and the latest report."""
    project: Project = g.project
    figures = project.figures("export")
    chosen, *statuses = (figures.job.argument or "csv").split()
    return render(
        "export",
        figures=figures,
        formats=FORMATS,
        chosen=chosen,
        statuses=statuses or STATUSES,
        counts=project.stored.outcomes.counts(),
        delivery=project.figures("delivery"),
    )


@routes.post("/export")
def start() -> ResponseReturnValue:
    """Ask for a file."""
    form = request.form
    if form.get("format") not in FORMATS:
        raise InputError(f"Choose one of the formats: {', '.join(FORMATS)}.")
    if "filtered" in form and "status" not in form:
        return refused(InputError("Tick at least one status."), ".show")
    wish = " ".join([form["format"], *checked_statuses(form.getlist("status"))])
    context().store.jobs.ask(JobKey(g.project.id, "export"), wish)
    return redirect(url_for(".show"), 303)


@routes.get("/export/file")
@slow
def download() -> ResponseReturnValue:
    """The latest file. The server sends it from disk, so that a slow download holds no thread."""
    made = g.project.figures("export").result or abort(404, "There is no export yet.")
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    g.project.stored.downloads.copy(made["key"], file)
    if file.tell() != made["bytes"]:
        file.close()
        abort(409, "A newer export has just replaced this one. Go back and download that.")
    file.seek(0)
    name = f"project-{g.project.id}-labels.{made['format']}"
    response = send_file(file, FORMATS[made["format"]].partition(";")[0], as_attachment=True, download_name=name)
    response.content_length = made["bytes"]
    response.headers["Cache-Control"] = "no-store"
    return response
