"""The project's outside models, the LLM's prompt and switch, and the earlier project that it starts from."""

from typing import Any

from flask import g, request
from flask.typing import ResponseReturnValue

from label_studio_dav.admin import earlier, llm
from label_studio_dav.errors import InputError
from label_studio_dav.models.voter import cost
from label_studio_dav.pipeline.earlier import stored_origin
from label_studio_dav.pipeline.llm_setup import ASKING, TRIAL, LlmSetup
from label_studio_dav.reports.models import llm_estimate, llm_spending, llm_status, model_figures
from label_studio_dav.web.console.concurrency import slow
from label_studio_dav.web.console.content import glimpses
from label_studio_dav.web.console.pages import Figures, Project, context, done, project_routes, refused, render

routes = project_routes("models")


def model_table(project: Project) -> dict[str, Any]:
    """What the table of models needs."""
    rows = model_figures(project.stored, project.question.name) if project.question else []
    report = project.following("report").result if rows else None
    return {"models": rows, "records": (report or {}).get("models", {})}


@routes.get("/models")
def show() -> ResponseReturnValue:
    """The models, and the ways to add one."""
    project: Project = g.project
    return render(
        "models",
        **model_table(project),
        llm=_llm(project),
        origin=stored_origin(project.stored, project.state),
        others=earlier.candidates(context(), project.id),
    )


@routes.post("/models/llm")
def set_llm() -> ResponseReturnValue:
    """Act on the button that was pressed."""
    form = request.form
    number = g.project.id
    action = form.get("action")
    try:
        if action == "off":
            llm.turn_off(context(), number)
            return done("The LLM is off. Its answers stay stored, and no longer count.", ".show")
        if action == "again":
            llm.ask_again(context(), number)
            return done("The tasks without an answer are being sent again.", ".show")
        if action == "on":
            llm.turn_on(context(), number, form.get("prompt", ""), form.get("terms", ""))
            return done("The LLM is on. Its answers arrive in the background.", ".show")
        if action == "try":
            llm.try_prompt(context(), number, form.get("prompt", ""), form.get("terms", ""))
            return done("Ten tasks are being sent.", ".show", _anchor="trial")
        llm.save_draft(context(), number, form.get("prompt", ""))
    except InputError as error:
        return refused(error, ".show")
    return done("The estimate is for this prompt. Nothing was sent.", ".show")


@routes.post("/models/earlier")
@slow
def start_from() -> ResponseReturnValue:
    """Start from another project or, without one, stop doing so."""
    source = request.form.get("source", None, int)
    try:
        earlier.start_from(context(), g.project.id, source)
    except InputError as error:
        return refused(error, ".show")
    return done(f"{'Removed' if source is None else 'Copied'}. The consensus is being fitted again.", ".show")


def _llm(project: Project) -> dict[str, Any] | None:
    stored = project.stored
    state = project.state
    environment = context().environment
    active = LlmSetup.load(stored, state)
    proposed = LlmSetup.proposed(state, environment, llm.draft(stored, state))
    if proposed is None:
        return {"active": active, "status": llm_status(stored, state)} if active else None
    tasks, tokens = llm_estimate(stored, proposed.interview)
    trial = stored.job(TRIAL)
    asking = stored.job(ASKING)
    rows = trial.result["rows"] if trial.result and not (trial.pending or trial.error) else []
    is_stale = bool(rows) and not llm.asks_alike(LlmSetup.model_validate(trial.argument), proposed)
    left = max(environment.llm_token_cap - stored.llm.spent(), 0)
    return {
        "active": active,
        "status": llm_status(stored, state),
        "proposed": proposed,
        "changed": active and active.prompt != proposed.prompt,
        "running": active and not active.outdated(state, environment),
        "terms": llm.terms(proposed),
        "fields": list(proposed.interview.questionnaire.fields),
        "tasks": tasks,
        "cost": cost(tokens, environment),
        "left": left,
        "over": tokens > left,
        "spent": cost(llm_spending(stored, state)["llm_tokens"], environment),
        "asking": Figures(asking, False, asking.running or asking.asked_at is not None),
        "trial": Figures(trial, is_stale, trial.pending),
        "rows": rows,
        "glimpses": glimpses(project, [row["task"] for row in rows]),
    }
