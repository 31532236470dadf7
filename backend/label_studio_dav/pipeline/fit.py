"""Turn the mirror into outcomes: at once for changed tasks, and for all of them when enough has changed."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from importlib.metadata import version
from threading import Event
from typing import NamedTuple

from label_studio_dav.aggregation import aggregate
from label_studio_dav.answers.result import Result
from label_studio_dav.errors import InputError
from label_studio_dav.features import Content, read_content
from label_studio_dav.pipeline.context import Run
from label_studio_dav.pipeline.earlier import EarlierTasks
from label_studio_dav.pipeline.evidence import Evidence
from label_studio_dav.pipeline.fit_record import ControlFit, FitSummary, LearnedControl, LearnedFit
from label_studio_dav.pipeline.forecasts import forecasts
from label_studio_dav.pipeline.newcomers import proven_annotators
from label_studio_dav.pipeline.outcomes import outcome, stored_domain_vote, verdicts
from label_studio_dav.pipeline.rules import stored_rules
from label_studio_dav.pipeline.state import digest
from label_studio_dav.pipeline.survey import update_survey
from label_studio_dav.store.connection import BATCH, batches
from label_studio_dav.store.outcomes import Verdict
from label_studio_dav.studio.config import Question
from label_studio_dav.studio.tasks import Task

REFIT_SHARE = 0.05
"""The share of the voted tasks that must change before the domain voter and the skills are fitted again."""
QUIET_SECONDS = 20.0
"""Fewer changes are taken in once the project has been quiet for this long, or for ten times as long as a fit."""
CONTENT_PATIENCE = 3.0
"""For how many seconds a project's first consensus waits for the content, before it is made from the votes alone."""

_UNREAD = "The content is still being read. Until it is, the labels come from the votes alone."
_VERSION = version("label-studio-dav")
log = logging.getLogger(__name__)


Meanwhile = Callable[[], None] | None
"""Work to do now and then while a refit computes. The tasks that it changes must join `Run.touched`."""


class _Fitted(NamedTuple):
    """Each control's result, their summary, and the seconds that every fit takes again."""

    results: dict[str, Result]
    summary: FitSummary
    seconds: float


def update(run: Run, meanwhile: Meanwhile = None) -> None:
    """Give every dirty task an outcome that follows its votes, by the latest fit if that can be applied."""
    update_survey(run)
    dirty = run.stored.tasks.dirty(BATCH + 1)
    if run.state.fit.inputs != _inputs(run) or len(dirty) > BATCH or not apply(run, dirty):
        refit(run, meanwhile)


def refit_if_due(run: Run, meanwhile: Meanwhile = None) -> bool:
    """Fit again if enough has changed, but for at most a third of the time."""
    state = run.state
    if not (state.fit.changed or state.fit.awaits_content):
        return False
    if state.fit.changed >= REFIT_SHARE * state.fit.tasks or state.fit.awaits_content or state.queue.low:
        due = (state.fit.finished_at or 0) + 2 * state.fit.seconds  # where the queue is low, it may yet open tasks
    else:
        due = state.fit.changed_at + max(QUIET_SECONDS, 10 * state.fit.seconds)
    if due > time.time():
        run.again(due - time.time())
        return False
    refit(run, meanwhile)
    return True


def refit(run: Run, meanwhile: Meanwhile = None) -> None:
    """Fit every control on every task. Tasks that change meanwhile keep their newer outcome, and end up dirty."""
    state = run.state
    inputs = _inputs(run)
    changed = run.state.fit.changed
    is_served = state.fit.inputs == inputs  # whether the latest fit can take in votes meanwhile
    run.touched.clear()
    run.save()
    run.report_progress("Fitting")

    def serve_until_done[Found](job: Future[Found]) -> Found:
        while meanwhile and is_served and not wait([job], 0.1).done:
            meanwhile()
        return job.result()

    with ThreadPoolExecutor(1) as pool:
        began = time.time()
        evidence = serve_until_done(pool.submit(Evidence, run.stored, state, run.stored.tasks.pages()))
        reading = time.time() - began
        evidence.models.wake_llm(run.context.store)
        earlier = EarlierTasks(run.stored, state)
        is_encoding = Event()  # only texts and files report their progress

        def report_progress(progress: str) -> None:
            is_encoding.set()
            run.report_progress(progress)

        content = pool.submit(evidence.content, run.context, report_progress, earlier.data)
        if meanwhile and not state.fit.count and _takes_long(content, is_encoding, CONTENT_PATIENCE + 2 * reading):
            unread = replace(read_content(evidence.ids()), notes=(_UNREAD,))
            state.fit.awaits_content = is_served = True
            _keep(run, evidence, _fit_all(run, evidence, earlier, unread, reading), inputs, None)
            run.report_progress("Reading the content")
        fitted = serve_until_done(pool.submit(lambda: _fit_all(run, evidence, earlier, content.result(), reading)))
    state.fit.awaits_content = False
    _keep(run, evidence, fitted, inputs, meanwhile if is_served else None, changed)


def _takes_long(content: Future[Content], is_encoding: Event, patience: float) -> bool:
    """Wait until the content is read, or its texts or files are still being encoded after so many seconds."""
    while not wait([content], patience).done:
        if is_encoding.is_set():
            return True
    return False


