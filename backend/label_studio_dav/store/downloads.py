"""Files that a job has made, kept where any server can read them."""

import uuid
from collections.abc import Sequence
from typing import IO

from sqlalchemy import delete, insert, select

from label_studio_dav.store.connection import Database
from label_studio_dav.store.tables import downloads

_PART_BYTES = 2**20


class Downloads:
    """One project's files."""

    def __init__(self, database: Database, project: int) -> None:
        self._database = database
        self._project = project
        self._mine = downloads.c.project == project

    def save(self, stream: IO[bytes], keep: Sequence[str] = ()) -> str:
        """Store a file in place of the others but those to `keep`, and return its key."""
        key = uuid.uuid4().hex
        with self._database.writing() as connection:
            connection.execute(delete(downloads).where(self._mine, downloads.c.key.not_in(keep)))
        for position, body in enumerate(iter(lambda: stream.read(_PART_BYTES), b"")):
            part = {"project": self._project, "key": key, "position": position, "body": body}
            with self._database.writing() as connection:
                connection.execute(insert(downloads).values(part))
        return key

    def copy(self, key: str, stream: IO[bytes]) -> None:
        """Write a stored file to a stream."""
        query = select(downloads.c.body).where(self._mine, downloads.c.key == key)
        position = 0
        with self._database.reading() as connection:
            while body := connection.scalar(query.where(downloads.c.position == position)):
                stream.write(body)
                position += 1
