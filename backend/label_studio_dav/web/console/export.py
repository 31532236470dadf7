"""Export: a worker writes the file, and the server only hands it over."""

import tempfile

from flask import abort, g, redirect, request, send_file, url_for
from flask.typing import ResponseReturnValue

from label_studio_dav.errors import InputError
from label_studio_dav.files import FORMATS
from label_studio_dav.store.jobs import JobKey
from label_studio_dav.web.console.concurrency import slow
from label_studio_dav.web.console.pages import context, project_routes, render

routes = project_routes("export")


@routes.get("/export")
def show() -> ResponseReturnValue:
    """The formats, and the latest file."""
    return render(
        "export", figures=g.project.figures("export"), formats=FORMATS, counts=g.project.stored.outcomes.counts()
    )


@routes.post("/export")
def start() -> ResponseReturnValue:
    """Ask for a file."""
    if request.form.get("format") not in FORMATS:
        raise InputError(f"Choose one of the formats: {', '.join(FORMATS)}.")
    context().store.jobs.ask(JobKey(g.project.id, "export"), request.form["format"])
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
    response.content_length, response.headers["Cache-Control"] = made["bytes"], "no-store"
    return response
