"""Regions made legible. They are drawn from the result items that Label Studio's editor would get for them.

A region that has no shape or stretch of text that we know is shown in its kind's own words.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from label_studio_dav.answers import brush
from label_studio_dav.answers.kind import ITEM, Answer, Item, field_value, first_key
from label_studio_dav.answers.regions import on_item
from label_studio_dav.studio.config import Question
from label_studio_dav.studio.titles import Titles
from label_studio_dav.web.console.content import MAX_CHARACTERS, Part

COLOURS = 6
_AROUND = 50
"""Characters that are shown on each side of a span in a list, and ten times as many in a text too long to show."""
_MASK_ROWS = 400
_RING = 1.5
"""The radius of the ring around a key point, in per cent of the image's width."""

Point = tuple[float, float]


class Shape(NamedTuple):
    """An SVG path in the pixels of an image of `width` by `height`, and its `bounds`: left, top, right and bottom."""

    path: str
    width: float
    height: float
    bounds: tuple[float, float, float, float]
    painted: bool = False

    @property
    def halo(self) -> str:
        """A path that runs around the shape at a distance, to point it out however small it is."""
        left, top, right, bottom = self.bounds
        gap = self.width / 70
        return f"M{left - gap:.1f} {top - gap:.1f}H{right + gap:.1f}V{bottom + gap:.1f}H{left - gap:.1f}z"

    def surrounds(self, other: Shape) -> bool:
        """Whether the other's middle is within its bounds."""
        left, top, right, bottom = self.bounds
        return left <= sum(other.bounds[::2]) / 2 <= right and top <= sum(other.bounds[1::2]) / 2 <= bottom

    @property
    def close_up(self) -> str:
        """A square view box that has the shape in its middle."""
        left, top, right, bottom = self.bounds
        side = max(1.6 * (right - left), 1.6 * (bottom - top), self.width / 40)
        return f"{(left + right - side) / 2:.1f} {(top + bottom - side) / 2:.1f} {side:.1f} {side:.1f}"


class Mark(NamedTuple):
    """One region: its `place` in the answer, its labels in words, and its `shape` or its `span` of the text.

    It has an `address` where the control draws on several images.
    """

    place: int
    caption: str
    colour: int
    shape: Shape | None = None
    span: tuple[int, int] | None = None
    start: float = 0
    item: int = 0
    address: str = ""
    end: float = 0


class Stretch(NamedTuple):
    """A piece of text, the marks that cover it, and those that end with it."""

    text: str
    marks: list[Mark]
    ending: list[Mark]


class Overlay(NamedTuple):
    """Marks in reading order, on the field `key`: the image at `address`, or the `text`, or neither."""

    key: str
    marks: list[Mark]
    address: str = ""
    text: str = ""

    def stretches(self) -> Iterator[Stretch]:
        """The text, cut at the ends of its spans."""
        starting: dict[int, list[Mark]] = {}
        ends = {mark.place: mark.span[1] for mark in self.marks if mark.span}
        for mark in self.marks:
            if mark.span:
                starting.setdefault(mark.span[0], []).append(mark)
        covering: list[Mark] = []
        for start, end in pairwise(sorted({0, len(self.text), *starting, *ends.values()})):
            covering = [mark for mark in covering if ends[mark.place] > start] + starting.get(start, [])
            piece = self.text[start:end]
            if len(self.text) > MAX_CHARACTERS and len(piece) > 30 * _AROUND:
                piece = f"{piece[: 10 * _AROUND]} … {piece[-10 * _AROUND :]}"
            yield Stretch(piece, covering, [mark for mark in covering if ends[mark.place] == end])

    def excerpt(self, span: tuple[int, int]) -> tuple[str, str, str]:
        """What comes before a span, the span, and what follows. Both its ends always show."""
        start, end = span
        before = self.text[max(start - _AROUND, 0) : start]
        own = self.text[start:end]
        after = self.text[end:][:_AROUND]
        if len(own) > 10 * _AROUND:
            own = f"{own[: 4 * _AROUND]} … {own[-4 * _AROUND :]}"
        if start > _AROUND:
            before = "…" + before.split(" ", 1)[-1]
        if end + _AROUND < len(self.text):
            after = after.rsplit(" ", 1)[0] + "…"
        return before, own, after


def overlay(
    question: Question, regions: Sequence[Answer], data: Mapping[str, Any], parts: list[Part], titles: Titles
) -> Overlay:
    """A picture of the regions."""
    target = question.control.target
    key = first_key(target.get("valuelist") or target.get("value", "")) or ""
    addresses = [part.address for part in parts if part.key == key and part.medium == "image"]
    text = field_value(data, key)
    marks = [_mark(question, place, region, data, titles) for place, region in enumerate(regions)]
    marks.sort(key=lambda mark: (mark.item, mark.start, mark.span or (), mark.caption))
    if question.control.by_item:
        shown = dict(enumerate(addresses))
        marks = [m._replace(address=shown[m.item]) if m.item in shown else m._replace(shape=None) for m in marks]
        return Overlay(key, marks)
    if addresses:
        return Overlay(key, list(_rivals_together(marks)), addresses[0])
    marks = [mark._replace(shape=None) for mark in marks]
    return Overlay(key, marks, text=text if isinstance(text, str) and any(mark.span for mark in marks) else "")


def _rivals_together(marks: list[Mark]) -> Iterator[Mark]:
    """Each mark, and right after it those whose middle lies within its bounds."""
    while marks:
        first, *rest = marks
        rivals = {mark.place for mark in rest if first.shape and mark.shape and first.shape.surrounds(mark.shape)}
        yield from (first, *(mark for mark in rest if mark.place in rivals))
        marks = [mark for mark in rest if mark.place not in rivals]


