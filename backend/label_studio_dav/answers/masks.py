"""Labelled areas of an image: `BrushLabels` and `PolygonLabels`, or `Brush` and `Polygon`."""

from collections.abc import Mapping
from itertools import pairwise, starmap
from operator import lt
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers import brush
from label_studio_dav.answers.cells import objects, structure
from label_studio_dav.answers.fitting import MergedAnswers
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.kind import ITEM, Answer, Control, Item, Region
from label_studio_dav.answers.region_items import draws_on_image, image_size, on_image
from label_studio_dav.answers.regions import Drawn, Regions, Shapes, carried
from label_studio_dav.answers.vote_table import VoteTable
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.regions import pixels, polygons
from label_studio_dav.consensus.regions.detection import Objects
from label_studio_dav.consensus.regions.matching import iou, match_boxes
from label_studio_dav.consensus.regions.pixels import SAME_MASK
from label_studio_dav.errors import InputError

MAX_PIXELS = 250_000_000


class Masks(Regions):
    """A region's `segmentation` is a mask, as `height`, `width` and `runs`, or a polygon, as a list of points.

    Masks have one region for each label. Each polygon is an object of its own.
    """

    name = "masks"
    columns = ("segmentation",)
    geometry = ("segmentation", "image_width", "image_height")
    methods = tuple(pixels.METHODS)

    def tidy_geometry(self, frame: pd.DataFrame, table: str) -> pd.DataFrame:
        cells = objects([None] * len(frame))
        given = frame["segmentation"].to_numpy(object)
        for row in np.flatnonzero(pd.notna(given)):
            try:
                cells[row] = _segmentation(given[row])
            except (KeyError, TypeError, ValueError) as error:
                raise InputError(
                    f"Row {frame.index[row]} of `{table}` has no usable `segmentation`: {error}."
                ) from None
        # A person's masks of one label on one task are one mask.
        painted = np.flatnonzero([isinstance(cell, dict) for cell in cells])
        keys = frame[[name for name in ("task", "annotator", "label", ITEM) if name in frame]].iloc[painted]
        keep = np.ones(len(frame), bool)
        if keys.duplicated().any():
            for rows in keys.groupby(list(keys), dropna=False, sort=False).indices.values():
                cells[painted[rows[0]]] = _union(cells[painted[rows]].tolist())
                keep[painted[rows[1:]]] = False
        return frame.assign(segmentation=cells)[keep]

    def merge(self, table: VoteTable, inputs: FitInputs, state: LearnedState) -> MergedAnswers:
        sizes: dict[Any, str] = {}
        tasks = table.votes.task[table.vote].tolist()
        for task, item, cell in zip(tasks, table.column(ITEM), table.rows["segmentation"], strict=True):
            if isinstance(cell, dict) and (first := sizes.setdefault((task, item or 0), _size(cell))) != _size(cell):
                raise InputError(f"The masks of task {table.index[task]} differ in size: {first} and {_size(cell)}.")
        return super().merge(table, inputs, state)

    def bounds(self, rows: pd.DataFrame) -> np.ndarray:
        return np.array([_bounds(cell) for cell in rows["segmentation"]], float).reshape(-1, 4)

    def group(self, drawn: Drawn) -> np.ndarray:
        marks = drawn.marks
        painted = {isinstance(cell, dict) for cell in drawn.rows["segmentation"]}
        if len(painted) > 1:
            raise InputError("`segmentation` holds both masks and polygons. Aggregate them apart.")
        if painted == {False}:
            return match_boxes(marks)
        key = marks.sheet * (marks.label.max(initial=0) + 1) + marks.label
        return np.unique(key, return_inverse=True)[1]

    def shape(self, drawn: Drawn, found: Objects, method: str, state: LearnedState) -> Shapes:
        cells = drawn.rows["segmentation"].to_numpy()
        member = found.member
        size = np.bincount(found.member)
        groups = [cells[rows].tolist() for rows in np.split(np.argsort(member), np.cumsum(size))[:-1]]
        grids = [_Grid(group) for group in groups]
        masks = [grids[owner].runs(cell) for owner, cell in zip(member.tolist(), cells, strict=True)]
        merged = pixels.merge_masks(drawn.votes, drawn.marks, found, masks, method, state)
        parts = zip(merged.typical.tolist(), merged.identical.tolist(), grids, merged.runs, strict=True)
        shapes = objects([cells[mark] if same else grid.segmentation(runs) for mark, same, grid, runs in parts])
        sizes = carried(drawn, merged.typical, *self.geometry[1:])
        return Shapes(
            {"segmentation": shapes, **sizes}, merged.keep & pd.notna(shapes), merged.chance, merged.tightness
        )

    def handles(self, control: Control) -> bool:
        return draws_on_image(control, "brush", "polygon")

    def links(self, control: Control) -> bool:
        return control.tag.startswith("polygon")  # a brush's strokes lose their ids when they become one mask

    def read(self, control: Control, items: list[Item], data: Mapping[str, Any]) -> Answer | None:
        regions: Any = super().read(control, items, data)
        if control.tag.startswith("polygon"):
            return regions
        strokes: dict[Any, list[Region]] = {}
        for region in regions:
            strokes.setdefault((region["label"], region.get(ITEM)), []).append(region)
        return [same[0] | {"segmentation": _union([r["segmentation"] for r in same])} for same in strokes.values()]

    def place(self, control: Control, item: Item) -> Region | None:
        if "points" in item["value"]:
            points = _segmentation(item["value"]["points"])
            return points and {"segmentation": points, **image_size(item)}
        width = int(item["original_width"])
        height = int(item["original_height"])
        _check_size(height, width)
        runs = brush.decode(item["value"]["rle"], width * height)
        return {"segmentation": {"height": height, "width": width, "runs": runs}} if runs else None

    def draw(self, control: Control, region: Region, data: Mapping[str, Any]) -> Item:
        cell = region["segmentation"]
        if not isinstance(cell, dict):
            return on_image(control, region, {"points": cell, "closed": True})
        value = {"format": "rle", "rle": brush.encode(cell["runs"], cell["width"] * cell["height"])}
        return on_image(control, {"image_width": cell["width"], "image_height": cell["height"]}, value)

    def alike(self, first: list[Region], second: list[Region]) -> np.ndarray:
        one, other = ([region["segmentation"] for region in side] for side in (first, second))
        boxes = [np.array([_bounds(cell) for cell in side], float) for side in (one, other)]
        same = iou(boxes[0][:, None], boxes[1]) > 0
        for row, column in np.argwhere(same):
            pair = [one[row], other[column]]
            edges, inside = pixels.overlay(list(map(_Grid(pair).runs, pair)))
            same[row, column] = np.diff(edges) @ inside.all(axis=0) >= SAME_MASK * (np.diff(edges) @ inside.any(axis=0))
        return same

    def order(self, region: Region) -> tuple[Any, ...]:
        cell = region["segmentation"]
        return region.get(ITEM, 0), str(region["label"]), cell["runs"] if isinstance(cell, dict) else cell


