"""Give each project's state one part for each step of the worker's loop."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_PARTS = {
    "project": "title created_at label_config overlap model_version shows_predictions users",
    "backend": "backend_title extra_params seen_params settings_at",
    "sync": "cursor scan_after scanned_at mirrored count_offset synced_at importing_until",
    "fit": "fitted_at fit_seconds fitted_tasks fits changed changed_at",  # without its inputs, so that it is redone
    "publishing": "costs restore_version unsure weigh_bulk bulk_refused writes tabs",
    "queue": "steering steered steer_stale next_plan_at moves stranded",
    "health": "passed_at error failures",
}
_RENAMED = {
    "backend_title": "title",
    "settings_at": "read_at",
    "fitted_at": "finished_at",
    "fit_seconds": "seconds",
    "fitted_tasks": "tasks",
    "fits": "count",
    "steer_stale": "stale",
}


def upgrade() -> None:
    connection = op.get_bind()
    for project, body in connection.execute(sa.text("SELECT project, body FROM documents WHERE name = 'state'")).all():
        flat = json.loads(body)
        parts = {
            part: {_RENAMED.get(name, name): flat[name] for name in names.split()} for part, names in _PARTS.items()
        }
        parts["history"] = {"added": {name: {"": moment} for name, moment in flat["added"].items()}}
        change = sa.text("UPDATE documents SET body = :body WHERE project = :project AND name = 'state'")
        connection.execute(change, {"project": project, "body": json.dumps({"connected": flat["connected"], **parts})})
