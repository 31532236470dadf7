"""The table of jobs: a project's passes and its background jobs, such as a report or an export, alike.

A job runs when it has been asked for or its time has come, under a lease that `store.lease` keeps. A lease that runs
out unreleased means that its worker died. That counts as a crash, and each further one in a row doubles the wait.
"""

import json
import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Text,
    and_,
    case,
    delete,
    func,
    insert,
    or_,
    select,
    type_coerce,
    update,
)

from label_studio_dav.store.connection import Database, upsert
from label_studio_dav.store.tables import jobs, requests

PASS = "pass"
DISCONNECT = "disconnect"

LEASE_SECONDS = 15.0
CRASH_LOOP = 2
"""Crashes in a row that are no accident. A single one may be a restart, or another job's doing."""
LONGEST_CRASH_WAIT = 600.0
CLOCK_SLACK = 5.0
"""A stored moment that is further ahead than this shows that the clock has been set back."""

log = logging.getLogger(__name__)


class JobKey(NamedTuple):
    """A project has at most one job for each `name` and `subject`."""

    project: int
    name: str = PASS
    subject: str = ""


class Job(NamedTuple):
    """A row of the table. Times are seconds since 1970.

    Attributes:
        argument: A JSON value from whoever last asked for it.
        asked_at: When it was first asked for since it last began.
        due_at: When it runs unasked. It stays due while it runs, so that a dead worker's job is taken up again.
        retry_at: When it may run again if it crashes, however often it is asked for meanwhile.
        past_crashes: Crashes in a row before the latest run.
        failures: Runs in a row that ended with an `error`.
        seconds: How long the latest run took, which ended at `finished_at`.
        result: What the latest successful run returned.
    """

    key: JobKey
    argument: Any = None
    asked_at: float | None = None
    due_at: float | None = None
    retry_at: float = 0
    lease_owner: str | None = None
    lease_until: float = 0
    progress: str | None = None
    past_crashes: int = 0
    failures: int = 0
    error: str | None = None
    finished_at: float | None = None
    seconds: float = 0
    result: Any = None

    @property
    def pending(self) -> bool:
        """Whether it is running, or is to run."""
        return self.asked_at is not None or self.due_at is not None

    @property
    def running(self) -> bool:
        """Whether a worker holds its lease."""
        return self.lease_owner is not None and self.lease_until >= time.time()

    @property
    def crashes(self) -> int:
        """How many workers in a row have died on it."""
        return self.past_crashes + (self.lease_owner is not None and not self.running)

    @property
    def overdue(self) -> float:
        """For how many seconds a worker could have taken it, and none has."""
        wanted = [moment for moment in (self.asked_at, self.due_at) if moment is not None]
        return max(time.time() - max(min(wanted), self.retry_at, self.lease_until), 0) if wanted else 0

    @property
    def problem(self) -> str | None:
        """Why it does not succeed."""
        if self.crashes < CRASH_LOOP:
            return self.error
        return (
            f"The worker has died {self.crashes} times in a row while working on this, most likely because memory ran "
            "out. Give its machine or container more memory."
        )


