"""Labelled stretches of a recording: `Labels` on `Audio`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from label_studio_dav.answers.kind import Control, Item, Region
from label_studio_dav.answers.regions import Drawn, Shapes
from label_studio_dav.answers.spans import Spans, as_boxes, extents_of
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.regions.detection import Objects
from label_studio_dav.consensus.regions.matching import iou
from label_studio_dav.consensus.regions.outlines import SAME_BOX, average_outlines, without_clashes


class Intervals(Spans):
    """`start` and `end` are on a continuous scale, such as seconds, and are averaged even if they are whole."""

    name = "intervals"

    def shape(self, drawn: Drawn, found: Objects, method: str, state: LearnedState) -> Shapes:
        outlines = average_outlines(drawn.votes, drawn.marks, found, state)
        keep = without_clashes(drawn.marks, found, cores(outlines.box), found.real > 0.5)
        return Shapes(self.ends(drawn, found, outlines.box), keep, outlines.chance, outlines.tightness)

    def ends(self, drawn: Drawn, found: Objects, box: np.ndarray) -> dict[str, Any]:
        """The geometry of the objects whose mean bounds are `box`."""
        return {"start": box[:, 0].round(4), "end": box[:, 2].round(4)}

    def handles(self, control: Control) -> bool:
        return control.tag == "labels" and control.target.get("tag") in ("audio", "audioplus")

    def place(self, control: Control, item: Item) -> Region | None:
        start = round(item["value"]["start"], 4)
        end = round(item["value"]["end"], 4)
        return {"start": start, "end": end} if 0 <= start < end < 1e12 else None

    def draw(self, control: Control, region: Region, data: Mapping[str, Any]) -> Item:
        return control.item({"start": region["start"], "end": region["end"], "channel": 0})

    def alike(self, first: list[Region], second: list[Region]) -> np.ndarray:
        return iou(self.boxes(first)[:, None], self.boxes(second)) >= SAME_BOX

    def boxes(self, regions: list[Region]) -> np.ndarray:
        """`bounds`, for an answer's regions."""
        return as_boxes(extents_of(regions))


def cores(box: np.ndarray) -> np.ndarray:
    """The middle half of each interval. The means of two neighbours may overlap a little, which is no clash."""
    return box + (box[:, 2] - box[:, 0])[:, None] * [0.25, 0, -0.25, 0]
