"""Labelled points on an image: `KeyPointLabels`, or `KeyPoint`."""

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
from label_studio_dav.consensus.regions.instants import WIDTH
from label_studio_dav.consensus.regions.matching import match_points
from label_studio_dav.consensus.regions.outlines import average_outlines
from label_studio_dav.errors import InputError

RADIUS = 2.0
"""In per cent of the image."""
_DOT = 0.5
"""The editor needs a `width`, which says only how large the dot was on the annotator's screen."""


class Points(Regions):
    """A region has `x` and `y`, in per cent of the image. In any other unit, `radius` says how near is close enough."""

    name = "points"
    columns = ("x", "y")
    geometry = (*columns, "radius", "image_width", "image_height")
    methods = ("auto",)

    def tidy_geometry(self, frame: pd.DataFrame, table: str) -> pd.DataFrame:
        checked_extents(frame, numbers(frame, ["x", "y"], table), table, "`x` and `y`")
        frame = frame.assign(**{name: numbers(frame, [name], table)[:, 0] for name in self.geometry if name in frame})
        if "radius" in frame and (wrong := frame["radius"] <= 0).any():
            raise InputError(f"Row {frame.index[wrong][0]} of `{table}` has a `radius` that is not above 0.")
        return frame

    def bounds(self, rows: pd.DataFrame) -> np.ndarray:
        centre = rows[["x", "y"]].to_numpy(float)
        half = rows.reindex(columns=["radius"]).astype(float).fillna(RADIUS).to_numpy() * WIDTH / 2
        return np.hstack([centre - half, centre + half])

    def group(self, drawn: Drawn) -> np.ndarray:
        return match_points(drawn.marks)

    def shape(self, drawn: Drawn, found: Objects, method: str, state: LearnedState) -> Shapes:
        outlines = average_outlines(drawn.votes, drawn.marks, found, state)
        x, y = ((outlines.box[:, :2] + outlines.box[:, 2:]) / 2).round(4).T
        geometry = {"x": x, "y": y, **carried(drawn, outlines.typical, *self.geometry[2:])}
        return Shapes(geometry, found.real > 0.5, outlines.chance, outlines.tightness)

    def handles(self, control: Control) -> bool:
        return draws_on_image(control, "keypoint")

    def place(self, control: Control, item: Item) -> Region | None:
        x = round(item["value"]["x"], 4)
        y = round(item["value"]["y"], 4)
        return {"x": x, "y": y, **image_size(item)} if abs(x) < 1e6 and abs(y) < 1e6 else None

    def draw(self, control: Control, region: Region, data: Mapping[str, Any]) -> Item:
        return on_image(control, region, {"x": region["x"], "y": region["y"], "width": _DOT})

    def alike(self, first: list[Region], second: list[Region]) -> np.ndarray:
        one, other = (np.array([complex(point["x"], point["y"]) for point in side]) for side in (first, second))
        radii = np.maximum.outer(*([point.get("radius", RADIUS) for point in side] for side in (first, second)))
        return np.abs(one[:, None] - other) <= radii
