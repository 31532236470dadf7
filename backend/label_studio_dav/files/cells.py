"""From cells as people type them to ids, labels, numbers and lists."""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from label_studio_dav.files.table import STRING, Table

NO_VALUE = ("NaN", "nan", "#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!")
"""What programs write for a value that they do not have."""
MAYBE_NO_VALUE = ("na", "n/a", "null", "-")
KEY_JOINER = " | "
MARKS = ("x", "✓", "✔", "✔️", "✅", "☑", "√", "×")
TICKED = (*MARKS, "1", "1.0", "y", "yes", "true", "on")
UNTICKED = ("", "0", "0.0", "n", "no", "false", "off")

_FULL_WIDTH_DIGITS = str.maketrans("０１２３４５６７８９", "0123456789")
_GROUPED = r"[-+]?[1-9]\d{0,2}(?:%s\d{3})+(?:%s\d*)?"


def as_text(cells: pd.Series) -> pd.Series:
    """Cells of any type as text, "" where there is no value."""
    if cells.dtype == object or isinstance(cells.dtype, pd.CategoricalDtype):
        cells = pd.Series([_text(cell) for cell in cells.tolist()], cells.index, STRING)
    elif cells.dtype.kind in "iu":
        cells = pd.Series(pd.array(pa.array(cells).cast(pa.large_string()), STRING), cells.index)
    return cells.astype(STRING).fillna("")


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, list | dict | np.ndarray):
        return json.dumps(cell, ensure_ascii=False, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
    return "" if pd.isna(cell) else str(cell)


def names(table: Table, column: str) -> pd.Series:
    """Ids or labels, as text in one form. Whole numbers lose a `.0`, and our own guard against formulas goes."""
    cells = as_text(table.frame[column])
    if pc.all(pc.ascii_is_decimal(pa.array(cells))).as_py():
        return cells
    encoded = pc.dictionary_encode(pa.chunked_array(pa.array(cells)).combine_chunks())
    distinct = pd.Series(pd.array(encoded.dictionary, STRING))
    tidy = distinct.str.strip()
    if (foreign := ~pc.string_is_ascii(encoded.dictionary).to_numpy(zero_copy_only=False)).any():
        tidy[foreign] = [_tidy(name) for name in tidy[foreign]]
    tidy = unguarded(tidy)
    if (rounded := tidy.str.fullmatch(r"\d(?:[.,]\d+)?E\+\d\d")).any():
        value = distinct[rounded].iloc[0]
        raise table.error(
            f"{column!r} holds {value}, which looks like a long number that a spreadsheet has rounded. "
            "Format the column as text, and fill it again from its source.",
            cells.index[cells == value][0],
        )
    if not tidy.str.fullmatch(r"-?\d+\.\d*[1-9]\d*|\d+\.00+\d").any():
        tidy = tidy.str.replace(r"^(-?\d+)[.,]00?$", r"\1", regex=True)
    return cells if tidy.equals(distinct) else tidy.take(encoded.indices.to_numpy()).set_axis(cells.index)


def _tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip("\ufeff\u200b").strip()).translate(_FULL_WIDTH_DIGITS)


def unguarded(cells: pd.Series) -> pd.Series:
    """Without the apostrophe that keeps a spreadsheet from running text as a formula."""
    return cells.str.replace(r"^'([=+\-@])", r"\1", regex=True) if cells.str.startswith("'").any() else cells


def verbatim(table: Table, column: str) -> pd.Series:
    """Free text, in which "None" and "NA" are answers."""
    return unguarded(as_text(table.frame[column]))


def numbers(table: Table, column: str) -> pd.Series:
    """Floats, NaN where a cell is empty. The column as a whole says which decimal mark it uses."""
    cells = table.frame[column]
    if (plain := plain_numbers(cells)) is not None and not np.isinf(plain).any():
        return plain
    typed = as_text(cells).str.strip()
    digits = typed.str.normalize("NFKC").str.replace("[ '’]", "", regex=True).str.replace("−", "-")
    digits = digits.mask(digits.isin(NO_VALUE) | digits.str.lower().isin(MAYBE_NO_VALUE), "")
    commas = digits[digits.str.contains(",")]
    points = digits[digits.str.contains(".", regex=False)]
    may_group = commas.str.fullmatch(_GROUPED % (",", r"\.")).all()
    may_be_decimal = points.str.fullmatch(_GROUPED % (r"\.", ",")).all() and not commas.str.contains(",.*,").any()
    if len(commas) and may_group and may_be_decimal:
        raise table.error(
            f"the comma in {typed[commas.index[0]]!r} may mark decimals or thousands. "
            f"Write {column!r} with a decimal point and without grouping.",
            commas.index[0],
        )
    if may_group:
        digits = digits.str.replace(",", "")
    else:
        digits = (digits.str.replace(".", "", regex=False) if may_be_decimal else digits).str.replace(",", ".")
    values = pd.Series(pd.to_numeric(digits, errors="coerce").to_numpy(float, na_value=np.nan), cells.index)
    if len(wrong := typed[(digits != "") & ~np.isfinite(values)]):
        raise table.error(f"{column!r} holds {wrong.iloc[0][:40]!r}, which is not a number.", wrong.index[0])
    return values


def plain_numbers(cells: pd.Series) -> pd.Series | None:
    """The cells as floats if each is empty or a number as programs write it; else None."""
    if cells.dtype.kind in "iuf":
        return pd.Series(cells.to_numpy(float, na_value=np.nan), cells.index)
    text = pa.array(as_text(cells))
    if pc.any(empty := pc.equal(text, "")).as_py():
        text = pc.if_else(empty, None, text)
    floats = _cast(text, pa.float64())
    return None if floats is None else pd.Series(floats.to_numpy(zero_copy_only=False), cells.index)


