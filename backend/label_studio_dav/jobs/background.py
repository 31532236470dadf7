"""The slow work that the console can ask for. To add some, write a function that returns JSON and list it here.

None of it holds the project's lease, but for `disconnect`, and none of it runs on the way from a vote to its
prediction.
"""

import logging
import tempfile
import time
from collections.abc import Callable
from typing import Any

from label_studio_dav.admin import connection
from label_studio_dav.errors import DavError
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.cycle import explain
from label_studio_dav.pipeline.evidence import project_tables
from label_studio_dav.reports.export import export_project
from label_studio_dav.reports.overview import project_report
from label_studio_dav.reports.preview import preview_alpha0
from label_studio_dav.reports.status import revision
from label_studio_dav.store.errands import Errand
from label_studio_dav.studies.chart import replay_chart
from label_studio_dav.studies.compare import compare
from label_studio_dav.studies.replay import replay

ATTEMPTS = 3

Tell = Callable[[str], None]

log = logging.getLogger(__name__)


def run_errand(context: Context, errand: Errand, owner: str) -> None:
    """Do a leased errand, and store its result with the `revision` of the project that it began from, or its error."""
    errands, started, told_at = context.store.errands, time.time(), 0.0

    def tell(progress: str) -> None:
        nonlocal told_at
        if time.time() - told_at > 0.5:
            told_at = time.time()
            errands.tell(errand, progress)

    outcome: dict[str, Any]
    try:
        if errand.attempts >= ATTEMPTS:
            raise DavError(f"The worker stopped {ATTEMPTS} times while doing this. It may have run out of memory.")
        began_from = revision(context.store.project(errand.project))
        outcome = {"result": {**_ERRANDS[errand.name](context, errand, tell), "revision": began_from}}
    except Exception as error:
        message, trace = explain(error)
        log.warning("Project %s, %s: %s%s", errand.project, errand.name, message, trace)
        outcome = {"error": message}
    try:
        errands.finish(errand, owner, time.time() - started, **outcome)
    except DavError as error:
        log.error("Project %s, %s: %s", errand.project, errand.name, error)
        errands.finish(errand, owner, time.time() - started, error=str(error))


def _report(context: Context, errand: Errand, tell: Tell) -> dict[str, Any]:
    return project_report(*context.connected(errand.project), tell)


def _preview(context: Context, errand: Errand, tell: Tell) -> dict[str, Any]:
    return preview_alpha0(context, errand.project, errand.wish or [], tell)


def _replay(context: Context, errand: Errand, tell: Tell) -> dict[str, Any]:
    tell("Reading the votes")
    found = replay(**project_tables(context, errand.project, errand.subject), progress=tell)
    rows = [{"strategy": strategy, **vars(point)} for strategy, point in found.rows()]
    shown = {"summary": found.summary, "measure": found.measure, "notes": found.notes}
    return {**shown, "rows": rows, "chart": replay_chart(found)}


def _compare(context: Context, errand: Errand, tell: Tell) -> dict[str, Any]:
    tell("Reading the votes")
    found = compare(**project_tables(context, errand.project, errand.subject), progress=tell)
    return {**found.to_json(), "summary": found.summary}


def _export(context: Context, errand: Errand, tell: Tell) -> dict[str, Any]:
    errands = context.store.errands
    with tempfile.TemporaryFile() as file:
        rows, notes = export_project(context, errand.project, file, errand.wish, tell)
        size = file.tell()
        file.seek(0)
        earlier = errands.get(errand.project, errand.name).result  # which somebody may be downloading
        key = errands.save_file(errand.project, file, keep=[earlier["key"]] if earlier else [])
    return {"format": errand.wish, "rows": rows, "notes": notes, "bytes": size, "key": key}


def _disconnect(context: Context, errand: Errand, tell: Tell) -> dict[str, Any]:
    connection.disconnect(context, errand.project, keep_predictions=errand.wish["keep_predictions"], tell=tell)
    return {}


_ERRANDS: dict[str, Callable[[Context, Errand, Tell], dict[str, Any]]] = {
    "report": _report,
    "preview": _preview,
    "replay": _replay,
    "compare": _compare,
    "export": _export,
    "disconnect": _disconnect,
}
