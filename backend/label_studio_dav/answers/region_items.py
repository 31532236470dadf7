"""Between a control's result items and its regions, for every kind of shape.

The editor gives a region one item from the control that drew it and one from each control that says something about
it. They share an id, and each repeats the geometry.
"""

import json
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import Any, Protocol

from label_studio_dav.answers.kind import ITEM, RELATION, Control, Item, Region, item_index
from label_studio_dav.answers.links import Placing, read_relations, write_relations
from label_studio_dav.errors import InputError, UnknownLabel

MAX_DRAWN = 2_500
"""Regions, and relations, in one annotation."""


class Drawing(Placing, Protocol):
    """What this needs of a kind of regions."""

    def place(self, control: Control, item: Item) -> Region | None: ...

    def draw(self, control: Control, region: Region, data: Mapping[str, Any]) -> Item: ...


def read_regions(kind: Drawing, control: Control, items: list[Item], data: Mapping[str, Any]) -> list[Region]:
    """One region for each label of each shape."""

    @cache
    def offered(index: int | None) -> set[str]:
        return {path[-1] for path in control.at(index).offered(data)}

    about: dict[Any, dict[str, Any]] = defaultdict(dict)
    for item in items:
        is_about = item["type"] != RELATION and item["from_name"] != control.name
        if is_about and (value := item["value"].get(_key(item["type"]))) not in (None, []):
            about[item.get("id")][item["from_name"]] = value
    regions: list[Region] = []
    by_id = {}
    for item in items:
        if item.get("from_name") != control.name or not (region := kind.place(control, item)):
            continue
        details = dict(about.get(item.get("id", ""), {}))
        if control.labeller:
            labels = details.pop(control.labeller.name, [])
        else:
            labels = item["value"][control.tag] if control.tag.endswith("labels") else []
        if control.by_item:
            region[ITEM] = item_index(item)
        if details:
            region["details"] = details
        if strange := [label for label in labels if label not in offered(region.get(ITEM))]:
            raise UnknownLabel(str(strange[0]))
        labelled = [{**region, "label": label} for label in sorted(labels) or [None]]
        by_id[item.get("id")] = labelled[0]
        regions += labelled
    if len(regions) > MAX_DRAWN:
        raise InputError(f"more than {MAX_DRAWN:,} regions")
    if sum(item["type"] == RELATION for item in items) > MAX_DRAWN:
        raise InputError(f"more than {MAX_DRAWN:,} relations")
    read_relations(kind, items, by_id)
    return sorted(regions, key=kind.order)


def write_regions(kind: Drawing, control: Control, regions: list[Region], data: Mapping[str, Any]) -> list[Item]:
    """The items, with numbers for ids. Where a shape may have several labels, regions in one place are one shape."""
    several = (control.labeller or control).attributes.get("choice") == "multiple"
    shapes: dict[Any, tuple[Item, list[Region]]] = {}
    ids = []
    for number, region in enumerate(regions):
        item = kind.draw(control.at(region.get(ITEM)), region, data)
        if control.by_item:
            item[ITEM] = int(region.get(ITEM, 0))
        shape, same = shapes.setdefault(json.dumps(item) if several else number, ({**item, "id": number}, []))
        same.append(region)
        ids.append(shape["id"])
    items = [item for shape, same in shapes.values() for item in _shape_items(control, shape, same)]
    return [*items, *write_relations(kind, regions, ids)] if control.linked else items


def _shape_items(control: Control, shape: Item, regions: list[Region]) -> list[Item]:
    labels = [region["label"] for region in regions if region["label"] is not None]
    values = dict(regions[0].get("details", {}))
    own = {control.tag: labels} if control.tag.endswith("labels") else {}
    if control.labeller and labels:
        values[control.labeller.name] = labels
    return [shape | {"value": shape["value"] | own}] + [
        shape | detail.item({**shape["value"], _key(detail.tag): values[detail.name]})
        for detail in control.details
        if values.get(detail.name) is not None
    ]


def _key(tag: str) -> str:
    """Under which name an item's `value` holds its control's answer."""
    return "text" if tag == "textarea" else tag


def image_size(item: Item) -> Region:
    """The size of the image that an item was drawn on, where it says."""
    width = item.get("original_width")
    height = item.get("original_height")
    return {"image_width": int(width), "image_height": int(height)} if width and height else {}


def on_image(control: Control, region: Region, value: dict[str, Any]) -> Item:
    """A result item on an image."""
    if "image_width" not in region:
        return control.item(value)
    size = {"original_width": int(region["image_width"]), "original_height": int(region["image_height"])}
    return control.item(value, **size, image_rotation=0)


def draws_on_image(control: Control, *shapes: str) -> bool:
    """Whether the control draws one of these shapes, with labels of its own or without."""
    return control.target.get("tag") == "image" and control.tag.removesuffix("labels") in shapes
