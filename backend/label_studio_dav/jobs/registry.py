"""Every kind of job. To add one, write a function that returns JSON, list it in `JOBS`, and `store.jobs.ask` for it.

A job gets the context and its lease, which has its key and argument, takes its progress, and can have it run again.
It may be killed at any point, and may run twice. Only a pass, and `disconnect`, write a project's tasks and outcomes.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from label_studio_dav.admin import connection
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.cycle import run_pass
from label_studio_dav.pipeline.evidence import project_tables
from label_studio_dav.pipeline.llm_asking import ask_tasks, try_prompt
from label_studio_dav.pipeline.llm_setup import ASKING, TRIAL
from label_studio_dav.reports.delivery import delivery_report
from label_studio_dav.reports.export import checked_statuses, export_project
from label_studio_dav.reports.overview import project_report
from label_studio_dav.reports.preview import preview_alpha0
from label_studio_dav.reports.status import revision
from label_studio_dav.store.jobs import DISCONNECT, PASS
from label_studio_dav.store.lease import Lease
from label_studio_dav.studies.chart import replay_chart
from label_studio_dav.studies.compare import compare
from label_studio_dav.studies.replay import replay


@dataclass(frozen=True)
class JobType:
    """A function, and whether to `retry` it until it succeeds. If not, an error or a crash loop is its outcome."""

    function: Callable[[Context, Lease], Any]
    retry: bool = False


def figures(function: Callable[[Context, Lease], dict[str, Any]]) -> JobType:
    """A job whose result is about the consensus, and so carries the `revision` of the project that it began from."""

    def stamped(context: Context, lease: Lease) -> dict[str, Any]:
        began_from = revision(context.store.project(lease.job.key.project))
        return function(context, lease) | {"revision": began_from}

    return JobType(stamped)


def _disconnect(context: Context, lease: Lease) -> None:
    connection.disconnect(context, lease.job.key.project, **lease.job.argument, report_progress=lease.report_progress)


def _report(context: Context, lease: Lease) -> dict[str, Any]:
    return project_report(*context.connected(lease.job.key.project), lease.report_progress)


def _preview(context: Context, lease: Lease) -> dict[str, Any]:
    return preview_alpha0(context, lease.job.key.project, lease.job.argument or [], lease.report_progress)


def _replay(context: Context, lease: Lease) -> dict[str, Any]:
    found = replay(**_study_arguments(context, lease))
    rows = [{"strategy": strategy, **vars(point)} for strategy, point in found.rows()]
    shown = {"summary": found.summary, "measure": found.measure, "notes": found.notes}
    return {**shown, "rows": rows, "chart": replay_chart(found)}


def _compare(context: Context, lease: Lease) -> dict[str, Any]:
    found = compare(**_study_arguments(context, lease))
    return {**found.to_json(), "summary": found.summary}


def _study_arguments(context: Context, lease: Lease) -> dict[str, Any]:
    lease.report_progress("Reading the votes")
    return project_tables(context, lease.job.key.project, lease.job.key.subject) | {"progress": lease.report_progress}


def _export(context: Context, lease: Lease) -> dict[str, Any]:
    job = lease.job
    format, *statuses = job.argument.split()
    with tempfile.TemporaryFile() as file:
        rows, notes = export_project(
            context, job.key.project, file, format, lease.report_progress, checked_statuses(statuses)
        )
        size = file.tell()
        file.seek(0)
        lease.check()
        earlier = [job.result["key"]] if job.result else []  # which somebody may be downloading
        key = context.store.project(job.key.project).downloads.save(file, keep=earlier)
    return {"format": format, "rows": rows, "notes": notes, "bytes": size, "key": key}


def _delivery(context: Context, lease: Lease) -> dict[str, Any]:
    """The verdict on the project's own target is for the lead, and stays out of the report."""
    stored, state = context.connected(lease.job.key.project)
    reviews = stored.reviews.revision()
    report = delivery_report(context, stored.id, state.settings.target_accuracy, lease.report_progress)
    return {"report": report | {"requirement": None}, "target": report["requirement"], "reviews": reviews}


JOBS = {
    PASS: JobType(run_pass, retry=True),
    DISCONNECT: JobType(_disconnect, retry=True),
    "report": figures(_report),
    "preview": figures(_preview),
    "replay": figures(_replay),
    "compare": figures(_compare),
    "export": figures(_export),
    ASKING: JobType(ask_tasks, retry=True),
    TRIAL: JobType(try_prompt),
    "delivery": figures(_delivery),
}
