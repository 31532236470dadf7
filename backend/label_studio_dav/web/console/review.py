"""Deciding disputes, auditing a random sample, and taking a decision back."""

from typing import Any

from flask import abort, current_app, flash, g, redirect, request, url_for
from flask.typing import ResponseReturnValue

from label_studio_dav.admin import review
from label_studio_dav.errors import InputError
from label_studio_dav.pipeline import audit_sample
from label_studio_dav.pipeline.audit import audit_summary
from label_studio_dav.pipeline.rules import load_rules
from label_studio_dav.reports.differences import contrast
from label_studio_dav.studio.titles import Titles
from label_studio_dav.studio.votes import Ballots
from label_studio_dav.web.console.claims import Claims
from label_studio_dav.web.console.content import glimpses, parts
from label_studio_dav.web.console.pages import (
    NUMBER,
    PAGE_ROWS,
    Project,
    context,
    done,
    offset,
    project_routes,
    refused,
    render,
)
from label_studio_dav.web.console.review_form import PollView, Shown
from label_studio_dav.web.console.series_plots import series_plots
from label_studio_dav.web.console.top_up import top_up

routes = project_routes("review")

MAX_DRAW = 10_000
_QUEUES = {"disputes": ".disputes", "doubts": ".doubts", "audit": ".audit", "decisions": ".decisions"}


@routes.get("/review")
def disputes() -> ResponseReturnValue:
    """The least confident dispute that has not been skipped."""
    reviews = g.project.stored.reviews
    left = reviews.count_disputes()
    upcoming = _next(reviews.disputes(offset("skip") + len(_claims()) + 1))
    if upcoming is not None:
        return _sheet(upcoming, "disputes", left=left)
    elsewhere = {"to_audit": len(reviews.to_audit()), "any_rejected": bool(reviews.rejected(1))}
    return render("no_disputes", left=left, last=_last("disputes"), **elsewhere)


@routes.get("/review/least-confident")
def doubts() -> ResponseReturnValue:
    """The least confident label that has not been skipped, for when the report asks for more than the disputes."""
    upcoming = _next(g.project.stored.reviews.least_confident(offset("skip") + len(_claims()) + 1))
    if upcoming is None:
        return done("No other label is left to check.", ".disputes")
    return _sheet(upcoming, "doubts")


@routes.get("/audit")
def audit() -> ResponseReturnValue:
    """The next task of the sample, or else the audit's finding and a form to draw more."""
    project: Project = g.project
    waiting = project.stored.reviews.to_audit()
    if "summary" not in request.args and (upcoming := _next(waiting)) is not None:
        return _sheet(upcoming, "audit", left=len(waiting))
    summary = audit_summary(project.stored)
    offer = None if g.reviewer else top_up(project, summary)
    return render("audit", audit=summary, top_up=offer, left=len(waiting), last=_last("audit"))


@routes.post("/audit")
def draw() -> ResponseReturnValue:
    """Add tasks to the sample."""
    size = request.form.get("size", 0, int)
    if not 0 < size <= MAX_DRAW:
        return refused(InputError(f"The number of tasks must be from 1 to {MAX_DRAW:,}."), ".audit", summary=1)
    if drawn := audit_sample.draw(g.project.stored, g.project.state, size):
        context().store.request([(g.project.id, "tasks")])
        return done(f"Drew {len(drawn):,} at random.", ".audit")
    return refused(
        InputError("No task is left to draw. Only labelled tasks without a review can be drawn."), ".audit", summary=1
    )


@routes.get("/tasks")
def find() -> ResponseReturnValue:
    """Go to a task by its number."""
    number = request.args.get("number", -1, int)
    if not (0 <= number < 2**62 and g.project.stored.tasks.get([number])):
        return refused(InputError("The project has no task with that number."), ".disputes")
    return redirect(url_for(".task", task=number))


@routes.get(f"/tasks/<{NUMBER}:task>")
def task(task: int) -> ResponseReturnValue:
    """Any task, whether or not it is disputed."""
    return _sheet(task, request.args.get("queue", ""))


@routes.post(f"/tasks/<{NUMBER}:task>")
def decide(task: int) -> ResponseReturnValue:
    """Record an answer. A form that is refused comes back with all that was entered."""
    project: Project = g.project
    shown = Shown.returned(request.form, task)
    queue = request.args.get("queue", "")
    found = project.stored.tasks.get([task]).get(task)
    try:
        answers, problems = shown.answers(request.form, project.state.config, found["data"] if found else {})
        review.decide(
            project.stored, project.state, task, shown.created_at, answers, problems, _name(), shown.decided_at
        )
    except InputError as error:
        if found and found["created_at"] == shown.created_at:
            return _sheet(task, queue, refusal=(shown, str(error))), 400
        return refused(error, _QUEUES.get(queue, ".disputes"), skip=offset("skip") or None)
    if queue in _QUEUES:
        return redirect(url_for(_QUEUES[queue], skip=offset("skip") or None), 303)
    return done(f"Task {task} is decided.", ".task", task=task)


