"""Who decides beside the lead: reviewers with a sign-in of their own, and experts in Label Studio's editor."""

from typing import Any

from flask import g, request, url_for
from flask.typing import ResponseReturnValue

from label_studio_dav.admin import reviewers, rules
from label_studio_dav.errors import InputError
from label_studio_dav.pipeline.rules import stored_rules
from label_studio_dav.store.reviewers import Reviewer
from label_studio_dav.web.console.pages import Project, context, done, project_routes, refused, render

routes = project_routes("experts")


@routes.get("/experts")
def show() -> ResponseReturnValue:
    """The project's reviewers and experts."""
    return _page()


@routes.post("/experts")
def name() -> ResponseReturnValue:
    """Name the Label Studio users whose annotations are decisions."""
    try:
        rules.set_experts(context(), g.project.id, request.form.getlist("user"))
    except InputError as error:
        return refused(error, ".show")
    return done("Saved. The consensus is being fitted again.", ".show")


@routes.post("/experts/reviewers")
def invite() -> ResponseReturnValue:
    """Invite somebody by name."""
    try:
        reviewer, code = reviewers.invite(context().store, g.project.id, g.project.state, request.form.get("name", ""))
    except InputError as error:
        return refused(error, ".show")
    if code is None:
        return done(f"{reviewer.name} reviews another project already, and now has this one too.", ".show")
    return _invited(reviewer, code)


@routes.post("/experts/reviewers/<who>/invite")
def invite_again(who: str) -> ResponseReturnValue:
    """For an invitation that has expired or got lost, or a forgotten password."""
    try:
        return _invited(*reviewers.invite_again(context().store, g.project.id, g.project.state, who))
    except InputError as error:
        return refused(error, ".show")


@routes.post("/experts/reviewers/<who>/revoke")
def revoke(who: str) -> ResponseReturnValue:
    """End a reviewer's access to the project."""
    try:
        reviewer = reviewers.revoke(context().store, g.project.id, g.project.state, who)
    except InputError as error:
        return refused(error, ".show")
    return done(f"{reviewer.name} has no access to this project any more. Their decisions stay.", ".show")


def _invited(reviewer: Reviewer, code: str) -> str:
    """The code is shown this once. After a `#` it reaches no server's log, as browsers do not send that part."""
    return _page(invited=reviewer, link=url_for("console.join", _anchor=code, _external=True))


def _page(**invitation: Any) -> str:
    project: Project = g.project
    experts = stored_rules(project.stored, project.state)["experts"]
    users = sorted({*project.state.project.users, *experts}, key=lambda id: (id not in experts, project.state.name(id)))
    return render(
        "experts",
        reviewers=reviewers.project_reviewers(context().store, project.id, project.state),
        decisions=project.stored.reviews.count_by_name(),
        days=reviewers.INVITATION_DAYS,
        users=users,
        experts=experts,
        **invitation,
    )