def _cast(text: pa.Array, to: pa.DataType) -> pa.Array | None:
    with suppress(pa.ArrowInvalid):
        text[:100].cast(to)  # Arrow goes on to the end after a failure, and slowly
        return text.cast(to)
    return None


def joined(table: Table, columns: Sequence[str]) -> pd.Series:
    """One id from several columns."""
    first, *others = (names(table, column) for column in columns)
    return first.str.cat(others, sep=KEY_JOINER) if others else first


def lowered(table: Table, column: str) -> pd.Series:
    """A column of flags or states, in lower case. One that the table lacks is empty."""
    found = table.find([column])
    return as_text(table.frame[found]).str.strip().str.lower() if found else pd.Series("", table.frame.index, STRING)


def filled(table: Table, column: str) -> pd.Series:
    """Which cells of a column hold more than nothing or an empty list. One that the table lacks has none."""
    return ~lowered(table, column).isin(["", "[]"])


def ticked(table: Table, labels: Mapping[str, str], unticked: Sequence[str] = UNTICKED) -> pd.Series:
    """A list of labels a row, from a column a label. `labels` has each column's."""
    on = np.column_stack([~lowered(table, column).isin(unticked) for column in labels])
    named = np.array(list(labels.values()), object)
    return pd.Series([named[row].tolist() for row in on], table.frame.index, object)


def structure(cell: Any) -> Any:
    """The list or object that a cell holds, in JSON or as Python prints it; else None."""
    if not isinstance(cell, str):
        return cell if isinstance(cell, list | dict) else None
    parsers: tuple[Callable[[str], Any], ...] = (json.loads, ast.literal_eval)
    for parse in parsers if cell.lstrip().startswith(("[", "{")) else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            value = parse(cell.strip())
            return value if isinstance(value, list | dict) else list(value)
    return None


def labels_in(value: Any) -> list[Any] | None:
    """The labels, or paths of labels, in a list or an object; None if it holds something else."""
    if isinstance(value, dict):
        if all(isinstance(flag, bool) for flag in value.values()):
            return [str(label) for label, flag in value.items() if flag]
        inner = next(iter(value.values()))
        return labels_in(inner if isinstance(inner, list | dict) else [inner]) if len(value) == 1 else None
    if any(isinstance(label, dict) for label in value):
        return labels_in(value[0]) if len(value) == 1 else None
    return [list(map(str, label)) if isinstance(label, list) else str(label) for label in value]


def lists(table: Table, column: str) -> pd.Series:
    """Several labels a cell: a list, `[a] [b]`, or names between line ends, semicolons, bars or commas."""
    cells = names(table, column)
    separator = next((mark for mark in "\n;|" if cells.str.contains(mark, regex=False).any()), ",")

    def split(cell: str) -> Any:
        if not cell.startswith(("[", "{")):
            return [name for part in cell.split(separator) if (name := part.strip())] if cell else None
        if (value := structure(cell)) is not None:
            return labels_in(value)
        return re.findall(r"\[(.+?)\]", cell) if re.fullmatch(r"(?:\[[^\[\]\"',]+\]\s*)+", cell) else None

    return each_distinct(table, column, cells, split, "a list of labels")


def each_distinct(table: Table, column: str, cells: pd.Series, read: Callable[[str], Any], what: str) -> pd.Series:
    """Each cell as `read` has it, and None if it is empty. `read` returns None for a cell that is not `what`."""
    codes, distinct = cells.factorize()
    values = [read(cell) if cell else None for cell in distinct]
    for cell, value in zip(distinct, values, strict=True):
        if cell and value is None:
            raise table.error(f"{column!r} holds {cell[:60]!r}, which is not {what}.", cells.index[cells == cell][0])
    return pd.Series(values, dtype=object).take(codes).set_axis(cells.index)


def folded(name: str) -> str:
    """What the spellings of one label share, whatever their letter case, width, spacing, final full stop or `.0`."""
    plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return re.sub(r"(?<=[^\W\d]{2})\.$|^(-?\d+)\.0$", r"\1", plain)


def commonest_first(cells: pd.Series) -> list[str]:
    """The distinct values, in an order that does not depend on that of the rows."""
    return cells.value_counts().sort_index().sort_values(ascending=False, kind="stable").index.tolist()


def any_shared(first: pd.Series | pd.Index, second: pd.Series | pd.Index) -> bool:
    """Whether two columns of text have a value in common."""
    one = pa.array(first.astype(STRING))
    other = pa.array(second.astype(STRING))
    return any(pc.any(pc.is_in(one, value_set=part)).as_py() for part in (other[:100], other))


def whole_numbers(columns: list[pd.Series]) -> list[pd.Series]:
    """Columns of text as integers if nothing is lost in any of them, as the zeros of `007` would be."""
    converted = []
    for cells in columns:
        text = pa.array(cells.astype(STRING))
        integers = _cast(text, pa.int64())
        if integers is None or not integers.cast(text.type).equals(text):
            return columns
        values = pd.Int64Dtype().__from_arrow__(integers) if integers.null_count else integers.to_numpy()
        converted.append(pd.Series(values, cells.index))
    return converted


def gaps_among_numbers(labels: Collection[str]) -> list[str]:
    """The labels that are R's, Python's or SQL's word for no value, if all others are numbers."""
    gaps = [label for label in labels if label.lower() in (*MAYBE_NO_VALUE, "none", "<na>")]
    numbers = [label for label in labels if re.fullmatch(r"-?(?:0|[1-9]\d*)(?:\.\d+)?", label)] if gaps else []
    return gaps if numbers and len(numbers) + len(gaps) == len(labels) else []
