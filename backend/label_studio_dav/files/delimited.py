"""CSV and TSV, with whichever separator and whatever stands above the header."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from label_studio_dav.errors import InputError
from label_studio_dav.files.table import HEAD_ROWS, Table, find_header, table_of_rows, table_under

_SEPARATORS = ",;\t|"
_HEAD_CHARACTERS = 2**20
_LARGE = 2**18
_MAX_CELL = 2**27


def read_delimited(path: Path, text: str, landmarks: Collection[str]) -> Table:
    """The table in the text of a file."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))
    if text.startswith("```"):  # pasted from Markdown; the opening fence passes for a title
        text = text.rstrip().removesuffix("```")
    head = text[:_HEAD_CHARACTERS]
    if "\0" in head[:64]:
        raise InputError(f"{path.name} is not UTF-8 text. If it is UTF-16, pass --encoding utf-16.")
    samples = {separator: list(islice(_reader(_lines(head), separator), HEAD_ROWS)) for separator in _SEPARATORS}
    headers = {separator: find_header(rows, landmarks) for separator, rows in samples.items()}
    separator = max(headers, key=lambda separator: headers[separator][0])
    (_, width), header = headers[separator]
    if not width:
        raise InputError(f"{path.name} is empty.")
    if len(text) > _LARGE and (table := _read_regular(path, text, separator, header)):
        return table

    rows: list[list[str]] = []
    try:
        rows.extend(_reader(_lines(_without_padding(text, separator)), separator, strict=True))
    except csv.Error:
        if separator != "\t":
            raise InputError(f"{path.name}, row {len(rows) + 1}: a quotation mark is not closed or doubled.") from None
        rows = [line.rstrip("\r\n").split("\t") for line in _lines(text)]  # many programs never quote in TSV
    for number, row in enumerate(rows[header + 1 :], header + 2):
        if len(row) > width and "".join(row[width:]).strip():
            raise InputError(
                f"{path.name}, row {number}: there are more cells than the {width} that the header names. "
                f"Put quotation marks around text that holds {separator!r}."
            )
    return table_of_rows(path, rows, header)


def _lines(text: str) -> io.StringIO:
    return io.StringIO(text, newline="")


def _reader(lines: Iterator[str], separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _without_padding(text: str, separator: str) -> str:
    """Without spaces after closing quotation marks, which the strict reader refuses."""
    edge = re.escape(separator) + r"\r\n"
    if not re.search(rf'" +(?![^{edge}])', text):
        return text
    return re.sub(rf'(?<![^{edge}]) *+("(?:[^"]++|"")*+") *+(?![^{edge}])', r"\1", text)


def _read_regular(path: Path, text: str, separator: str, header: int) -> Table | None:
    """Arrow's reader, which is many times faster, for a file with even rows and plain quoting; else None."""
    quoted = '"' in text
    if quoted and (f'{separator} "' in text or text.count('"') % 2):
        return None
    head = _lines(text[:_HEAD_CHARACTERS])
    *_, names = islice(_reader(head, separator), header + 1)
    numbers = [str(at) for at in range(len(names))]
    with suppress(pa.ArrowInvalid):
        body = pyarrow.csv.read_csv(
            pa.py_buffer(text.encode())[len(text[: head.tell()].encode()) :],
            pyarrow.csv.ReadOptions(column_names=numbers, block_size=2**24),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(numbers, pa.large_string())),
        ).to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
        body.index += header + 2
        if not names[-1].strip() and (body[numbers[-1]].str.strip() != "").any():
            return None
        return table_under(path, names, body.rename(columns=int))
    return None
