"""A task's images and recordings, from our own origin. The address names a task and a position, never a URL."""

import io
import mimetypes
import re
from contextlib import closing
from urllib.parse import unquote

from flask import abort, g, send_file
from flask.typing import ResponseReturnValue

from label_studio_dav.studio.media import MediaFetcher
from label_studio_dav.web.console.concurrency import slow
from label_studio_dav.web.console.content import media_files
from label_studio_dav.web.console.pages import NUMBER, context, project_routes

routes = project_routes("media")

_PASSIVE = re.compile(r"image/(jpeg|png|gif|webp|avif|bmp)|audio/[a-z0-9-]+")
_ANYTHING = "application/octet-stream"


@routes.get(f"/tasks/<{NUMBER}:task>/media/<int:position>")
@slow
def file(task: int, position: int) -> ResponseReturnValue:
    """The file as an inert download. Browsers show a picture or play a recording from that, but run no SVG or HTML."""
    found = g.project.stored.tasks.get([task]).get(task)
    files = media_files(g.project.state.config, found["data"]) if found else []
    if position >= len(files):
        abort(404, "The task has no such file.")
    reference = files[position].reference
    with closing(MediaFetcher(context().studio, context().environment.media_allow)) as fetch:
        body = fetch(task, reference)
    response = send_file(io.BytesIO(body), _type(reference), as_attachment=True, download_name=f"task-{task}")
    response.headers["Content-Security-Policy"] = "default-src 'none'; sandbox"
    response.headers["Cache-Control"] = "private, max-age=3600"
    return response


def _type(reference: str) -> str:
    guess = mimetypes.guess_type(unquote(reference[:2000]).partition("?")[0])[0] or ""
    return guess if _PASSIVE.fullmatch(guess) else _ANYTHING
