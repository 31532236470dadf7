"""Excel workbooks: the sheets that hold tables."""

import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd

from label_studio_dav.errors import InputError
from label_studio_dav.files.table import HEAD_ROWS, STRING, Table, find_header, listed, table_under

MAX_UNPACKED_BYTES = 2**29
MAX_CELLS = 20_000_000


def read_workbook(path: Path, landmarks: Collection[str], sheet: str | None) -> list[Table]:
    """The tables on the named sheets, or on the visible ones that have a header with one of the `landmarks`."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path.name} unpacks to over {MAX_UNPACKED_BYTES // 2**20} MiB. Save it as CSV.")
        with (
            warnings.catch_warnings(action="ignore", category=UserWarning),
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            sheets = {each.title: list(_rows(path, each)) for each in _choose(path, book.worksheets, landmarks, sheet)}
    except InputError:
        raise
    except Exception as error:  # whatever the zip, zlib or XML layer meets first
        raise InputError(f"{path.name} is not a readable xlsx workbook: {error}") from None
    tables = []
    for title, rows in sheets.items():
        (_, width), header = find_header(rows, landmarks)
        if not width:
            raise InputError(f"{path.name} is empty.")
        columns = dict(enumerate(zip_longest(*rows, fillvalue="")))
        cells = pd.DataFrame(columns, pd.RangeIndex(1, len(rows) + 1), dtype=STRING)
        tables.append(replace(table_under(path, cells, header, landmarks), sheet=title if len(sheets) > 1 else None))
    return tables


def _choose(path: Path, sheets: list[Any], landmarks: Collection[str], name: str | None) -> list[Any]:
    titled = {sheet.title.casefold(): sheet for sheet in sheets}
    for names in ([name], name.split(",")) if name else ():
        if all(each.strip().casefold() in titled for each in names):
            return [titled[each.strip().casefold()] for each in names]
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if name and len(visible) > 1:
        raise InputError(f"{path.name} has no sheet {name!r}. It has: {listed(sheet.title for sheet in sheets)}.")
    scores = {sheet: find_header(list(islice(_rows(path, sheet), HEAD_ROWS)), landmarks)[0] for sheet in visible}
    best = max(scores.values())
    tables = [sheet for sheet, score in scores.items() if score >= (best[0], 2)]
    return tables or [sheet for sheet, score in scores.items() if score == best]


def _rows(path: Path, sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut the table short
    cells = 0
    for row in sheet.iter_rows(values_only=True):
        if (cells := cells + len(row) + 1) > MAX_CELLS:
            raise InputError(f"{path.name} has over {MAX_CELLS:,} cells on a sheet. Save it as CSV.")
        yield ["" if cell is None else str(cell) for cell in row]
