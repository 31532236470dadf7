"""Slow work that the console has asked for, such as a report or an export. It needs no hold on the project."""

import time
import uuid
from collections.abc import Sequence
from typing import IO, Any, NamedTuple

from sqlalchemy import ColumnElement, and_, delete, insert, select, update

from label_studio_dav.store.connection import Database, upsert
from label_studio_dav.store.tables import downloads, errands

_PART_BYTES = 2**20


class Errand(NamedTuple):
    """A piece of work, of which a project has at most one for each `name` and `subject`.

    Attributes:
        ticket: Changes each time that it is asked for, and is None once that has been done.
        attempts: How often it has been taken up under this ticket.
        seconds: How long the latest run took, which ended at `finished_at` with a `result` or an `error`.
    """

    project: int
    name: str
    subject: str
    wish: Any = None
    ticket: str | None = None
    attempts: int = 0
    progress: str | None = None
    finished_at: float | None = None
    seconds: float = 0
    error: str | None = None
    result: Any = None


_COLUMNS = [errands.c[name] for name in Errand._fields]


class Errands:
    """The errands of all projects, and the files that they have made."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, project: int, name: str, subject: str = "") -> Errand:
        """An errand, which is blank if it was never asked for."""
        blank = Errand(project, name, subject)
        with self._database.reading() as connection:
            row = connection.execute(select(*_COLUMNS).where(_same(blank))).first()
        return Errand(*row) if row else blank

    def ask(self, project: int, name: str, subject: str = "", wish: Any = None) -> None:
        """Have it done, once more if it is running now. Its last result stays until then."""
        row = {"project": project, "name": name, "subject": subject, "wish": wish, "ticket": uuid.uuid4().hex}
        fresh = {"attempts": 0, "error": None, "lease_until": 0, "seconds": 0}
        with self._database.writing() as connection:
            upsert(connection, errands, [row | fresh], keep=("lease_until", "seconds"))

    def forget(self, project: int, name: str) -> None:
        """Drop an errand with its result or error."""
        with self._database.writing() as connection:
            connection.execute(delete(errands).where(errands.c.project == project, errands.c.name == name))

    def any_due(self) -> bool:
        """Whether some errand waits for a worker."""
        with self._database.reading() as connection:
            return connection.execute(select(errands.c.project).where(_due()).limit(1)).first() is not None

    def take(self, owner: str, seconds: float) -> Errand | None:
        """Lease an errand that waits, quick ones first."""
        with self._database.writing() as connection:
            query = select(*_COLUMNS[:-1]).where(_due()).order_by(errands.c.seconds).limit(1)
            row = connection.execute(query.with_for_update(skip_locked=True)).first()
            if row is None:
                return None
            lease = {"lease_owner": owner, "lease_until": time.time() + seconds, "attempts": row.attempts + 1}
            connection.execute(update(errands).where(_same(Errand(*row))).values(lease))
        return Errand(*row)

    def renew(self, owner: str, seconds: float) -> None:
        """Extend every lease that the owner holds."""
        with self._database.writing() as connection:
            mine = update(errands).where(errands.c.lease_owner == owner)
            connection.execute(mine.values(lease_until=time.time() + seconds))

    def tell(self, errand: Errand, progress: str) -> None:
        """Say how far it is."""
        with self._database.writing() as connection:
            connection.execute(update(errands).where(_same(errand)).values(progress=progress))

    def finish(self, errand: Errand, owner: str, seconds: float, **outcome: Any) -> None:
        """Store its `result` or `error` and give up the lease, unless the errand has passed to another owner."""
        mine = update(errands).where(_same(errand), errands.c.lease_owner == owner)
        done = {"lease_owner": None, "lease_until": 0, "progress": None, "finished_at": time.time(), "error": None}
        with self._database.writing() as connection:
            connection.execute(mine.where(errands.c.ticket == errand.ticket).values(ticket=None))
            connection.execute(mine.values(done | {"seconds": seconds} | outcome))

    def save_file(self, project: int, stream: IO[bytes], keep: Sequence[str] = ()) -> str:
        """Store a file where any server can read it, in place of the project's others but those to `keep`."""
        key, position = uuid.uuid4().hex, 0
        with self._database.writing() as connection:
            connection.execute(delete(downloads).where(downloads.c.project == project, downloads.c.key.not_in(keep)))
        while body := stream.read(_PART_BYTES):
            with self._database.writing() as connection:
                connection.execute(insert(downloads).values(project=project, key=key, position=position, body=body))
            position += 1
        return key

    def copy_file(self, project: int, key: str, stream: IO[bytes]) -> None:
        """Write a stored file to a stream."""
        query = select(downloads.c.body).where(downloads.c.project == project, downloads.c.key == key)
        position = 0
        with self._database.reading() as connection:
            while body := connection.scalar(query.where(downloads.c.position == position)):
                stream.write(body)
                position += 1


def _same(errand: Errand) -> ColumnElement[bool]:
    return and_(errands.c.project == errand.project, errands.c.name == errand.name, errands.c.subject == errand.subject)


def _due() -> ColumnElement[bool]:
    return and_(errands.c.ticket.is_not(None), errands.c.lease_until < time.time())
