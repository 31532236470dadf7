"""The team lead's console. Pages are rendered here from the store; whatever is slow is a background job."""

from flask import Blueprint, Flask, redirect, url_for

from label_studio_dav.pipeline.context import Context
from label_studio_dav.web.console import (
    access,
    annotators,
    concurrency,
    delivery,
    experts,
    export,
    gold,
    media,
    models,
    overview,
    pages,
    projects,
    review,
    settings,
    studies,
    wording,
)

PATH = "/console"


def mount_console(app: Flask, context: Context) -> None:
    """Serve the console under `PATH`, and send visitors of the bare address there."""
    console = Blueprint("console", __name__, template_folder="templates", static_folder="static")
    app.extensions["console"] = context
    app.jinja_env.filters.update(wording.FILTERS)
    access.guard(app, console, context.store, PATH)
    concurrency.limit(console)
    pages.prepare(console)
    console.register_blueprint(projects.routes)
    console.register_blueprint(delivery.token_routes)
    for area in (overview, review, media, annotators, experts, models, studies, settings, export, delivery, gold):
        console.register_blueprint(area.routes, url_prefix=pages.PROJECT)
    app.register_blueprint(console, url_prefix=PATH)
    app.add_url_rule("/", "home", lambda: redirect(url_for("console.projects.index")))
