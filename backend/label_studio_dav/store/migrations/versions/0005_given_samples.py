"""Keep each project's audit as a sample that was given, now that the audit takes tasks in the order of a random key."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    connection = op.get_bind()
    samples: dict[int, list[int]] = {}
    for project, task in connection.execute(sa.text("SELECT project, task FROM audits ORDER BY task")):
        samples.setdefault(project, []).append(task)
    for project, tasks in samples.items():
        # Later tasks may have come after the draw. Taking them for new ones errs on the safe side.
        body = json.dumps([{"last_task": tasks[-1], "tasks": tasks}])
        insert = sa.text("INSERT INTO documents (project, name, body) VALUES (:project, 'given_samples', :body)")
        connection.execute(insert, {"project": project, "body": body})
