"""`report` and `api-token`: what a project hands to other people and to scripts."""

from pathlib import Path
from typing import Annotated

import typer

from label_studio_dav.cli.projects import Project
from label_studio_dav.errors import InputError

_REQUIRE = "Exit with 1 unless the audit proves that this share of all tasks is right, such as 0.95."


def report(
    project: Project,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help=".html or .json. `-` prints JSON.")],
    require: Annotated[float | None, typer.Option(metavar="SHARE", help=_REQUIRE)] = None,
) -> None:
    """Write the delivery report: how accurate the labels are, the evidence for that, and the cost."""
    from label_studio_dav.cli.progress import show_progress
    from label_studio_dav.files.output import check_path, replace_file
    from label_studio_dav.pipeline.context import Context
    from label_studio_dav.plurals import count, lower_bound, percent
    from label_studio_dav.reports.delivery import delivery_report
    from label_studio_dav.reports.delivery_file import REPORT_FORMATS
    from label_studio_dav.reports.next_step import ALL_BY_EXPERTS

    printing = str(output) == "-"
    format = "json" if printing else output.suffix.lower().removeprefix(".")
    if format not in REPORT_FORMATS:
        raise InputError(f"A report is .html or .json, and {output.name} is neither.")
    if require is not None and not 0 < require <= 1:
        raise InputError(f"--require takes a share above 0 and up to 1, such as 0.95, not {require:g}.")
    if not printing:
        check_path(output)
    with show_progress() as report_progress:
        found = delivery_report(Context(), project, require, report_progress)
    text = REPORT_FORMATS[format](found)
    if printing:
        typer.echo(text, nl=False)
    else:
        replace_file(output, lambda stream: stream.write(text.encode()))

    accuracy = found["accuracy"]
    requirement = found["requirement"]
    lines = [] if printing else [f"Wrote {output}"]
    if accuracy["estimate"] is not None and not accuracy["audited"]:
        lines.append(ALL_BY_EXPERTS)
    elif accuracy["estimate"] is not None:
        lines.append(
            f"About {percent(accuracy['estimate'], 1)} of {count(accuracy['labels'], 'label')} are right, "
            f"and at least {lower_bound(accuracy['at_least'])} with 95% confidence."
        )
    elif not requirement:
        lines.append("No audit backs an accuracy yet, so the report states none.")
    lines += [f"Note: {note}" for note in found["notes"]]
    if requirement:
        lines.append(f"{'Passed' if requirement['met'] else 'Failed'}: {requirement['verdict']}")
        if requirement["advice"]:
            lines += ["To reach it:", *(f"- {step}" for step in requirement["advice"])]
    typer.echo("\n".join(lines), err=printing)
    raise typer.Exit(int(bool(requirement) and not requirement["met"]))


def api_token(
    renew: Annotated[
        bool, typer.Option("--renew", help="Replace the token. The old one stops working at once.")
    ] = False,
) -> None:
    """Show the token of the read-only HTTP API."""
    from label_studio_dav.pipeline.context import Context
    from label_studio_dav.store.database import API_TOKEN

    typer.echo(Context().used_store().secret(API_TOKEN, renew=renew))
