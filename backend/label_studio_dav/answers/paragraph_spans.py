"""Labelled stretches of a dialogue: `ParagraphLabels`, or `Labels` on `Paragraphs`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import indices
from label_studio_dav.answers.html_spans import quoted
from label_studio_dav.answers.kind import Control, Item, Region
from label_studio_dav.answers.regions import Drawn, Shapes, checked_extents
from label_studio_dav.answers.spans import Spans, as_boxes
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.regions.detection import Objects
from label_studio_dav.errors import InputError

_PLACES = ["start_paragraph", "start", "end_paragraph", "end"]
_STRIDE = 10_000_000
"""Paragraphs are laid end to end as if each had so many characters."""


class ParagraphSpans(Spans):
    """`start` is an offset into the paragraph `start_paragraph`, and `end` into `end_paragraph`. All count from 0."""

    name = "paragraph_spans"
    columns = (*_PLACES, "label")
    geometry = (*_PLACES, "text")

    def tidy_geometry(self, frame: pd.DataFrame, table: str) -> pd.DataFrame:
        places = np.column_stack([indices(frame, name, table, _STRIDE) for name in _PLACES])
        checked_extents(frame, places, table, "the two offsets and their paragraphs")
        start, end = _laid_out(places).T
        super().tidy_geometry(frame.assign(start=start, end=end), table)
        return frame.assign(**dict(zip(_PLACES, places.T, strict=True)))

    def bounds(self, rows: pd.DataFrame) -> np.ndarray:
        return as_boxes(_laid_out(rows[_PLACES].to_numpy(float)))

    def shape(self, drawn: Drawn, found: Objects, method: str, state: LearnedState) -> Shapes:
        shapes = super().shape(drawn, found, method, state)
        geometry = dict(shapes.geometry)
        for end in "start", "end":
            geometry[f"{end}_paragraph"], geometry[end] = np.divmod(geometry[end], _STRIDE)
        return replace(shapes, geometry=geometry)

    def handles(self, control: Control) -> bool:
        return control.tag in ("paragraphlabels", "labels") and control.target.get("tag") == "paragraphs"

    def place(self, control: Control, item: Item) -> Region | None:
        places = [int(item["value"][name]) for name in ("start", "startOffset", "end", "endOffset")]
        if not all(0 <= place < _STRIDE for place in places):
            raise InputError("a span that lies outside the paragraphs")
        return dict(zip(_PLACES, places, strict=True)) | quoted(item["value"]) if places[:2] < places[2:] else None

    def draw(self, control: Control, region: Region, data: Mapping[str, Any]) -> Item:
        first, start, last, end = (int(region[name]) for name in _PLACES)
        value = {"start": str(first), "end": str(last), "startOffset": start, "endOffset": end}
        return control.item(value | quoted(region))

    def alike(self, first: list[Region], second: list[Region]) -> np.ndarray:
        one, other = (np.array([[region[name] for name in _PLACES] for region in side]) for side in (first, second))
        return (one[:, None] == other).all(axis=2)

    def where(self, region: Region) -> str:
        return f"{super().where(region)} in paragraph {int(region['start_paragraph']) + 1}"


def _laid_out(places: np.ndarray) -> np.ndarray:
    return places[:, ::2] * _STRIDE + places[:, 1::2]
