"""Keep the LLM's replies, and count its tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "llm_replies",
        sa.Column("key", sa.String(length=64), primary_key=True),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_table(
        "llm_tokens",
        sa.Column("account", sa.String(length=80), primary_key=True),
        sa.Column("tokens", sa.BigInteger(), nullable=False),
    )
