"""A table as a file holds it, and how its header and columns are recognised."""

import re
import statistics
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.errors import InputError

# Each role's column goes by the first of its names that a table has.
TASK = ("task", "task_id", "item", "item_id", "id")
ANNOTATOR = tuple(
    f"{name}{suffix}"
    for name in ("annotator", "worker", "completed_by", "rater", "coder", "labeler", "labeller", "performer", "user")
    for suffix in ("", "_id")
)
LABEL = ("label", "labels", "answer", "vote", "choice", "rating", "response", "annotation", "class")
TRUTH = ("gold", "gold_label", "truth", "ground_truth", "true_label")

HEAD_ROWS = 60
_UNIT = re.compile(r"\(.*\)|\[.*\]|-")


def spelling(name: Any) -> str:
    """A column's name without what people vary: letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_\-\ufeff]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def listed(names: Iterable[Any], most: int = 12) -> str:
    """Names for a message."""
    shown = [repr(str(name)[:40]) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "") or "none"


def find_column(frame: pd.DataFrame, names: Iterable[str]) -> str | None:
    """The column that goes by the first of these names, however it is spelled."""
    columns = {spelling(column): column for column in reversed(frame.columns)}
    for name in names:
        if name in frame or spelling(name) in columns:
            return name if name in frame else columns[spelling(name)]
    return None


@dataclass(frozen=True)
class Table:
    """The rows of a file, indexed by their numbers in it. Cells of CSV files and sheets are text, "" if empty."""

    path: Path
    frame: pd.DataFrame

    def find(self, names: Iterable[str]) -> str | None:
        """The column that goes by the first of these names."""
        return find_column(self.frame, names)

    def require(self, names: Sequence[str], advice: str = "") -> str:
        """As `find`, for a column that must be there."""
        if (column := self.find(names)) is None:
            raise self.error(f"there is no column {names[0]!r}. It has: {listed(self.frame.columns)}. {advice}")
        return column

    def error(self, message: str, row: Any = None) -> InputError:
        """An error that names the file and the row."""
        return InputError(f"{self.path.name}{'' if row is None else f', row {row}'}: {message}".rstrip())


def find_header(rows: Sequence[Sequence[str]], landmarks: Collection[str]) -> tuple[tuple[bool, int], int]:
    """How much the best header among the first rows looks like one, and its position.

    A header has a cell that is one of the `landmarks`, and is as wide as the rows below it, unlike a title.
    """
    wanted = set(map(spelling, landmarks))
    rows = rows[:HEAD_ROWS]
    widths = {at: width for at, row in enumerate(rows) if (width := _width(row))}
    if not widths:
        return (False, 0), 0
    marked = [at for at in widths if any(spelling(cell) in wanted for cell in rows[at])]

    def is_wide(at: int) -> bool:
        below = [width for row, width in widths.items() if row > at]
        return widths[at] >= max(statistics.median_low(below or [0]), below[0] if below else 0)

    best = next(filter(is_wide, marked or widths), (marked or list(widths))[0])
    return (bool(marked), widths[best]), best


def _width(row: Sequence[str]) -> int:
    return max((at + 1 for at, cell in enumerate(row) if cell.strip()), default=0)


def table_under(path: Path, header: Sequence[str], body: pd.DataFrame) -> Table:
    """Name the columns of `body`, which are numbered, leaving out what is not part of the table.

    That is: columns with no name, empty rows, repeats of the header, and a row of units below it.
    """
    names = {at: name for at, cell in enumerate(header) if (name := cell.strip("\ufeff").strip())}
    names = {at: name for at, name in names.items() if not re.fullmatch(r"Unnamed: \d+", name)}
    table = Table(path, body[list(names)].set_axis(list(names.values()), axis=1))
    frame = table.frame
    if frame.columns.has_duplicates:
        raise table.error(f"two columns are named {frame.columns[frame.columns.duplicated()][0]!r}.")
    dropped = np.zeros(len(frame), bool)
    for as_header in (False, True):
        rows = np.arange(len(frame))
        for name, cells in frame.items():
            cells = cells if len(rows) == len(frame) else cells.iloc[rows]
            rows = rows[(cells.str.strip() == (name if as_header else "")).to_numpy(bool)]
        dropped[rows] = True
    if not dropped.all():
        first = dropped.argmin()
        dropped[first] = all(not cell.strip() or _UNIT.fullmatch(cell.strip()) for cell in frame.iloc[first])
    return Table(path, frame[~dropped]) if dropped.any() else table


def table_of_rows(path: Path, rows: Sequence[Sequence[str]], header: int) -> Table:
    """The table whose header is at this position among rows of text, which may differ in length."""
    width = len(rows[header])
    below = rows[header + 1 :]
    body = pd.DataFrame(
        {at: pd.array([row[at] if at < len(row) else "" for row in below], "string[pyarrow]") for at in range(width)},
        index=pd.RangeIndex(header + 2, len(rows) + 1),
    )
    return table_under(path, rows[header], body)
