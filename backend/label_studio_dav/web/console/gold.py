"""Upload an expert's file."""

import tempfile
from pathlib import Path

from flask import g, request
from flask.typing import ResponseReturnValue
from werkzeug.utils import secure_filename

from label_studio_dav.admin.gold import load_gold
from label_studio_dav.errors import InputError
from label_studio_dav.files import ReadOptions
from label_studio_dav.web.console.access import MAX_FORM_BYTES
from label_studio_dav.web.console.concurrency import slow
from label_studio_dav.web.console.pages import context, done, project_routes, render

routes = project_routes("gold")


@routes.get("/gold")
def show() -> ResponseReturnValue:
    """The form."""
    return render("gold", limit=MAX_FORM_BYTES)


@routes.post("/gold")
@slow
def load() -> ResponseReturnValue:
    """Load all of the file, or say why none of it was."""
    form = request.form
    upload = request.files.get("file")
    options = ReadOptions(key=form.get("key", "").strip() or None, control=form.get("control") or None)
    try:
        if upload is None or not upload.filename:
            raise InputError("Choose a file.")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, _safe_name(upload.filename))
            upload.save(path)
            lines = load_gold(context(), g.project.id, path, options, random=bool(form.get("random")))
    except InputError as error:
        return render("gold", limit=MAX_FORM_BYTES, problem=_in_form_words(str(error))), 400
    return done(" ".join(lines)[:1000], ".show")


def _in_form_words(message: str) -> str:
    return message.replace("--key", "“Field that identifies a task”").replace("--control", "“Control”")


def _safe_name(name: str) -> str:
    """A name in another script keeps its extension, which says what format the file has."""
    stem, _, extensions = name.partition(".")
    return f"{secure_filename(stem)[:100] or 'upload'}.{secure_filename(extensions)[-100:]}"
