"""What a project is doing and what stops it, worked out from its jobs, its state and the store at this moment."""

import time
from typing import NamedTuple

from label_studio_dav.pipeline.state import State
from label_studio_dav.plurals import count
from label_studio_dav.store import ProjectStore
from label_studio_dav.store.jobs import CRASH_LOOP, DISCONNECT, Job

ACTIVITIES = ("current", "working", "waiting", "failing", "detached", "disconnecting")
"""Those of a project that is listed. Any other is `disconnected`."""
OVERDUE_SECONDS = 45
SUSPECT_SECONDS = 3
"""A job that is this late may be so because the store takes no writes, which is then tried."""
REFUSAL_SHOWN_SECONDS = 900


class ProjectCondition(NamedTuple):
    """One of `ACTIVITIES`, with what is being done, and what is wrong and how to fix it."""

    activity: str
    progress: str | None = None
    error: str | None = None


def condition(stored: ProjectStore, state: State, behind: bool) -> ProjectCondition:
    """The project's condition. It is `behind` if its tasks hold work for the next pass."""
    passes = stored.job()
    leaving = stored.job(DISCONNECT)
    job = leaving if leaving.pending else passes
    if not (state.connected or state.detached or job.pending):
        return ProjectCondition("disconnected")
    if obstacle := _obstacle(stored, job):
        resumes = "Disconnecting is paused, and continues once this is solved. " if leaving.pending else ""
        return ProjectCondition("failing", error=resumes + obstacle)
    if leaving.pending:
        return ProjectCondition("disconnecting", leaving.progress)
    if state.detached:
        return ProjectCondition("detached", error=_detachment(stored.id, state))
    if job.running:
        return ProjectCondition("working", job.progress)
    return ProjectCondition("waiting", job.progress) if behind or job.asked_at else ProjectCondition("current")


def record_refusal(stored: ProjectStore, message: str | None) -> None:
    """Keep why settings were refused, since Label Studio does not show the admin our reply. None forgets it."""
    stored.put(refused=message and {"message": message, "at": time.time()})


def refusal(stored: ProjectStore) -> str | None:
    """Why the latest attempt to save settings on the Model page failed, while that is news."""
    refused = stored.get("refused")
    if refused and abs(time.time() - refused["at"]) < REFUSAL_SHOWN_SECONDS:
        return f"Settings were refused on the Model page in Label Studio, so nothing was changed. {refused['message']}"
    return None


def _obstacle(stored: ProjectStore, job: Job) -> str | None:
    if fault := stored.database.fault(try_writing=job.overdue > SUSPECT_SECONDS or job.crashes > 0):
        return fault
    if job.overdue > OVERDUE_SECONDS:
        return (
            f"No worker has come for {_span(job.overdue)}. Check that `serve` runs, and read its log. With Redis, "
            "check that a `worker` runs too, or add one if all are busy."
        )
    if job.crashes >= CRASH_LOOP and not job.running and (wait := job.retry_at - time.time()) > 0:
        return f"{job.problem} The next attempt is within {_span(wait + 60)}."
    return job.problem


def _detachment(project: int, state: State) -> str:
    how = f"under Health in the console, or with `label-studio-dav disconnect {project}`"
    if state.project.missing:
        return (
            "Label Studio no longer has this project, or the token cannot see it. "
            f"If it was deleted, disconnect it to drop our copy of its tasks: {how}."
        )
    return (
        "Our model was removed from this project in Label Studio, so the consensus has stopped. Connect it again to "
        f"go on with the same settings. Or disconnect it to remove our predictions, webhook and tabs: {how}."
    )


def _span(seconds: float) -> str:
    minutes = max(int(seconds // 60), 1)
    return count(minutes, "minute") if minutes < 120 else count(minutes // 60, "hour")
