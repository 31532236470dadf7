"""One pass over one project: the job that every worker runs."""

import logging
import time
import traceback
from contextlib import suppress

from label_studio_dav.errors import DavError
from label_studio_dav.pipeline import fit, publish, steer, sync, tabs
from label_studio_dav.pipeline.context import Context, LeaseLost, Run, holding
from label_studio_dav.pipeline.project import read_project
from label_studio_dav.studio.client import StudioError

FEW = 25
"""Up to this many tasks with new votes are written ahead of any backlog."""
LONGEST_WAIT = 15.0
"""Seconds between attempts while something is wrong."""

log = logging.getLogger(__name__)


def run_project(context: Context, project: int) -> None:
    """Do what the project needs most, for a few seconds unless it needs a fit, and note when to come back.

    It may run twice, be killed at any point or find another worker on the project: the store has what remains.
    """
    with holding(context, project) as run:
        if run is None:
            return
        run.due_at = time.time() + context.environment.poll_seconds
        try:
            take_requests(run)
            _work(run)
        except LeaseLost as error:
            log.warning("%s", error)
            return
        except Exception as error:
            _record_failure(run, error)
        else:
            run.state.health.error, run.state.health.failures = None, 0
        run.state.health.passed_at = time.time()
        run.save(progress=None)


def take_requests(run: Run) -> None:
    """Move the requests into the state. One that arrives from here on gets a pass of its own."""
    requests, state = run.stored.requests(), run.state
    wanted = {request.what for request in requests}
    if "settings" in wanted:
        state.backend.read_at, state.health.failures = 0, 0
    if "everything" in wanted:
        state.backend.read_at, state.fit.inputs = 0, ""
        state.sync.scan_after = 0 if state.sync.mirrored else state.sync.scan_after
    if reviewed := [request.task for request in requests if request.task is not None]:
        run.stored.tasks.mark(reviewed, dirty=True)
        run.touched += reviewed
        state.fit.changed, state.fit.changed_at = state.fit.changed + len(reviewed), time.time()
    if requests:
        run.save()
        run.stored.close_requests([request.id for request in requests])


def _work(run: Run) -> None:
    read_project(run)
    if not (run.state.connected or run.state.queue.steered):
        run.due_at = None
        return
    sync.read_tasks(run)
    if not run.state.sync.mirrored:
        return
    if run.state.connected:
        voted = run.stored.tasks.dirty(FEW + 1)
        fit.update(run, lambda: _keep_up(run))
        publish.publish_tasks(run, voted if len(voted) <= FEW else [])
    if (pause := run.state.sync.importing_until - time.time()) > 0:
        return run.again(pause)
    if run.state.connected:
        publish.publish(run)
        tabs.add_tabs(run)
    steer.steer(run)
    if run.state.connected and fit.refit_if_due(run, lambda: _keep_up(run)):
        run.again()
    else:
        sync.scan(run)
    if run.state.connected and (run.stored.tasks.count_dirty() or run.stored.tasks.backlog()):
        run.again()


def _keep_up(run: Run) -> None:
    """While a refit computes, bring new votes to their predictions and keep the queue supplied."""
    if not run.stored.requests():
        return
    run.again()
    seen = len(run.touched)
    take_requests(run)
    with suppress(StudioError):  # the fit goes on, and the next pass finds what is left
        sync.read_tasks(run)
        fresh = list(run.stored.tasks.get(run.touched[seen:][: 4 * FEW]).values())
        if fit.apply(run, fresh):
            publish.publish_tasks(run, fresh)
        if time.time() >= run.state.sync.importing_until:
            steer.steer(run)


def explain(error: Exception) -> tuple[str, str]:
    """What to tell people about a failure, and what to add in the log."""
    if isinstance(error, DavError):
        return str(error), ""
    # An exception's own text may quote task content, so the log gets only where it was raised.
    message = f"A fault in label-studio-dav ({type(error).__name__}). The worker's log says where."
    return message, "\n" + "".join(traceback.format_tb(error.__traceback__))


def _record_failure(run: Run, error: Exception) -> None:
    state, (message, trace) = run.state, explain(error)
    if message != state.health.error:
        log.error("Project %s: %s%s", run.id, message, trace)
    state.health.error, state.health.failures = message, state.health.failures + 1
    gone = getattr(error, "status", None) == 404 and not state.connected
    run.due_at = None if gone else time.time() + min(2.0 ** min(state.health.failures - 1, 10), LONGEST_WAIT)
