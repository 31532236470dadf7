"""Each steered task's own place in Label Studio's queue, from before we first changed it."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import and_, delete, select

from label_studio_dav.store.connection import Database, batches, upsert
from label_studio_dav.store.tables import own_overlaps, tasks


class Own(NamedTuple):
    """A task's `overlap`, and its `is_labeled` when it had this many `visits`, which are annotations and skips.

    With `visits` of -1, only the overlap is known.
    """

    overlap: int
    is_labeled: bool = False
    visits: int = -1


class OwnOverlaps:
    """One project's records. They outlast the mirror, and a task that takes a deleted one's id does not inherit one."""

    def __init__(self, database: Database, project: int) -> None:
        self._database = database
        self._project = project
        self._mine = own_overlaps.c.project == project

    def get(self, task: int | None = None) -> dict[int, Own]:
        """By task, for all mirrored tasks that have one or for just one."""
        own = own_overlaps.c
        same = and_(tasks.c.project == own.project, tasks.c.id == own.task, tasks.c.created_at == own.created_at)
        query = select(own.task, own.overlap, own.is_labeled, own.visits).join(tasks, same).where(self._mine)
        with self._database.reading() as connection:
            rows = connection.execute(query if task is None else query.where(own.task == task))
            return {row[0]: Own(*row[1:]) for row in rows}

    def save(self, records: Iterable[tuple[int, Own]]) -> None:
        """Add or replace the records of mirrored tasks."""
        for part in map(dict, batches(list(records))):
            born = select(tasks.c.id, tasks.c.created_at).where(tasks.c.project == self._project, tasks.c.id.in_(part))
            with self._database.writing() as connection:
                rows = [
                    {"project": self._project, "task": task, "created_at": created_at, **part[task]._asdict()}
                    for task, created_at in connection.execute(born)
                ]
                if rows:
                    upsert(connection, own_overlaps, rows)

    def clear(self) -> None:
        """Forget them all."""
        with self._database.writing() as connection:
            connection.execute(delete(own_overlaps).where(self._mine))
