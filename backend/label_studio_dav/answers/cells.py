"""The cells of the caller's tables as codes, numbers and plain values."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.errors import InputError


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
        first = np.fromiter(map(distinct.setdefault, values, range(len(values))), np.int64, len(values))
    except TypeError as error:
        raise InputError(f"Each label must be one plain value ({error}).") from error
    try:
        names = sorted(distinct)
    except TypeError:
        names = sorted(distinct, key=lambda name: (type(name).__name__, str(name)))
    codes = np.empty(len(values), np.int64)
    codes[list(map(distinct.__getitem__, names))] = np.arange(len(names))
    return codes[first], names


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
