"""A project laid straight into a store, for what needs no Label Studio."""

from contextlib import contextmanager

from label_studio_dav.pipeline import fit
from label_studio_dav.pipeline.context import Context, holding
from label_studio_dav.pipeline.cycle import take_requests
from label_studio_dav.settings import Environment
from label_studio_dav.studio.tasks import parse_task
from tests.live.harness import choice, choices_config

BORN = "2026-01-01T00:00:00.000000Z"


def annotation(user, vote, **fields):
    """An annotation as the API lists it. `vote` is a label or a whole result."""
    result = choice(vote) if isinstance(vote, str) else vote
    return {"completed_by": user, "updated_by": user, "updated_at": BORN, "result": result, **fields}


def task(id, annotations=(), data=None, **fields):
    numbered = [{"id": 100 * id + n, **each} for n, each in enumerate(annotations)]
    return parse_task({"id": id, "created_at": BORN, "data": data or {"item": {}}, "annotations": numbered, **fields})


def voted(id, labels, data=None, **fields):
    return task(id, [annotation(user, label) for user, label in enumerate(labels, 1)], data, **fields)


def context_in(folder):
    return Context(Environment(data_dir=folder, studio_token="unused", database_url=None, text_model="none"))


@contextmanager
def fitted(context, tasks, config=None, **settings):
    """The worker's hold on project 1, once it has these tasks and a fit."""
    context.store.request([(1, "settings")])
    with holding(context, 1) as run:
        take_requests(run)
        run.state.connected = run.state.sync.mirrored = True
        run.state.project.label_config, run.state.backend.extra_params = config or choices_config(), settings
        run.stored.tasks.save(tasks, dirty=True)
        fit.update(run)
        yield run


def outcome_of(run, id):
    return run.stored.outcomes.get([id])[id]
