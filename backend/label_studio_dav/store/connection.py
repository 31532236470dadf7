"""Transactions and bulk writes that behave alike on SQLite and PostgreSQL."""

import shutil
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DatabaseError, InternalError, OperationalError

from label_studio_dav.errors import DavError
from label_studio_dav.store.tables import secrets

BATCH = 2000
"""Rows a transaction, so that no writer holds SQLite's one lock for long."""
LOCK_WAIT_SECONDS = 60
LEAST_FREE_BYTES = 2**20


_FREE_SPACE = "Free some space there, and the work goes on by itself."
_RESTORE = (
    "It is damaged. Stop the service and restore a backup, or move the file away and connect each project again, "
    "which loses the reviews."
)
_SQLITE_ADVICE = {
    sqlite3.SQLITE_FULL: _FREE_SPACE,
    sqlite3.SQLITE_IOERR: "Check that its disk has free space and works.",
    sqlite3.SQLITE_READONLY: "Check that this user may write to the file and its folder.",
    sqlite3.SQLITE_BUSY: "Another program is holding its lock.",
    sqlite3.SQLITE_CORRUPT: _RESTORE,
    sqlite3.SQLITE_NOTADB: _RESTORE,
}


class Database:
    """An engine whose failures are `DavError`s, which quote neither passwords nor rows."""

    def __init__(self, url: str | URL) -> None:
        self.engine = _engine(url)
        self._file = Path(self.engine.url.database or "") if self.engine.dialect.name == "sqlite" else None
        self._joined: ContextVar[Connection | None] = ContextVar("transaction", default=None)

    @property
    def place(self) -> str:
        """Where the store is, for messages."""
        return str(self._file or self.engine.url.render_as_string(hide_password=True).partition("?")[0])

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A connection for queries, which never waits for a writer."""
        if joined := self._joined.get():
            yield joined
            return
        try:
            with self.engine.connect() as connection:
                yield connection
        except DatabaseError as error:
            if type(error) is not DatabaseError and not isinstance(error, OperationalError | InternalError):
                raise  # a fault of ours, such as a broken constraint
            advice = _SQLITE_ADVICE.get(getattr(error.orig, "sqlite_errorcode", 0) & 0xFF, "")
            raise DavError(self._unusable(str(error.orig).splitlines()[0], advice)) from None

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction. On SQLite it takes the write lock at once, since upgrading a read lock can fail."""
        if joined := self._joined.get():
            yield joined
            return
        with self.reading() as connection, connection.begin():
            if self.engine.dialect.name == "sqlite":
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make all that this thread reads and writes within it one transaction. Other writers wait, so be brief."""
        with self.writing() as connection:
            token = self._joined.set(connection)
            try:
                yield
            finally:
                self._joined.reset(token)

    def fault(self, *, try_writing: bool = False) -> str | None:
        """What keeps the store from being written now, if anything. Only a write shows every cause, but costs more."""
        if self._file and shutil.disk_usage(self._file.parent).free < LEAST_FREE_BYTES:
            return self._unusable("its disk is full", _FREE_SPACE)
        try:
            if try_writing:
                self._try_writing()
        except DavError as error:
            return str(error)
        return None

    def damage(self) -> str | None:
        """What a read of the whole SQLite file finds wrong with it."""
        if self._file:
            with self.reading() as connection:
                if connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
                    return self._unusable("it fails SQLite's own check", _RESTORE)
        return None

    def migrate(self) -> None:
        """Bring the schema up to date. Processes that start together take turns."""
        from alembic import command, config, util

        settings = config.Config()
        settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self.writing() as connection:
            if self.engine.dialect.name == "postgresql":
                connection.execute(text("SELECT pg_advisory_xact_lock(4474198)"))
            settings.attributes["connection"] = connection
            try:
                command.upgrade(settings, "head")
            except util.CommandError as error:
                raise DavError(f"The store was written by a later release of label-studio-dav: {error}") from None

    def _try_writing(self) -> None:
        with self.reading() as connection:
            if self._file:  # a page must not wait a minute for the lock
                connection.exec_driver_sql("PRAGMA busy_timeout = 5000")
            try:
                upsert(connection, secrets, [{"name": "last_write_check", "value": str(time.time())}])
                connection.commit()
            finally:
                if self._file:
                    connection.exec_driver_sql(f"PRAGMA busy_timeout = {LOCK_WAIT_SECONDS * 1000}")

    def _unusable(self, cause: str, advice: str) -> str:
        return f"The store at {self.place} cannot be used: {cause.rstrip('.')}. {advice}".strip()


def upsert(
    connection: Connection,
    table: Table,
    rows: Sequence[Mapping[str, Any]],
    *,
    replace: bool = True,
    keep: Sequence[str] = (),
) -> None:
    """Insert rows. Where the key exists, `replace` all given columns but those to `keep`, or leave the row alone."""
    if not rows:
        return
    insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)
    keys = [column.name for column in table.primary_key]
    changes = {name: insert.excluded[name] for name in rows[0] if name not in (*keys, *keep)}
    if replace:
        connection.execute(insert.on_conflict_do_update(index_elements=keys, set_=changes), rows)
    else:
        connection.execute(insert.on_conflict_do_nothing(), rows)


def batches[T](items: Sequence[T], size: int = BATCH) -> Iterator[Sequence[T]]:
    """The items, `size` at a time."""
    return (items[start : start + size] for start in range(0, len(items), size))


def _engine(url: str | URL) -> Engine:
    try:
        address = make_url(url)
    except ArgumentError, ValueError:
        raise DavError("DAV_DATABASE_URL is not a URL such as postgresql://user:password@host/database.") from None
    if address.get_backend_name() == "sqlite":
        arguments = {"timeout": LOCK_WAIT_SECONDS, "isolation_level": None}
        engine = create_engine(address, connect_args=arguments, hide_parameters=True, pool_size=10)
        event.listen(engine, "connect", _prepare_sqlite)
        return engine
    if address.get_backend_name() not in ("postgres", "postgresql"):
        raise DavError(f"DAV_DATABASE_URL must name PostgreSQL, not {address.get_backend_name()}.")
    try:
        return create_engine(
            address.set(drivername="postgresql+psycopg"),
            connect_args={"connect_timeout": 5},
            hide_parameters=True,
            pool_pre_ping=True,
        )
    except ImportError:
        raise DavError('PostgreSQL needs the `postgres` extra: in a clone, pip install ".[postgres]".') from None


def _prepare_sqlite(connection: Any, _: Any) -> None:
    connection.execute("PRAGMA journal_mode=WAL")
