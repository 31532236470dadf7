"""The list of projects, and connecting, checking and disconnecting one. These work before there is a consensus."""

from typing import Any

from flask import Blueprint, g, request
from flask.typing import ResponseReturnValue

from label_studio_dav.admin import connection
from label_studio_dav.admin.doctor import diagnose
from label_studio_dav.errors import DavError, InputError
from label_studio_dav.store.jobs import DISCONNECT, JobKey
from label_studio_dav.web.console.concurrency import slow
from label_studio_dav.web.console.pages import PROJECT, Project, context, done, render

routes = Blueprint("projects", __name__)


@routes.get("/")
def index() -> ResponseReturnValue:
    """Every connected project, with its health."""
    projects = [project for project in _known() if project.health["activity"] != "disconnected"]
    return render("projects", projects=[(project, project.stored.outcomes.counts()) for project in projects])


@routes.route("/connect", methods=["GET", "POST"])
@slow
def connect() -> ResponseReturnValue:
    """Choose a project of Label Studio's and add the backend to it."""
    known, problem = _known(), None
    chosen = request.values.get("project", type=int)
    addresses = (project.stored.get("address") for project in reversed(known))
    address = request.form.get("address") or next(filter(None, addresses), request.url_root.rstrip("/"))
    if request.method == "POST":
        try:
            if chosen is None or not 0 < chosen < 2**62:
                raise InputError("Choose a project.")
            if Project(chosen).health["activity"] == "disconnecting":
                raise InputError("That project is still being disconnected. Connect it once that has finished.")
            connection.connect(context(), chosen, address, {})
        except DavError as error:
            problem = str(error)
        else:
            context().store.project(chosen).put(address=address.strip().partition(f"/{context().secret}")[0])
            context().store.jobs.forget(JobKey(chosen, DISCONNECT))
            return done("Connected.", "console.overview.show", project=chosen)
    offered: list[dict[str, Any]] | None = None
    try:
        offered = context().studio.projects()
    except DavError as error:
        problem = str(error)
    connected = {project.id for project in known if project.state.connected}
    page = render("connect", offered=offered, connected=connected, chosen=chosen, address=address, problem=problem)
    return page, 200 if problem is None else 503 if offered is None else 400


@routes.get(f"{PROJECT}/health")
def health(project: int) -> ResponseReturnValue:
    """What the worker last did. The doctor's findings are fetched apart, as they wait for Label Studio."""
    g.project = Project(project)
    return render("health", findings=None)


@routes.get(f"{PROJECT}/doctor")
@slow
def doctor(project: int) -> ResponseReturnValue:
    """The same page with the doctor's findings."""
    g.project = Project(project)
    return render("health", findings=diagnose(context(), project))


@routes.post(f"{PROJECT}/refit")
def refit(project: int) -> ResponseReturnValue:
    """Read everything again, and refit."""
    context().connected(project)
    context().store.request([(project, "everything")])
    return done("Every task will be read and fitted again.", ".health", project=project)


@routes.post(f"{PROJECT}/disconnect")
def disconnect(project: int) -> ResponseReturnValue:
    """Have a worker undo what we changed, which can take minutes."""
    if "sure" not in request.form:
        raise InputError("Tick the box to confirm that the project should be disconnected.")
    context().store.jobs.ask(JobKey(project, DISCONNECT), {"keep_predictions": "keep_predictions" in request.form})
    return done(f"Disconnecting {Project(project).title[:100]}. It leaves this list when that is done.", ".index")


def _known() -> list[Project]:
    return [Project(number) for number in context().store.projects()]