@routes.post(f"/tasks/<{NUMBER}:task>/undo")
def undo(task: int) -> ResponseReturnValue:
    """Take a decision back, and offer the task again."""
    reviews = g.project.stored.reviews
    queue = request.args.get("queue")
    try:
        review.undo(g.project.stored, task, _name(), request.args.get("at", type=float))
    except InputError as error:
        return refused(error, ".task", task=task)
    earlier = " The one before it holds again." if reviews.decision(task) else ""
    flash(f"The decision on task {task} is undone.{earlier}", "done")
    if queue == "decisions":
        return redirect(url_for(".decisions"), 303)
    return redirect(url_for(".task", task=task, queue=queue, skip=offset("skip") or None), 303)


@routes.get("/decisions")
def decisions() -> ResponseReturnValue:
    """Every decision, newest first, or those that leave their task without a label."""
    reviews = g.project.stored.reviews
    only_rejected = "rejected" in request.args
    if only_rejected:
        found = list(filter(None, map(reviews.decision, reviews.rejected(PAGE_ROWS + 1, offset()))))
    else:
        found = reviews.latest(PAGE_ROWS + 1, offset())
    page = {"rows": _described(found[:PAGE_ROWS]), "start": offset(), "more": len(found) > PAGE_ROWS}
    shown = glimpses(g.project, [row.task for row in found])
    any_rejected = bool(reviews.rejected(1))
    return render("decisions", page=page, glimpses=shown, only_rejected=only_rejected, any_rejected=any_rejected)


def _name() -> str | None:
    """Who is deciding: a reviewer, or None for the lead."""
    return g.reviewer.name if g.reviewer else None


def _claims() -> Claims:
    return current_app.extensions.setdefault("claims", Claims())


def _next(queue: list[int]) -> int | None:
    return _claims().take(g.project.id, _name(), queue, offset("skip"))


def _sheet(number: int, queue: str, left: int | None = None, refusal: tuple[Shown, str] | None = None) -> str:
    project: Project = g.project
    sheet = review.review_sheet(project.stored, project.state, number) or abort(404, f"There is no task {number}.")
    config = project.state.config
    shown = Shown.of(sheet)
    content = list(parts(config, sheet.task))
    views = [PollView(sheet, position, config, content) for position in range(len(sheet.polls))]
    for view, before, now in zip(views, refusal[0].offers if refusal else (), shown.offers, strict=False):
        view.restore(request.form, before, now)
    return render(
        "task",
        sheet=sheet,
        parts=content,
        plots=series_plots(config, sheet.task["data"]),
        views=views,
        has_conditions=any(view.conditions for view in views),
        signed=shown.signed(),
        problem=refusal and refusal[1],
        queue=queue if queue in _QUEUES else None,
        skip=offset("skip"),
        left=left,
        last=_last(queue) if queue in _QUEUES else None,
    )


def _last(queue: str) -> dict[str, Any] | None:
    """What Undo takes back on a queue's page: one's own latest decision of that sort."""
    found = g.project.stored.reviews.last_by(_name(), blind=queue == "audit")
    return _described([found])[0] if found else None


def _described(found: list[Any]) -> list[dict[str, Any]]:
    """Decisions with their answers in words, as they count today, and with why any has stopped counting."""
    project: Project = g.project
    config = project.state.config
    rules = load_rules(project.stored, project.state)
    tasks = project.stored.tasks.get([decision.task for decision in found])
    rows = []
    for decision in (each for each in found if each.task in tasks):
        task = tasks[decision.task]
        cells = []
        notes = set()
        decided = project.state.by_control(decision.answers)
        before = project.state.by_control(decision.delivered)
        for question in (question for question in config.questions if question.name in decided):
            ballots = Ballots(question, rules)
            titles = Titles(config, question, task["data"])
            ballots.add(task)
            if review.lapsed(ballots, task, decided[question.name]):
                notes.add("lapsed")
            elif ballots.overrules(task["id"], decision.decided_at):
                notes.add("overruled")
            pair = contrast(*(_words(ballots, titles, each.get(question.name), task) for each in (decided, before)))
            cells.append([f"{question.name}: {words}" if len(config.questions) > 1 else words for words in pair])
        answers, delivered = ("; ".join(cell[side] for cell in cells) for side in (0, 1))
        notes = notes if cells else {"lapsed"}
        rows.append({**decision._asdict(), "answers": answers, "delivered": delivered, "notes": notes})
    return rows


def _words(ballots: Ballots, titles: Titles, answer: Any, task: Any) -> str:
    if answer is None:
        return "no answer"
    today = ballots.current(answer, task["data"])
    try:
        return titles.describe(answer if today is None else today)
    except KeyError, TypeError, ValueError:  # the control has changed its kind since
        return "an answer to an earlier config"
