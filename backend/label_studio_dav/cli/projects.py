"""The commands that set a project up."""

from typing import Annotated

import typer

from label_studio_dav.errors import DavError

_ID = "The number in the project's address in Label Studio."
Project = Annotated[int, typer.Argument(metavar="PROJECT_ID", min=1, max=2**62, help=_ID)]
AnyProject = Annotated[
    int | None, typer.Argument(metavar="[PROJECT_ID]", min=1, max=2**62, help=f"{_ID} By default, all connected ones.")
]
_SET = typer.Option("--set", metavar="NAME=VALUE", help="A setting, such as alpha0=2. NAME= restores its default.")
_URL = typer.Option(metavar="URL", help="Where Label Studio can reach `serve`, such as http://localhost:9090.")
_OVERLAP = typer.Option(
    metavar="PEOPLE", help="How many people label each task. `disconnect` restores the old overlap."
)


def connect(
    project: Project,
    backend_url: Annotated[str | None, _URL] = None,
    assignments: Annotated[list[str] | None, _SET] = None,
    overlap: Annotated[int | None, _OVERLAP] = None,
) -> None:
    """Add the backend and its webhook to a project. `start` must be running, or `serve` at the backend URL."""
    from label_studio_dav.admin import connection
    from label_studio_dav.admin.doctor import setup_findings
    from label_studio_dav.pipeline.context import Context
    from label_studio_dav.settings import parse_assignments

    context = Context()
    address = backend_url or (context.started.backend_url if context.started else None)
    if not address:
        raise DavError("Say where Label Studio can reach `serve`, such as --backend-url http://localhost:9090.")
    notes = connection.connect(context, project, address, parse_assignments(assignments or []), overlap)
    typer.echo(f"Project {project} is connected. Follow it with: label-studio-dav status {project}")
    for note in notes:
        typer.echo(note)
    for finding in setup_findings(context, project):
        typer.echo(f"{finding.level.capitalize()}: {finding}")


def configure(
    project: Project,
    assignments: Annotated[list[str] | None, _SET] = None,
    overlap: Annotated[int | None, _OVERLAP] = None,
) -> None:
    """Change a project's settings. The consensus is fitted again."""
    from label_studio_dav.admin import connection
    from label_studio_dav.pipeline.context import Context
    from label_studio_dav.settings import parse_assignments

    if not assignments and overlap is None:
        raise DavError("Say what to change, with --set NAME=VALUE or --overlap PEOPLE.")
    connection.configure(Context(), project, parse_assignments(assignments or []), overlap)
    typer.echo(f"The settings of project {project} are saved.")


def disconnect(
    project: Project,
    keep_predictions: Annotated[
        bool, typer.Option("--keep-predictions", help="Leave the backend's predictions in Label Studio.")
    ] = False,
) -> None:
    """Undo the backend's changes to a project. Annotations, review decisions and settings are kept."""
    from label_studio_dav.cli.progress import show_progress
    from label_studio_dav.jobs.runner import run_and_wait
    from label_studio_dav.pipeline.context import Context
    from label_studio_dav.store.jobs import DISCONNECT, JobKey

    context = Context()
    if project not in context.store.projects():
        context.studio.project(project)  # a slip of the finger must not leave a job behind
    options = {"keep_predictions": keep_predictions}
    with show_progress() as report_progress:
        error = run_and_wait(context, JobKey(project, DISCONNECT), options, report_progress)
    if error:
        raise DavError(f"{error} Once that is solved, `serve` finishes disconnecting, or you can run this again.")
    typer.echo(f"Project {project} is disconnected.")


def doctor(project: AnyProject = None, backend_url: Annotated[str | None, _URL] = None) -> None:
    """Find what is wrong with the set-up, and say how to fix it. Exits with 1 if there is an error."""
    from label_studio_dav.admin.doctor import Finding, diagnose
    from label_studio_dav.pipeline.context import Context

    context = Context()
    damage = context.store.database.damage()
    findings = [Finding("error", damage)] if damage else diagnose(context, project, backend_url)
    for finding in findings:
        where = "" if finding.project is None else f" in project {finding.project}"
        typer.echo(f"{finding.level.capitalize()}{where}: {finding.problem}")
        if finding.fix:
            typer.echo(f"  Fix: {finding.fix}")
    if not findings:
        typer.echo("No problem found.")
    raise typer.Exit(int(any(finding.level == "error" for finding in findings)))


def studio_settings() -> None:
    """Print Django settings under which a Label Studio on SQLite waits for its lock instead of failing."""
    from label_studio_dav.studio.server_settings import SOURCE

    typer.echo(SOURCE, nl=False)


def audit(
    project: Project, size: Annotated[int, typer.Option(min=1, max=10_000, help="How many tasks to draw.")] = 100
) -> None:
    """Add labelled tasks to the audit's random sample, to be reviewed in the console."""
    from label_studio_dav.pipeline.audit_sample import draw
    from label_studio_dav.pipeline.context import Context

    context = Context()
    stored, state = context.connected(project)
    drawn = draw(stored, state, size)
    context.store.request([(project, "tasks")])
    typer.echo(
        f"Drew {len(drawn):,} tasks; the sample has {len(stored.reviews.drawn()):,}. Review them in the console."
    )
