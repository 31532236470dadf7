"""A project's tasks as Label Studio last showed them, and what remains to be done for each."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Text, and_, delete, func, select, type_coerce, update

from label_studio_dav.store.connection import BATCH, Database, batches, upsert
from label_studio_dav.store.tables import outcomes, tasks

UNPLANNED = 5
"""The `unpublished` level of a task whose predictions have yet to be compared with its outcome. 0 means no work."""


class Mirror:
    """Tasks go in and come out as `studio.tasks.Task`. A task is `dirty` while its outcome lags its evidence."""

    def __init__(self, database: Database, project: int) -> None:
        self._database = database
        self._project = project
        self._mine = tasks.c.project == project

    def get(self, ids: Sequence[int]) -> dict[int, Any]:
        """Those of the tasks that are in the mirror, by id."""
        with self._database.reading() as connection:
            return {
                task["id"]: task
                for part in batches(ids)
                for task in connection.scalars(select(tasks.c.body).where(self._mine, tasks.c.id.in_(part)))
            }

    def pages(
        self, *, after: int = -1, level: int | None = None, with_predictions: bool = False
    ) -> Iterator[list[Any]]:
        """Every task in order of id, a page at a time, or only those at one level of `unpublished`."""
        conditions = ([] if level is None else [tasks.c.unpublished == level]) + _predicted(with_predictions)
        while page := self._first(BATCH, tasks.c.id > after, *conditions):
            yield page
            after = page[-1]["id"]

    def dirty(self, limit: int = BATCH) -> list[Any]:
        """The first dirty tasks."""
        return self._first(limit, tasks.c.dirty.is_(True))

    def unpublished(self, level: int, limit: int = BATCH, *, with_predictions: bool = False) -> list[Any]:
        """The first tasks at this level."""
        return self._first(limit, tasks.c.unpublished == level, *_predicted(with_predictions))

    def count_dirty(self) -> int:
        """How many tasks are dirty."""
        with self._database.reading() as connection:
            return connection.scalar(select(func.count()).where(self._mine, tasks.c.dirty.is_(True))) or 0

    def count_queued(self) -> int:
        """How many tasks are in Label Studio's queue."""
        with self._database.reading() as connection:
            return connection.scalar(select(func.count()).where(self._mine, tasks.c.is_labeled.is_(False))) or 0

    def backlog(self, *, with_predictions: bool = False) -> dict[int, int]:
        """How many tasks wait at each level of `unpublished`."""
        level = tasks.c.unpublished
        with self._database.reading() as connection:
            query = (
                select(level, func.count()).where(self._mine, level > 0, *_predicted(with_predictions)).group_by(level)
            )
            return {row[0]: row[1] for row in connection.execute(query)}

    def ids(self, after: int = 0, upto: int | None = None) -> list[int]:
        """The ids with `after` < id ≤ `upto`, in order."""
        with self._database.reading() as connection:
            return list(connection.scalars(select(tasks.c.id).where(self._range(after, upto)).order_by(tasks.c.id)))

    def last_id(self) -> int:
        """The highest id, or 0."""
        with self._database.reading() as connection:
            return connection.scalar(select(func.max(tasks.c.id)).where(self._mine)) or 0

    def totals(self, after: int = 0, upto: int | None = None) -> tuple[int, int, int]:
        """How many tasks, predictions and annotations there are with `after` < id ≤ `upto`, skips aside."""
        sums = [func.coalesce(func.sum(column), 0) for column in (tasks.c.predictions, tasks.c.annotations)]
        with self._database.reading() as connection:
            row = connection.execute(select(func.count(), *sums).where(self._range(after, upto))).one()
        return int(row[0]), int(row[1]), int(row[2])

    def queue(self) -> list[Any]:
        """A light row for each task, in order of id: its place in Label Studio's queue, and its outcome if any.

        `visits` holds a [user, time, skipped] for each annotation.
        """
        own = (tasks.c[name] for name in ("id", "annotations", "overlap", "is_labeled", "visits", "dirty"))
        theirs = (outcomes.c[name] for name in ("status", "source", "confidence", "votes", "priority", "next"))
        joined = tasks.outerjoin(outcomes, and_(outcomes.c.project == tasks.c.project, outcomes.c.task == tasks.c.id))
        query = select(*own, *theirs).select_from(joined).where(self._mine).order_by(tasks.c.id)
        with self._database.reading() as connection:
            return list(connection.execute(query))

    def save(self, changed: Sequence[Mapping[str, Any]], *, dirty: bool = False, level: int = UNPLANNED) -> None:
        """Add or replace tasks. Without `dirty`, each must be there already, and stays as dirty as it was."""
        for part in batches(changed):
            rows = [self._row(task) | {"unpublished": level, "dirty": dirty} for task in part]
            with self._database.writing() as connection:
                upsert(connection, tasks, rows, keep=() if dirty else ("dirty",))

    def mark(self, ids: Sequence[int], **flags: int) -> None:
        """Set `dirty` or `unpublished`."""
        for part in batches(ids):
            with self._database.writing() as connection:
                connection.execute(update(tasks).where(self._mine, tasks.c.id.in_(part)).values(flags))

    def remove(self, ids: Sequence[int]) -> None:
        """Drop tasks and their outcomes."""
        for part in batches(ids):
            with self._database.writing() as connection:
                connection.execute(delete(tasks).where(self._mine, tasks.c.id.in_(part)))
                connection.execute(
                    delete(outcomes).where(outcomes.c.project == self._project, outcomes.c.task.in_(part))
                )

    def _first(self, limit: int, *conditions: ColumnElement[bool]) -> list[Any]:
        query = select(type_coerce(tasks.c.body, Text)).where(self._mine, *conditions).order_by(tasks.c.id).limit(limit)
        with self._database.reading() as connection:
            # Parsed as one list, the tasks share their keys, which saves a fit time and memory.
            return list(json.loads(f"[{','.join(connection.scalars(query))}]"))

    def _range(self, after: int, upto: int | None) -> ColumnElement[bool]:
        bounds = ([tasks.c.id > after] if after else []) + ([] if upto is None else [tasks.c.id <= upto])
        return and_(self._mine, *bounds)

    def _row(self, task: Mapping[str, Any]) -> dict[str, Any]:
        return {
            "project": self._project,
            "id": task["id"],
            "created_at": task["created_at"],
            "predictions": len(task["predictions"]),
            "annotations": sum(not annotation["skipped"] for annotation in task["annotations"]),
            "overlap": task["overlap"],
            "is_labeled": task["is_labeled"],
            "visits": [[a["user"], a["at"], a["skipped"]] for a in task["annotations"]],
            "body": task,
        }


def _predicted(only: bool) -> list[ColumnElement[bool]]:
    return [tasks.c.predictions > 0] if only else []
