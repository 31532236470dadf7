"""The schema. A change here needs a migration in `migrations/versions`; a test compares the two."""

import json
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    TypeDecorator,
    false,
)


class Json(TypeDecorator[Any]):
    """JSON as text, since PostgreSQL's own types refuse some of what task data can hold, such as NaN."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Any) -> str | None:
        return None if value is None else json.dumps(value, separators=(",", ":"))

    def process_result_value(self, value: str | None, dialect: Any) -> Any:
        return None if value is None else json.loads(value)


def _key(name: str) -> Column[int]:
    return Column(name, BigInteger, primary_key=True, autoincrement=False)


metadata = MetaData()

secrets = Table(
    "secrets", metadata, Column("name", String(40), primary_key=True), Column("value", Text, nullable=False)
)

sign_outs = Table(
    "sign_outs", metadata, Column("session", String(32), primary_key=True), Column("expires_at", Double, nullable=False)
)

# `store.reviewers.Reviewer` explains the columns. `password` and `invitation` are hashes.
reviewers = Table(
    "reviewers",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("login", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("projects", Json, nullable=False),
    Column("password", Text),
    Column("invitation", String(64)),
    Column("invited_until", Double, nullable=False),
)

# What a project's next pass should look at.
requests = Table(
    "requests",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("project", BigInteger, nullable=False, index=True),
    Column("what", String(20), nullable=False),
    Column("task", BigInteger),
)

documents = Table(
    "documents", metadata, _key("project"), Column("name", String(40), primary_key=True), Column("body", Json)
)

# `body` is the whole task; the columns before it repeat what queries need.
tasks = Table(
    "tasks",
    metadata,
    _key("project"),
    _key("id"),
    Column("created_at", String(40), nullable=False),
    Column("dirty", Boolean, nullable=False),
    Column("unpublished", Integer, nullable=False),
    Column("predictions", Integer, nullable=False),
    Column("annotations", Integer, nullable=False),
    Column("overlap", Integer, nullable=False),
    Column("is_labeled", Boolean, nullable=False),
    Column("visits", Json, nullable=False),
    Column("body", Json, nullable=False),
    Index("tasks_dirty", "project", "dirty", "id"),
    Index("tasks_unpublished", "project", "unpublished", "id"),
    Index("tasks_counts", "project", "id", "predictions", "annotations"),
    Index("tasks_queued", "project", "is_labeled"),
)

outcomes = Table(
    "outcomes",
    metadata,
    _key("project"),
    _key("task"),
    Column("created_at", String(40), nullable=False),
    Column("status", String(10), nullable=False),
    Column("source", String(10)),
    Column("confidence", Double, nullable=False),
    Column("votes", Integer, nullable=False),
    Column("priority", Double, nullable=False),
    Column("content", String(16), nullable=False),
    Column("prefill", Json),
    Column("answers", Json, nullable=False),
    Column("spare", Json, nullable=False),
    Column("review", String(10)),
    Column("decided_at", Double),
    Column("next", String(10), nullable=False, server_default="none"),
    Column("review_priority", Double, nullable=False, server_default="0"),
    Index("outcomes_status", "project", "status", "next", "confidence", "votes", "source", "review_priority", "task"),
)

# What only we know is keyed by the task's creation time too, since Label Studio reuses ids.
decisions = Table(
    "decisions",
    metadata,
    _key("project"),
    _key("task"),
    Column("created_at", String(40), primary_key=True),
    Column("decided_at", Double, nullable=False),
    Column("answers", Json, nullable=False),
    Column("delivered", Json, nullable=False),
    Column("decided_by", Text),
    Column("blind", Boolean, nullable=False, server_default=false()),
    Column("previous", Json),
)

own_overlaps = Table(
    "own_overlaps",
    metadata,
    _key("project"),
    _key("task"),
    Column("created_at", String(40), nullable=False),
    Column("overlap", Integer, nullable=False),
    Column("is_labeled", Boolean, nullable=False),
    Column("visits", Integer, nullable=False),
)

audits = Table(
    "audits",
    metadata,
    _key("project"),
    _key("task"),
    Column("created_at", String(40), primary_key=True),
    Column("position", Integer, nullable=False),
)

# `store.jobs.Job` explains the columns. `written_at` shows a clock that has since been set back.
jobs = Table(
    "jobs",
    metadata,
    _key("project"),
    Column("name", String(20), primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("argument", Json),
    Column("asked_at", Double),
    Column("due_at", Double),
    Column("retry_at", Double, nullable=False),
    Column("lease_owner", String(40)),
    Column("lease_until", Double, nullable=False),
    Column("progress", Text),
    Column("past_crashes", Integer, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("error", Text),
    Column("finished_at", Double),
    Column("seconds", Double, nullable=False),
    Column("result", Json),
    Column("written_at", Double, nullable=False),
)

# An export in parts, since the worker that writes it and the server that sends it may share no disk.
downloads = Table(
    "downloads",
    metadata,
    _key("project"),
    Column("key", String(32), primary_key=True),
    _key("position"),
    Column("body", LargeBinary, nullable=False),
)

# What was paid for, and so is kept for good. `store.llm` explains both.
llm_replies = Table(
    "llm_replies", metadata, Column("key", String(64), primary_key=True), Column("body", Json, nullable=False)
)

llm_tokens = Table(
    "llm_tokens",
    metadata,
    Column("account", String(80), primary_key=True),
    Column("tokens", BigInteger, nullable=False),
)

features = Table(
    "features", metadata, Column("key", String(64), primary_key=True), Column("value", LargeBinary, nullable=False)
)
