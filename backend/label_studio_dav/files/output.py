"""Results as a table, and any table as a file."""

import json
import os
import secrets
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from label_studio_dav.answers.kind import Item, Kind
from label_studio_dav.answers.result import Result
from label_studio_dav.errors import InputError
from label_studio_dav.files.cells import as_text
from label_studio_dav.files.table import STRING

PROBABILITY = "probability_"
"""How the names of the columns of class probabilities start."""
FORMATS = {
    "csv": "text/csv; charset=utf-8",
    "tsv": "text/tab-separated-values; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "jsonl": "application/jsonl",
    "parquet": "application/vnd.apache.parquet",
    "json": "application/json",
}
"""The media type of each format, by its extension. `json` is Label Studio's import format."""

_CHUNK = 50_000
_DIGITS = 6
_SHEET_ROWS = 1_048_575
_SHEET_COLUMNS = 16_384
_CELL_LENGTH = 32_767
_FORMULA = r"[\t\r]|\s*[=+\-@＝＋－＠]"
_NUMBER = r"[-+]?\d*[.,]?\d+(?:[eE][-+]?\d+)?"


def result_table(kind: Kind, result: Result) -> pd.DataFrame:
    """One row a task: `task`, `label`, the other columns of `result.labels`, and each class's probability.

    Where votes compare items and name no task, it is one row an item with its `score`.
    """
    if result.labels.index.nlevels > 1 and result.scores is not None:
        return result.scores.rename("score").rename_axis("item").reset_index()
    table = result.labels.round({"confidence": _DIGITS, "priority": _DIGITS, "review_priority": _DIGITS})
    if result.regions is not None:
        answers = kind.answers(result)
        table = table.assign(label=pd.Series([answers.get(task) for task in table.index], table.index, object))
    if result.probabilities is not None:
        names = ["/".join(map(str, name)) if isinstance(name, tuple) else name for name in result.probabilities]
        shares = result.probabilities.round(_DIGITS).set_axis([f"{PROBABILITY}{name}" for name in names], axis=1)
        table = pd.concat([table, shares], axis=1)
    return table.rename_axis("task").reset_index()


def check_output(path: Path, format: str | None = None, inputs: Iterable[Path] = ()) -> str:
    """The format to write to `path`, once it is clear that writing there destroys none of the `inputs`."""
    format = _known(format or path.suffix.removeprefix("."))
    check_path(path, inputs)
    return format


def check_path(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Raise unless a file can be written there without destroying any of the `inputs`."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file.")
    if not path.resolve().parent.is_dir():
        raise InputError(f"There is no folder {path.parent}.")
    for source in inputs:
        if path.exists() and source.exists() and path.samefile(source):
            raise InputError(f"{path} is one of the inputs. Choose another name for the output.")
        if source.resolve() in path.resolve().parents:
            raise InputError(f"{path} would be read as votes next time. Write it outside the folder {source}.")


def write_table(
    table: pd.DataFrame,
    target: Path | BinaryIO,
    format: str | None = None,
    *,
    data: pd.DataFrame | None = None,
    results: Mapping[Any, list[Item]] | None = None,
) -> list[str]:
    """Write the columns of `table`, and return notes on what the format changed.

    A file is replaced only once the new one is whole. Label Studio's import JSON never holds predictions, since
    importing those makes them the project's prefill. The table goes into each task's data as
    `dav_label`, `dav_confidence` and so on.

    Args:
        target: A path, or a stream, which is left open.
        format: One of `FORMATS`. By default, the path's extension.
        data: Task data to go with the rows, indexed by the values of the table's `task` column.
        results: For the import JSON, the items of an annotation that holds the consensus, by task.
    """
    format = check_output(target, format) if isinstance(target, Path) else _known(format or "")
    table = table.reset_index(drop=True).rename(columns=str)
    beside = pd.DataFrame(index=table.index) if data is None else data.reindex(table["task"]).set_axis(table.index)

    notes: list[str] = []

    def write(stream: BinaryIO) -> None:
        if format == "json":
            _write_tasks(table, beside, results or {}, stream)
        else:
            renamed = beside.rename(columns=lambda name: f"data.{name}" if name in table else str(name))
            whole = pd.concat([table.iloc[:, :1], renamed, table.iloc[:, 1:]], axis=1)
            notes.extend(_WRITERS[format](whole, stream) or ())

    if isinstance(target, Path):
        replace_file(target, write)
    else:
        write(target)
    return notes


def _known(format: str) -> str:
    if format.lower() not in FORMATS:
        raise InputError(f"{format!r} is not an output format. Use one of: {', '.join(FORMATS)}.")
    return format.lower()


def replace_file(path: Path, write: Callable[[BinaryIO], object]) -> None:
    """Write a file, which takes the place of any earlier one only once it is whole."""
    final = path.resolve()
    draft = final.with_name(f".{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as stream:
            if final.exists():
                draft.chmod(final.stat().st_mode)
            write(stream)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(final)
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror or error}.") from None
    finally:
        draft.unlink(missing_ok=True)


