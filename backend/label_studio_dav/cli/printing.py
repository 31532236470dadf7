"""Tables and notes in a terminal."""

from collections.abc import Iterable, Sequence
from typing import Any

import typer


def printable(line: str) -> str:
    """Titles and labels come from users, and must not drive the terminal."""
    return "".join(character if character.isprintable() else " " for character in line)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """The first column is set left, and the others right."""
    lines = [list(map(str, row)) for row in (header, *rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for name, *cells in lines:
        typer.echo("  ".join([name.ljust(first), *map(str.rjust, cells, widths, strict=True)]))
    typer.echo()


def print_summary(lines: list[str], notes: list[str], notes_apart: bool = False) -> None:
    """With `notes_apart`, the notes go to the standard error, which leaves the output to a program."""
    typer.echo("\n".join(lines))
    for note in notes:
        typer.echo(f"Note: {printable(note)}", err=notes_apart)
