"""Keep reviewers, who made each decision and what it replaced, and how far each outcome has followed its decision."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "reviewers",
        sa.Column("id", sa.String(length=32), nullable=False),
        sa.Column("login", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("projects", sa.Text(), nullable=False),
        sa.Column("password", sa.Text(), nullable=True),
        sa.Column("invitation", sa.String(length=64), nullable=True),
        sa.Column("invited_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("login"),
    )
    op.add_column("decisions", sa.Column("decided_by", sa.Text(), nullable=True))
    op.add_column("decisions", sa.Column("blind", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("decisions", sa.Column("previous", sa.Text(), nullable=True))
    op.add_column("outcomes", sa.Column("review", sa.String(length=10), nullable=True))
    op.add_column("outcomes", sa.Column("decided_at", sa.Double(), nullable=True))
    op.execute(
        "UPDATE decisions SET blind = true WHERE EXISTS "
        "(SELECT 1 FROM audits WHERE audits.project = decisions.project AND audits.task = decisions.task)"
    )
