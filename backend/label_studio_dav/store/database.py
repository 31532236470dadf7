"""The store as a whole: secrets, the feature cache, and which projects have work waiting."""

import secrets
import time
from collections.abc import Iterable
from typing import Any

from sqlalchemy import URL, exists, insert, or_, select

from label_studio_dav.errors import DavError
from label_studio_dav.settings import Environment
from label_studio_dav.store import tables
from label_studio_dav.store.connection import Database, batches, upsert
from label_studio_dav.store.errands import Errands
from label_studio_dav.store.project import ProjectStore


class Store:
    """Opens the store, creating or migrating it first. Safe to share between threads."""

    def __init__(self, url: str | URL) -> None:
        self.database = Database(url)
        self.database.migrate()
        self.features = FeatureCache(self.database)
        self.errands = Errands(self.database)

    @classmethod
    def from_environment(cls, environment: Environment) -> "Store":
        """PostgreSQL where `DAV_DATABASE_URL` is set, else a SQLite file that only this user can read."""
        if environment.database_url:
            return cls(environment.database_url.get_secret_value())
        file = environment.data_dir.expanduser().absolute() / "store.sqlite3"
        try:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not file.exists():
                file.touch(mode=0o600)
        except OSError as error:
            raise DavError(f"DAV_DATA_DIR cannot be used: {error}") from None
        return cls(URL.create("sqlite", database=str(file)))

    def secret(self, name: str, *, renew: bool = False) -> str:
        """A random value, made on first use and the same in every process from then on, unless you `renew` it."""
        with self.database.writing() as connection:
            upsert(connection, tables.secrets, [{"name": name, "value": secrets.token_hex(16)}], replace=renew)
            return str(connection.scalar(select(tables.secrets.c.value).where(tables.secrets.c.name == name)))

    def project(self, project: int) -> ProjectStore:
        """One project's part of the store, whether or not it holds anything yet."""
        return ProjectStore(self.database, project)

    def projects(self) -> list[int]:
        """The ids of the projects that have ever had a request."""
        with self.database.reading() as connection:
            return list(connection.scalars(select(tables.projects.c.id).order_by(tables.projects.c.id)))

    def request(self, wishes: Iterable[tuple[int, str]]) -> None:
        """Record work for projects, as pairs of a project and what is wanted. It survives any crash from here on."""
        rows: list[dict[str, Any]] = [{"project": project, "what": what} for project, what in wishes]
        with self.database.writing() as connection:
            projects = [{"id": project, "lease_until": 0} for project in sorted({row["project"] for row in rows})]
            upsert(connection, tables.projects, projects, replace=False)
            if rows:
                connection.execute(insert(tables.requests), rows)

    def due(self) -> dict[int, bool]:
        """The projects that need a worker and have none, longest unserved first, and whether each has a request."""
        projects, now = tables.projects.c, time.time()
        asked = exists().where(tables.requests.c.project == projects.id)
        query = select(projects.id, asked).where(or_(projects.due_at <= now, asked), projects.lease_until < now)
        with self.database.reading() as connection:
            return {
                project: bool(urgent) for project, urgent in connection.execute(query.order_by(projects.lease_until))
            }


class FeatureCache:
    """Embeddings and descriptors by a digest of their content, shared by all projects and workers."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, keys: list[str]) -> dict[str, bytes]:
        """The entries that exist among `keys`."""
        with self._database.reading() as connection:
            return {
                row.key: row.value
                for part in batches(keys)
                for row in connection.execute(select(tables.features).where(tables.features.c.key.in_(part)))
            }

    def put(self, entries: dict[str, bytes]) -> None:
        """Keep the entries."""
        for part in batches([{"key": key, "value": value} for key, value in sorted(entries.items())]):
            with self._database.writing() as connection:
                upsert(connection, tables.features, part, replace=False)
