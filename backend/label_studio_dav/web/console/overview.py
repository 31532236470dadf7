"""Where a project stands: the next step with its buttons, then counts, accuracy, cost and agreement."""

from flask import g, redirect, request, url_for
from flask.typing import ResponseReturnValue

from label_studio_dav.admin import connection
from label_studio_dav.errors import DavError
from label_studio_dav.pipeline.options import can_replay
from label_studio_dav.reports.next_step import STAGES
from label_studio_dav.reports.progress import dismissed_steps, save_dismissed_steps
from label_studio_dav.reports.status import project_status
from label_studio_dav.store.jobs import JobKey
from label_studio_dav.web.console.concurrency import slow
from label_studio_dav.web.console.content import glimpses
from label_studio_dav.web.console.pages import Project, context, done, page_of, project_routes, refused, render
from label_studio_dav.web.console.top_up import top_up
from label_studio_dav.web.console.wording import titled

routes = project_routes("overview")

_KEY_LENGTH = 1000


@routes.get("/")
def show() -> ResponseReturnValue:
    """The overview, with its lower half about one control."""
    project: Project = g.project
    figures, report = project.report()
    question = project.question
    status = project_status(project.stored)
    examples = [task for pair in report["confusions"] for task in pair["examples"]] if report else []
    return render(
        "overview",
        status=status,
        top_up=top_up(project, status["audit"]),
        stages=STAGES,
        dismissed=dismissed_steps(project.stored, project.state),
        studio=context().studio_link,
        figures=figures,
        report=report,
        glimpses=glimpses(project, examples or (report["furthest"] if report else [])),
        replay=project.figures("replay", question.name) if question and can_replay(question) else None,
    )


@routes.get("/differences")
def differences() -> ResponseReturnValue:
    """The labels that differ from majority vote."""
    figures, report = g.project.report()
    page = page_of(report["majority"]["changes"] if report else [])
    shown = glimpses(g.project, [row[0] for row in page["rows"]])
    return render("differences", figures=figures, report=report, page=page, glimpses=shown)


@routes.post("/steps/spend")
@slow
def spend() -> ResponseReturnValue:
    """Turn steering on or, given an `overlap`, have so many people label each task."""
    overlap = request.form.get("overlap", 0, int) if "overlap" in request.form else None
    try:
        connection.configure(context(), g.project.id, {"budget": None if overlap else "steer"}, overlap)
    except DavError as error:
        return refused(DavError(titled(str(error))), ".show")
    return done(f"The overlap is now {overlap}." if overlap else "Steering is on.", ".show")


@routes.post("/steps/dismiss")
def dismiss() -> ResponseReturnValue:
    """Pass over the step with a `key` or, without one, bring all such steps back."""
    project: Project = g.project
    key = request.form.get("key", "")[:_KEY_LENGTH]
    keys = [*dismissed_steps(project.stored, project.state), key] if key else []
    save_dismissed_steps(project.stored, project.state, keys)
    return redirect(url_for(".show"), 303)


@routes.post("/steps/deliver")
def deliver() -> ResponseReturnValue:
    """Ask for all the labels, in the format that was used last, and for the report."""
    project: Project = g.project
    format = (project.stored.job("export").argument or "csv").split()[0]
    context().store.jobs.ask(JobKey(project.id, "export"), format)
    context().store.jobs.ask(JobKey(project.id, "delivery"))
    return redirect(url_for(".show"), 303)
