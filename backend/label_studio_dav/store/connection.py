"""Transactions and bulk writes that behave alike on SQLite and PostgreSQL."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, OperationalError

from label_studio_dav.errors import DavError

BATCH = 2000
"""Rows a transaction, so that no writer holds SQLite's one lock for long."""

T = TypeVar("T")


class Database:
    """An engine whose failures are `DavError`s, which quote neither passwords nor rows."""

    def __init__(self, url: str | URL) -> None:
        self.engine = _engine(url)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A connection for queries, which never waits for a writer."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except OperationalError as error:
            place = self.engine.url.render_as_string(hide_password=True).partition("?")[0]
            raise DavError(f"The store at {place} cannot be used: {str(error.orig).splitlines()[0]}") from None

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction. On SQLite it takes the write lock at once, since upgrading a read lock can fail."""
        with self.reading() as connection, connection.begin():
            if self.engine.dialect.name == "sqlite":
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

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


def batches(items: Sequence[T], size: int = BATCH) -> Iterator[Sequence[T]]:
    """The items, `size` at a time."""
    return (items[start : start + size] for start in range(0, len(items), size))


def _engine(url: str | URL) -> Engine:
    try:
        address = make_url(url)
    except (ArgumentError, ValueError):
        raise DavError("DAV_DATABASE_URL is not a URL such as postgresql://user:password@host/database.") from None
    if address.get_backend_name() == "sqlite":
        arguments = {"timeout": 60, "isolation_level": None}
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