def to_array(segmentation: Mapping[str, Any]) -> np.ndarray:
    """A mask of the result as a boolean array, height by width."""
    return pixels.mask_of(segmentation["runs"], segmentation["height"], segmentation["width"])


class _Grid:
    """The pixels on which some segmentations are compared: the image's for masks, and a frame's for polygons."""

    def __init__(self, cells: list[Any]) -> None:
        self.image = None
        if isinstance(cells[0], dict):
            self.image = {"height": cells[0]["height"], "width": cells[0]["width"]}
            if len(sizes := set(map(_size, cells))) > 1:
                raise InputError(f"The masks of one task differ in size: {' and '.join(sorted(sizes))}.")
        else:
            self.frame = polygons.frame_around([np.array(cell) for cell in cells])

    def runs(self, cell: Any) -> np.ndarray:
        return np.array(cell["runs"], np.int64) if self.image else polygons.fill(np.array(cell), self.frame)

    def segmentation(self, runs: np.ndarray) -> Any:
        if self.image:
            return {**self.image, "runs": runs.tolist()}
        return polygons.trace(runs, self.frame).round(4).tolist() or None


def _size(mask: Mapping[str, Any]) -> str:
    return f"{mask['width']} × {mask['height']}"


def _union(masks: list[Any]) -> Any:
    grid = _Grid(masks)
    edges, inside = pixels.overlay(list(map(grid.runs, masks)))
    return grid.segmentation(pixels.join(edges, inside.max(axis=0)))


def _bounds(cell: Any) -> list[float]:
    """A polygon's box. For a mask, the stretch from its first pixel to its last stands in."""
    if isinstance(cell, dict):
        return [cell["runs"][0], 0, cell["runs"][-1], 1]
    return [*np.min(cell, axis=0), *np.max(cell, axis=0)]


def _segmentation(cell: Any) -> Any:
    """A cell as plain values; None if it covers nothing."""
    if isinstance(cell, np.ndarray) and cell.ndim == 2 and (cell.shape[1] != 2 or cell.dtype == bool):
        if cell.dtype != bool and not np.isin(cell, (0, 1, 255)).all():
            raise InputError("a mask must hold only true and false")
        cell = {"height": cell.shape[0], "width": cell.shape[1], "runs": pixels.runs_of(cell.astype(bool, copy=False))}
    cell = structure(cell)
    if isinstance(cell, dict):
        height = int(cell["height"])
        width = int(cell["width"])
        given = np.asarray(cell["runs"], np.int64)
        runs = given.tolist()
        _check_size(height, width)
        if given.ndim != 1 or len(runs) % 2 or not all(starmap(lt, pairwise([-1, *runs, height * width + 1]))):
            raise InputError("`runs` must be rising pairs of positions within the image")
        return {"height": height, "width": width, "runs": runs} if runs else None
    points = np.array(cell, float) if isinstance(cell, list) else None
    if points is None or (points.size and (points.shape[1:] != (2,) or not np.isfinite(points).all())):
        raise InputError("it must be a boolean array, an object with `runs`, or a list of [x, y] points")
    return points.round(4).tolist() if len(points) > 2 and np.ptp(points, axis=0).all() else None


def _check_size(height: int, width: int) -> None:
    if min(height, width) < 1 or height * width > MAX_PIXELS:
        raise InputError(f"an image of {width:,} × {height:,}, where the limit is {MAX_PIXELS:,} pixels")