def _flat(column: pd.Series) -> pd.Series:
    """Numbers and truth values as they are, and anything else as text, with lists in JSON."""
    if column.dtype == object or isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object).convert_dtypes()
    return column if column.dtype.kind in "iufb" else as_text(column).mask(column.isna())


def _guarded(text: pd.Series) -> pd.Series:
    """With an apostrophe before text that a spreadsheet would run as a formula."""
    risky = text.str.contains(f"^(?:{_FORMULA})").fillna(False)
    return text.mask(risky & ~text.str.fullmatch(_NUMBER).fillna(False), "'" + text) if risky.any() else text


def _write_delimited(table: pd.DataFrame, stream: BinaryIO, separator: str) -> list[str]:
    arrays = []
    changed = {}
    for name, cells in table.items():
        column = _flat(cells)
        safe = _guarded(column) if column.dtype == STRING else column
        if safe is not column and len(guarded := safe[(safe != column).fillna(False)]):
            changed[name] = guarded.iloc[0]
        arrays.append(pa.array(safe))
    names = _guarded(pd.Series(table.columns, dtype=STRING)).tolist()
    options = pyarrow.csv.WriteOptions(delimiter=separator, batch_size=_CHUNK)
    pyarrow.csv.write_csv(pa.table(arrays, names), stream, options)
    return [
        f"In {name!r}, text that a spreadsheet would run as a formula is written with an apostrophe before it, as in "
        f"{example[:30]}. The formats .xlsx, .jsonl and .parquet keep it as it is."
        for name, example in changed.items()
    ]


def _write_workbook(table: pd.DataFrame, stream: BinaryIO) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(table) > _SHEET_ROWS or table.shape[1] > _SHEET_COLUMNS:
        raise InputError(
            f"A sheet holds at most {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns. Write CSV instead."
        )
    columns = [_flat(column) for _, column in table.items()]
    if any(column.dtype == STRING and (column.str.len() > _CELL_LENGTH).any() for column in columns):
        raise InputError(f"A cell of a sheet holds at most {_CELL_LENGTH:,} characters. Write CSV instead.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("labels")

    def cell(value: Any) -> Any:
        if isinstance(value, str) or (isinstance(value, int) and abs(value) >= 10**15):  # a sheet would round those
            text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", str(value)))
            text.data_type = "s"  # else a leading = makes it a formula
            return text
        return None if pd.isna(value) else value

    for row in [table.columns, *zip(*(column.tolist() for column in columns), strict=True)]:
        sheet.append([cell(value) for value in row])
    book.save(stream)


def _write_parquet(table: pd.DataFrame, stream: BinaryIO) -> None:
    from pyarrow import parquet

    def array(column: pd.Series) -> pa.Array:
        try:
            values = pa.array(column)
            if "struct<>" not in str(values.type):
                return values
        except pa.ArrowException, OverflowError:
            pass
        return pa.array(_flat(column))  # values of mixed types, or empty objects, which Parquet cannot hold

    parquet.write_table(pa.table([array(column) for _, column in table.items()], list(table.columns)), stream)


def _write_lines(table: pd.DataFrame, stream: BinaryIO) -> None:
    for start in range(0, len(table), _CHUNK):
        part = table.iloc[start : start + _CHUNK]
        lines = part.to_json(orient="records", lines=True, double_precision=15, date_format="iso", default_handler=str)
        stream.write(lines.encode())


def _write_tasks(table: pd.DataFrame, data: pd.DataFrame, results: Mapping[Any, list[Item]], stream: BinaryIO) -> None:
    ours = table[[name for name in table if not name.startswith(PROBABILITY)]].add_prefix("dav_")
    joined = pd.concat([data.drop(columns=ours.columns, errors="ignore"), ours], axis=1)
    names = [str(name) for name in joined]
    encode = json.JSONEncoder(ensure_ascii=False, default=_plain).encode
    stream.write(b"[")
    for start in range(0, len(table), _CHUNK):
        part = joined.iloc[start : start + _CHUNK]
        lines = []
        for row in part.astype(object).where(part.notna(), None).to_numpy().tolist():
            task: dict[str, Any] = {"data": dict(zip(names, row, strict=True))}
            if (items := results.get(task["data"].get("dav_task"))) is not None:
                task["annotations"] = [{"result": items, "ground_truth": False}]
            lines.append(encode(task))
        stream.write(((",\n" if start else "\n") + ",\n".join(lines)).encode())
    stream.write(b"\n]\n")


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


_WRITERS: dict[str, Callable[[pd.DataFrame, BinaryIO], list[str] | None]] = {
    "csv": lambda table, stream: _write_delimited(table, stream, ","),
    "tsv": lambda table, stream: _write_delimited(table, stream, "\t"),
    "xlsx": _write_workbook,
    "jsonl": _write_lines,
    "parquet": _write_parquet,
}
