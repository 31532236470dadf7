"""A replay as an SVG chart that needs no script, style sheet or colour vision."""

import math
from html import escape

from label_studio_dav.studies.replay import Point, Replay

_WIDTH = 640
_HEIGHT = 400
_LEFT = 68
_RIGHT = 620
_TOP = 52
_BOTTOM = 344
_LEGEND = 56, 232, 446
_INK = "#1f2430"
_GRID = "#d9dde3"
_MARKS = {"circle": "m-4,0a4,4 0 1,0 8,0a4,4 0 1,0 -8,0", "square": "m-4,-4h8v8h-8z", "triangle": "m0,-7l6.5,12h-13z"}


def replay_chart(replay: Replay) -> str:
    """One `<svg>` element, to save as a file or to place in a page."""
    series = [
        ("By priority (ours)", replay.ours, "#0b5cad", "none", "circle"),
        ("Fixed overlap, majority", replay.fixed, "#555c68", "6 4", "square"),
        *([("Stop when two agree", (replay.two_agree,), "#b3490b", None, "triangle")] if replay.two_agree else []),
    ]
    every = [point for _, point in replay.rows()]
    # Before each task has a label our curve can start near zero, which would flatten all that matters.
    floor = min(replay.ours[-1].accuracy, *(point.accuracy for point in replay.fixed)) - 0.15
    heights = [point.accuracy for point in every if point.accuracy >= floor]
    ys = _ticks(max(min(heights) - 0.005, 0), min(max(heights) + 0.005, 1))
    xs = _ticks(0, max(point.votes for point in every) / replay.tasks)

    def place(point: Point) -> str:
        x = _scale(point.votes / replay.tasks, xs, _LEFT, _RIGHT)
        y = _scale(point.accuracy, ys, _BOTTOM, _TOP)
        return f"{x:.1f},{y:.1f}"

    parts = _axes(xs, ys, replay.measure)
    for key, (name, points, colour, dashes, mark) in zip(_LEGEND, series, strict=False):
        shown = [point for point in points if point.accuracy >= floor]
        if dashes:
            line = f"M{key},22h30M" + "L".join(map(place, shown))
            parts.append(
                f'<path d="{line}" fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"/>'
            )
        parts += [f'<path d="M{key + 15},22{_MARKS[mark]}" fill="{colour}"/>', _text(key + 36, 26, name, "start")]
        for point in shown:
            tip = escape(f"{name}: {point.accuracy:.1%} with {point.votes:,} votes")
            parts.append(f'<path d="M{place(point)}{_MARKS[mark]}" fill="{colour}"><title>{tip}</title></path>')
    title = escape(f"{replay.measure} against votes spent")
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
        f'font-family="system-ui, sans-serif" font-size="13" fill="{_INK}">'
        f"<title>{title}</title><desc>{escape(' '.join([replay.summary, *replay.notes]))}</desc>"
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="#fff"/>{"".join(parts)}</svg>'
    )


def _axes(xs: list[float], ys: list[float], measure: str) -> list[str]:
    parts = []
    for tick in ys:
        y = _scale(tick, ys, _BOTTOM, _TOP)
        parts.append(f'<path d="M{_LEFT},{y:.1f}H{_RIGHT}" stroke="{_GRID}"/>')
        parts.append(_text(_LEFT - 8, y + 4, f"{100 * tick:g}%", "end"))
    for tick in xs:
        x = _scale(tick, xs, _LEFT, _RIGHT)
        parts += [f'<path d="M{x:.1f},{_BOTTOM}v5" stroke="{_INK}"/>', _text(x, _BOTTOM + 20, f"{tick:g}")]
    return [
        *parts,
        f'<path d="M{_LEFT},{_BOTTOM}H{_RIGHT}" stroke="{_INK}"/>',
        _text((_LEFT + _RIGHT) / 2, _HEIGHT - 12, "Votes a task"),
        f'<g transform="rotate(-90)">{_text(-(_TOP + _BOTTOM) / 2, 16, measure)}</g>',
    ]


def _text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def _scale(value: float, ticks: list[float], start: float, end: float) -> float:
    return start + (end - start) * (value - ticks[0]) / (ticks[-1] - ticks[0])


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers that span the range."""
    step = next(step for step in (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1) if (high - low) / step <= 7)
    first = math.floor(low / step + 1e-9)
    last = math.ceil(high / step - 1e-9)
    return [round(count * step, 2) for count in range(first, last + 1)]
