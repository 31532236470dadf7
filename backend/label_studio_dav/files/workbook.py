"""Excel workbooks: the sheet that holds the table."""

import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from label_studio_dav.errors import InputError
from label_studio_dav.files.table import HEAD_ROWS, Table, find_header, listed, table_of_rows

MAX_UNPACKED_BYTES = 2**29
MAX_CELLS = 20_000_000


def read_workbook(path: Path, landmarks: Collection[str], sheet: str | None) -> Table:
    """The table on the named sheet, or on the only visible one that has a header with one of the `landmarks`."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path.name} unpacks to over {MAX_UNPACKED_BYTES // 2**20} MiB. Save it as CSV.")
        with (
            warnings.catch_warnings(action="ignore", category=UserWarning),
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            rows = list(_rows(path, _choose(path, book.worksheets, landmarks, sheet)))
    except InputError:
        raise
    except Exception as error:  # whatever the zip, zlib or XML layer meets first
        raise InputError(f"{path.name} is not a readable xlsx workbook: {error}") from None
    (_, width), header = find_header(rows, landmarks)
    if not width:
        raise InputError(f"{path.name} is empty.")
    return table_of_rows(path, rows, header)


def _choose(path: Path, sheets: list[Any], landmarks: Collection[str], name: str | None) -> Any:
    if named := [sheet for sheet in sheets if name and sheet.title.casefold() == name.casefold()]:
        return named[0]
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if name and len(visible) > 1:
        raise InputError(f"{path.name} has no sheet {name!r}. It has: {listed(sheet.title for sheet in sheets)}.")
    scores = {sheet: find_header(list(islice(_rows(path, sheet), HEAD_ROWS)), landmarks)[0] for sheet in visible}
    if len(tables := [sheet.title for sheet, score in scores.items() if score >= (True, 2)]) > 1:
        raise InputError(f"{path.name} has a table on each of the sheets {listed(tables)}. Choose one with --sheet.")
    return max(scores, key=lambda sheet: scores[sheet])


def _rows(path: Path, sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut the table short
    cells = 0
    for row in sheet.iter_rows(values_only=True):
        if (cells := cells + len(row) + 1) > MAX_CELLS:
            raise InputError(f"{path.name} has over {MAX_CELLS:,} cells on a sheet. Save it as CSV.")
        yield ["" if cell is None else str(cell) for cell in row]
