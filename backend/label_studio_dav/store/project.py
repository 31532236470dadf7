"""One project's part of the store: its lease, its requests and its named documents."""

import time
from typing import Any

from sqlalchemy import Row, delete, exists, select, update

from label_studio_dav.store import tables
from label_studio_dav.store.connection import Database, batches, upsert
from label_studio_dav.store.mirror import Mirror
from label_studio_dav.store.outcomes import Outcomes
from label_studio_dav.store.reviews import Reviews


class ProjectStore:
    """Only the holder of the lease writes `tasks` and `outcomes`. Anybody else leaves a request."""

    def __init__(self, database: Database, project: int) -> None:
        self.id = project
        self.tasks = Mirror(database, project)
        self.outcomes = Outcomes(database, project)
        self.reviews = Reviews(database, project)
        self._database = database
        self._row = tables.projects.c.id == project

    def get(self, name: str) -> Any:
        """A document, or None."""
        documents = tables.documents.c
        with self._database.reading() as connection:
            return connection.scalar(select(documents.body).where(documents.project == self.id, documents.name == name))

    def put(self, **documents: Any) -> None:
        """Replace documents, all or none."""
        rows = [{"project": self.id, "name": name, "body": body} for name, body in sorted(documents.items())]
        with self._database.writing() as connection:
            upsert(connection, tables.documents, rows)

    def lease(self, owner: str, seconds: float, *, renew: bool = False) -> bool:
        """Take the right to work on the project if it is free, or `renew` it if nobody else has had it since."""
        projects, now = tables.projects.c, time.time()
        free = projects.lease_owner == owner if renew else projects.lease_until < now
        with self._database.writing() as connection:
            # It stays due while held, so that the work of a worker that dies is taken up again.
            values = {"lease_owner": owner, "lease_until": now + seconds, "due_at": now}
            change = update(tables.projects).where(self._row, free).values(values)
            return connection.execute(change).rowcount == 1

    def release(self, owner: str, due_at: float | None) -> None:
        """Give up the lease, and say when to come back unasked."""
        mine = update(tables.projects).where(self._row, tables.projects.c.lease_owner == owner)
        with self._database.writing() as connection:
            connection.execute(mine.values(lease_owner=None, lease_until=time.time(), due_at=due_at))

    def activity(self) -> tuple[bool, float | None]:
        """Whether a worker is on the project, and when it is due: 0 if it has a request, None for never."""
        projects = tables.projects.c
        asked = exists().where(tables.requests.c.project == self.id)
        with self._database.reading() as connection:
            row = connection.execute(select(projects.lease_until, projects.due_at, asked).where(self._row)).first()
        return (row[0] > time.time(), 0 if row[2] else row[1]) if row else (False, None)

    def requests(self) -> list[Row[Any]]:
        """The waiting requests, each with `id`, `what` and `task`."""
        with self._database.reading() as connection:
            return list(connection.execute(select(tables.requests).where(tables.requests.c.project == self.id)))

    def close_requests(self, ids: list[int]) -> None:
        """Drop requests that have been taken over."""
        for part in batches(ids):
            with self._database.writing() as connection:
                connection.execute(delete(tables.requests).where(tables.requests.c.id.in_(part)))

    def clear(self) -> None:
        """Drop the mirror and the results. Reviews stay, and apply again if the same tasks come back."""
        with self._database.writing() as connection:
            for table in (tables.tasks, tables.outcomes, tables.errands, tables.downloads):
                connection.execute(delete(table).where(table.c.project == self.id))
