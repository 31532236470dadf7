"""Labelled stretches and instants of a time series: `TimeSeriesLabels`, or `Labels` on `TimeSeries`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from label_studio_dav.answers.intervals import Intervals
from label_studio_dav.answers.kind import Control, Item, Region
from label_studio_dav.answers.regions import Drawn, carried
from label_studio_dav.answers.spans import extents_of
from label_studio_dav.consensus.core.array_ops import group_argmax
from label_studio_dav.consensus.core.learned import LearnedState, NeedsRefit
from label_studio_dav.consensus.regions.detection import Objects
from label_studio_dav.consensus.regions.instants import instant_radius, widened
from label_studio_dav.errors import InputError

_PER_SECOND = {"%s": 1, "%Q": 1000}
_IN_PYTHON = {"L": "%f", "e": "%d", "Z": "%z", "x": "%m/%d/%Y", "X": "%I:%M:%S %p", "c": "%m/%d/%Y, %I:%M:%S %p"}


class SeriesSpans(Intervals):
    """`start` and `end` are values of the time column, and equal for an instant. Each merged one is one that was drawn.

    Under a `timeFormat` they are seconds since 1970, with the editor's own text in `start_time` and `end_time`.
    A merged instant has the `radius` within which another is close enough.
    """

    name = "series_spans"
    geometry = ("start", "end", "start_time", "end_time", "radius")
    least_length = 0

    def prepared(self, drawn: Drawn, state: LearnedState) -> Drawn:
        marks = drawn.marks
        instants = marks.box[:, 0] == marks.box[:, 2]
        radius = state.shared("radius", lambda: instant_radius(marks) if instants.any() else None)
        if not instants.any():
            return drawn
        if radius is None:
            raise NeedsRefit("`learned` is from a fit of stretches with no instants.")
        rows = drawn.rows.assign(radius=np.where(instants & (radius > 0), radius, np.nan))
        return replace(drawn, rows=rows, marks=replace(marks, box=widened(marks.box, radius)))

    def ends(self, drawn: Drawn, found: Objects, box: np.ndarray) -> dict[str, Any]:
        """The drawn ends that are nearest to the mean, since one between two samples is at no time of the series."""
        first, last = (
            group_argmax(found.member, -np.abs(drawn.marks.box[:, side] - box[found.member, side])) for side in (0, 2)
        )
        start = drawn.rows["start"].to_numpy()
        end = drawn.rows["end"].to_numpy()
        last = np.where((start[first] == end[first]) | (end[last] <= start[first]), first, last)
        geometry = carried(drawn, first, "start", "start_time", "radius") | carried(drawn, last, "end", "end_time")
        return {name: geometry[name] for name in self.geometry if name in geometry}

    def handles(self, control: Control) -> bool:
        return control.tag in ("timeserieslabels", "labels") and control.target.get("tag") == "timeseries"

    def place(self, control: Control, item: Item) -> Region | None:
        pattern = control.target.get("timeformat")
        given = [item["value"]["start"], item["value"]["end"]]
        (start, first), (end, last) = sorted((as_seconds(time, pattern), str(time)) for time in given)
        if not (abs(start) < 1e30 and abs(end) < 1e30):
            return None
        is_text = pattern and all(isinstance(time, str) for time in given)
        return {"start": start, "end": end} | ({"start_time": first, "end_time": last} if is_text else {})

    def draw(self, control: Control, region: Region, data: Mapping[str, Any]) -> Item:
        scale = 1000 if control.target.get("timeformat") else 1  # the editor takes a number for milliseconds
        value = {end: region.get(f"{end}_time", region[end] * scale) for end in ("start", "end")}
        return control.item({**value, "instant": region["start"] == region["end"]})

    def alike(self, first: list[Region], second: list[Region]) -> np.ndarray:
        one = extents_of(first)[:, None]
        other = extents_of(second)
        radii = np.maximum.outer(*([region.get("radius", 0) for region in side] for side in (first, second)))
        instants = (one[..., 0] == one[..., 1]) & (other[:, 0] == other[:, 1])
        return np.where(instants, np.abs(one[..., 0] - other[:, 0]) <= radii, super().alike(first, second))

    def where(self, region: Region) -> str:
        times = (region.get(f"{end}_time") or f"{region[end]:.13g}" for end in ("start", "end"))
        return " to ".join(dict.fromkeys(times))


def as_seconds(time: Any, pattern: str | None) -> float:
    """A time as a number. The pattern is D3's, which differs from Python's in a few directives."""
    if not pattern:
        return float(time)
    if pattern in _PER_SECOND or not isinstance(time, str):
        return float(time) / _PER_SECOND.get(pattern if isinstance(time, str) else "%Q", 1)
    in_python = re.sub(r"%[-_0]?(.)", lambda found: _IN_PYTHON.get(found[1], f"%{found[1]}"), pattern)
    try:
        moment = datetime.strptime(time.strip(), in_python)
    except ValueError, re.error:
        raise InputError(f"a time that does not fit the `timeFormat` {pattern!r}") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
