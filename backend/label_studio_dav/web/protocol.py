"""The routes of the ML backend protocol. The app mounts them under the secret."""

import logging
import traceback
from typing import Any

from flask import Blueprint, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from label_studio_dav.errors import DavError, InputError
from label_studio_dav.studio.results import PREFILL
from label_studio_dav.web.backend import Backend

LARGEST_PARSED_WEBHOOK = 2**20
"""An import's webhook carries all its tasks. Parsing those would hold up other requests, to learn only the project."""

log = logging.getLogger(__name__)


def health() -> ResponseReturnValue:
    """Whether the server is up."""
    return {"status": "UP"}


def protocol(backend: Backend) -> Blueprint:
    """The routes, answered by `backend`."""
    routes = Blueprint("protocol", __name__)
    routes.get("/health")(health)

    @routes.post("/setup")
    def setup() -> ResponseReturnValue:
        """Check a project's settings."""
        body = _body()
        return {"model_version": backend.setup(body.get("project"), body.get("schema"), body.get("extra_params"))}

    @routes.post("/predict")
    def predict() -> ResponseReturnValue:
        """The stored prefills of some tasks."""
        body = _body()
        return {"results": backend.predict(body.get("project"), body.get("tasks"))}

    @routes.post("/webhook")
    def webhook() -> ResponseReturnValue:
        """Tells the backend that a project has changed, or that someone pressed Start Training."""
        body = {} if (request.content_length or 0) > LARGEST_PARSED_WEBHOOK else _body()
        backend.event(body.get("action"), body.get("project"))
        return {"status": "queued"}

    @routes.get("/versions")
    def versions() -> ResponseReturnValue:
        """The model versions that may be selected for prefill."""
        return {"versions": [PREFILL]}

    @routes.errorhandler(Exception)
    def refuse(error: Exception) -> ResponseReturnValue:
        if isinstance(error, HTTPException):
            return {"error": error.description}, error.code or 500
        if isinstance(error, DavError):
            return {"error": str(error)}, 400 if isinstance(error, InputError) else 503
        # Flask's own report would log the path, which holds the secret.
        log.error(
            "%s in %s\n%s", type(error).__name__, request.endpoint, "".join(traceback.format_tb(error.__traceback__))
        )
        return {"error": "A fault in label-studio-dav. The server's log says where."}, 500

    return routes


def _body() -> dict[str, Any]:
    try:
        body = request.get_json(force=True)
    except RecursionError:
        body = None
    if not isinstance(body, dict):
        raise InputError("The request must be a JSON object.")
    return body