class Jobs:
    """The jobs of all projects."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, key: JobKey) -> Job:
        """A job, which is blank if it was never asked for. Its result is shared, and must not be changed."""
        query = select(*_COLUMNS[:-1], type_coerce(jobs.c.result, Text)).where(_is(key))
        with self._database.reading() as connection:
            row = connection.execute(query).first()
        return Job(key) if row is None else Job(key, *row[:-1])._replace(result=_parsed(key, row[-1]))

    def ask(self, key: JobKey, argument: Any = None) -> None:
        """Have it run without delay, and once more if it is running now. Its last result stays until then."""
        with self._database.writing() as connection:
            _ask(connection, key, argument=argument, retry_at=0)

    def cancel(self, key: JobKey) -> bool:
        """Drop a job with its result or error. False if it is running, and so stays."""
        with self._database.writing() as connection:
            connection.execute(delete(jobs).where(_is(key), _is_free(time.time())))
            return connection.execute(select(jobs.c.name).where(_is(key))).first() is None

    def due(self, *, passes: bool) -> dict[JobKey, bool]:
        """The passes, or the other jobs, that wait for a worker: longest unserved first, and whether each was asked."""
        now = time.time()
        kind = jobs.c.name == PASS if passes else jobs.c.name != PASS
        query = select(*jobs.primary_key, jobs.c.asked_at, jobs.c.written_at).order_by(jobs.c.lease_until)
        with self._database.reading() as connection:
            rows = connection.execute(query.where(kind, or_(_is_due(now), _is_ahead(now)))).all()
        if any(row.written_at > now + CLOCK_SLACK for row in rows):
            self._follow_clock()
            return {}
        return {JobKey(*row[:3]): row.asked_at is not None for row in rows}

    def take(self, key: JobKey, owner: str, *, only_if_due: bool = True) -> Job | None:
        """Lease a job, and return it as it was before. None if somebody else has it."""
        with self._database.writing() as connection:
            now = time.time()
            free = _is_due(now) if only_if_due else _is_free(now)
            row = connection.execute(select(*_COLUMNS).where(_is(key), free).with_for_update()).first()
            if row is not None:
                job = Job(key, *row)
                begun = {"asked_at": None, "due_at": now, "progress": None, "past_crashes": job.crashes}
                held = {"lease_owner": owner, **_extension(job.crashes), "written_at": now}
                connection.execute(update(jobs).where(_is(key)).values(begun | held))
                return job
        self._follow_clock()
        return None

    def renew(self, job: Job, owner: str, progress: str | None) -> bool:
        """Extend the lease on what `take` returned, unless it has passed to another owner."""
        return self._write(job.key, owner, progress=progress, **_extension(job.crashes))

    def release(self, key: JobKey, owner: str, **columns: Any) -> bool:
        """Give up the lease and set other columns, unless it has passed to another owner."""
        return self._write(key, owner, lease_owner=None, lease_until=time.time(), retry_at=0, **columns)

    def _write(self, key: JobKey, owner: str, **columns: Any) -> bool:
        mine = update(jobs).where(_is(key), jobs.c.lease_owner == owner)
        with self._database.writing() as connection:
            return connection.execute(mine.values(written_at=time.time(), **columns)).rowcount == 1

    def _follow_clock(self) -> None:
        """Set back the times in each row that was written by a clock that has since been set back."""
        with self._database.writing() as connection:
            now = time.time()
            step = jobs.c.written_at - now
            times = {name: case((jobs.c[name] > now, jobs.c[name] - step), else_=jobs.c[name]) for name in _TIMES}
            if connection.execute(update(jobs).where(_is_ahead(now)).values(times)).rowcount:
                log.warning("The clock has been set back, or another machine's is ahead. Jobs now follow this one.")


def add_requests(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    """Tell each row's `project` `what` its next pass should look at, and ask for that pass."""
    for project in sorted({row["project"] for row in rows}):
        # Votes keep coming during a crash loop. Only somebody who may have found its cure cuts the wait short.
        by_hand = any(row["project"] == project and row["what"] in ("settings", "everything") for row in rows)
        _ask(connection, JobKey(project), **({"retry_at": 0} if by_hand else {}))
    if rows:
        connection.execute(insert(requests), rows)


_COLUMNS = [jobs.c[name] for name in Job._fields[1:]]
_TIMES = ("asked_at", "due_at", "retry_at", "lease_until", "finished_at", "written_at")
_RESULTS: dict[JobKey, tuple[str, Any]] = {}
"""The latest that was read of each job, as text and parsed."""


def _parsed(key: JobKey, text: str | None) -> Any:
    """A report can run to megabytes, and no other request is served while it is parsed. So that is done once."""
    if text is None:
        _RESULTS.pop(key, None)
        return None
    known = _RESULTS.get(key)
    if known is None or known[0] != text:
        known = _RESULTS[key] = (text, json.loads(text))
    return known[1]


def _ask(connection: Connection, key: JobKey, **columns: Any) -> None:
    now = time.time()
    blank = dict.fromkeys(("retry_at", "lease_until", "past_crashes", "failures", "seconds"), 0)
    upsert(connection, jobs, [key._asdict() | blank | {"written_at": now}], replace=False)
    connection.execute(update(jobs).where(_is(key)).values(asked_at=func.coalesce(jobs.c.asked_at, now), **columns))


def _extension(crashes: int) -> dict[str, float]:
    until = time.time() + LEASE_SECONDS
    wait = min(LEASE_SECONDS * 2 ** min(crashes, 10), LONGEST_CRASH_WAIT) if crashes else 0
    return {"lease_until": until, "retry_at": until + wait}


def _is(key: JobKey) -> ColumnElement[bool]:
    return and_(jobs.c.project == key.project, jobs.c.name == key.name, jobs.c.subject == key.subject)


def _is_free(now: float) -> ColumnElement[bool]:
    return or_(jobs.c.lease_owner.is_(None), jobs.c.lease_until < now)


def _is_due(now: float) -> ColumnElement[bool]:
    return and_(_is_free(now), jobs.c.retry_at <= now, or_(jobs.c.asked_at.is_not(None), jobs.c.due_at <= now))


def _is_ahead(now: float) -> ColumnElement[bool]:
    return jobs.c.written_at > now + CLOCK_SLACK
