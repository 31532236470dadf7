"""A table as a file holds it, and how its header and columns are recognised."""

import re
import statistics
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
MEDIA = ("text", "image", "audio")
TRUTH = ("gold", "gold_label", "truth", "ground_truth", "true_label")

STRING = pd.StringDtype("pyarrow")
HEAD_ROWS = 60
_UNIT = re.compile(r"\(.*\)|\[.*\]|-")


def spelling(name: Any) -> str:
    """A column's name without what people vary: letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_\-\ufeff]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def listed(names: Iterable[Any], most: int = 40) -> str:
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
class Export:
    """Tasks in Label Studio's JSON, each with its `data`.

    Attributes:
        flat: Whether they were rebuilt from a table, which says nothing of when a task was made.
        piece: Whether the file is one of the many that a target storage writes.
    """

    path: Path
    tasks: list[dict[str, Any]]
    flat: bool = False
    piece: bool = False
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Table:
    """The rows of a file, indexed by their numbers in it. Cells of CSV files and sheets are text, "" if empty.

    Attributes:
        sheet: Its sheet, where several of a workbook are read.
        row_names: A first column with no name, as pandas and R write.
        aliases: Columns by their names without a platform's prefix.
    """

    path: Path
    frame: pd.DataFrame
    sheet: str | None = None
    row_names: pd.Series | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """For messages."""
        return self.path.name if self.sheet is None else f"{self.path.name}, sheet {self.sheet!r}"

    def find(self, names: Iterable[str]) -> str | None:
        """The column that goes by the first of these names."""
        return find_column(self.frame, [name if name in self.frame else self.aliases.get(name, name) for name in names])

    def with_columns(self, columns: Mapping[str, Any]) -> Table:
        """The table with these columns added or replaced."""
        frame = self.frame.copy(deep=False)
        for name, column in columns.items():
            frame[name] = column
        return replace(self, frame=frame)

    def require(self, names: Sequence[str], advice: str = "") -> str:
        """As `find`, for a column that must be there."""
        if (column := self.find(names)) is None:
            raise self.error(f"there is no column {names[0]!r}. It has: {listed(self.frame.columns)}. {advice}")
        return column

    def error(self, message: str, row: Any = None) -> InputError:
        """An error that names the file and the row."""
        return InputError(f"{self.name}{'' if row is None else f', row {row}'}: {message}".rstrip())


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
    if marked and sum(width >= max(widths[marked[0]], 3) for at, width in widths.items() if at < marked[0]) > 2:
        marked = []  # a cell in the body that happens to say "user" or "item"

    def is_wide(at: int) -> bool:
        below = [width for row, width in widths.items() if row > at]
        unnamed = not marked and widths[at] > 2  # the last column may have no name
        return widths[at] + unnamed >= max(statistics.median_low(below or [0]), below[0] if below else 0)

    best = next(filter(is_wide, marked or widths), (marked or list(widths))[0])
    return (bool(marked), widths[best]), best


def _width(row: Sequence[str]) -> int:
    return max((at + 1 for at, cell in enumerate(row) if cell.strip()), default=0)


def table_under(path: Path, rows: pd.DataFrame, header: int, landmarks: Collection[str]) -> Table:
    """The table whose header is at this position among rows of text, without what is not part of it.

    That is: columns with no name, empty rows, repeats of the header, and a row of units below it.
    """
    titles = [re.sub(r"^Unnamed: \d+$", "", cell.strip("\ufeff").strip()) for cell in rows.iloc[header]]
    names = {at: name for at, name in enumerate(titles) if name}
    body = rows.iloc[header + 1 :]
    frame = body.iloc[:, list(names)].set_axis(list(names.values()), axis=1)
    table = Table(path, frame)
    if not find_column(frame, landmarks) and _repeats_its_header(frame.iloc[:HEAD_ROWS]):
        raise table.error(
            "the table has no header. Add a first row that names the columns: "
            "'task', 'annotator' and 'label', or one name for each annotator's column."
        )
    if frame.columns.has_duplicates:
        raise table.error(f"two columns are named {frame.columns[frame.columns.duplicated()][0]!r}.")
    dropped = np.zeros(len(frame), bool)
    left = np.arange(len(frame))
    for name, cells in frame.items():
        cells = cells if len(left) == len(frame) else cells.iloc[left]
        left = left[cells.str.strip().isin(["", name]).to_numpy(bool)]
    if len(left):
        blank = frame.iloc[left].apply(lambda cells: cells.str.strip() == "")
        dropped[left] = blank.all(axis=1) | ~blank.any(axis=1)
    if not dropped.all():
        first = dropped.argmin()
        dropped[first] = all(not cell.strip() or _UNIT.fullmatch(cell.strip()) for cell in frame.iloc[first])
    row_names = None if titles[0] else body.iloc[:, 0]
    return Table(path, frame[~dropped] if dropped.any() else frame, row_names=row_names)


def _repeats_its_header(frame: pd.DataFrame) -> bool:
    """Whether half of the names come up again as cells, other than in a repeat of the header, or all are numbers."""
    cells = frame.to_numpy(str)
    names = frame.columns.to_numpy(str)
    cells = cells[(cells != names).any(axis=1)]
    again = bool(np.isin(names, cells).any()) or frame.columns.has_duplicates
    return 0 < len(names) <= 2 * int((cells == names).any(axis=0).sum()) or (all(map(str.isdecimal, names)) and again)