def _mark(question: Question, place: int, region: Answer, data: Mapping[str, Any], titles: Titles) -> Mark:
    control = question.control
    items = question.kind.write(control, [region], data)
    item: Item = next((item for item in items if item.get("from_name") == control.name), {"value": {}})
    value = item["value"]
    labels = [] if region["label"] is None else [region["label"]]
    colour = control.labels.index(labels[0]) % COLOURS if labels and labels[0] in control.labels else 0
    details = [each for each in items if each.get("from_name") in question.names[1:]]
    details = [each for each in details if not (control.labeller and each["from_name"] == control.labeller.name)]
    about = [each["value"].get("text" if each["type"] == "textarea" else each["type"]) for each in details]

    def caption(*parts: Any) -> str:
        words = [titles(word) for part in parts for word in (part if isinstance(part, list) else [part])]
        return ", ".join(" / ".join(word) if isinstance(word, list) else str(word) for word in words) or "no label"

    index = region.get(ITEM, 0)
    if draw := next((draw for keys, draw in _SHAPES if keys <= value.keys()), None):
        shape = draw(item)
        words = caption(labels, *about, *_links(question, region, data)) + on_item(region)
        return Mark(place, words, colour, shape, start=shape.bounds[0] + shape.bounds[2], item=index)
    if control.target.get("tag") == "text" and "text" in value and not control.by_item:
        words = caption(labels, *about, *_links(question, region, data))
        return Mark(place, words, colour, span=(value["start"], value["end"]), start=value["start"])
    rounded = {name: round(each, 2) if isinstance(each, float) else each for name, each in region.items()}
    words = titles.describe([{"text": value.get("text"), **rounded}])  # a mean has more decimals
    return Mark(
        place, caption(words, *about), colour, start=region.get("start", 0), item=index, end=region.get("end", 0)
    )


def _links(question: Question, region: Answer, data: Mapping[str, Any]) -> Iterator[str]:
    """Each of the region's links, with the text that it points to, or else the label and place."""
    for link in region.get("links", ()):
        (target, *_) = question.kind.write(question.control, [link["to"]], data)
        x, y = (target["value"].get("points") or [[target["value"].get(axis, 0) for axis in "xy"]])[0]
        words = target["value"].get("text") or f"{link['to']['label'] or 'region'} at {x:.0f}%, {y:.0f}%"
        yield f"{'/'.join(link['labels']) or 'link'} → {words[:60]}"


def _size(item: Item) -> tuple[int, int]:
    return item.get("original_width", 1000), item.get("original_height", 1000)


def _outline(item: Item, points: Sequence[Point]) -> Shape:
    """The shape through points that are in per cent of the image."""
    width, height = _size(item)
    xs = [x * width / 100 for x, _ in points]
    ys = [y * height / 100 for _, y in points]
    path = "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in zip(xs, ys, strict=True)) + "z"
    return Shape(path, width, height, (min(xs), min(ys), max(xs), max(ys)))


def _polygon(item: Item) -> Shape:
    return _outline(item, item["value"]["points"])


def _box(item: Item) -> Shape:
    """A box turns about its first corner, in pixels and not in per cent."""
    box = item["value"]
    width, height = _size(item)
    turn = math.radians(box.get("rotation") or 0)
    aspect = width / height
    sine = math.sin(turn)
    cosine = math.cos(turn)
    sides = [(0, 0), (box["width"], 0), (box["width"], box["height"]), (0, box["height"])]
    corners = [(box["x"] + w * cosine - h * sine / aspect, box["y"] + w * sine * aspect + h * cosine) for w, h in sides]
    return _outline(item, corners)


def _ellipse(item: Item) -> Shape:
    """An ellipse turns about its centre, in pixels and not in per cent."""
    value = item["value"]
    width, height = _size(item)
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    rim = value["radiusX"] * width * np.cos(angles) + 1j * value["radiusY"] * height * np.sin(angles)
    rim *= np.exp(1j * math.radians(value.get("rotation") or 0))
    return _outline(item, [(value["x"] + point.real / width, value["y"] + point.imag / height) for point in rim])


def _point(item: Item) -> Shape:
    """A small ring around it, which leaves the spot itself to be seen."""
    width, height = _size(item)
    return _ellipse(item | {"value": {**item["value"], "radiusX": _RING, "radiusY": _RING * width / height}})


def _mask(item: Item) -> Shape:
    """A strip for each run of pixels, on only every few rows of a large image."""
    width, height = _size(item)
    runs = brush.decode(item["value"]["rle"], width * height)
    step = math.ceil(height / _MASK_ROWS)
    strips = []
    for start, end in zip(runs[::2], runs[1::2], strict=True):
        for row in range(math.ceil(start // width / step) * step, (end - 1) // width + 1, step):
            strips.append((max(start - row * width, 0), row, min(end - row * width, width)))
    path = "".join(f"M{left} {row}H{right}v{step}H{left}z" for left, row, right in strips)
    lefts, rows, rights = zip(*strips or [(0, 0, 0)], strict=True)
    return Shape(path, width, height, (min(lefts), min(rows), max(rights), max(rows) + step), painted=True)


_SHAPES: tuple[tuple[set[str], Callable[[Item], Shape]], ...] = (
    ({"rle"}, _mask),
    ({"points"}, _polygon),
    ({"x", "y", "width", "height"}, _box),
    ({"radiusX"}, _ellipse),
    ({"x", "y"}, _point),
)
"""How to draw an item whose value has these keys."""
