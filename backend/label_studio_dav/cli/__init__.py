"""The `label-studio-dav` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import gc
import sys
from typing import Annotated

import typer

from label_studio_dav.cli import (
    aggregate,
    demo,
    export,
    gold,
    projects,
    report,
    service,
    simulate,
    start,
    status,
    studies,
)
from label_studio_dav.errors import DavError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, the token among them
)
for command in (
    start.start,
    demo.demo,
    service.serve,
    service.worker,
    service.secrets,
    projects.connect,
    projects.configure,
    projects.disconnect,
    projects.doctor,
    projects.studio_settings,
    status.status,
    projects.audit,
    gold.gold,
    export.export,
    report.report,
    report.api_token,
    aggregate.aggregate,
    studies.replay,
    studies.compare,
    simulate.simulate,
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(version("label-studio-dav"))
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Consensus labels and prefills for Label Studio, from annotators' votes and a model of the content."""


def main() -> None:
    """Run the command line. A failure that the user can fix is one message and exit code 1."""
    gc.set_threshold(100_000)  # collections slow the import of the libraries
    try:
        app(prog_name="label-studio-dav")
    except DavError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
