"""The commands that keep running."""

from typing import TYPE_CHECKING, Annotated

import typer

from label_studio_dav.errors import DavError

if TYPE_CHECKING:
    from label_studio_dav.web.backend import Backend


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 for all.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 9090,
    new_password: Annotated[bool, typer.Option("--new-password", help="Replace the console's password.")] = False,
) -> None:
    """Run the ML backend and the console. Without DAV_REDIS_URL, it runs its own worker too."""
    from label_studio_dav.web.backend import Backend

    run_server(host, port, Backend, new_password)


def run_server(host: str, port: int, backend: type[Backend], new_password: bool = False) -> None:
    """Serve, answering Label Studio with `backend`, and say where."""
    from label_studio_dav.pipeline.context import Context
    from label_studio_dav.web import server
    from label_studio_dav.web.console import PATH
    from label_studio_dav.web.console.access import console_password

    context = Context()
    is_first_start = not context.store.known_secret("console")
    password = console_password(context.store, renew=new_password)
    name = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    address = f"http://{name}:{port}"

    def ready() -> None:
        """What a service prints ends up in its log, so a secret is printed only when it is new."""
        typer.echo(f"Backend URL: {address}/{context.secret if is_first_start else 'SECRET'}")
        typer.echo(
            f"Add it on a project's Model page, or run: label-studio-dav connect PROJECT_ID --backend-url {address}"
        )
        shown = f" with the password {password}" if is_first_start or new_password else ""
        typer.echo(f"Console: {address}{PATH}/{shown}")
        typer.echo("To see the backend's secret and the console's password, run: label-studio-dav secrets")

    server.serve(context, host, port, ready, backend)


def secrets() -> None:
    """Show the passwords and the secret that ends the backend URL. `start` and `serve` print them only once."""
    from label_studio_dav.local.label_studio import LOGIN
    from label_studio_dav.local.lasting import studio_password
    from label_studio_dav.pipeline.context import Context
    from label_studio_dav.web.console.access import console_password

    context = Context()
    if not context.store.known_secret("console"):
        raise DavError("`serve` has never run on this store. Start it, or check DAV_DATA_DIR and DAV_DATABASE_URL.")
    typer.echo(f"Backend secret: {context.secret}")
    typer.echo(f"Console password: {console_password(context.store)}")
    if context.started:
        typer.echo(f"Label Studio email: {LOGIN}")
        typer.echo(f"Label Studio password: {studio_password(context.environment.data_dir)}")


def worker() -> None:
    """Run jobs from the rq queue at DAV_REDIS_URL. Start as many as you like."""
    from label_studio_dav.jobs.logs import start_logging
    from label_studio_dav.jobs.redis_queue import work
    from label_studio_dav.settings import load_environment

    url = load_environment().redis_url
    if url is None:
        raise DavError("A worker needs DAV_REDIS_URL. Without it, `serve` runs the jobs itself.")
    start_logging()
    work(url.get_secret_value())
