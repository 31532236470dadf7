"""Opens a file by its extension, as a table or as the tasks of a Label Studio export."""

import gzip
import io
import json
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from label_studio_dav.errors import InputError
from label_studio_dav.files.delimited import read_delimited
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.table import ANNOTATOR, TASK, Table
from label_studio_dav.files.workbook import read_workbook

MAX_BYTES = 2**31
_HALF_A_CHARACTER = re.compile(r"\\u[dD][89a-fA-F]")


@dataclass(frozen=True)
class Export:
    """Tasks in Label Studio's JSON, each with its `data`."""

    path: Path
    tasks: list[dict[str, Any]]


def read_file(path: Path, options: ReadOptions) -> Table | Export:
    """Raises `InputError` for a file that is missing, damaged or of no known format."""
    extension = Path(path.name.lower().removesuffix(".gz")).suffix
    landmarks = {*TASK, *ANNOTATOR, *options.annotators, *filter(None, [options.key, options.annotator])}
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if extension in (".csv", ".tsv", ".tab", ".txt"):
        return read_delimited(path, read_text(path, options.encoding), landmarks)
    if extension in (".xlsx", ".xlsm"):
        return read_workbook(path, landmarks, options.sheet)
    if extension in (".parquet", ".pq"):
        return _read_parquet(path)
    if extension in (".json", ".jsonl", ".ndjson"):
        return _read_json(path, by_line=extension != ".json")
    raise InputError(f"{path.name} is not of a known format. Use .json, .jsonl, .csv, .tsv, .parquet or .xlsx.")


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
    if isinstance(records, dict):
        records = records["tasks"] if isinstance(records.get("tasks"), list) else [records]
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise InputError(f"{path.name} is not a list of tasks or of rows. Export from Label Studio as JSON.")
    if all(isinstance(record.get("data"), dict) for record in records):
        return Export(path, records)
    if any("annotations" in record and "data" in record for record in records):
        number = next(n for n, record in enumerate(records, 1) if not isinstance(record.get("data"), dict))
        raise InputError(f"{path.name}: entry {number} has no `data`, which every task of Label Studio has.")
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
    except (RecursionError, ValueError):
        raise InputError(f"{path.name} nests values too deeply, or has a number of thousands of digits.") from None
    return value
