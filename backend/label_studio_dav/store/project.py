"""One project's part of the store: its requests, its named documents, and the way to the rest."""

from typing import Any

from sqlalchemy import Row, delete, select

from label_studio_dav.store import tables
from label_studio_dav.store.connection import Database, batches, upsert
from label_studio_dav.store.downloads import Downloads
from label_studio_dav.store.jobs import DISCONNECT, PASS, Job, JobKey, Jobs, add_requests
from label_studio_dav.store.llm import LlmStore
from label_studio_dav.store.mirror import Mirror
from label_studio_dav.store.outcomes import Outcomes
from label_studio_dav.store.overlaps import OwnOverlaps
from label_studio_dav.store.reviews import Reviews


class ProjectStore:
    """Only the holder of the pass's lease writes `tasks` and `outcomes`. Anybody else leaves a request."""

    def __init__(self, database: Database, project: int) -> None:
        self.id = project
        self.tasks = Mirror(database, project)
        self.outcomes = Outcomes(database, project)
        self.own_overlaps = OwnOverlaps(database, project)
        self.reviews = Reviews(database, project)
        self.downloads = Downloads(database, project)
        self.llm = LlmStore(database)
        self.database = database

    def get(self, name: str) -> Any:
        """A document, or None."""
        documents = tables.documents.c
        with self.database.reading() as connection:
            return connection.scalar(select(documents.body).where(documents.project == self.id, documents.name == name))

    def put(self, **documents: Any) -> None:
        """Replace documents, all or none."""
        rows = [{"project": self.id, "name": name, "body": body} for name, body in sorted(documents.items())]
        with self.database.writing() as connection:
            upsert(connection, tables.documents, rows)

    def job(self, name: str = PASS, subject: str = "") -> Job:
        """One of the project's jobs, by default its pass."""
        return Jobs(self.database).get(JobKey(self.id, name, subject))

    def announce(self, tasks: list[int]) -> None:
        """Ask for a pass that takes in a model's new answers to these tasks."""
        for part in batches(tasks):
            with self.database.writing() as connection:
                add_requests(connection, [{"project": self.id, "what": "answers", "task": task} for task in part])

    def requests(self) -> list[Row[Any]]:
        """The waiting requests, each with `id`, `what` and `task`."""
        with self.database.reading() as connection:
            return list(connection.execute(select(tables.requests).where(tables.requests.c.project == self.id)))

    def close_requests(self, ids: list[int]) -> None:
        """Drop requests that have been taken over."""
        for part in batches(ids):
            with self.database.writing() as connection:
                connection.execute(delete(tables.requests).where(tables.requests.c.id.in_(part)))

    def clear(self) -> None:
        """Drop the mirror and the results. Reviews stay, and apply again if the same tasks come back."""
        with self.database.writing() as connection:
            for table in (tables.tasks, tables.outcomes, tables.downloads):
                connection.execute(delete(table).where(table.c.project == self.id))
            jobs = tables.jobs.c
            connection.execute(delete(tables.jobs).where(jobs.project == self.id, jobs.name.not_in((PASS, DISCONNECT))))
