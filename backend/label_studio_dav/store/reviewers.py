"""The people whom the lead has invited to review."""

import time
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, insert, select, update

from label_studio_dav.store.connection import Database
from label_studio_dav.store.tables import reviewers


class Reviewer(NamedTuple):
    """One account.

    Attributes:
        id: What its sessions name. A new invitation gives it a new one, which ends them.
        login: The name, in the one form in which names are compared.
        projects: Those that it may review, each as its id and its time of creation, since Label Studio reuses ids.
        password: A hash, from when the invitation is taken up.
        invitation: Until then a hash of the invitation's code, which works until `invited_until`.
    """

    id: str
    login: str
    name: str
    projects: list[list[int | str]]
    password: str | None
    invitation: str | None
    invited_until: float

    @property
    def is_invited(self) -> bool:
        """Whether it has an invitation that still works."""
        return self.invitation is not None and time.time() < self.invited_until


class Reviewers:
    """The accounts of all projects."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Reviewer]:
        """In order of their names."""
        return self._select()

    def find(self, **values: str) -> Reviewer | None:
        """By `id`, `login` or `invitation`."""
        return next(iter(self._select(*(reviewers.c[name] == value for name, value in values.items()))), None)

    def replace(self, reviewer: Reviewer) -> None:
        """Add an account, in place of any with its name."""
        with self._database.writing() as connection:
            connection.execute(delete(reviewers).where(reviewers.c.login == reviewer.login))
            connection.execute(insert(reviewers).values(reviewer._asdict()))

    def set_projects(self, id: str, projects: list[list[int | str]]) -> None:
        """An account without a project is deleted."""
        change = update(reviewers).values(projects=projects) if projects else delete(reviewers)
        with self._database.writing() as connection:
            connection.execute(change.where(reviewers.c.id == id))

    def accept(self, invitation: str, password: str) -> bool:
        """Trade an invitation for a password. Of two who try at once, only one succeeds."""
        change = update(reviewers).where(reviewers.c.invitation == invitation)
        with self._database.writing() as connection:
            return bool(connection.execute(change.values(password=password, invitation=None)).rowcount)

    def _select(self, *conditions: ColumnElement[bool]) -> list[Reviewer]:
        query = select(reviewers).where(*conditions).order_by(reviewers.c.login)
        with self._database.reading() as connection:
            return [Reviewer(**row._asdict()) for row in connection.execute(query)]
