"""The `start` command."""

from functools import partial
from typing import Annotated

import typer

from label_studio_dav.cli.foreground import bypass_proxy, cleaning_up

_PUBLIC = "The address of a proxy through which your team reaches Label Studio. An empty value removes it."
_PRIVATE = "Let Label Studio call other machines of your private network, such as a model or a file store."


def start(
    studio_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Label Studio's port. The first default is 8080.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="The console's port. The first default is 9090.")
    ] = None,
    public_url: Annotated[str | None, typer.Option(metavar="URL", help=_PUBLIC)] = None,
    allow_private: Annotated[bool | None, typer.Option("--allow-private/--block-private", help=_PRIVATE)] = None,
    new_password: Annotated[bool, typer.Option("--new-password", help="Replace the console's password.")] = False,
) -> None:
    """Run a Label Studio and the backend together, on this machine only. Their data and these options are kept."""
    from label_studio_dav.local.label_studio import LOGIN
    from label_studio_dav.local.lasting import running
    from label_studio_dav.settings import load_environment
    from label_studio_dav.web.console.access import console_password

    options: dict[str, object] = {
        "studio_port": studio_port,
        "port": port,
        "public_url": public_url and public_url.strip().rstrip("/"),
        "allow_private": allow_private,
    }
    changes = {name: value for name, value in options.items() if value is not None}
    say = partial(typer.echo, err=True)
    bypass_proxy()
    with cleaning_up() as stack:
        both = stack.enter_context(running(load_environment(), changes, say, new_password))
        is_new = both.is_new()
        typer.echo(f"\nLabel Studio  {both.studio_link}\n  email       {LOGIN}")
        if is_new:
            typer.echo(f"  password    {both.studio.password}")
        typer.echo(f"Console       {both.console_link}")
        if is_new or new_password:
            typer.echo(f"  password    {console_password(both.service.context.store)}")
        typer.echo(
            "\nOpen the console, which says what to do next. To see the passwords, run: label-studio-dav secrets\n"
            "Sign-up is closed. Annotators join by the link under Organization, Add Members, in Label Studio.\n"
            f"Your data is in {both.service.folder}. Ctrl-C stops both servers and keeps it."
        )
        both.watch(say)
