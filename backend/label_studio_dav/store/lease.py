"""One worker's hold on one job. A thread renews it, so it runs out within seconds of the worker's death."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from label_studio_dav.errors import DavError
from label_studio_dav.store.jobs import LEASE_SECONDS, Job, JobKey, Jobs

LONGEST_ERROR_WAIT = 15.0
"""Seconds between attempts while a job fails, which is how soon it notices that an outage is over."""
PROGRESS_SECONDS = 0.5

log = logging.getLogger(__name__)

_held: set[Lease] = set()


class LeaseLost(DavError):
    """Another worker has taken the job over, or it has been dropped."""


class Lease:
    """What a running job knows of itself, and how it reports.

    Attributes:
        job: The job as it was when this run took it.
        on_progress: Hears of the progress too, where a command runs the job.
    """

    def __init__(self, jobs: Jobs, job: Job, owner: str) -> None:
        self.job = job
        self.on_progress: Callable[[str], None] | None = None
        self._jobs = jobs
        self._owner = owner
        self._progress: str | None = None
        self._renewed_at = time.time()
        self._began = time.monotonic()
        self._next_run: float | None = None  # on the monotonic clock, as the other may be set during a run
        self._ended = False

    def report_progress(self, progress: str) -> None:
        """Say what is going on, for `status` and the console."""
        if self.on_progress:
            self.on_progress(progress)
        is_first = self._progress is None
        self._progress = progress
        if is_first or abs(time.time() - self._renewed_at) > PROGRESS_SECONDS:
            self.renew()

    def run_again(self, within: float) -> None:
        """Have the job run again, unasked, at most so many seconds from now."""
        moment = time.monotonic() + within
        self._next_run = moment if self._next_run is None else min(self._next_run, moment)

    def check(self) -> None:
        """Stop before a write if the lease has gone to another worker, as after a long pause of this process."""
        if abs(time.time() - self._renewed_at) > LEASE_SECONDS / 2:
            self.renew()
        if self._ended:
            raise LeaseLost(f"Another worker has taken over project {self.job.key.project}'s {self.job.key.name}.")

    def renew(self) -> None:
        """Extend the lease."""
        started = time.time()
        if not self._ended and self._jobs.renew(self.job, self._owner, self._progress):
            self._renewed_at = started
        else:
            self._ended = True

    def succeed(self, result: Any = None, *, is_last: bool = False) -> None:
        """End the run with a JSON value. If it `is_last`, the job does not run again unasked."""
        self._next_run = None if is_last else self._next_run
        self._finish(failures=0, error=None, result=result)

    def fail(self, error: str, *, retry: bool) -> None:
        """End the run with a message, and perhaps try again after a wait that doubles."""
        self._next_run = None
        if retry:
            self.run_again(min(2.0 ** min(self.job.failures, 10), LONGEST_ERROR_WAIT))
        self._finish(failures=self.job.failures + 1, error=error)

    def crash(self) -> None:
        """Let the lease run out, as if this worker had died."""
        self._ended = True

    def hand_back(self) -> None:
        """Unless the run has ended, leave the job as it is to the next worker."""
        self._release()

    def _finish(self, **outcome: Any) -> None:
        now = time.time()
        ticks = time.monotonic()
        due_at = None if self._next_run is None else now + self._next_run - ticks
        progress = self._progress if due_at is not None and due_at <= now else None  # it goes on at once
        timing = {"due_at": due_at, "finished_at": now, "seconds": ticks - self._began}
        self._release(past_crashes=0, progress=progress, **timing, **outcome)

    def _release(self, **columns: Any) -> None:
        if not self._ended:
            self._jobs.release(self.job.key, self._owner, **columns)
            self._ended = True


@contextmanager
def leased(jobs: Jobs, key: JobKey, *, only_if_due: bool = True) -> Iterator[Lease | None]:
    """Hold a job's lease, or get None while it is not to be had."""
    owner = uuid.uuid4().hex
    if (job := jobs.take(key, owner, only_if_due=only_if_due)) is None:
        yield None
        return
    lease = Lease(jobs, job, owner)
    done = threading.Event()

    def keep() -> None:
        while not done.wait(LEASE_SECONDS / 5):
            try:
                lease.renew()
            except DavError as error:
                log.warning("Project %s, %s: the lease could not be renewed. %s", key.project, key.name, error)

    keeper = threading.Thread(target=keep, name=f"lease-{key.project}-{key.name}", daemon=True)
    keeper.start()
    _held.add(lease)
    try:
        yield lease
    finally:
        _held.discard(lease)
        done.set()
        keeper.join()
        lease.hand_back()


def hand_back_all() -> None:
    """Before this process ends on purpose, so that its jobs neither wait for their leases nor count a crash."""
    for lease in list(_held):
        with suppress(DavError):
            lease.hand_back()
