"""One pass over one project: the job that every worker runs."""

import time
from contextlib import suppress

from label_studio_dav.pipeline import fit, publish, steer, sync, tabs
from label_studio_dav.pipeline.audit import update_audit
from label_studio_dav.pipeline.context import Context, Run
from label_studio_dav.pipeline.project import read_project
from label_studio_dav.store.lease import Lease
from label_studio_dav.store.mirror import UNPLANNED
from label_studio_dav.studio.client import StudioError
from label_studio_dav.studio.tasks import Task, is_imported

FEW = 25
"""Up to this many tasks with new votes are written ahead of any backlog."""


def run_pass(context: Context, lease: Lease) -> None:
    """Do what the project needs most, for a few seconds unless it needs a fit, and note when to come back.

    It may run twice or be killed at any point: the store has what remains.
    """
    run = Run(context, lease)
    try:
        _work(run, is_asked=take_requests(run))
    finally:
        run.save()


def take_requests(run: Run) -> bool:
    """Move the requests into the state, and say if there were any. One that arrives later gets a pass of its own."""
    requests = run.stored.requests()
    state = run.state
    wanted = {request.what for request in requests}
    if "settings" in wanted:
        state.backend.read_at = 0
    if "rules" in wanted:
        state.fit.inputs = ""
    if "everything" in wanted:
        state.backend.read_at = 0
        state.fit.inputs = ""
        state.sync.resting_until = 0
        state.sync.scan_after = 0 if state.sync.mirrored else state.sync.scan_after
    if reviewed := [request.task for request in requests if request.task is not None]:
        run.stored.tasks.mark(reviewed, dirty=True)
        run.touched += reviewed
        state.fit.changed = state.fit.changed + len(reviewed)
        state.fit.changed_at = time.time()
    if requests:
        run.save()
        run.stored.close_requests([request.id for request in requests])
    return bool(requests)


def _work(run: Run, *, is_asked: bool) -> None:
    read_project(run)
    if run.state.connected or run.state.detached:
        run.again(run.context.environment.poll_seconds)
    if run.state.project.missing or not (run.state.connected or run.state.queue.steered):
        return
    sync.read_sparingly(run, is_asked=is_asked)
    if not run.state.sync.mirrored:
        return
    if run.state.connected:
        voted = run.stored.tasks.dirty(FEW + 1)
        fit.update(run, lambda: _keep_up(run))
        _answer(run, voted if len(voted) <= FEW else [])
    if (pause := run.state.sync.importing_until - time.time()) > 0:
        return run.again(pause)
    steer.steer(run)
    if run.state.connected:
        publish.publish(run)
        tabs.add_tabs(run)
        update_audit(run)
    if run.state.connected and fit.refit_if_due(run, lambda: _keep_up(run)):
        run.again()
    else:
        sync.scan(run)
    if run.state.connected and (run.stored.tasks.count_dirty() or UNPLANNED in run.stored.tasks.backlog()):
        run.again()


def _answer(run: Run, voted: list[Task]) -> None:
    """Follow a few new votes at once. Steering goes first, since what a task's prediction shows depends on it."""
    by_people = [task for task in voted if not is_imported(task)]
    steer.follow_votes(run, {task["id"] for task in by_people if task["annotations"]})
    publish.publish_tasks(run, by_people)


def _keep_up(run: Run) -> None:
    """While a refit computes, bring new votes to their predictions and keep the queue supplied."""
    if not run.stored.requests():
        return _deliver_first_consensus(run)
    run.again()
    seen = len(run.touched)
    take_requests(run)
    with suppress(StudioError):  # the fit goes on, and the next pass finds what is left
        sync.read_sparingly(run, is_asked=True)
        fresh = list(run.stored.tasks.get(run.touched[seen:][: 4 * FEW]).values())
        if fit.apply(run, fresh):
            _answer(run, fresh)
        if time.time() >= run.state.sync.importing_until:
            steer.steer(run)
    _deliver_first_consensus(run)


def _deliver_first_consensus(run: Run) -> None:
    """Write the consensus of the votes alone, while the content is being read."""
    state = run.state
    if not state.fit.awaits_content or state.publishing.unsure or time.time() < state.sync.importing_until:
        return
    try:
        if state.queue.moves or state.queue.stale:
            steer.steer(run)
        publish.publish(run)
    except StudioError:
        state.publishing.unsure = True  # so that nothing more is tried before a read has succeeded
