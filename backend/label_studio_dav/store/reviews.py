"""What only we know: the team lead's decisions, and which tasks were drawn for audit."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Table, and_, delete, exists, func, select

from label_studio_dav.store.connection import Database, upsert
from label_studio_dav.store.jobs import add_requests
from label_studio_dav.store.tables import audits, decisions, outcomes, tasks


class Reviews:
    """One project's reviews. Those of a task that has gone, or whose id another task has taken, are passed over."""

    def __init__(self, database: Database, project: int) -> None:
        self._database = database
        self._project = project

    def decisions(self) -> dict[int, Any]:
        """By task, oldest first: `answers` by control, the answers `delivered` until then, and `decided_at`."""
        query = select(decisions).where(self._current(decisions)).order_by(decisions.c.decided_at)
        with self._database.reading() as connection:
            return {row.task: row for row in connection.execute(query)}

    def decision(self, task: int) -> Any:
        """One task's entry of `decisions`, or None."""
        query = select(decisions).where(self._current(decisions), decisions.c.task == task)
        with self._database.reading() as connection:
            return connection.execute(query).first()

    def latest(self, limit: int, offset: int = 0) -> list[Any]:
        """Entries of `decisions`, newest first."""
        query = select(decisions).where(self._current(decisions)).order_by(decisions.c.decided_at.desc())
        with self._database.reading() as connection:
            return list(connection.execute(query.limit(limit).offset(offset)))

    def decide(self, task: int, created_at: str, answers: dict[str, Any], delivered: dict[str, Any]) -> None:
        """Make answers gold, in place of any earlier decision on the task, and ask for its consensus to follow."""
        row = {"project": self._project, "task": task, "created_at": created_at, "decided_at": time.time()}
        with self._database.writing() as connection:
            upsert(connection, decisions, [row | {"answers": answers, "delivered": delivered}], keep=("delivered",))
            add_requests(connection, [{"project": self._project, "what": "review", "task": task}])

    def undo(self, task: int) -> None:
        """Take a decision back."""
        with self._database.writing() as connection:
            connection.execute(delete(decisions).where(self._current(decisions), decisions.c.task == task))
            add_requests(connection, [{"project": self._project, "what": "review", "task": task}])

    def sample(self) -> list[int]:
        """The audit sample, in the order drawn."""
        with self._database.reading() as connection:
            return list(
                connection.scalars(select(audits.c.task).where(self._current(audits)).order_by(audits.c.position))
            )

    def to_audit(self) -> list[int]:
        """The part of the sample that is yet to be reviewed, in the order drawn."""
        decided = select(decisions.c.task).where(self._current(decisions))
        query = select(audits.c.task).where(self._current(audits), audits.c.task.not_in(decided))
        with self._database.reading() as connection:
            return list(connection.scalars(query.order_by(audits.c.position)))

    def draw(self, size: int) -> Sequence[int]:
        """Add tasks to the sample, at random among those that have a label and were neither decided nor drawn."""
        candidates = select(outcomes.c.task, outcomes.c.created_at).where(
            self._unreviewed(), outcomes.c.source != "gold"
        )
        with self._database.writing() as connection:
            start = connection.scalar(select(func.count()).where(audits.c.project == self._project)) or 0
            drawn = connection.execute(candidates.order_by(func.random()).limit(size)).all()
            rows = [{"project": self._project, "position": n, **row._asdict()} for n, row in enumerate(drawn, start)]
            upsert(connection, audits, rows, replace=False)
        return [row.task for row in drawn]

    def disputes(self, limit: int, offset: int = 0) -> list[int]:
        """Undecided disputed tasks, least confident first. Audit tasks are left out, so that they are judged blind."""
        query = select(outcomes.c.task).where(self._unreviewed(), outcomes.c.status == "disputed")
        with self._database.reading() as connection:
            ordered = query.order_by(outcomes.c.confidence, outcomes.c.task)
            return list(connection.scalars(ordered.limit(limit).offset(offset)))

    def count_disputes(self) -> int:
        """How many `disputes` there are."""
        with self._database.reading() as connection:
            query = select(func.count()).where(self._unreviewed(), outcomes.c.status == "disputed")
            return connection.scalar(query) or 0

    def _current(self, table: Table) -> ColumnElement[bool]:
        same = and_(tasks.c.project == table.c.project, tasks.c.id == table.c.task)
        return and_(table.c.project == self._project, exists().where(same, tasks.c.created_at == table.c.created_at))

    def _unreviewed(self) -> ColumnElement[bool]:
        taken = (select(table.c.task).where(self._current(table)) for table in (decisions, audits))
        return and_(outcomes.c.project == self._project, *(outcomes.c.task.not_in(query) for query in taken))