def _keep(run: Run, evidence: Evidence, fitted: _Fitted, inputs: str, meanwhile: Meanwhile, changed: int = 0) -> None:
    """Store a fit and its outcomes. It has taken in so many `changed` tasks for good."""
    state = run.state
    results, summary, seconds = fitted
    started = time.time() - seconds
    state.fit.inputs = ""  # until all outcomes are of one fit again
    evidence.proven = proven_annotators(run, evidence.compared)
    run.save(proven=sorted(evidence.proven))
    found = _verdicts(evidence, results)
    for part in batches(list(evidence.briefs)):
        touched = set(run.touched)
        _save(run, evidence, found, [task for task in part if task not in touched])
        if meanwhile:
            meanwhile()
    run.stored.tasks.mark(run.touched, dirty=True)
    state.fit.inputs = inputs
    state.fit.changed -= changed
    state.fit.count += 1
    state.fit.tasks = sum(brief.voters > 0 for brief in evidence.briefs.values())
    state.fit.finished_at = time.time()
    state.fit.seconds = time.time() - started
    controls = {name: LearnedControl.of(results[name]) if name in results else None for name in summary.controls}
    learned = LearnedFit(controls=controls)
    run.save(fit=summary.model_dump(), learned=learned.model_dump(), vote_warnings=evidence.warnings())
    log.info("Project %s: fitted %s tasks in %.1f s.", run.id, len(evidence.briefs), state.fit.seconds)


def apply(run: Run, tasks: list[Task]) -> bool:
    """Give a few tasks outcomes by each control's latest fit and their stored domain votes.

    False if that takes a new fit: for a method that labels all tasks at once, or a label that the fit has not met.
    A control that could not be fitted waits for the next refit, and holds up no other.
    """
    if not tasks:
        return True
    controls = LearnedFit.load(run.stored).controls
    if any(question.name not in controls for question in run.state.config.questions):
        return False
    if any(control and not control.learned for control in controls.values()):
        return False
    evidence = Evidence(run.stored, run.state, [tasks], [task["id"] for task in tasks])
    evidence.models.wake_llm(run.context.store)
    earlier = run.stored.outcomes.get(list(evidence.briefs))
    same = {task: old for task, old in earlier.items() if old["content"] == evidence.briefs[task].content}
    results = {}
    for question in evidence.config.questions:
        if (control := controls[question.name]) is None:
            continue
        cast = {
            task: vote for task, old in same.items() if (vote := stored_domain_vote(old, question.name)) is not None
        }
        arguments = evidence.arguments(question)
        arguments.update(domain_votes=control.domain_votes(cast), learned=control.learned)
        try:
            results[question.name] = aggregate(tasks=evidence.ids(), **arguments)
        except InputError, KeyError:  # the second for parameters that another build saved
            return False
    _save(run, evidence, _verdicts(evidence, results), list(evidence.briefs))
    return True


def _fit_all(run: Run, evidence: Evidence, earlier: EarlierTasks, content: Content, reading: float) -> _Fitted:
    """A control that cannot be fitted is reported, and the others go on. The evidence took `reading` seconds."""
    started = time.time() - reading  # embedding aside
    results: dict[str, Result] = {}
    summary = FitSummary(notes=list(content.notes), unreadable=len(content.unreadable))
    summary.expert_annotations = evidence.expert_work["annotations"]
    summary.expert_corrections = evidence.expert_work["corrections"]
    for question in evidence.config.questions:
        run.report_progress(f"Fitting {question.name}")
        kind = question.kind.name
        notes = list(evidence.ballots[question.name].notes())
        try:
            result = results[question.name] = _fit_control(evidence, question, content, earlier)
        except InputError as error:
            summary.controls[question.name] = ControlFit(kind=kind, notes=[f"No consensus. {error}", *notes])
        else:
            notes += [note for note in result.notes if note not in content.notes]
            summary.controls[question.name] = ControlFit.of(kind, result, notes)
    summary.annotations = run.stored.tasks.totals()[2]
    summary.forecasts = forecasts(results, run.state, len(evidence.briefs))
    return _Fitted(results, summary, time.time() - started)


def _fit_control(evidence: Evidence, question: Question, content: Content, earlier: EarlierTasks) -> Result:
    """A model's answers that cannot be used, such as masks of another size, do not cost people their consensus."""
    arguments = evidence.arguments(question)
    ballots = evidence.ballots[question.name]
    try:
        return earlier.fit(arguments, content, ballots)
    except InputError as error:
        if arguments["models"] is None:
            raise
        result = earlier.fit(arguments | {"models": None}, content, ballots)
        return replace(result, notes=(f"The models' answers are left out. {error}", *result.notes))


def _verdicts(evidence: Evidence, results: dict[str, Result]) -> dict[str, dict[int, Verdict]]:
    return {q.name: verdicts(evidence, q, results[q.name]) for q in evidence.config.questions if q.name in results}


def _save(run: Run, evidence: Evidence, found: dict[str, dict[int, Verdict]], tasks: list[int]) -> None:
    fresh = [outcome(evidence, task, {name: by[task] for name, by in found.items() if task in by}) for task in tasks]
    run.check()
    run.stored.outcomes.save(fresh)
    run.state.queue.stale = True


def _inputs(run: Run) -> str:
    state = run.state
    environment = run.context.environment
    models = [environment.text_model, environment.image_model, environment.media_allow]
    config = [state.project.label_config, state.survey.arrivals, state.survey.answered, state.history.removed]
    rules = [stored_rules(run.stored, state), state.renamed_controls, run.stored.get("llm"), run.stored.get("earlier")]
    return digest([_VERSION, models, config, state.backend.extra_params, rules])
