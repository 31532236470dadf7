"""What the latest fit made of each task."""

from collections.abc import Collection, Sequence
from typing import Any, NotRequired, TypedDict

from sqlalchemy import Integer, cast, func, select, update

from label_studio_dav.store.connection import Database, batches, upsert
from label_studio_dav.store.mirror import UNPLANNED
from label_studio_dav.store.tables import outcomes, tasks


class Verdict(TypedDict):
    """The consensus on one control of one task, with the columns of `Result.labels`.

    Attributes:
        contested: Whether a vote speaks against the answer that more votes cannot overrule.
        probabilities: By class, without the negligible ones.
        domain: The domain vote by class.
        model: The domain vote's own answer and its calibrated confidence.
        unchecked: If that answer is from an outside model that nothing has checked yet, the model's own confidence.
        unreviewed: For a gold task, the answer that it would have had without its gold.
        rejected: Whether a review found the answer wrong and gave no other, so that it is not delivered.
    """

    answer: Any
    confidence: float
    votes: int
    status: str
    source: str | None
    priority: float
    next: str
    review_priority: float
    contested: NotRequired[bool]
    probabilities: NotRequired[dict[str, float]]
    domain: NotRequired[dict[str, float]]
    model: NotRequired[tuple[Any, float]]
    unchecked: NotRequired[float]
    unreviewed: NotRequired[Any]
    unreviewed_confidence: NotRequired[float]
    rejected: NotRequired[bool]


class Outcome(TypedDict):
    """A task's consensus over all its controls.

    Attributes:
        source: None for a task with no answer at all, and `model` for one without votes or gold.
        next: `vote`, `review` or `none`; or `unknown` for a task with results that no control claims.
        content: A digest of the data that the domain vote was cast on.
        prefill: The `result` and `score` to offer in the labelling stream.
        answers: By control. Those that the other answers hide are left out.
        spare: The domain vote on the controls that are left out, kept for when votes for them arrive.
        review: `answered` once an expert has covered every visible control, or `rejected` if that left it no label.
        decided_at: The time of the decision that it follows, if any.
    """

    task: int
    created_at: str
    status: str
    source: str | None
    confidence: float
    votes: int
    priority: float
    next: str
    review_priority: float
    content: str
    prefill: dict[str, Any] | None
    answers: dict[str, Verdict]
    spare: dict[str, dict[str, float]]
    review: str | None
    decided_at: float | None


class Outcomes:
    """One project's outcomes."""

    SUMMARY = ("task", "created_at", "status", "source", "confidence", "votes", "next", "is_labeled")

    def __init__(self, database: Database, project: int) -> None:
        self._database = database
        self._project = project
        self._mine = outcomes.c.project == project

    def get(self, ids: Sequence[int]) -> dict[int, Outcome]:
        """The outcomes that exist for these tasks."""
        return self._select(ids, [column for column in outcomes.c if column.name != "project"])

    def prefills(self, ids: Sequence[int]) -> dict[int, Any]:
        """The same, with only `task`, `created_at` and `prefill`."""
        return self._select(ids, [outcomes.c.task, outcomes.c.created_at, outcomes.c.prefill])

    def save(self, fresh: Sequence[Outcome]) -> None:
        """Store outcomes. Their tasks are then clean, and wait to be published."""
        for part in batches(fresh):
            ids = [outcome["task"] for outcome in part]
            with self._database.writing() as connection:
                upsert(connection, outcomes, [{"project": self._project, **outcome} for outcome in part])
                done = update(tasks).where(tasks.c.project == self._project, tasks.c.id.in_(ids))
                connection.execute(done.values(dirty=False, unpublished=UNPLANNED))

    def summaries(self) -> list[Any]:
        """A row of `SUMMARY` for each task that has an outcome."""
        columns = [outcomes.c[name] if name in outcomes.c else tasks.c[name] for name in self.SUMMARY]
        same = (tasks.c.project == outcomes.c.project) & (tasks.c.id == outcomes.c.task)
        with self._database.reading() as connection:
            return list(connection.execute(select(*columns).join_from(outcomes, tasks, same).where(self._mine)))

    def ids(self, statuses: Collection[str], after: int, limit: int) -> list[int]:
        """The first tasks above an id that have one of these statuses."""
        query = select(outcomes.c.task).where(self._mine, outcomes.c.task > after, outcomes.c.status.in_(statuses))
        with self._database.reading() as connection:
            return list(connection.scalars(query.order_by(outcomes.c.task).limit(limit)))

    def counts(self) -> dict[str, int]:
        """Tasks counted by status."""
        query = select(outcomes.c.status, func.count()).where(self._mine).group_by(outcomes.c.status)
        with self._database.reading() as connection:
            return {row[0]: row[1] for row in connection.execute(query)}

    def census(self) -> list[Any]:
        """Tasks by `status`, `next`, `votes` and band of confidence: each row has `tasks` and the mean `confidence`."""
        keys = (outcomes.c.status, outcomes.c.next, outcomes.c.votes)
        band = cast(outcomes.c.confidence * 50, Integer).label("band")
        figures = (func.count().label("tasks"), func.avg(outcomes.c.confidence).label("confidence"))
        with self._database.reading() as connection:
            return list(connection.execute(select(*keys, band, *figures).where(self._mine).group_by(*keys, "band")))

    def _select(self, ids: Sequence[int], columns: list[Any]) -> dict[int, Any]:
        with self._database.reading() as connection:
            return {
                row.task: row._asdict()
                for part in batches(ids)
                for row in connection.execute(select(*columns).where(self._mine, outcomes.c.task.in_(part)))
            }
