"""Labelled stretches of a video: `TimelineLabels`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.intervals import Intervals
from label_studio_dav.answers.kind import Answer, Control, Item, Region
from label_studio_dav.answers.regions import Drawn
from label_studio_dav.consensus.regions.detection import Objects

_LAST_FRAME = np.array([0, 0, 1, 0])


class Frames(Intervals):
    """`start` and `end` are the numbers of the first and the last frame, so they are equal for a single one."""

    name = "frames"
    least_length = 0

    def bounds(self, rows: pd.DataFrame) -> np.ndarray:
        return super().bounds(rows) + _LAST_FRAME

    def boxes(self, regions: list[Region]) -> np.ndarray:
        return super().boxes(regions) + _LAST_FRAME

    def ends(self, drawn: Drawn, found: Objects, box: np.ndarray) -> dict[str, Any]:
        start, _, end, _ = np.floor(box.round(6) - _LAST_FRAME + 0.5).astype(np.int64).T
        return {"start": start, "end": np.maximum(start, end)}

    def handles(self, control: Control) -> bool:
        return control.tag == "timelinelabels" and control.target.get("tag") == "video"

    def read(self, control: Control, items: list[Item], data: Mapping[str, Any]) -> Answer | None:
        """The editor gives a region one range. One that was imported with several counts as so many regions."""
        single = [item for item in items if item.get("from_name") != control.name]
        for item in items:
            if item.get("from_name") == control.name:
                single += [item | {"value": item["value"] | {"ranges": [each]}} for each in item["value"]["ranges"]]
        return super().read(control, single, data)

    def place(self, control: Control, item: Item) -> Region | None:
        (frames,) = item["value"]["ranges"]
        start, end = sorted([round(frames["start"]), round(frames["end"])])
        return {"start": start, "end": end} if start >= 0 and end < 1e12 else None

    def draw(self, control: Control, region: Region, data: Mapping[str, Any]) -> Item:
        return control.item({"ranges": [{"start": int(region["start"]), "end": int(region["end"])}]})

    def where(self, region: Region) -> str:
        return f"frames {super().where(region)}"
