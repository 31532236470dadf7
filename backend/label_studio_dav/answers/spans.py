"""Labelled stretches of a text: `Labels`."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import numbers
from label_studio_dav.answers.kind import Answer, Control, Item, Region, filled_in
from label_studio_dav.answers.regions import Drawn, Regions, Shapes, carried, checked_extents, on_item
from label_studio_dav.consensus.core.learned import LearnedState, NeedsRefit
from label_studio_dav.consensus.regions.detection import Objects
from label_studio_dav.consensus.regions.matching import iou, match, overlapping
from label_studio_dav.consensus.regions.outlines import SAME_BOX, average_outlines, vote_outlines, without_clashes
from label_studio_dav.errors import InputError


class Spans(Regions):
    """A region has `start` and `end`: offsets into a text, end exclusive. Any further `geometry` goes with them.

    A table in which they are not all whole numbers is merged as `intervals` are.
    """

    name = "spans"
    columns: ClassVar[tuple[str, ...]] = ("start", "end", "label")
    geometry: ClassVar[tuple[str, ...]] = ("start", "end")
    methods = ("auto",)
    least_length: ClassVar[float] = 1e-300
    """How far `end` must be after `start`."""

    def tidy_geometry(self, frame: pd.DataFrame, table: str) -> pd.DataFrame:
        extents = numbers(frame, ["start", "end"], table)
        checked_extents(frame, extents, table, "`start` and `end`")
        if (empty := extents[:, 1] - extents[:, 0] < self.least_length).any():
            raise InputError(f"Row {frame.index[empty][0]} of `{table}` has a span that does not end after its start.")
        return frame.assign(start=extents[:, 0], end=extents[:, 1])

    def bounds(self, rows: pd.DataFrame) -> np.ndarray:
        return as_boxes(rows[["start", "end"]].to_numpy(float))

    def group(self, drawn: Drawn) -> np.ndarray:
        marks = drawn.marks
        return match(overlapping(marks.sheet, marks.box, 0), marks.vote, marks.label)

    def shape(self, drawn: Drawn, found: Objects, method: str, state: LearnedState) -> Shapes:
        whole = state.shared("whole", lambda: _whole(drawn.marks.box))
        if whole and not _whole(drawn.marks.box):
            raise NeedsRefit("`learned` is from a fit of spans with whole offsets.")
        outlines = (vote_outlines if whole else average_outlines)(drawn.votes, drawn.marks, found, state)
        box = outlines.box.astype(np.int64) if whole else outlines.box.round(4)
        keep = without_clashes(drawn.marks, found, outlines.box, found.real > 0.5)
        geometry = carried(drawn, outlines.typical, *self.geometry) | {"start": box[:, 0], "end": box[:, 2]}
        return Shapes(geometry, keep, outlines.chance, outlines.tightness)

    def handles(self, control: Control) -> bool:
        return control.tag == "labels" and control.target.get("tag") == "text"

    def place(self, control: Control, item: Item) -> Region | None:
        return offsets(item["value"])

    def draw(self, control: Control, region: Region, data: Mapping[str, Any]) -> Item:
        value: dict[str, Any] = {"start": int(region["start"]), "end": int(region["end"])}
        if control.target.get("valuetype") != "url":
            value["text"] = filled_in(control.target.get("value", ""), data)[value["start"] : value["end"]]
        return control.item(value)

    def alike(self, first: list[Region], second: list[Region]) -> np.ndarray:
        one = as_boxes(extents_of(first))
        other = as_boxes(extents_of(second))
        return iou(one[:, None], other) >= (1 if _whole(one) and _whole(other) else SAME_BOX)

    def answer_in(self, rows: list[dict[str, Any]]) -> Any:
        spans = super().answer_in(rows)
        places = [name for name in self.columns if name != "label"]
        return [span | {name: int(span[name]) for name in places if span[name] % 1 == 0} for span in spans]

    def describe(self, answer: Answer) -> str:
        return ", ".join(map(self._with_links, answer)) or "nothing"

    def where(self, region: Region) -> str:
        """A region's place in a few words."""
        return f"“{region['text'][:60]}”" if region.get("text") else f"{region['start']:.13g}–{region['end']:.13g}"

    def _with_links(self, region: Region) -> str:
        def words(span: Region) -> str:
            return f"{span.get('label') or 'span'} {self.where(span)}{on_item(span)}"

        links = (f" ({'/'.join(link['labels']) or 'link'} → {words(link['to'])})" for link in region.get("links", ()))
        return words(region) + "".join(links)


def offsets(value: Mapping[str, Any]) -> Region | None:
    """The `start` and `end` of a stretch of text; None if it is empty."""
    start = round(value["start"])
    end = round(value["end"])
    return {"start": start, "end": end} if 0 <= start < end < 1e12 else None


def extents_of(regions: list[Region]) -> np.ndarray:
    """Each region's `start` and `end`."""
    return np.array([[region["start"], region["end"]] for region in regions], float)


def as_boxes(extents: np.ndarray) -> np.ndarray:
    """Spans as boxes of height 1."""
    return np.insert(extents, [1, 2], [0, 1], axis=1)


def _whole(boxes: np.ndarray) -> bool:
    return bool((boxes % 1 == 0).all())
