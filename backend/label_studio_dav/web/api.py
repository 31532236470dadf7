"""A read-only HTTP API for scripts: status, labels and the delivery report.

Its token travels in a header and opens nothing else. Until somebody has asked to see it, there is none.
"""

import hmac
import json
import logging
import threading
import time
from contextlib import ExitStack

from flask import Blueprint, Flask, Response, abort, g, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException, ServiceUnavailable

from label_studio_dav.errors import DavError, InputError, explain
from label_studio_dav.pipeline.context import Context
from label_studio_dav.reports.delivery_file import REPORT_FORMATS
from label_studio_dav.reports.export import checked_statuses, label_page
from label_studio_dav.reports.status import project_status
from label_studio_dav.store.database import API_TOKEN
from label_studio_dav.web.console.delivery import report_response
from label_studio_dav.web.console.pages import PROJECT, Project

PATH = "/api/v1"
MAX_REQUESTS = 2
"""At a time, since annotators wait for the same server."""
PAGE_ROWS = 500
MAX_PAGE_ROWS = 2000
REPORT_SECONDS = 60
"""While votes keep coming, a report is served for this long. A decision or a new setting ends that at once."""

_RETRY_SECONDS = 2
log = logging.getLogger(__name__)


def mount_api(app: Flask, context: Context) -> None:
    """Serve the API under `PATH`."""
    api = Blueprint("api", __name__)
    _guard(api, context)

    @api.get("/projects")
    def projects() -> ResponseReturnValue:
        """Every connected project, as `status --json` prints them."""
        found = (project_status(context.store.project(number)) for number in context.store.projects())
        return _json({"projects": [each for each in found if each["activity"] != "disconnected"]})

    @api.get(f"{PROJECT}/status")
    def status(project: int) -> ResponseReturnValue:
        """One project's status."""
        return _json(project_status(_listed(project).stored))

    @api.get(f"{PROJECT}/labels")
    def labels(project: int) -> ResponseReturnValue:
        """One page of the export's rows. It takes the parameters `status`, `after` and `limit`."""
        statuses = checked_statuses(request.args.getlist("status"))
        after = _number("after", -1, 0, 2**62)
        limit = _number("limit", PAGE_ROWS, 1, MAX_PAGE_ROWS)
        found = _fitted(project)
        return _json(label_page(found.stored, found.state, statuses, after, limit))

    @api.get(f"{PROJECT}/report")
    def report(project: int) -> ResponseReturnValue:
        """The delivery report as JSON, or as a page with `format=html`. Returns 503 until it is ready."""
        format = request.args.get("format", "json")
        if format not in REPORT_FORMATS:
            raise InputError(f"`format` must be one of: {', '.join(REPORT_FORMATS)}.")
        found = _fitted(project)
        figures = found.figures("delivery")
        job = figures.job
        is_recent = abs(time.time() - (job.finished_at or 0)) < REPORT_SECONDS
        if job.error and is_recent and not figures.busy:
            abort(500, job.error)
        is_reviewed_alike = job.result and job.result["reviews"] == found.stored.reviews.revision()
        if is_reviewed_alike and (not figures.stale or (is_recent and not figures.superseded)):
            return report_response(job.result["report"], format)
        if not figures.busy:
            context.store.jobs.ask(job.key)
        raise ServiceUnavailable("The report is being made. Ask again in a moment.", retry_after=_RETRY_SECONDS)

    @api.route("/<path:_>", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
    def missing(_: str) -> ResponseReturnValue:
        if request.method not in ("GET", "HEAD"):
            abort(405, ["GET"], description="The API is read-only.")
        abort(404, "The API has no such route.")

    app.register_blueprint(api, url_prefix=PATH)


def _guard(api: Blueprint, context: Context) -> None:
    admitted = threading.BoundedSemaphore(MAX_REQUESTS)

    @api.before_request
    def check() -> None:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        token = context.store.known_secret(API_TOKEN)
        if not (token and scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), token.encode())):
            abort(401, "Send the header `Authorization: Bearer TOKEN`. `label-studio-dav api-token` shows the token.")
        if not admitted.acquire(blocking=False):
            raise ServiceUnavailable(f"The API answers {MAX_REQUESTS} requests at a time.", retry_after=_RETRY_SECONDS)
        g.api_admission = ExitStack()
        g.api_admission.callback(admitted.release)

    @api.teardown_request
    def leave(_: BaseException | None) -> None:
        g.pop("api_admission", ExitStack()).close()

    @api.after_request
    def protect(response: Response) -> Response:
        response.headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
        if response.status_code == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response

    @api.errorhandler(Exception)
    def fail(error: Exception) -> ResponseReturnValue:
        if isinstance(error, HTTPException):
            headers = [header for header in error.get_headers() if header[0] != "Content-Type"]
            return _json({"error": error.description}), error.code or 500, headers
        message, trace = explain(error)
        if trace:
            log.error("%s in %s%s", type(error).__name__, request.endpoint, trace)
        status = 400 if isinstance(error, InputError) else 503 if isinstance(error, DavError) else 500
        return _json({"error": message}), status


def _json(body: object) -> Response:
    return Response(json.dumps(body), mimetype="application/json")


def _listed(number: int) -> Project:
    project = Project(number)
    if project.health["activity"] == "disconnected":
        abort(404, f"Project {number} is not connected.")
    return project


def _fitted(number: int) -> Project:
    project = _listed(number)
    if not project.ready:
        abort(409, f"Project {number} has no consensus now. Its status says why.")
    return project


def _number(name: str, default: int, least: int, most: int) -> int:
    if (text := request.args.get(name)) is None:
        return default
    if not (text.isascii() and text.isdecimal() and len(text) < 20 and least <= int(text) <= most):
        raise InputError(f"`{name}` must be a whole number from {least:,} to {most:,}.")
    return int(text)
