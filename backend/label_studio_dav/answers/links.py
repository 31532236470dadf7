"""Relations between the regions of one control.

A region's `links` each have the region that they point `to`, by its place and label, and their own `labels`. So they
stay true when regions are sorted, dropped or taken from several answers. A relation in both directions is two links.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from label_studio_dav.answers.kind import ITEM, RELATION, Item, Region

Link = dict[str, Any]


class Placing(Protocol):
    """What links need of a kind of regions."""

    @property
    def columns(self) -> tuple[str, ...]: ...

    def alike(self, first: list[Region], second: list[Region]) -> np.ndarray: ...

    def order(self, region: Region) -> tuple[Any, ...]: ...


def attach(kind: Placing, region: Region, target: Region, labels: Sequence[str]) -> None:
    """Give the region a link to the target, or further labels on the one that it has."""
    to = {name: target[name] for name in (*kind.columns, "rotation", "radius", ITEM, "label") if name in target}
    links = region.setdefault("links", [])
    known = [label for link in links if link["to"] == to for label in link["labels"]]
    links[:] = [link for link in links if link["to"] != to] + [{"to": to, "labels": sorted({*known, *labels})}]
    links.sort(key=lambda link: kind.order(link["to"]))


def resolved(kind: Placing, regions: list[Region]) -> Iterator[tuple[int, int | None, list[str]]]:
    """Each link's source and target, as places in `regions`, and its labels. The target is None if it is not there."""
    for source, region in enumerate(regions):
        for link in region.get("links") or ():
            yield source, _target(kind, regions, link["to"]), sorted(link.get("labels") or ())


def same_links(kind: Placing, first: Region, second: Region) -> bool:
    """Whether two regions have links of the same labels to regions that lie close enough."""
    ours = first.get("links", [])
    theirs = second.get("links", [])
    return len(ours) == len(theirs) and all(
        _target(kind, [other["to"] for other in theirs if other["labels"] == link["labels"]], link["to"]) is not None
        for link in ours
    )


def read_relations(kind: Placing, items: list[Item], regions: dict[Any, Region]) -> None:
    """Attach the relations among `items` that join two of the regions, which are given by their ids."""
    for item in items:
        if item["type"] == RELATION and item["from_id"] in regions and item["to_id"] in regions:
            labels = [str(label) for label in item.get("labels") or ()]
            start = regions[item["from_id"]]
            end = regions[item["to_id"]]
            if item.get("direction") != "left":
                attach(kind, start, end, labels)
            if item.get("direction") in ("left", "bi"):
                attach(kind, end, start, labels)


def write_relations(kind: Placing, regions: list[Region], ids: list[Any]) -> Iterator[Item]:
    """The items for the regions' links, given each region's id."""
    links = {(ids[start], ids[end]): labels for start, end, labels in resolved(kind, regions) if end is not None}
    for (start, end), labels in links.items():
        mutual = start != end and links.get((end, start)) == labels
        if not (mutual and end < start):
            direction = "bi" if mutual else "right"
            yield {"type": RELATION, "from_id": start, "to_id": end, "direction": direction, "labels": labels}


def _target(kind: Placing, regions: list[Region], to: Region) -> int | None:
    """The region that lies just where `to` does, or else one that is close enough."""
    fitting = [
        place
        for place, region in enumerate(regions)
        if region.get(ITEM) == to.get(ITEM) and region["label"] == to.get("label", region["label"])
    ]
    for place in fitting:
        if all(regions[place][name] == to[name] for name in kind.columns if name != "label"):
            return place
    near = np.flatnonzero(kind.alike([to], [regions[place] for place in fitting])[0]).tolist() if fitting else []
    return fitting[near[0]] if near else None
