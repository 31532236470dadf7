"""Labelled stretches of a web page: `HyperTextLabels`, or `Labels` on `HyperText`."""

from collections.abc import Mapping
from typing import Any

from label_studio_dav.answers.kind import Control, Item, Region
from label_studio_dav.answers.spans import Spans, offsets
from label_studio_dav.errors import InputError

_NO_NODE = "/none[1]"
"""Given a path that leads nowhere, the editor goes by the offsets."""


class HtmlSpans(Spans):
    """`start` and `end` count characters of the whole page, as the editor's `globalOffsets` do.

    The XPath and the offset within it of each end, and the `text`, go with the boundaries that win.
    """

    name = "html_spans"
    geometry = ("start", "end", "start_path", "start_offset", "end_path", "end_offset", "text")

    def handles(self, control: Control) -> bool:
        return control.tag in ("hypertextlabels", "labels") and control.target.get("tag") == "hypertext"

    def place(self, control: Control, item: Item) -> Region | None:
        value = item["value"]
        if "globalOffsets" not in value:
            raise InputError("a span of HTML without `globalOffsets`, which saving it in the editor adds")
        if not (region := offsets(value["globalOffsets"])):
            return None
        for end in "start", "end":
            region |= {f"{end}_path": str(value[end]), f"{end}_offset": int(value[f"{end}Offset"])}
        return region | quoted(value)

    def draw(self, control: Control, region: Region, data: Mapping[str, Any]) -> Item:
        value = {"globalOffsets": offsets(region), **quoted(region)}
        for end in "start", "end":
            value |= {end: region.get(f"{end}_path", _NO_NODE), f"{end}Offset": region.get(f"{end}_offset", 0)}
        return control.item(value)


def quoted(value: Mapping[str, Any]) -> dict[str, Any]:
    """The `text` of a span, if the editor saved it."""
    return {"text": value["text"]} if isinstance(value.get("text"), str) and value["text"] else {}
