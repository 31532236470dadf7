"""Labelled stretches of a text or a recording: `Labels`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import numbers
from label_studio_dav.answers.kind import Answer, Control, Item, filled_in
from label_studio_dav.answers.regions import Drawn, Region, Regions, Shapes, checked_extents
from label_studio_dav.consensus.core.learned import LearnedState, NeedsRefit
from label_studio_dav.consensus.regions.detection import Objects
from label_studio_dav.consensus.regions.matching import iou, match, overlapping
from label_studio_dav.consensus.regions.outlines import SAME_BOX, average_outlines, vote_outlines, without_clashes
from label_studio_dav.errors import InputError


class Spans(Regions):
    """A region has `start` and `end`: whole numbers are offsets into a text, end exclusive, and others are seconds."""

    name = "spans"
    columns = ("start", "end", "label")
    geometry = ("start", "end")
    methods = ("auto",)

    def tidy(self, frame: pd.DataFrame, table: str) -> pd.DataFrame:
        extents = numbers(frame, ["start", "end"], table)
        checked_extents(frame, extents, table, "`start` and `end`")
        if (empty := extents[:, 1] <= extents[:, 0]).any():
            raise InputError(f"Row {frame.index[empty][0]} of `{table}` has a span that does not end after its start.")
        return frame.assign(start=extents[:, 0], end=extents[:, 1])

    def bounds(self, rows: pd.DataFrame) -> np.ndarray:
        return _boxes(rows[["start", "end"]].to_numpy(float))

    def group(self, drawn: Drawn) -> np.ndarray:
        marks = drawn.marks
        return match(overlapping(drawn.votes.task[marks.vote], marks.box, 0), marks.vote, marks.label)

    def shape(self, drawn: Drawn, found: Objects, method: str, state: LearnedState) -> Shapes:
        whole = state.shared("whole", lambda: _whole(drawn.marks.box))
        if whole and not _whole(drawn.marks.box):
            raise NeedsRefit("`learned` is from a fit of spans with whole offsets.")
        outlines = (vote_outlines if whole else average_outlines)(drawn.votes, drawn.marks, found, state)
        box = outlines.box.astype(np.int64) if whole else outlines.box.round(4)
        keep = without_clashes(drawn.marks, found, outlines.box, found.real > 0.5)
        return Shapes({"start": box[:, 0], "end": box[:, 2]}, keep, outlines.chance, outlines.tightness)

    def handles(self, control: Control) -> bool:
        return control.tag == "labels" and control.target.get("tag") in ("text", "audio", "audioplus")

    def place(self, item: Item) -> Region | None:
        start, end = (round(item["value"][name], 4) for name in self.geometry)
        return {"start": start, "end": end} if 0 <= start < end < 1e12 else None

    def draw(self, control: Control, region: Region, data: Mapping[str, Any]) -> Item:
        value = {name: region[name] for name in self.geometry}
        if control.target["tag"] != "text":
            return control.item({**value, "channel": 0})
        value = {name: int(offset) for name, offset in value.items()}
        if control.target.get("valuetype") != "url":
            value["text"] = filled_in(control.target.get("value", ""), data)[value["start"] : value["end"]]
        return control.item(value)

    def alike(self, first: list[Region], second: list[Region]) -> np.ndarray:
        one, other = (_boxes(np.array([[r["start"], r["end"]] for r in side], float)) for side in (first, second))
        return iou(one[:, None], other) >= (1 if _whole(one) and _whole(other) else SAME_BOX)

    def answer_in(self, rows: list[dict[str, Any]]) -> Any:
        spans = super().answer_in(rows)
        return [span | {name: int(span[name]) for name in self.geometry if span[name] % 1 == 0} for span in spans]

    def describe(self, answer: Answer) -> str:
        return ", ".join(f"{r['label'] or 'span'} {r['start']:.10g}–{r['end']:.10g}" for r in answer) or "nothing"


def _boxes(extents: np.ndarray) -> np.ndarray:
    """Spans as boxes of height 1."""
    return np.insert(extents, [1, 2], [0, 1], axis=1)


def _whole(boxes: np.ndarray) -> bool:
    return bool((boxes % 1 == 0).all())
