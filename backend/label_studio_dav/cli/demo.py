"""The `demo` command."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from label_studio_dav.cli.foreground import bypass_proxy, cleaning_up
from label_studio_dav.errors import DavError

if TYPE_CHECKING:
    from label_studio_dav.demo.project import Scores


def demo(
    tasks: Annotated[int, typer.Option(min=30, max=1797, help="How many digits to label.")] = 1000,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the digits and the simulated votes.")] = 0,
    stay: Annotated[bool, typer.Option("--stay/--exit", help="Keep running until Ctrl-C, or report and exit.")] = True,
) -> None:
    """Try it all on a temporary Label Studio, with simulated annotators. Your own set-up is not touched."""
    from label_studio_dav.cli.progress import show_progress
    from label_studio_dav.demo.project import run_team
    from label_studio_dav.local.label_studio import LOGIN, VERSION, LocalStudio, default_home, install
    from label_studio_dav.local.service import LocalService
    from label_studio_dav.web.console import PATH
    from label_studio_dav.web.console.access import console_password

    bypass_proxy()
    with cleaning_up() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="label-studio-dav-demo-")))
        typer.echo(f"Label Studio {VERSION} is installed once, in {default_home()}.", err=True)
        python = install(default_home())
        typer.echo("Starting it. Making its database takes about a minute.", err=True)
        with show_progress() as report_progress:
            studio = stack.enter_context(LocalStudio(python, folder / "label-studio"))
            report_progress("Starting the backend")
            service = stack.enter_context(LocalService(studio.url, studio.token, folder / "backend"))
            scores = run_team(service, tasks, seed, report_progress)
        typer.echo("\n".join(report(scores)))
        if not stay:
            return
        project = f"{studio.url}/projects/{scores.project}/data"
        typer.echo(f"\nLabel Studio  {project}\n  email       {LOGIN}\n  password    {studio.password}")
        typer.echo(f"Console       {service.url}{PATH}/\n  password    {console_password(service.context.store)}")
        typer.echo('\nIn Label Studio, "Label All Tasks" opens the unlabelled ones. Ctrl-C stops and deletes it all.')
        while service.server.poll() is None:
            time.sleep(0.5)
        raise DavError("The backend has stopped.")


def report(scores: Scores) -> Iterator[str]:
    """Majority vote's accuracy beside ours, by the number of votes that a task has."""
    yield "\nHandwritten digits, labelled by simulated annotators. Labels that are right:\n"
    yield "  Votes a task   Tasks   Majority vote   label-studio-dav"
    for votes, rows in [*scores.voted.groupby("votes"), ("all", scores.voted)]:
        yield f"  {votes:>12}   {len(rows):>5,}   {rows['majority'].mean():>13.1%}   {rows['ours'].mean():>16.1%}"
    prefilled = f"{len(scores.prefills)} are prefilled, {sum(scores.prefills)} of them rightly"
    yield f"\nOf the {scores.unlabelled} tasks that nobody has labelled, {prefilled}."
