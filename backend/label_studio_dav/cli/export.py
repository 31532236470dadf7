"""`export`: a connected project's consensus as a file."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from label_studio_dav.cli.projects import Project

_FORMATS = ".csv, .tsv, .xlsx, .jsonl, .parquet, or .json to import into Label Studio. `-` prints CSV."


def export(
    project: Project,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help=_FORMATS)],
    status: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Export only tasks with these statuses: settled, open, disputed."),
    ] = None,
) -> None:
    """Write one row per task: its data, label, confidence, class probabilities, votes, status and source."""
    from label_studio_dav.cli.progress import show_progress
    from label_studio_dav.files import check_output
    from label_studio_dav.pipeline.context import Context
    from label_studio_dav.reports.export import checked_statuses, export_project

    printing = str(output) == "-"
    format = "csv" if printing else check_output(output)
    statuses = checked_statuses(status or ())
    with show_progress() as report_progress:
        target = sys.stdout.buffer if printing else output
        rows, notes = export_project(Context(), project, target, format, report_progress, statuses)
    if not printing:
        typer.echo(f"Wrote {rows:,} tasks to {output}")
    for note in notes:
        typer.echo(f"Note: {note}", err=True)
