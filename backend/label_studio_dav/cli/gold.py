"""`gold`: an expert's file into a connected project."""

from pathlib import Path
from typing import Annotated

import typer

from label_studio_dav.cli.projects import Project

_KEY = "The data field that identifies a task, and the file's column for it. By default, task ids in a column `task`."
_RANDOM = "Count the file as the audit. Use it only if its tasks were drawn at random from the whole project."


def gold(
    project: Project,
    file: Annotated[Path, typer.Argument(help="A CSV, TSV, xlsx, Parquet or JSON Lines table, or a JSON export.")],
    key: Annotated[str | None, typer.Option(metavar="FIELD", help=_KEY)] = None,
    random: Annotated[bool, typer.Option("--random", help=_RANDOM)] = False,
    control: Annotated[str | None, typer.Option(metavar="NAME", help="The one control that the file answers.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="The encoding of a CSV or TSV file.")] = "utf-8",
) -> None:
    """Load an expert's answers as decisions. If any row cannot be used, nothing is loaded."""
    from label_studio_dav.admin.gold import load_gold
    from label_studio_dav.files import ReadOptions
    from label_studio_dav.pipeline.context import Context

    options = ReadOptions(key=key, control=control, sheet=sheet, encoding=encoding)
    typer.echo("\n".join(load_gold(Context(), project, file, options, random=random)))
