"""Run one job of any kind in this process, and record how it ended."""

import logging
import time
from collections.abc import Callable
from typing import Any

from label_studio_dav.errors import explain
from label_studio_dav.jobs.registry import JOBS
from label_studio_dav.pipeline.context import Context
from label_studio_dav.store.jobs import CRASH_LOOP, JobKey
from label_studio_dav.store.lease import LeaseLost, leased

log = logging.getLogger(__name__)


def run_job(context: Context, key: JobKey, on_progress: Callable[[str], None] | None = None) -> None:
    """Run the job if it is due and no other worker has it. Raises only if the store itself fails."""
    kind = JOBS[key.name]
    with leased(context.store.jobs, key) as lease:
        if lease is None:
            return
        job = lease.job
        lease.on_progress = on_progress
        if job.crashes >= CRASH_LOOP:
            log.error("Project %s, %s: %s", key.project, key.name, job.problem)
            if not kind.retry:
                return lease.fail(str(job.problem), retry=False)
        try:
            lease.succeed(kind.function(context, lease))
        except LeaseLost as error:
            log.warning("%s", error)
        except MemoryError:
            log.error("Project %s, %s: memory ran out.", key.project, key.name)
            lease.crash()
        except Exception as error:
            message, trace = explain(error)
            if message != job.error:
                log.error("Project %s, %s: %s%s", key.project, key.name, message, trace)
            lease.fail(message, retry=kind.retry)


def run_and_wait(context: Context, key: JobKey, argument: Any, report_progress: Callable[[str], None]) -> str | None:
    """For a command: ask for a job, run it here unless a worker is quicker, and return its error if it has one."""
    jobs = context.store.jobs
    earlier = jobs.get(key).finished_at
    jobs.ask(key, argument)
    while (job := jobs.get(key)).pending and (job.asked_at or job.finished_at == earlier):
        if job.running:
            report_progress(job.progress or "Waiting for the worker")
        else:
            run_job(context, key, report_progress)
        time.sleep(0.2)
    return job.error
