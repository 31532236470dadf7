"""What the console's views share: the project in the address, its background jobs, and what a failure looks like."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from flask import Blueprint, abort, current_app, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from label_studio_dav.errors import DavError, InputError, explain
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.state import State
from label_studio_dav.reports.health import refusal
from label_studio_dav.reports.status import project_health, revision
from label_studio_dav.store.jobs import DISCONNECT, Job
from label_studio_dav.studio.config import Question

NUMBER = f"int(max={2**62})"
PROJECT = f"/projects/<{NUMBER}:project>"
PAGE_ROWS = 50
REST = 5
"""Figures that follow the votes rest this many times as long as they took, before they are worked out again."""
RETRY_SECONDS = 30
_KEPT = ("control", "alpha0", "rejected")

log = logging.getLogger(__name__)


def context() -> Context:
    """The store and Label Studio."""
    return current_app.extensions["console"]


@dataclass(frozen=True)
class Figures:
    """A job as a page shows it: `stale` if votes or settings have changed since, `busy` if it is to be redone."""

    job: Job
    stale: bool
    busy: bool
    superseded: bool = False
    """Whether the lead has changed something since, such as a setting, so that the result may be far off."""

    @property
    def result(self) -> Any:
        """The latest result, if any."""
        return self.job.result


class Project:
    """One project, as the store has it at the time of this request."""

    def __init__(self, number: int) -> None:
        self.id = number
        self.stored = context().store.project(number)
        self.state = State.load(self.stored)
        self.title = self.state.project.title or f"Project {number}"

    @cached_property
    def health(self) -> dict[str, Any]:
        """What is going on and what is wrong. `activity` may also be connecting."""
        health = project_health(self.stored, self.state)
        if not self.state.connected and health["activity"] in ("waiting", "working"):
            return health | {"activity": "connecting"}
        return health

    @cached_property
    def leaving(self) -> bool:
        """Whether it is being disconnected, or will be once something else is solved."""
        return self.stored.job(DISCONNECT).pending

    @property
    def refused(self) -> bool:
        """Whether one of its warnings is about settings that were refused."""
        return refusal(self.stored) is not None

    @property
    def ready(self) -> bool:
        """Whether it has a consensus to show."""
        state = self.state
        return state.connected and state.sync.mirrored and state.fit.finished_at is not None

    @cached_property
    def question(self) -> Question | None:
        """The control that the request names, or else the first."""
        questions = self.state.config.questions
        named = (question for question in questions if question.name == request.values.get("control"))
        return next(named, questions[0] if questions else None)

    def link(self, **query: Any) -> str:
        """The project's Data Manager in Label Studio, at a `task` or a `tab`."""
        place = "&".join(f"{name}={value}" for name, value in query.items())
        address = f"{context().studio_link}/projects/{self.id}/data"
        return f"{address}?{place}" if place else address

    def figures(self, name: str, subject: str = "") -> Figures:
        """A background job that runs when somebody presses its button."""
        job = self.stored.job(name, subject)
        if not job.result:
            return Figures(job, False, job.pending)
        then = job.result["revision"]
        now = self._revision
        superseded = now["unread"] or not now["inputs"] or then["inputs"] != now["inputs"]
        return Figures(job, superseded or then != now, job.pending, superseded)

    def following(self, name: str, argument: Any = None) -> Figures:
        """A background job that follows the votes for as long as somebody is looking, and costs nothing otherwise."""
        found = self.figures(name)
        job = found.job
        waited = time.time() - (found.job.finished_at or 0)
        is_new = argument is not None and argument != job.argument
        if not is_new and (found.busy or (found.result and not found.stale)):
            return found
        if job.error and not is_new and waited < max(RETRY_SECONDS, REST * job.seconds):
            return found
        steady = self._revision["inputs"] and not (self._revision["dirty"] or self._revision["unread"])
        if is_new or not found.result or (steady and (found.superseded or waited >= REST * job.seconds)):
            context().store.jobs.ask(job.key, job.argument if argument is None else argument)
        elif self.health["error"]:
            return found
        return replace(found, busy=True)

    def report(self) -> tuple[Figures, dict[str, Any] | None]:
        """The report, and its part on `question` if it has one yet."""
        found = self.following("report")
        return found, found.result["controls"].get(self.question.name) if found.result and self.question else None

    @cached_property
    def _revision(self) -> dict[str, Any]:
        return revision(self.stored)


def project_routes(name: str) -> Blueprint:
    """Routes about one project, which views find as `g.project`. They are open only once it has a consensus."""
    routes = Blueprint(name, __name__)

    @routes.url_value_preprocessor
    def take_number(_: str | None, values: dict[str, Any] | None) -> None:
        g.number = (values or {}).pop("project")

    @routes.url_defaults
    def give_number(_: str, values: dict[str, Any]) -> None:
        if "project" not in values:
            values["project"] = g.project.id

    @routes.before_request
    def load() -> ResponseReturnValue | None:
        g.project = project = Project(g.number)
        if project.ready or (project.state.connected and name == "settings"):  # a setting may be what holds it up
            return None
        if project.health["activity"] == "disconnected":
            abort(404, f"Project {project.id} is not connected.")
        return render("waiting")

    return routes


def render(template: str, **values: Any) -> str:
    """A template of the console."""
    return render_template(f"console/{template}.html", project=g.get("project"), **values)


def done(message: str, endpoint: str, **values: Any) -> ResponseReturnValue:
    """Go to a page that says what a form has done."""
    flash(message, "done")
    return redirect(url_for(endpoint, **values), 303)


def refused(error: DavError, endpoint: str, **values: Any) -> ResponseReturnValue:
    """Go to a page that says why a form has changed nothing."""
    flash(str(error)[:600], "error")
    return redirect(url_for(endpoint, **values), 303)


def offset(name: str = "from") -> int:
    """Where a long list is taken up."""
    return min(max(request.args.get(name, 0, int), 0), 2**31)


def page_of(rows: Sequence[Any]) -> dict[str, Any]:
    """The `rows` that the request asks for, with what the pager needs."""
    start = offset()
    return {"rows": rows[start : start + PAGE_ROWS], "start": start, "more": start + PAGE_ROWS < len(rows)}


def prepare(console: Blueprint) -> None:
    """Give templates their helpers, and failures a page."""

    @console.context_processor
    def helpers() -> dict[str, Any]:
        return {"here": _here, "page_rows": PAGE_ROWS}

    @console.get("/<path:_>")
    def missing(_: str) -> ResponseReturnValue:
        abort(404, "The console has no such page.")

    @console.errorhandler(Exception)
    def fail(error: Exception) -> ResponseReturnValue:
        if isinstance(error, HTTPException):
            message = error.description
            status = error.code or 500
        else:
            message, trace = explain(error)
            status = 400 if isinstance(error, InputError) else 503 if isinstance(error, DavError) else 500
            if trace:
                log.error("%s in %s%s", type(error).__name__, request.endpoint, trace)
        return render_template("console/failure.html", message=message, status=status), status


def _here(**changes: Any) -> str:
    """This page's address with other query parameters."""
    kept: dict[str, Any] = {name: request.args[name] for name in _KEPT if name in request.args}
    return url_for(str(request.endpoint), **(request.view_args or {}), **(kept | changes))
