"""Numbers, dates and categories as one standardised matrix."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from label_studio_dav.consensus.core.features import Block
from label_studio_dav.features.columns import MAX_CATEGORIES, categories


def table_block(columns: list[pd.Series]) -> Block | None:
    """The block for these columns, or None if none of them varies."""
    encoded = [vector for column in columns for vector in _encode(column)]
    if not encoded:
        return None
    matrix = np.empty((len(encoded[0]), len(encoded)), np.float32)
    for start in range(0, len(matrix), 4096):  # a stripe at a time stays in the processor's cache
        matrix[start : start + 4096] = np.array([vector[start : start + 4096] for vector in encoded]).T
    return Block("table", "table", matrix)


def standardise(values: np.ndarray) -> np.ndarray | None:
    """Mean 0 and variance 1, with the mean where a value is missing; None for a constant.

    Wild values, such as 999999 for "unknown", are first drawn in so that they do not flatten all the others.
    """
    known = np.isfinite(values)
    ordered = np.sort(values if known.all() else values[known])  # sums in this order ignore the order of rows
    if not len(ordered) or ordered[0] == ordered[-1]:
        return None
    scale = max(-ordered[0], ordered[-1])  # keeps the squares of huge numbers finite
    ordered /= scale
    tail = max(1, len(ordered) // 100)
    low = ordered[tail]
    high = ordered[-1 - tail]
    if low < high:
        np.clip(ordered, low - 3 * (high - low), high + 3 * (high - low), out=ordered)
    scaled = np.clip(values / scale, ordered[0], ordered[-1])
    scaled -= ordered.mean()
    scaled /= ordered.std() or 1.0
    scaled[~known] = 0
    return scaled.astype(np.float32)


def _encode(column: pd.Series) -> Iterator[np.ndarray]:
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if is_numeric_dtype(column):
        yield from _numbers(column)
        return
    # Imported late: it takes seconds, and tables of plain numbers do without it.
    from skrub import Cleaner, DatetimeEncoder

    # Sorted, because skrub guesses a date format from a sample of the rows.
    frame = (column if column.dtype.kind == "M" else column.mask(column == "")).sort_values().to_frame("value")
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        cleaned = Cleaner(drop_null_fraction=None).fit_transform(frame.reset_index(drop=True))["value"]
    cleaned = cleaned.set_axis(frame.index).sort_index()
    if cleaned.dtype.kind == "M":
        yield from _indicator(cleaned.isna().to_numpy())
        for _, part in DatetimeEncoder(add_weekday=True).fit_transform(cleaned).items():
            yield from _numbers(part, mark_missing=False)
    else:
        yield from _categories(cleaned)


def _numbers(column: pd.Series, *, mark_missing: bool = True) -> Iterator[np.ndarray]:
    values = column.to_numpy(float, na_value=np.nan)
    if (standardised := standardise(values)) is not None:
        yield standardised
    if mark_missing:
        yield from _indicator(~np.isfinite(values))


def _categories(column: pd.Series) -> Iterator[np.ndarray]:
    codes, _ = pd.factorize(categories(column), sort=True)
    for code in np.argsort(-np.bincount(codes), kind="stable")[: 2 * MAX_CATEGORIES]:
        yield from _indicator(codes == code)


def _indicator(holds: np.ndarray) -> Iterator[np.ndarray]:
    # Centred but not scaled: two categories are then as far apart as two values of a number typically are,
    # and a column with many categories does not outweigh the rest.
    if holds.any() and not holds.all():
        yield (holds - holds.mean()).astype(np.float32)
