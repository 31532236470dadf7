"""Where a project stands: counts, accuracy, cost, agreement, and what the consensus changes."""

from flask import g
from flask.typing import ResponseReturnValue

from label_studio_dav.pipeline.options import takes_model
from label_studio_dav.reports.status import project_status
from label_studio_dav.web.console.content import glimpses
from label_studio_dav.web.console.pages import Project, page_of, project_routes, render

routes = project_routes("overview")


@routes.get("/")
def show() -> ResponseReturnValue:
    """The overview, with its lower half about one control."""
    project: Project = g.project
    (figures, report), question = project.report(), project.question
    examples = [task for pair in report["confusions"] for task in pair["examples"]] if report else []
    return render(
        "overview",
        status=project_status(project.stored),
        figures=figures,
        report=report,
        glimpses=glimpses(project, examples or (report["furthest"] if report else [])),
        replay=project.figures("replay", question.name) if question and takes_model(question) else None,
    )


@routes.get("/differences")
def differences() -> ResponseReturnValue:
    """The labels that differ from majority vote."""
    figures, report = g.project.report()
    page = page_of(report["majority"]["changes"] if report else [])
    shown = glimpses(g.project, [row[0] for row in page["rows"]])
    return render("differences", figures=figures, report=report, page=page, glimpses=shown)
