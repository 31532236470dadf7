"""Labelled rectangles on an image: `RectangleLabels`, or `Rectangle`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import numbers
from label_studio_dav.answers.kind import Control, Item, Region
from label_studio_dav.answers.region_items import draws_on_image, image_size, on_image
from label_studio_dav.answers.regions import Drawn, Regions, Shapes, carried, checked_extents
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.regions.detection import Objects
from label_studio_dav.consensus.regions.matching import iou, match_boxes
from label_studio_dav.consensus.regions.outlines import SAME_BOX, average_outlines, average_turned

_CORNERS = ["x1", "y1", "x2", "y2"]


class Boxes(Regions):
    """A region has two corners, in any unit, and may have a `rotation` in degrees clockwise about its centre.

    From Label Studio the corners are in per cent of the image, whose size is `image_width` by `image_height`.
    """

    name = "boxes"
    columns = ("x1", "y1", "x2", "y2")
    geometry = (*columns, "rotation", "image_width", "image_height")
    methods = ("auto",)

    def tidy_geometry(self, frame: pd.DataFrame, table: str) -> pd.DataFrame:
        corners = numbers(frame, _CORNERS, table)
        checked_extents(frame, corners, table, "the four corners")
        corners = np.sort(corners.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
        corners[(corners[:, :2] == corners[:, 2:]).any(axis=1)] = np.nan  # a stray click
        further = {name: numbers(frame, [name], table)[:, 0] for name in self.geometry[4:] if name in frame}
        return frame.assign(**dict(zip(_CORNERS, corners.T, strict=True)), **further)

    def bounds(self, rows: pd.DataFrame) -> np.ndarray:
        box = rows[_CORNERS].to_numpy(float)
        if "rotation" not in rows:
            return box
        turn = np.radians(rows["rotation"].fillna(0).to_numpy(float))[:, None]
        aspect = (rows["image_width"] / rows["image_height"]).fillna(1) if "image_height" in rows else 1
        across = np.column_stack(np.broadcast_arrays(1 / aspect, aspect))
        centre = (box[:, :2] + box[:, 2:]) / 2
        half = (box[:, 2:] - box[:, :2]) / 2
        half = half * np.abs(np.cos(turn)) + half[:, ::-1] * across * np.abs(np.sin(turn))
        return np.hstack([centre - half, centre + half])

    def group(self, drawn: Drawn) -> np.ndarray:
        return match_boxes(drawn.marks)

    def shape(self, drawn: Drawn, found: Objects, method: str, state: LearnedState) -> Shapes:
        rows = drawn.rows
        member = found.member
        outlines = average_outlines(drawn.votes, drawn.marks, found, state)
        geometry = dict(zip(_CORNERS, outlines.box.round(4).T, strict=True))
        if "rotation" in rows:
            turn = rows["rotation"].fillna(0).to_numpy(float)
            corners, turn = average_turned(outlines, member, rows[_CORNERS].to_numpy(float), turn)
            turn = turn.round(4) % 360
            geometry = dict(zip(_CORNERS, corners.round(4).T, strict=True))
            geometry["rotation"] = np.where(turn == 0, np.nan, turn)
        geometry |= carried(drawn, outlines.typical, *self.geometry[5:])
        return Shapes(geometry, found.real > 0.5, outlines.chance, outlines.tightness)

    def handles(self, control: Control) -> bool:
        return draws_on_image(control, "rectangle")

    def place(self, control: Control, item: Item) -> Region | None:
        value = item["value"]
        size = image_size(item)
        turn = round(value.get("rotation") or 0, 4) % 360
        dx, dy = _shift(value["width"], value["height"], turn, size)
        return placed(value["x"] + dx, value["y"] + dy, value["width"], value["height"], turn, size)

    def draw(self, control: Control, region: Region, data: Mapping[str, Any]) -> Item:
        width = region["x2"] - region["x1"]
        height = region["y2"] - region["y1"]
        turn = region.get("rotation", 0)
        dx, dy = _shift(width, height, turn, region)
        value = {"x": region["x1"] - dx, "y": region["y1"] - dy, "width": width, "height": height, "rotation": turn}
        return on_image(control, region, value)

    def alike(self, first: list[Region], second: list[Region]) -> np.ndarray:
        one, other = (
            self.bounds(pd.DataFrame(side))
            if any("rotation" in region for region in side)
            else np.array([[region[name] for name in _CORNERS] for region in side])
            for side in (first, second)
        )
        return iou(one[:, None], other) >= SAME_BOX


def placed(x: float, y: float, width: float, height: float, turn: float, size: Region) -> Region | None:
    """The region of a box that has its first corner at x, y before it turns about its centre; None if it is empty."""
    x1, x2 = sorted([x, x + width])
    y1, y2 = sorted([y, y + height])
    region = {name: round(side, 4) for name, side in zip(_CORNERS, (x1, y1, x2, y2), strict=True)}
    if not (-1e6 < region["x1"] < region["x2"] < 1e6 and -1e6 < region["y1"] < region["y2"] < 1e6):
        return None
    return region | size | ({"rotation": turn} if turn else {})


def _shift(width: float, height: float, turn: float, size: Region) -> tuple[float, float]:
    """How far a box's centre moves when it turns about its first corner, as boxes do in Label Studio."""
    aspect = size.get("image_width", 1) / size.get("image_height", 1)
    sine = math.sin(math.radians(turn))
    cosine = math.cos(math.radians(turn))
    return (width * (cosine - 1) - height * sine / aspect) / 2, (height * (cosine - 1) + width * sine * aspect) / 2
