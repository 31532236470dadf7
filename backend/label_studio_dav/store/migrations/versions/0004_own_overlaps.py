"""Record each steered task's own overlap. For a project that is being steered already, the project's stands in."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "own_overlaps",
        sa.Column("project", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("task", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("created_at", sa.String(40), nullable=False),
        sa.Column("overlap", sa.Integer, nullable=False),
        sa.Column("is_labeled", sa.Boolean, nullable=False),
        sa.Column("visits", sa.Integer, nullable=False),
    )
    connection = op.get_bind()
    record = sa.text(
        "INSERT INTO own_overlaps (project, task, created_at, overlap, is_labeled, visits) "
        "SELECT project, id, created_at, :overlap, is_labeled, -1 FROM tasks WHERE project = :project"
    )
    for project, body in connection.execute(sa.text("SELECT project, body FROM documents WHERE name = 'state'")).all():
        state = json.loads(body)
        if state["queue"]["steered"]:
            connection.execute(record, {"project": project, "overlap": state["project"]["overlap"]})
