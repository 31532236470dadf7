"""The app factory."""

from flask import Flask

from label_studio_dav.jobs.scheduler import Scheduler
from label_studio_dav.pipeline.context import Context
from label_studio_dav.web.api import mount_api
from label_studio_dav.web.backend import Backend
from label_studio_dav.web.console import mount_console
from label_studio_dav.web.metrics import metrics
from label_studio_dav.web.protocol import health, protocol

MAX_REQUEST_BYTES = 64 * 2**20


def create_app(context: Context, scheduler: Scheduler, backend: type[Backend] = Backend) -> Flask:
    """Only `/health` answers without a secret. Webhooks carry no password, so the backend's secret is in the path."""
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    app.get("/health")(health)
    app.register_blueprint(metrics(context.store), url_prefix=f"/{context.secret}")
    app.register_blueprint(protocol(backend(context, scheduler)), url_prefix=f"/{context.secret}")
    mount_console(app, context)
    mount_api(app, context)
    return app
