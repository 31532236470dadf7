"""A time series that is in the task's own data, as lines that a reviewer can judge its regions against."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from label_studio_dav.answers.kind import field_value, first_key
from label_studio_dav.answers.series_spans import as_seconds
from label_studio_dav.errors import InputError
from label_studio_dav.features.series import MAX_CHANNELS
from label_studio_dav.studio.config import Config

WIDTH = 1000
HEIGHT = 100
_MOST_SAMPLES = 100_000


class Plot(NamedTuple):
    """An SVG path for each column of numbers, over the times from `first` to `last`, which `ends` has in words."""

    lines: dict[str, str]
    first: float
    last: float
    ends: tuple[str, str]

    def x(self, time: Any) -> Any:
        """Where a time lies, from 0 to `WIDTH`."""
        return WIDTH * (time - self.first) / (self.last - self.first)


def series_plots(config: Config, data: Mapping[str, Any]) -> dict[str, Plot]:
    """By field, for each series that is asked about and can be drawn."""
    targets = (question.control.target for question in config.questions)
    found = {}
    for target in (each for each in targets if each.get("tag") == "timeseries"):
        key = first_key(target.get("value", "")) or ""
        if isinstance(columns := field_value(data, key), dict):
            with suppress(InputError, ValueError, TypeError):  # the page then lists its values
                found[key] = _plot(pd.DataFrame(columns), target.get("timecolumn"), target.get("timeformat"))
    return found


def _plot(table: pd.DataFrame, time_column: str | None, pattern: str | None) -> Plot:
    """Without a time column, the editor counts the rows."""
    given = table.pop(time_column) if time_column in table else table.index.to_series()
    if not 1 < len(table) <= _MOST_SAMPLES:
        raise ValueError("too few or too many samples")
    times = np.array([as_seconds(time, pattern) for time in given])
    if not times[0] < times[-1]:
        raise ValueError("no span of time")
    plot = Plot({}, times[0], times[-1], (str(given.iloc[0]), str(given.iloc[-1])))
    for name, column in table.iloc[:, :MAX_CHANNELS].items():
        values = pd.to_numeric(column, errors="coerce").to_numpy(float)
        if (known := np.isfinite(values)).any():
            plot.lines[str(name)] = _line(plot.x(times[known]), values[known])
    return plot


def _line(x: np.ndarray, values: np.ndarray) -> str:
    """Through the lowest and the highest value at each whole `x`, so that no spike is lost."""
    heights = pd.Series(HEIGHT * (values.max() - values) / (np.ptp(values) or 1))
    ranges = heights.groupby(x.round()).agg(["min", "max"])
    return "M" + "L".join(f"{at:.0f} {top:.1f}V{bottom:.1f}" for at, top, bottom in ranges.itertuples())
