"""Opens a file by its extension, as tables or as the tasks of a Label Studio export."""

import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from label_studio_dav.errors import InputError
from label_studio_dav.files import cells
from label_studio_dav.files.delimited import read_delimited
from label_studio_dav.files.formats import label_studio
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.table import ANNOTATOR, TASK, Export, Table, listed
from label_studio_dav.files.workbook import read_workbook

MAX_BYTES = 2**31
_HALF_A_CHARACTER = re.compile(r"\\u[dD][89a-fA-F]")
_DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_WORKBOOK = (".xlsx", ".xlsm")
_PARQUET = (".parquet", ".pq")
_JSON = (".json", ".jsonl", ".ndjson")


@contextmanager
def files_in(path: Path) -> Iterator[list[Path]]:
    """The files of known formats in a folder or a zip archive, or else the file itself."""
    if path.suffix.lower() == ".zip" and path.is_file():
        with TemporaryDirectory() as scratch, files_in(_unpack(path, Path(scratch, path.stem))) as files:
            yield files
    elif path.is_dir():
        found = [file for file in sorted(path.rglob("*")) if file.is_file()]
        shown = [file for file in found if not any(part[0] in ".~" for part in file.relative_to(path).parts)]
        if not (files := [file for file in shown if _extension(file) in (*_DELIMITED, *_WORKBOOK, *_PARQUET, *_JSON)]):
            raise InputError(f"There is no file of votes in {path.name or path}.")
        yield files
    else:
        yield [path]


def _unpack(path: Path, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path.name} unpacks to over the limit of {MAX_BYTES // 2**30} GiB.")
            archive.extractall(folder)
    except (zipfile.BadZipFile, OSError, EOFError, RuntimeError, zlib.error) as error:
        raise InputError(f"{path.name} could not be unpacked: {error}.") from None
    return folder


def _extension(path: Path) -> str:
    """A target storage names a file by its annotation's number alone."""
    return ".json" if path.name.isdecimal() else Path(path.name.lower().removesuffix(".gz")).suffix


def read_file(path: Path, options: ReadOptions) -> Table | Export:
    """As `read_sheets`, for a file that must hold one table."""
    first, *others = found = read_sheets(path, options)
    if others:
        raise several_sheets([table for table in found if isinstance(table, Table)])
    return first


def several_sheets(tables: list[Table]) -> InputError:
    """The error for a workbook whose tables cannot all be meant."""
    sheets = listed(table.sheet for table in tables)
    return InputError(f"{tables[0].path.name} has a table on each of the sheets {sheets}. Choose with --sheet.")


def read_sheets(path: Path, options: ReadOptions) -> list[Table | Export]:
    """Raises `InputError` for a file that is missing, damaged or of no known format."""
    extension = _extension(path)
    named = [options.key, *options.key_parts, options.annotator, *options.annotators]
    landmarks = {*TASK, *ANNOTATOR, *filter(None, named)}
    found: list[Table | Export]
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if extension in _DELIMITED:
        found = [read_delimited(path, read_text(path, options.encoding), landmarks)]
    elif extension in _WORKBOOK:
        found = [*read_workbook(path, landmarks, options.sheet)]
    elif extension in _PARQUET:
        found = [_read_parquet(path)]
    elif extension in _JSON:
        found = [_read_json(path, by_line=extension != ".json")]
    else:
        raise InputError(f"{path.name} is not of a known format. Use .json, .jsonl, .csv, .tsv, .parquet or .xlsx.")
    return [with_key(file, options) if isinstance(file, Table) else file for file in found]


def with_key(table: Table, options: ReadOptions) -> Table:
    """Where the key is several of the table's columns, with one that joins them, named as the key is."""
    parts = [column for part in options.key_parts if (column := table.find([part]))]
    if not options.key or table.find([options.key]) or len(parts) < len(options.key_parts):
        return table
    lacking = pd.concat([cells.lowered(table, part) == "" for part in parts], axis=1).any(axis=1)
    return table.with_columns({options.key: cells.joined(table, parts).mask(lacking, "")})


def read_text(path: Path, encoding: str | None = None) -> str:
    """The text of a file, which may be gzipped. `encoding` is given for the formats that may have another."""
    try:
        packed = path.suffix.lower() == ".gz"
        with gzip.open(path) if packed else path.open("rb") as file:
            size = path.stat().st_size
            content = b"" if size > MAX_BYTES else file.read(MAX_BYTES + 1 if packed else -1)
        if max(size, len(content)) > MAX_BYTES:
            raise InputError(f"{path.name} is over the limit of {MAX_BYTES // 2**30} GiB. Save it as Parquet.")
        return content.decode(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        advice = ", or name its encoding, as in --encoding cp1252 or --encoding utf-16" if encoding else ""
        raise InputError(f"{path.name}, line {line}: not {error.encoding} text. Save it as UTF-8{advice}.") from None
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} could not be read: {getattr(error, 'strerror', None) or error}.") from None


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            frame = file.read().to_pandas(integer_object_nulls=True)
    except Exception as error:  # damaged metadata surfaces as many types
        raise InputError(f"{path.name} is not a readable Parquet file: {error}") from None
    if frame.index.names != [None]:
        frame = frame.reset_index([name for name in frame.index.names if name and name not in frame])
    frame.columns = frame.columns.map(str)
    if frame.columns.has_duplicates:
        raise InputError(f"{path.name}: two columns are named {frame.columns[frame.columns.duplicated()][0]!r}.")
    return Table(path, frame.set_axis(pd.RangeIndex(1, len(frame) + 1)))


def _read_json(path: Path, *, by_line: bool) -> Table | Export:
    text = read_text(path)
    if not text or text.isspace():
        raise InputError(f"{path.name} is empty.")
    if by_line and not text.lstrip().startswith("["):
        lines = io.StringIO(text, newline=None)
        records = [_parse(path, line.rstrip(), above) for above, line in enumerate(lines) if line.strip()]
    else:
        records = _parse(path, text, 0)
    alone = isinstance(records, dict) and not isinstance(records.get("tasks"), list)
    if isinstance(records, dict):
        records = [records] if alone else records["tasks"]
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise InputError(f"{path.name} is not a list of tasks or of rows. Export from Label Studio as JSON.")
    if export := label_studio.read(path, records, alone=alone):
        return export
    return Table(path, pd.DataFrame(records, index=pd.RangeIndex(1, len(records) + 1), dtype=object))


def _parse(path: Path, text: str, lines_above: int) -> Any:
    try:
        value = json.loads(text)
        if _HALF_A_CHARACTER.search(text):  # the editor cuts emoji in two, and no output format can hold a half
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except json.JSONDecodeError as error:
        advice = " If it has a record a line, name it .jsonl." if error.msg == "Extra data" else ""
        where = f"line {lines_above + error.lineno}, column {error.colno}"
        raise InputError(f"{path.name}, {where}: not valid JSON ({error.msg}).{advice}") from None
    except RecursionError, ValueError:
        raise InputError(f"{path.name} nests values too deeply, or has a number of thousands of digits.") from None
    return value
