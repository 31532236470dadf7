"""Regions made legible. They are drawn from the result items that Label Studio's editor would get for the answer."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from label_studio_dav.answers import brush
from label_studio_dav.answers.kind import Answer, Item, field_value
from label_studio_dav.studio.config import Question
from label_studio_dav.web.console.content import MAX_CHARACTERS, Part

COLOURS = 6
_AROUND = 120
"""Characters of a long text that are shown on each side of a span."""
_MASK_ROWS = 400


class Shape(NamedTuple):
    """An SVG path in a box of `width` by `height` that is stretched over the image, with its label at x, y per cent."""

    path: str
    width: float
    height: float
    x: float
    y: float
    painted: bool = False


class Stretch(NamedTuple):
    """A piece of text, the colour of a span that covers it, and the labels of the spans that end with it."""

    text: str
    colour: int | None
    labels: list[str]


class Overlay(NamedTuple):
    """Shapes over the image at `address`, each with its label and colour; or stretches of a text."""

    address: str = ""
    shapes: tuple[tuple[Shape, str, int], ...] = ()
    stretches: tuple[Stretch, ...] = ()


def overlay(question: Question, answer: Answer, data: Mapping[str, Any], parts: list[Part]) -> Overlay | None:
    """A picture of the answer, where words would not do."""
    if not question.kind.draws:
        return None
    control = question.control
    key = control.target.get("value", "").removeprefix("$")
    items = question.kind.write(control, answer, data)
    regions = [(item, *_caption(question, item, items)) for item in items if item["from_name"] == control.name]
    if address := next((part.address for part in parts if part.key == key and part.medium == "image"), None):
        return Overlay(address, tuple((_shape(item), caption, colour) for item, caption, colour in regions))
    text = field_value(data, key)
    if regions and isinstance(text, str) and all("text" in item["value"] for item, _, _ in regions):
        spans = [(item["value"]["start"], item["value"]["end"], caption, colour) for item, caption, colour in regions]
        return Overlay(stretches=tuple(_stretches(text, spans)))
    return None


def _caption(question: Question, region: Item, items: list[Item]) -> tuple[str, int]:
    """The region's labels with the answers about it, and the colour of its first label."""
    control = question.control
    labels = region["value"][control.tag]
    about = [
        item["value"].get("text" if item["type"] == "textarea" else item["type"])
        for item in items
        if item.get("id") == region.get("id") and item["from_name"] != control.name
    ]
    words = [str(word) for each in (labels, *about) for word in (each if isinstance(each, list) else [each])]
    known = labels and labels[0] in control.labels
    return ", ".join(words)[:80], control.labels.index(labels[0]) % COLOURS if known else 0


def _shape(item: Item) -> Shape:
    value = item["value"]
    width, height = item.get("original_width", 1), item.get("original_height", 1)
    if "rle" in value:
        return _mask(brush.decode(value["rle"], width * height), width, height)
    points = value.get("points") or _corners(value, width / height)
    x, y = min(points, key=lambda point: (point[1], point[0]))
    return Shape("M" + "L".join(f"{x:.2f} {y:.2f}" for x, y in points) + "z", 100, 100, x, y)


def _corners(box: dict[str, float], aspect: float) -> list[tuple[float, float]]:
    """A box turns about its first corner, in pixels and not in per cent."""
    turn = math.radians(box.get("rotation") or 0)
    sine, cosine = math.sin(turn), math.cos(turn)
    sides = [(0, 0), (box["width"], 0), (box["width"], box["height"]), (0, box["height"])]
    return [(box["x"] + w * cosine - h * sine / aspect, box["y"] + w * sine * aspect + h * cosine) for w, h in sides]


def _mask(runs: list[int], width: int, height: int) -> Shape:
    """A strip for each run of pixels, on only every few rows of a large image."""
    step, strips = math.ceil(height / _MASK_ROWS), []
    for start, end in zip(runs[::2], runs[1::2], strict=True):
        for row in range(math.ceil(start // width / step) * step, (end - 1) // width + 1, step):
            left, right = max(start - row * width, 0), min(end - row * width, width)
            strips.append(f"M{left} {row}H{right}v{step}H{left}z")
    y, x = divmod(runs[0] if runs else 0, width)
    return Shape("".join(strips), width, height, 100 * x / width, 100 * y / height, painted=True)


def _stretches(text: str, spans: list[tuple[int, int, str, int]]) -> Iterator[Stretch]:
    starting: dict[int, list[tuple[int, int, str, int]]] = {}
    for span in spans:
        starting.setdefault(span[0], []).append(span)
    covering: list[tuple[int, int, str, int]] = []
    for start, end in pairwise(sorted({0, len(text), *(edge for span in spans for edge in span[:2])})):
        covering = [span for span in covering if span[1] > start] + starting.get(start, [])
        piece = text[start:end][:MAX_CHARACTERS] if covering else text[start:end]
        if not covering and len(piece) > 2 * _AROUND:
            piece = f"{piece[:_AROUND]} … {piece[-_AROUND:]}"
        yield Stretch(piece, covering[-1][3] if covering else None, [span[2] for span in covering if span[1] == end])
