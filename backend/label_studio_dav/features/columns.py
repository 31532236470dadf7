"""What each column of the tasks holds, with nested values flattened into columns of their own."""

import base64
import json
import numbers
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from label_studio_dav.features.markup import visible_text

ContentType = Literal["text", "html", "table", "image", "audio", "series", "vector"]

MAX_CATEGORIES = 40
_MAX_FIELDS = 500  # of one nested column; dictionaries keyed by ids would otherwise give a column a task
_PROSE_LENGTH = 40
_SAMPLE = 2000
_MOST = 0.9
_NESTED = (dict, list, tuple, np.ndarray)

_PATTERNS: dict[ContentType, str] = {
    "image": r"(?i)^data:image/|^[^\n]*\.(?:jpe?g|png|gif|bmp|webp|tiff?|avif)(?:[?#&]\S*)?$",
    "audio": r"(?i)^data:audio/|^[^\n]*\.(?:wav|flac|ogg|oga|opus|mp3|aiff?|m4a)(?:[?#&]\S*)?$",
    "vector": r"^\[\s*-?[\d.]+(?:[eE][-+]?\d+)?\s*,[-+\d.eE,\s]+\]$",
}
_TAG = r"(?i)</(?:p|div|span|a|b|i|li|td|h\d|em|strong|body|html)>|<br\s*/?>"
_DATE = (
    r"(?i)^(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[ -][a-z]{3,9},?[ -]\d{4}|[a-z]{3,9} \d{1,2},? \d{4})"
    r"(?:[T ,]+\d.*)?$"
)
_CODE = r"^(?:[a-z][a-z0-9]*://\S+|[!-~]*[0-9][!-~]*)$"
_NO_VALUE = ["na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "--", "unknown", "#div/0!", "#value!", "#ref!"]


@dataclass(frozen=True)
class Column:
    """One value a task.

    Values are strings for `text` ("" where missing) and tuples of references for `image`, `audio` and `series`.
    An `identifier` is a column of codes that are nearly all different, which says nothing about a task.
    """

    name: str
    type: Literal["text", "table", "image", "audio", "series", "vector", "identifier"]
    values: pd.Series


def split_column(name: str, values: pd.Series, declared: ContentType | None = None) -> Iterator[Column]:
    """The plain columns in a column of any values. Without a declared type, the values decide."""
    if declared == "image" or declared == "audio":
        yield Column(name, declared, values.astype(object).map(_references))
    elif declared == "series":
        yield Column(name, "series", values.astype(object).map(_series_references))
    elif declared == "vector":
        yield Column(name, "vector", values.astype(object).map(_vector))
    elif is_numeric_dtype(values) or values.dtype.kind in "mM":
        yield Column(name, "table", values)
    elif values.dtype == object and infer_dtype(values) != "string" and values.map(_is_nested).any():
        yield from _split_nested(name, values, declared)
    else:
        yield from _split_strings(name, values.astype("string").str.strip().fillna(""), declared)


def categories(strings: pd.Series) -> pd.Series:
    """Names of categories, the same whatever their letter case, their width or a final full stop."""
    return strings.astype("string").fillna("").str.normalize("NFKC").str.lower().str.removesuffix(".")


def _split_strings(name: str, strings: pd.Series, declared: ContentType | None) -> Iterator[Column]:
    present = strings[strings != ""]
    if present.empty:
        return
    distinct = present.drop_duplicates().sort_values()
    sample = distinct.iloc[:: max(1, len(distinct) // _SAMPLE)]
    if declared is None:
        for kind, pattern in _PATTERNS.items():
            if sample.str.contains(pattern).mean() >= _MOST:
                yield from split_column(name, strings, kind)
                return
    if declared == "html" or (declared is None and sample.str.contains(_TAG).mean() >= 0.2):
        yield from _split_strings(name, strings.map({"": ""} | {h: visible_text(h) for h in distinct}), "text")
        return

    is_short = sample.str.len().mean() <= _PROSE_LENGTH
    kinds = categories(distinct).nunique() if len(distinct) <= 3 * MAX_CATEGORIES else len(distinct)
    repeats = len(present) / kinds
    if is_short and (figures := _as_numbers(strings)) is not None:
        yield Column(name, "table", figures)
    elif is_short and (sample.str.contains(_DATE).mean() >= _MOST or (kinds <= MAX_CATEGORIES and repeats >= 3)):
        yield Column(name, "table", strings)
    elif declared != "text" and sample.str.contains(_CODE).mean() >= _MOST:
        yield Column(name, "table" if repeats >= 2 else "identifier", strings)
    else:
        yield Column(name, "text", strings)


def _as_numbers(strings: pd.Series) -> pd.Series | None:
    """The column as floats if that is what it mostly holds, allowing for units and either decimal mark."""
    codes, uniques = pd.factorize(strings)
    distinct = pd.Series(uniques, dtype="string").str.normalize("NFKC")
    digits = distinct.str.replace(r"^[$€£¥]\s?|\s?[$€£¥%]$| [A-Za-z°µ]{1,3}$|[ \xa0']", "", regex=True)
    with_comma = digits[digits.str.contains(",", regex=False)]
    # Commas group thousands only if every one of them can. A wrong guess mostly rescales, which standardising undoes.
    if with_comma.str.fullmatch(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?").all():
        digits = digits.str.replace(",", "", regex=False)
    else:
        digits = digits.str.replace(".", "", regex=False).str.replace(",", ".", regex=False)
    figures = pd.to_numeric(digits, errors="coerce").to_numpy(float, na_value=np.nan)[codes]
    meant = ~distinct.str.lower().isin(["", *_NO_VALUE]).to_numpy(bool)[codes]
    return pd.Series(figures) if meant.any() and np.isfinite(figures[meant]).mean() >= _MOST else None


def _split_nested(name: str, values: pd.Series, declared: ContentType | None) -> Iterator[Column]:
    cells = [cell for cell in values if _is_nested(cell) and len(cell)]
    if declared is None and cells and all(not isinstance(cell, dict) and _is_number(cell[0]) for cell in cells):
        yield from split_column(name, values, "vector")
    elif declared in ("text", "html"):
        yield from _split_strings(name, values.map(lambda cell: "\n".join(_words(cell))).astype("string"), declared)
    elif any(isinstance(cell, dict) or isinstance(cell[0], dict) for cell in cells):
        yield from _split_records(name, values, declared)
    else:
        joined = values.map(lambda cell: "\n".join(str(leaf) for _, leaf in _leaves(cell))).astype("string")
        references = pd.Series([line for text in joined for line in text.split("\n") if line], dtype="string")
        for kind in ("image", "audio") if declared is None and len(references) else ():
            if references.str.contains(_PATTERNS[kind]).mean() >= _MOST:
                yield from split_column(name, values, kind)
                return
        yield from _split_strings(name, joined, "text")


def _split_records(name: str, values: pd.Series, declared: ContentType | None) -> Iterator[Column]:
    """A column for each field. Where a cell has several rows, numbers are averaged and strings joined."""
    if (flat := _flat_table(values.tolist())) is not None:
        for key in sorted(flat.columns, key=str):
            yield from split_column(f"{name}.{key}", flat[key], declared)
        return
    fields: dict[str, dict[int, list[Any]]] = {}
    for row, cell in enumerate(values):
        for path, leaf in _leaves(cell, name):
            fields.setdefault(path, {}).setdefault(row, []).append(leaf)
    for path in sorted(sorted(fields, key=lambda path: (-len(fields[path]), path))[:_MAX_FIELDS]):
        merged = pd.Series({row: _merge(leaves) for row, leaves in fields[path].items()})
        yield from split_column(path, merged.reindex(range(len(values))), declared)


def _flat_table(cells: list[Any]) -> pd.DataFrame | None:
    """The cells as rows, which is many times quicker, if each is one record of plain values."""
    if not all(type(cell) is dict for cell in cells) or len(set().union(*cells)) > _MAX_FIELDS:
        return None
    table = pd.DataFrame(cells).dropna(axis=1, how="all")
    is_plain = all(column.dtype != object or infer_dtype(column) == "string" for _, column in table.items())
    return table if is_plain else None


def _merge(leaves: list[Any]) -> Any:
    if len(leaves) == 1:
        return leaves[0]
    return float(np.mean(leaves)) if all(map(_is_number, leaves)) else "\n".join(map(str, leaves))


def _leaves(cell: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(cell, dict):
        for key, value in cell.items():
            yield from _leaves(value, f"{path}.{key}")
    elif _is_nested(cell):
        for value in cell:
            yield from _leaves(value, path)
    elif not pd.isna(cell):
        yield path, cell


def _words(cell: Any) -> list[str]:
    """The strings in a cell such as a dialogue, without its timings; or else whatever it holds."""
    leaves = [leaf for _, leaf in _leaves(cell)]
    return [leaf for leaf in leaves if isinstance(leaf, str)] or [str(leaf) for leaf in leaves]


def _references(cell: Any) -> tuple[str, ...]:
    return tuple(filter(None, (str(leaf).strip() for _, leaf in _leaves(cell))))


def _series_references(cell: Any) -> tuple[str, ...]:
    """A series that lies in the task itself becomes a `data:` URI, so that it is read and cached as a file is."""
    if not (isinstance(cell, dict) or (isinstance(cell, str) and cell.lstrip().startswith("{"))):
        return _references(cell)
    text = cell if isinstance(cell, str) else json.dumps(cell, default=lambda column: np.asarray(column).tolist())
    return (f"data:application/json;base64,{base64.b64encode(text.encode()).decode()}",)


def _vector(cell: Any) -> np.ndarray | None:
    """The numbers in a list or in JSON text: None if the cell is empty, and a NaN if it holds anything else."""
    if not _is_nested(cell) and (pd.isna(cell) or cell == ""):
        return None
    with suppress(ValueError, TypeError, OverflowError):
        vector = np.asarray(json.loads(cell) if isinstance(cell, str) else cell, float).ravel()
        return vector if len(vector) else None
    return np.array([np.nan])


def _is_nested(cell: Any) -> bool:
    return isinstance(cell, _NESTED)


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real)
