"""The options of every command that reads files of votes."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from label_studio_dav.files import ReadOptions


def _option(help: str, metavar: str | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Reading the files")


def _read_options(
    kind: Annotated[
        str | None,
        _option("The kind of answer, such as choice, multi, number, text, pairwise, spans or boxes.", "NAME"),
    ] = None,
    key: Annotated[str | None, _option("The columns or data fields that identify a task.", "A,B")] = None,
    config: Annotated[Path | None, _option("The project's labelling config, as XML.", "FILE")] = None,
    control: Annotated[str | None, _option("The control, or the column, that holds the answers.", "NAME")] = None,
    annotator: Annotated[str | None, _option("The column that names the annotator.", "NAME")] = None,
    annotators: Annotated[str | None, _option("The annotators' columns, if each has their own.", "A,B")] = None,
    fields: Annotated[str | None, _option("The columns or data fields that are content, or `none`.", "A,B")] = None,
    classes: Annotated[str | None, _option("All allowed labels. Use it if some have no votes.", "A,B")] = None,
    missing: Annotated[list[str] | None, _option("A cell value that means no vote.", "TEXT")] = None,
    blank: Annotated[str | None, _option("The answer that an empty cell stands for.", "TEXT")] = None,
    repeats: Annotated[
        str | None,
        _option(
            "If someone answers a task twice: keep the last answer, or count them as separate people.", "last|separate"
        ),
    ] = None,
    exact: Annotated[
        bool,
        typer.Option("--exact", help="Keep different spellings of a label apart.", rich_help_panel="Reading the files"),
    ] = False,
    ground_truth: Annotated[
        str, _option("Which ground-truth flags of an export are gold.", "ignore|marked|all")
    ] = "ignore",
    sheet: Annotated[str | None, _option("The sheets of a workbook.", "A,B")] = None,
    encoding: Annotated[str, _option("The encoding of CSV and TSV files.", "NAME")] = "utf-8",
) -> ReadOptions:
    from label_studio_dav.files import ReadOptions

    return ReadOptions(
        kind=kind,
        key=key,
        config=config,
        control=control,
        annotator=annotator,
        annotators=_split(annotators or ""),
        fields=None if fields is None else () if fields == "none" else _split(fields),
        classes=_split(classes or ""),
        missing=tuple(missing or ()),
        blank=blank,
        repeats=repeats,
        exact=exact,
        ground_truth=ground_truth,
        sheet=sheet,
        encoding=encoding,
    )


def _split(names: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, names.split(","))))


def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """`ReadOptions` stays a name, so that `--help` need not import pandas."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options, which reach it as one `ReadOptions` in its parameter `options`."""
    added = _parameters(_read_options)
    own = [parameter for name, parameter in _parameters(command).items() if name != "options"]
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*own, *added.values())]

    @wraps(command)
    def run(**given: Any) -> None:
        options = _read_options(**{name: given.pop(name) for name in added if name in given})
        command(**given, options=options)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
