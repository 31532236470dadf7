"""What only we know: the reviewers' decisions, and which tasks were drawn for audit."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Table, and_, delete, exists, func, or_, select, update

from label_studio_dav.store.connection import Database, batches, upsert
from label_studio_dav.store.jobs import add_requests
from label_studio_dav.store.tables import audits, decisions, outcomes, tasks

_POSITIONS = 2**30
"""The uniform sample has positions below this, and the tasks of rare classes have as many above."""
_REPLACED = ("answers", "decided_at", "decided_by", "blind", "previous")
"""What a later decision on the same task replaces, and its undoing brings back."""
_NEEDS_REVIEW = or_(outcomes.c.next == "review", outcomes.c.status == "disputed")


class Reviews:
    """One project's reviews. Those of a task that has gone, or whose id another task has taken, are passed over."""

    def __init__(self, database: Database, project: int) -> None:
        self._database = database
        self._project = project

    def decisions(self, among: Sequence[int] | None = None) -> dict[int, Any]:
        """By task, oldest first; perhaps only those `among` a few tasks.

        Each has `answers` by control, the answers `delivered` until then, `decided_at`, the name of whoever it was
        `decided_by`, which is None for the lead, and whether it was made `blind`, in the audit.
        """
        query = select(decisions).where(self._current(decisions)).order_by(decisions.c.decided_at)
        if among is not None:
            query = query.where(decisions.c.task.in_(among))
        with self._database.reading() as connection:
            return {row.task: row for row in connection.execute(query)}

    def decision(self, task: int) -> Any:
        """One task's entry of `decisions`, or None."""
        return self.decisions([task]).get(task)

    def latest(self, limit: int, offset: int = 0) -> list[Any]:
        """Entries of `decisions`, newest first."""
        query = select(decisions).where(self._current(decisions)).order_by(decisions.c.decided_at.desc())
        with self._database.reading() as connection:
            return list(connection.execute(query.limit(limit).offset(offset)))

    def count_by_name(self) -> dict[str | None, int]:
        """How many of the `decisions` each person made."""
        query = select(decisions.c.decided_by, func.count()).where(self._current(decisions))
        with self._database.reading() as connection:
            return {row[0]: row[1] for row in connection.execute(query.group_by(decisions.c.decided_by))}

    def last_by(self, name: str | None, *, blind: bool) -> Any:
        """Somebody's latest entry of `decisions` in the audit, or outside it."""
        own = (decisions.c.decided_by.is_not_distinct_from(name), decisions.c.blind == blind)
        query = select(decisions).where(self._current(decisions), *own).order_by(decisions.c.decided_at.desc())
        with self._database.reading() as connection:
            return connection.execute(query.limit(1)).first()

    def decide(
        self,
        task: int,
        created_at: str,
        answers: dict[str, Any],
        delivered: dict[str, Any],
        *,
        by: str | None = None,
        blind: bool = False,
    ) -> None:
        """Make answers gold, in place of any earlier decision on the task, and ask for its consensus to follow."""
        self.decide_many([(task, created_at, answers, delivered)], by=by, blind=blind)

    def decide_many(
        self,
        made: Iterable[tuple[int, str, dict[str, Any], dict[str, Any]]],
        *,
        by: str | None = None,
        blind: bool = False,
    ) -> None:
        """`decide` for several tasks, all or none."""
        shared = {"project": self._project, "decided_at": time.time(), "decided_by": by, "blind": blind}
        rows = [shared | dict(zip(("task", "created_at", "answers", "delivered"), each, strict=True)) for each in made]
        with self._database.writing() as connection:
            for part in batches(rows):
                query = select(decisions).where(self._current(decisions), decisions.c.task.in_(r["task"] for r in part))
                earlier = {r.task: {name: getattr(r, name) for name in _REPLACED} for r in connection.execute(query)}
                replacing = [row | {"previous": earlier.get(row["task"])} for row in part]
                upsert(connection, decisions, replacing, keep=("delivered",))
            add_requests(connection, [{"project": self._project, "what": "review", "task": r["task"]} for r in rows])

    def count_decisions(self) -> tuple[int, int]:
        """How many tasks are decided, and how many of those the audit has drawn."""
        decided = select(func.count()).select_from(decisions).where(self._current(decisions))
        drawn = decisions.c.task.in_(select(audits.c.task).where(self._current(audits)))
        with self._database.reading() as connection:
            return connection.scalar(decided) or 0, connection.scalar(decided.where(drawn)) or 0

    def undo(self, task: int) -> None:
        """Take a decision back. The one that it replaced, if any, holds again."""
        mine = (self._current(decisions), decisions.c.task == task)
        with self._database.writing() as connection:
            previous = connection.scalar(select(decisions.c.previous).where(*mine))
            change = update(decisions).values(previous) if previous else delete(decisions)
            connection.execute(change.where(*mine))
            add_requests(connection, [{"project": self._project, "what": "review", "task": task}])

    def sample(self) -> list[int]:
        """The tasks that the audit has drawn uniformly, in its order."""
        return self._audited(audits.c.position < _POSITIONS)

    def drawn(self) -> list[int]:
        """The `sample`, and then the tasks that were drawn because their class is rare."""
        return self._audited()

    def to_audit(self) -> list[int]:
        """Those of the `drawn` tasks on which an expert has yet to answer every visible control."""
        return self._audited(self._unaudited())

    def awaits_audit(self, task: int) -> bool:
        """Whether a task is among those `to_audit`."""
        return bool(self._audited(self._unaudited(), audits.c.task == task))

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
        """Disputes, and what votes cannot settle, the most useful first. Those to audit are left out, to be blind."""
        query = select(outcomes.c.task).where(self._unreviewed(), _NEEDS_REVIEW)
        with self._database.reading() as connection:
            ordered = query.order_by(outcomes.c.review_priority.desc(), outcomes.c.task)
            return list(connection.scalars(ordered.limit(limit).offset(offset)))

    def least_confident(self, limit: int) -> list[int]:
        """The labels that no expert has checked, disputed or not. Those to audit are left out here too."""
        unchecked = and_(outcomes.c.source.is_not(None), outcomes.c.review.is_(None))
        query = select(outcomes.c.task).where(self._unreviewed(), unchecked)
        with self._database.reading() as connection:
            return list(connection.scalars(query.order_by(outcomes.c.confidence, outcomes.c.task).limit(limit)))

    def count_disputes(self) -> int:
        """How many `disputes` there are."""
        with self._database.reading() as connection:
            query = select(func.count()).where(self._unreviewed(), _NEEDS_REVIEW)
            return connection.scalar(query) or 0

    def rejected(self, limit: int, offset: int = 0) -> list[int]:
        """The tasks that have no label because a review found none right."""
        query = select(outcomes.c.task).where(outcomes.c.project == self._project, outcomes.c.review == "rejected")
        with self._database.reading() as connection:
            return list(connection.scalars(query.order_by(outcomes.c.task).limit(limit).offset(offset)))

    def _audited(self, *conditions: ColumnElement[bool]) -> list[int]:
        query = select(audits.c.task).where(self._current(audits), *conditions).order_by(audits.c.position)
        with self._database.reading() as connection:
            return list(connection.scalars(query))

    def _current(self, table: Table) -> ColumnElement[bool]:
        same = and_(tasks.c.project == table.c.project, tasks.c.id == table.c.task)
        return and_(table.c.project == self._project, exists().where(same, tasks.c.created_at == table.c.created_at))

    def _unaudited(self) -> ColumnElement[bool]:
        """Until a worker has followed a decision, it is taken to cover its task."""
        outcome = and_(outcomes.c.project == audits.c.project, outcomes.c.task == audits.c.task)
        decision = and_(*(decisions.c[name] == audits.c[name] for name in ("project", "task", "created_at")))
        decided_at = select(decisions.c.decided_at).where(decision).correlate(audits).scalar_subquery()
        followed_at = select(outcomes.c.decided_at).where(outcome).correlate(audits).scalar_subquery()
        covered = exists().where(outcome, outcomes.c.review.is_not(None)).correlate(audits)
        pending = exists().where(
            decision,
            decisions.c.decided_at.is_distinct_from(followed_at),
            or_(decisions.c.blind, decisions.c.decided_at > func.coalesce(followed_at, 0)),  # not one brought back
        )
        return ~or_(and_(covered, decided_at.is_not_distinct_from(followed_at)), pending.correlate(audits))

    def _unreviewed(self) -> ColumnElement[bool]:
        """Neither to audit, nor with a decision that its outcome has yet to follow."""
        pending = exists().where(
            *(decisions.c[name] == outcomes.c[name] for name in ("project", "task", "created_at")),
            decisions.c.decided_at.is_distinct_from(outcomes.c.decided_at),
        )
        to_audit = select(audits.c.task).where(self._current(audits), self._unaudited()).correlate(None)
        return and_(outcomes.c.project == self._project, ~pending, outcomes.c.task.not_in(to_audit))
