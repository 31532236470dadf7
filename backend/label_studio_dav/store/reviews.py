"""What only we know: the team lead's decisions, and which tasks were drawn for audit."""

import time
from collections.abc import Iterable
from typing import Any

from sqlalchemy import ColumnElement, Table, and_, delete, exists, func, select

from label_studio_dav.store.connection import Database, batches, upsert
from label_studio_dav.store.jobs import add_requests
from label_studio_dav.store.tables import audits, decisions, outcomes, tasks

_POSITIONS = 2**30
"""The uniform sample has positions below this, and the tasks of rare classes have as many above."""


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
        self.decide_many([(task, created_at, answers, delivered)])

    def decide_many(self, made: Iterable[tuple[int, str, dict[str, Any], dict[str, Any]]]) -> None:
        """`decide` for several tasks, all or none."""
        shared = {"project": self._project, "decided_at": time.time()}
        rows = [shared | dict(zip(("task", "created_at", "answers", "delivered"), each, strict=True)) for each in made]
        with self._database.writing() as connection:
            upsert(connection, decisions, rows, keep=("delivered",))
            add_requests(connection, [{"project": self._project, "what": "review", "task": r["task"]} for r in rows])

    def count_decisions(self) -> tuple[int, int]:
        """How many tasks are decided, and how many of those the audit has drawn."""
        decided = select(func.count()).select_from(decisions).where(self._current(decisions))
        drawn = decisions.c.task.in_(select(audits.c.task).where(self._current(audits)))
        with self._database.reading() as connection:
            return connection.scalar(decided) or 0, connection.scalar(decided.where(drawn)) or 0

    def undo(self, task: int) -> None:
        """Take a decision back."""
        with self._database.writing() as connection:
            connection.execute(delete(decisions).where(self._current(decisions), decisions.c.task == task))
            add_requests(connection, [{"project": self._project, "what": "review", "task": task}])

    def sample(self) -> list[int]:
        """The tasks that the audit has drawn uniformly, in its order."""
        return self._audited(audits.c.position < _POSITIONS)

    def drawn(self) -> list[int]:
        """The `sample`, and then the tasks that were drawn because their class is rare."""
        return self._audited()

    def to_audit(self) -> list[int]:
        """Those of the `drawn` tasks that are yet to be reviewed."""
        return self._audited(audits.c.task.not_in(select(decisions.c.task).where(self._current(decisions))))

    def add_to_audit(self, drawn: Iterable[tuple[int, str, float]], *, uniform: bool = True) -> None:
        """Take tasks into the audit, each given with its time of creation and its random key."""
        first = 0 if uniform else _POSITIONS
        rows = [
            {"task": task, "created_at": created_at, "position": first + int(key * (_POSITIONS - 1))}
            for task, created_at, key in drawn
        ]
        for part in batches(rows):
            with self._database.writing() as connection:
                upsert(connection, audits, [{"project": self._project, **row} for row in part])

    def revision(self) -> list[Any]:
        """A JSON value that changes with every decision and draw."""
        decided = select(func.count(), func.max(decisions.c.decided_at)).where(decisions.c.project == self._project)
        drawn = select(func.count()).where(audits.c.project == self._project)
        with self._database.reading() as connection:
            return [*connection.execute(decided).one(), connection.scalar(drawn)]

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

    def _audited(self, *conditions: ColumnElement[bool]) -> list[int]:
        query = select(audits.c.task).where(self._current(audits), *conditions).order_by(audits.c.position)
        with self._database.reading() as connection:
            return list(connection.scalars(query))

    def _current(self, table: Table) -> ColumnElement[bool]:
        same = and_(tasks.c.project == table.c.project, tasks.c.id == table.c.task)
        return and_(table.c.project == self._project, exists().where(same, tasks.c.created_at == table.c.created_at))

    def _unreviewed(self) -> ColumnElement[bool]:
        taken = (select(table.c.task).where(self._current(table)) for table in (decisions, audits))
        return and_(outcomes.c.project == self._project, *(outcomes.c.task.not_in(query) for query in taken))
