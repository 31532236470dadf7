"""Count the tasks in Label Studio's queue without reading them."""

from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_index("tasks_queued", "tasks", ["project", "is_labeled"])
