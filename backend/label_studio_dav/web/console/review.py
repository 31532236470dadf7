"""Deciding disputes, auditing a random sample, and taking a decision back."""

from string import digits
from typing import Any

from flask import abort, current_app, flash, g, redirect, request, url_for
from flask.typing import ResponseReturnValue
from itsdangerous import BadSignature, URLSafeSerializer

from label_studio_dav.admin import review
from label_studio_dav.errors import InputError
from label_studio_dav.pipeline import audit_sample
from label_studio_dav.pipeline.audit import audit_summary
from label_studio_dav.reports.overview import brief
from label_studio_dav.studio.config import Question
from label_studio_dav.web.console.content import glimpses, parts
from label_studio_dav.web.console.overlays import overlay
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

routes = project_routes("review")

KEYS = "123456789abcdefghijkmpqrtvwxyz"
"""One for each candidate. N is for none of them, S skips, U undoes and L opens the task in Label Studio."""
MAX_DRAW = 10_000
_QUEUES = {"disputes": ".disputes", "audit": ".audit", "decisions": ".decisions"}


@routes.get("/review")
def disputes() -> ResponseReturnValue:
    """The least confident dispute that has not been skipped."""
    reviews = g.project.stored.reviews
    left, upcoming = reviews.count_disputes(), reviews.disputes(1, offset("skip"))
    return _sheet(upcoming[0], "disputes", left=left) if upcoming else render("no_disputes", left=left, last=_last())


@routes.get("/audit")
def audit() -> ResponseReturnValue:
    """The next task of the sample, or else the audit's finding and a form to draw more."""
    project: Project = g.project
    waiting, skipped = project.stored.reviews.to_audit(), offset("skip")
    if skipped < len(waiting) and "summary" not in request.args:
        return _sheet(waiting[skipped], "audit", left=len(waiting))
    return render("audit", audit=audit_summary(project.stored), left=len(waiting), last=_last())


@routes.post("/audit")
def draw() -> ResponseReturnValue:
    """Add tasks to the sample."""
    size = request.form.get("size", 0, int)
    if not 0 < size <= MAX_DRAW:
        return refused(InputError(f"The number of tasks must be from 1 to {MAX_DRAW:,}."), ".audit", summary=1)
    if drawn := audit_sample.draw(g.project.stored, g.project.state, size):
        context().store.request([(g.project.id, "tasks")])
        return done(f"Drew {len(drawn):,} at random.", ".audit")
    return refused(InputError("No task is left to draw: it needs a label and no review."), ".audit", summary=1)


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
    """Record a choice among the candidates that were shown, even if a refit has moved the consensus since."""
    try:
        number, created_at, delivered, polls = _signer().loads(request.form.get("sheet", ""))
    except BadSignature:
        number = None
    if number != task:
        raise InputError("The form is not this task's. Go back, reload the page and try again.")
    try:
        review.decide(g.project.stored, g.project.state, task, created_at, _chosen(polls), delivered)
    except InputError as error:
        return refused(error, _QUEUES.get(request.args.get("queue", ""), ".disputes"), skip=offset("skip") or None)
    if request.args.get("queue") in _QUEUES:
        return redirect(url_for(_QUEUES[request.args["queue"]], skip=offset("skip") or None), 303)
    return done(f"Task {task} is decided.", ".task", task=task)


@routes.post(f"/tasks/<{NUMBER}:task>/undo")
def undo(task: int) -> ResponseReturnValue:
    """Take a decision back, and offer the task again."""
    review.undo(g.project.stored, task)
    flash(f"The decision on task {task} is undone.", "done")
    queue = request.args.get("queue")
    if queue == "decisions":
        return redirect(url_for(".decisions"), 303)
    return redirect(url_for(".task", task=task, queue=queue, skip=offset("skip") or None), 303)


@routes.get("/decisions")
def decisions() -> ResponseReturnValue:
    """Every decision, newest first."""
    found = g.project.stored.reviews.latest(PAGE_ROWS + 1, offset())
    page = {"rows": [_described(row) for row in found[:PAGE_ROWS]], "start": offset(), "more": len(found) > PAGE_ROWS}
    return render("decisions", page=page, glimpses=glimpses(g.project, [row.task for row in found]))


def _sheet(number: int, queue: str, left: int | None = None) -> str:
    project: Project = g.project
    sheet = review.review_sheet(project.stored, project.state, number) or abort(404, f"There is no task {number}.")
    data, shown = sheet.task["data"], list(parts(project.state.config, sheet.task))
    offered = [[poll.question.name, poll.required, [each.answer for each in poll.candidates]] for poll in sheet.polls]
    return render(
        "task",
        sheet=sheet,
        parts=shown,
        overlay=lambda question, answer: overlay(question, answer, data, shown),
        signed=_signer().dumps([number, sheet.task["created_at"], sheet.delivered, offered]),
        keys=_keys,
        queue=queue if queue in _QUEUES else None,
        skip=offset("skip"),
        left=left,
        last=_last() if queue in _QUEUES else None,
    )


def _keys(poll: review.Poll) -> str:
    """Answers that are digits are their own keys, or pressing 1 could decide for the answer 0."""
    names = [poll.question.kind.describe(each.answer) for each in poll.candidates]
    return "".join(names) if len(set(names) & set(digits)) == len(names) else KEYS


def _signer() -> URLSafeSerializer:
    return URLSafeSerializer(current_app.config["SECRET_KEY"], salt=f"sheet-{g.project.id}")


def _chosen(polls: list[Any]) -> dict[str, Any]:
    chosen = {}
    for position, (name, required, answers) in enumerate(polls):
        choices = {"none": None, **{str(n): answer for n, answer in enumerate(answers)}}
        if (choice := request.form.get(f"poll{position}")) in choices:
            chosen[name] = choices[choice]
        elif required:
            raise InputError(f"Nothing was decided: choose an answer for {name}.")
    return chosen


def _last() -> dict[str, Any] | None:
    return next(map(_described, g.project.stored.reviews.latest(1)), None)


def _described(decision: Any) -> dict[str, Any]:
    state = g.project.state
    questions, decided = state.config.questions, state.by_control(decision.answers)

    def words(answers: dict[str, Any]) -> str:
        found = [(q.name, _words(q, state.by_control(answers).get(q.name))) for q in questions if q.name in decided]
        return "; ".join(f"{name}: {text}" if len(questions) > 1 else text for name, text in found)

    return {**decision._asdict(), "answers": words(decision.answers), "delivered": words(decision.delivered)}


def _words(question: Question, answer: Any) -> str:
    try:
        return "no answer" if answer is None else brief(question.kind, answer)
    except (KeyError, TypeError, ValueError):  # the control has changed its kind since
        return "an answer to an earlier config"
