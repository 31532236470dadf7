"""Spans, boxes and polygons that lie in one cell as JSON, under the names that annotation tools give their parts."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import pandas as pd

from label_studio_dav.answers import KINDS
from label_studio_dav.answers.kind import Kind
from label_studio_dav.errors import InputError
from label_studio_dav.files import cells
from label_studio_dav.files.table import Table, spelling

_SYNONYMS = {
    **dict.fromkeys(["startoffset", "begin", "offset"], "start"),
    **dict.fromkeys(["left", "xmin", "x1"], "x"),
    **dict.fromkeys(["top", "ymin", "y1"], "y"),
    **dict.fromkeys(["labels", "rectanglelabels", "polygonlabels", "class", "annotation", "category"], "label"),
    **dict.fromkeys(["vertices", "coordinates"], "points"),
    **{"endoffset": "end", "w": "width", "h": "height", "xmax": "x2", "ymax": "y2"},
}


def read_regions(table: Table, column: str) -> pd.Series:
    """A list of regions a cell, each with the columns of its kind."""
    text = cells.as_text(table.frame[column]).str.strip()
    return cells.each_distinct(table, column, text, regions_in, "a list of spans, boxes or polygons")


def regions_in(cell: str) -> list[dict[str, Any]] | None:
    """The regions in a cell; None if it holds something else."""
    value = cells.structure(cell)
    if isinstance(value, dict):
        inner = [part for part in value.values() if isinstance(part, list)]
        value = inner[0] if len(inner) == 1 and _region(value) is None else [value]
    regions = [_region(entry) for entry in value or ()]
    return None if value is None or None in regions else list(filter(None, regions))


def kind_in(texts: Iterable[str]) -> str | None:
    """The kind of answer that cells of JSON hold, if it is one that can be merged."""
    kinds = set()
    for text in texts:
        if regions := regions_in(text):
            drawing = (kind for kind in KINDS.values() if kind.draws and _is_own(regions[0], kind))
            kinds.add(next(drawing).name)
        elif (value := cells.structure(text)) is not None:
            if (labels := cells.labels_in(value)) is None:
                return None
            kinds.add("multi" if len(labels) > 1 or any(isinstance(label, list) for label in labels) else "choice")
    return min(kinds - {"choice"}, default="choice")


def a_row_each(frame: pd.DataFrame, columns: tuple[str, ...]) -> pd.DataFrame:
    """A table with a row for each of its `regions`, and an empty one for an answer that has none."""
    held = frame["regions"].notna()
    spread = frame[held].explode("regions")
    parts = pd.DataFrame([part if isinstance(part, dict) else {} for part in spread["regions"]], spread.index)
    if len(parts.columns) and columns[0] not in parts:
        raise InputError(f"The regions are of another kind. Pass --kind {kind_in(cells.as_text(frame.regions))}.")
    spread = spread.assign(**{name: parts[name].array if name in parts else None for name in {*columns, *parts}})
    others = frame[~held].dropna(subset=columns[0]) if columns[0] in frame else frame.iloc[:0]
    return (pd.concat([others, spread]) if len(others) else spread).drop(columns="regions").reset_index(drop=True)


def _region(entry: Any) -> dict[str, Any] | None:
    if isinstance(entry, list | tuple) and len(entry) == 3 and isinstance(entry[0], int | float):
        entry = dict(zip(["start", "end", "label"], entry, strict=True))
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        if any(kind.draws and _is_own(entry, kind) for kind in KINDS.values()):
            return {**entry, "label": None if entry["label"] is None else str(entry["label"])}
        parts = _parts(entry)
        if isinstance(parts.get("points"), dict):
            parts |= _parts(parts.pop("points"))
        label = parts.get("label")
        label = next(iter(label), None) if isinstance(label, list | dict) else label
        return {**_geometry(parts), "label": None if label is None else str(label)}
    return None


def _is_own(entry: dict[str, Any], kind: Kind) -> bool:
    """Whether a region is as we write it, with the rotation, size or details that other tools' forms lack."""
    return {*kind.columns, "label"} <= entry.keys() <= {*getattr(kind, "parts", ()), "label"}


def _parts(entry: Any) -> dict[str, Any]:
    return {_SYNONYMS.get(spelling(name), spelling(name)): value for name, value in entry.items()}


def _geometry(parts: dict[str, Any]) -> dict[str, Any]:
    if "start" in parts:
        start = float(parts["start"])
        return {"start": start, "end": float(parts["end"]) if "end" in parts else start + float(parts["length"])}
    if "points" in parts and ("x" not in parts or parts.get("type") in ("polygon", "freehand")):
        points = [(_parts(p)["x"], _parts(p)["y"]) if isinstance(p, dict) else p for p in parts["points"]]
        return {"segmentation": [[float(x), float(y)] for x, y in points]}
    if parts.get("rotation"):
        raise ValueError("tools turn boxes about different points")
    x = float(parts["x"])
    y = float(parts["y"])
    if "x2" in parts:
        return {"x1": x, "y1": y, "x2": float(parts["x2"]), "y2": float(parts["y2"])}
    return {"x1": x, "y1": y, "x2": x + float(parts["width"]), "y2": y + float(parts["height"])}
