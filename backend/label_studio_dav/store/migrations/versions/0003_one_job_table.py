"""Keep passes and background jobs in one table, with their errors, and remember who has signed out."""

import json
import time

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_NEW = "retry_at, lease_until, past_crashes, failures, written_at"


def upgrade() -> None:
    op.create_table(
        "jobs",
        sa.Column("project", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("name", sa.String(length=20), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("argument", sa.Text(), nullable=True),
        sa.Column("asked_at", sa.Double(), nullable=True),
        sa.Column("due_at", sa.Double(), nullable=True),
        sa.Column("retry_at", sa.Double(), nullable=False),
        sa.Column("lease_owner", sa.String(length=40), nullable=True),
        sa.Column("lease_until", sa.Double(), nullable=False),
        sa.Column("progress", sa.Text(), nullable=True),
        sa.Column("past_crashes", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("result", sa.Text(), nullable=True),
        sa.Column("written_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("project", "name", "subject"),
    )
    op.create_table(
        "sign_outs",
        sa.Column("session", sa.String(length=32), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("session"),
    )
    connection = op.get_bind()
    # Each project gets a pass at once, which finds any error again.
    for statement in (
        f"INSERT INTO jobs (project, name, subject, asked_at, seconds, {_NEW}) "
        "SELECT id, 'pass', '', :now, 0, 0, 0, 0, 0, :now FROM projects",
        f"INSERT INTO jobs (project, name, subject, argument, error, finished_at, seconds, result, {_NEW}, asked_at) "
        "SELECT project, name, subject, wish, error, finished_at, seconds, result, 0, 0, 0, 0, :now, "
        "CASE WHEN ticket IS NOT NULL THEN :now END FROM errands",
    ):
        connection.execute(sa.text(statement).bindparams(sa.bindparam("now", time.time(), sa.Double())))
    op.drop_table("errands")
    op.drop_table("projects")
    connection.execute(sa.text("DELETE FROM documents WHERE name IN ('progress', 'refused', 'saved')"))
    for project, body in connection.execute(sa.text("SELECT project, body FROM documents WHERE name = 'state'")).all():
        state = {part: value for part, value in json.loads(body).items() if part != "health"}
        change = sa.text("UPDATE documents SET body = :body WHERE project = :project AND name = 'state'")
        connection.execute(change, {"project": project, "body": json.dumps(state)})
