"""Keep what each task needs next, and the worth of its review."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("outcomes", sa.Column("next", sa.String(length=10), nullable=False, server_default="none"))
    op.add_column("outcomes", sa.Column("review_priority", sa.Double(), nullable=False, server_default="0"))
    op.execute("UPDATE outcomes SET next = 'vote', review_priority = 1 - confidence WHERE status != 'settled'")
    op.drop_index("outcomes_status", "outcomes")
    counted = ["project", "status", "next", "confidence", "votes", "source", "review_priority", "task"]
    op.create_index("outcomes_status", "outcomes", counted)
