"""Labelled ellipses on an image: `EllipseLabels`, or `Ellipse`."""

from collections.abc import Mapping
from typing import Any

from label_studio_dav.answers.boxes import Boxes, placed
from label_studio_dav.answers.kind import Control, Item, Region
from label_studio_dav.answers.region_items import draws_on_image, image_size, on_image


class Ellipses(Boxes):
    """A region is the box that the ellipse fills, which turns with it about its centre."""

    name = "ellipses"

    def handles(self, control: Control) -> bool:
        return draws_on_image(control, "ellipse")

    def place(self, control: Control, item: Item) -> Region | None:
        value = item["value"]
        across = value["radiusX"]
        down = value["radiusY"]
        turn = round(value.get("rotation") or 0, 4) % 360
        return placed(value["x"] - across, value["y"] - down, 2 * across, 2 * down, turn, image_size(item))

    def draw(self, control: Control, region: Region, data: Mapping[str, Any]) -> Item:
        across = (region["x2"] - region["x1"]) / 2
        down = (region["y2"] - region["y1"]) / 2
        value = {"x": region["x1"] + across, "y": region["y1"] + down, "radiusX": across, "radiusY": down}
        return on_image(control, region, {**value, "rotation": region.get("rotation", 0)})
