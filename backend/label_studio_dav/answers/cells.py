"""The cells of the caller's tables as codes, numbers and plain values."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.errors import InputError

_SAMPLE = 2000


def in_order(names: pd.Index) -> pd.Index:
    """Sorted, even if the names are of several types, so that nothing depends on the order of rows."""
    if isinstance(names, pd.CategoricalIndex):
        names = names.astype(names.categories.dtype)
    try:
        return names if names.is_monotonic_increasing else names.sort_values()
    except TypeError:
        return pd.Index(sorted(names, key=lambda name: (type(name).__name__, str(name))), dtype=object)


def factorize(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """A code for each value, and the distinct values."""
    try:
        return values.factorize()
    except TypeError as error:
        raise InputError(
            f"Each `{values.name}` must be one plain value ({error}). For several labels a vote, use kind='multi'."
        ) from error


def code(values: list[Any]) -> tuple[np.ndarray, list[Any]]:
    """A code for each value, and the distinct values in an order that does not depend on the order of rows."""
    distinct: dict[Any, int] = {}
    try:
        first = np.fromiter(map(distinct.setdefault, values, range(len(values)), strict=True), np.int64, len(values))
    except TypeError as error:
        raise InputError(f"Each label must be one plain value ({error}).") from error
    try:
        names = sorted(distinct)
    except TypeError:
        check_types("label", {"votes": plain_names(distinct)})
        names = sorted(distinct, key=lambda name: (type(name).__name__, str(name)))
    codes = np.empty(len(values), np.int64)
    codes[list(map(distinct.__getitem__, names))] = np.arange(len(names))
    return codes[first], names


def check_types(what: str, tables: Mapping[str, Any]) -> None:
    """Refuse names that differ only in type, as 0 and "0" do, since each would count as another.

    `tables` has a column or a list of names by the table's own name. Text in one and none in another is refused too.
    """
    given = {table: _uncategorised(pd.Series(names)) for table, names in tables.items()}
    types = {table: pd.api.types.infer_dtype(names) for table, names in given.items() if _has_any(names)}
    if any(found.startswith("mixed") for found in types.values()):
        clash = next(_twins(given), [])
    else:
        by_sort = {found == "string": table for table, found in reversed(types.items())}
        clash = [(table, given[table].dropna().iloc[:1].tolist()[0]) for table in by_sort.values()]
    if len(clash) == 2:
        (table, name), (other_table, other) = clash
        raise InputError(
            f"`{table}` has the {what} {name!r} and `{other_table}` has {other!r}. Give them the same type."
        )


def _uncategorised(names: pd.Series) -> pd.Series:
    return names.drop_duplicates().astype(object) if names.dtype == "category" else names


def _has_any(names: pd.Series) -> bool:
    return bool(names.iloc[:1].notna().any() or names.notna().any())


def _twins(tables: Mapping[str, pd.Series]) -> Iterator[list[tuple[str, Any]]]:
    """Each name that is no text beside the text that spells it, both after their tables."""
    found = {name: table for table, names in tables.items() for name in factorize(names)[1].tolist()}
    for name, table in found.items():
        spellings = () if isinstance(name, str) else (str(name), str(name).removesuffix(".0"))
        yield from ([(table, name), (found[text], text)] for text in spellings if text in found)


def plain_names(labels: Iterable[Any]) -> list[Any]:
    """The distinct names in labels, which may be lists or paths of them."""
    names: dict[Any, None] = {}
    for label in labels:
        if isinstance(label, dict | set | np.ndarray):
            raise InputError("Each `label` must be one plain value. For several labels an answer, use kind='multi'.")
        names.update(dict.fromkeys(plain_names(label) if isinstance(label, list | tuple) else [label]))
    return list(names)


def several(values: Iterable[Any], argument: str) -> tuple[Any, ...]:
    """An argument that lists values, which one text would pass for by its letters."""
    if isinstance(values, str):
        raise InputError(f"`{argument}` must be a list, such as {values.split(',')!r}.")
    return tuple(values)


def varies_within(tasks: pd.Series, column: pd.Series) -> bool:
    """Whether a column differs among the rows of any of the first tasks, as an answer does and content does not."""
    rows = tasks.isin(tasks.iloc[:_SAMPLE].unique()).to_numpy(bool)
    return bool((column[rows].groupby(tasks.array[rows]).nunique() > 1).any())


def numbers(frame: pd.DataFrame, columns: list[str], table: str) -> np.ndarray:
    """The columns as floats, NaN where they are blank."""
    values = np.column_stack([pd.to_numeric(frame[name], errors="coerce").astype(float) for name in columns])
    wrong = ~(np.abs(values) < 1e100) & frame[columns].notna().to_numpy()
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        value = frame[columns[column]].iloc[row]
        raise InputError(f"Row {frame.index[row]} of `{table}` has {value} as `{columns[column]}`, which is no number.")
    return values


def indices(frame: pd.DataFrame, column: str, table: str, limit: int) -> np.ndarray:
    """A column of places in a list, as floats that are NaN where it is blank."""
    values = numbers(frame, [column], table)[:, 0]
    if (wrong := (values < 0) | (values % 1 > 0) | (values >= limit)).any():
        raise InputError(
            f"Row {frame.index[wrong][0]} of `{table}` has {values[wrong][0]:g} as `{column}`, "
            f"which must be a whole number from 0 to {limit - 1:,}."
        )
    return values


def structure(cell: Any) -> Any:
    """A cell as lists and objects, whether it holds those, an array from Parquet or JSON text from a spreadsheet."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        try:
            return json.loads(cell)
        except ValueError:
            return cell
    if isinstance(cell, set | frozenset):
        return sorted(cell, key=str)
    return cell.tolist() if isinstance(cell, np.ndarray) else list(cell) if isinstance(cell, tuple) else cell


def objects(values: Any) -> np.ndarray:
    """An array of exactly these values, even if they are lists."""
    return np.fromiter(values, object, len(values))


def json_names(names: Iterable[Any]) -> list[Any]:
    """Names of annotators or labels as JSON values, by which a later call knows them again."""
    values = [name.item() if isinstance(name, np.generic) else name for name in names]
    return [value if value is None or isinstance(value, str | int | float) else str(value) for value in values]
