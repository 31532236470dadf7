"""The store as a whole: secrets, jobs, the feature cache, and the way to each project's part."""

import secrets
import time
from collections.abc import Iterable

from sqlalchemy import URL, delete, select

from label_studio_dav.errors import DavError
from label_studio_dav.settings import Environment
from label_studio_dav.store import tables
from label_studio_dav.store.connection import Database, batches, upsert
from label_studio_dav.store.jobs import PASS, Jobs, add_requests
from label_studio_dav.store.project import ProjectStore
from label_studio_dav.store.reviewers import Reviewers

API_TOKEN = "api"
"""The name of the secret that opens the read-only API."""


class Store:
    """Opens the store, creating or migrating it first. Safe to share between threads."""

    def __init__(self, url: str | URL) -> None:
        self.database = Database(url)
        self.database.migrate()
        self.features = FeatureCache(self.database)
        self.jobs = Jobs(self.database)
        self.reviewers = Reviewers(self.database)

    @classmethod
    def from_environment(cls, environment: Environment) -> Store:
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
        if not renew and (known := self.known_secret(name)):
            return known
        with self.database.writing() as connection:
            upsert(connection, tables.secrets, [{"name": name, "value": secrets.token_hex(16)}], replace=renew)
            return str(connection.scalar(select(tables.secrets.c.value).where(tables.secrets.c.name == name)))

    def known_secret(self, name: str) -> str | None:
        """The value, if `secret` has made it yet."""
        with self.database.reading() as connection:
            return connection.scalar(select(tables.secrets.c.value).where(tables.secrets.c.name == name))

    def sign_out(self, session: str, expires_at: float) -> None:
        """Revoke a session of the console. It is remembered for a day longer than it would have lasted."""
        with self.database.writing() as connection:
            connection.execute(delete(tables.sign_outs).where(tables.sign_outs.c.expires_at < time.time() - 86_400))
            upsert(connection, tables.sign_outs, [{"session": session, "expires_at": expires_at}])

    def is_signed_out(self, session: str) -> bool:
        """Whether the session was revoked. Signing in stores nothing, so that it works on a full disk."""
        with self.database.reading() as connection:
            query = select(tables.sign_outs).where(tables.sign_outs.c.session == session)
            return connection.execute(query).first() is not None

    def project(self, project: int) -> ProjectStore:
        """One project's part of the store, whether or not it holds anything yet."""
        return ProjectStore(self.database, project)

    def projects(self) -> list[int]:
        """The ids of the projects that have ever had a request."""
        jobs = tables.jobs.c
        with self.database.reading() as connection:
            return list(connection.scalars(select(jobs.project).where(jobs.name == PASS).order_by(jobs.project)))

    def request(self, wishes: Iterable[tuple[int, str]]) -> None:
        """Ask for passes, as pairs of a project and what is wanted. The requests survive any crash from here on."""
        with self.database.writing() as connection:
            add_requests(connection, [{"project": project, "what": what} for project, what in wishes])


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
