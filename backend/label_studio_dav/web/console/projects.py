"""The list of projects, and connecting, checking and disconnecting one. These work before there is a consensus."""

from typing import Any

from flask import Blueprint, abort, g, request
from flask.typing import ResponseReturnValue

from label_studio_dav.admin import connection
from label_studio_dav.admin.doctor import diagnose
from label_studio_dav.admin.reviewers import may_review
from label_studio_dav.errors import DavError, InputError
from label_studio_dav.reports.health import record_refusal
from label_studio_dav.reports.status import config_warnings
from label_studio_dav.settings import parse_settings
from label_studio_dav.store.jobs import DISCONNECT, JobKey
from label_studio_dav.web.console.concurrency import slow
from label_studio_dav.web.console.pages import PROJECT, Project, context, done, render
from label_studio_dav.web.console.settings_form import PercentInput
from label_studio_dav.web.console.wording import titled

routes = Blueprint("projects", __name__)

_DEFAULTS = parse_settings(None)
_TARGET = PercentInput("target_accuracy")


@routes.get("/")
def index() -> ResponseReturnValue:
    """Every connected project, with its health. A reviewer gets their own projects, with what waits in each."""
    if g.reviewer:
        own = [each for each in _known() if each.ready and may_review(g.reviewer, each.id, each.state)]
        waiting = [(each, len(each.stored.reviews.to_audit()), each.stored.reviews.count_disputes()) for each in own]
        return render("reviews", projects=waiting)
    projects = [each for each in _known() if each.health["activity"] != "disconnected" or each.refused]
    counted = [(project, project.stored.outcomes.counts()) for project in projects]
    return render("projects", projects=counted, studio=context().studio_link)


@routes.route("/connect", methods=["GET", "POST"])
@slow
def connect() -> ResponseReturnValue:
    """Choose a project of Label Studio's and add the backend to it."""
    known = _known()
    problem = None
    chosen = request.values.get("project", type=int)
    addresses = (project.stored.get("address") for project in reversed(known))
    own = started.backend_url if (started := context().started) else next(filter(None, addresses), None)
    address = request.form.get("address") or own or request.url_root.rstrip("/")
    if request.method == "POST":
        try:
            if chosen is None or not 0 < chosen < 2**62:
                raise InputError("Choose a project.")
            notes = connection.connect(context(), chosen, address, *_answers())
        except DavError as error:
            problem = titled(str(error))
        else:
            context().store.project(chosen).put(address=address.strip().partition(f"/{context().secret}")[0])
            return done(titled(" ".join(["Connected.", *notes])), "console.overview.show", project=chosen)
    offered: list[dict[str, Any]] | None = None
    try:
        offered = context().studio.projects()
    except DavError as error:
        problem = str(error)
    connected = {project.id for project in known if project.state.connected}
    page = render(
        "connect",
        offered=offered,
        connected=connected,
        chosen=chosen,
        again="again" in request.form or any(each.id == request.args.get("project", type=int) for each in known),
        target=_TARGET.entries(_DEFAULTS.target_accuracy)[0],
        address=address,
        knows_address=started is not None,
        studio=context().studio_link,
        problem=problem,
    )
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
    findings = diagnose(context(), project)
    g.project = Project(project)
    shown = [g.project.health["error"], *g.project.health["warnings"]]
    if g.project.state.connected:
        shown += config_warnings(g.project.state.config)  # the health may have put these in other words
    return render("health", findings=[finding for finding in findings if finding.problem not in shown])


@routes.post(f"{PROJECT}/retry")
def retry(project: int) -> ResponseReturnValue:
    """Cut short the wait before the next attempt at whatever has failed."""
    stored = context().store.project(project)
    job = next((job for job in (stored.job(DISCONNECT), stored.job()) if job.pending), None)
    if job:
        context().store.jobs.ask(job.key, job.argument)
    return done("It is being tried again.", ".health", project=project)


@routes.post(f"{PROJECT}/dismiss")
def dismiss(project: int) -> ResponseReturnValue:
    """Forget that settings were refused."""
    record_refusal(context().store.project(project), None)
    return done("Dismissed.", ".health", project=project)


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
    if project not in context().store.projects():
        abort(404, f"Project {project} is not connected.")
    context().store.jobs.ask(JobKey(project, DISCONNECT), {"keep_predictions": "keep_predictions" in request.form})
    return done(f"Disconnecting {Project(project).title[:100]}. It leaves this list when that is done.", ".index")


def _answers() -> tuple[dict[str, Any], int | None]:
    """The settings and the overlap that the form asks for. Connecting again asks nothing, and changes neither."""
    form = request.form
    changes = dict[str, Any]()
    if _TARGET.name in form:
        changes[_TARGET.name] = _TARGET.value(_TARGET.sent(form))
    if (plan := form.get("plan")) in ("steer", "overlap"):
        changes["budget"] = "steer" if plan == "steer" else None
    changes = {name: None if value == getattr(_DEFAULTS, name) else value for name, value in changes.items()}
    return changes, form.get("overlap", 0, int) if plan == "overlap" else None


def _known() -> list[Project]:
    return [Project(number) for number in context().store.projects()]
