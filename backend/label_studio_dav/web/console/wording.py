"""Numbers and times as the pages write them."""

import re
import time
from collections.abc import Callable
from typing import Any

from markupsafe import Markup, escape

from label_studio_dav.plurals import UNKNOWN, count, figure, lower_bound, percent
from label_studio_dav.settings import ProjectSettings

_SPANS = ((86_400, "day"), (3_600, "hour"), (60, "minute"))


def ago(moment: float | None) -> str:
    """How long ago, which needs no time zone."""
    if moment is None:
        return "never"
    seconds = time.time() - moment
    return next((f"{count(seconds // span, name)} ago" for span, name in _SPANS if seconds >= span), "just now")


def duration(seconds: float | None) -> str:
    """Such as `4.2 s` or `3 min`."""
    if seconds is None:
        return UNKNOWN
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"


def prose(text: str) -> Markup:
    """One of our messages, in which backticks mark code. All else in it stays text."""
    parts = text.split("`") if text.count("`") % 2 == 0 else [text]
    return Markup().join(Markup("<code>%s</code>") % part if n % 2 else escape(part) for n, part in enumerate(parts))


def titled(message: str) -> str:
    """A message about settings, with each one called what the form calls it. Quoted values stay as they are."""

    def title(word: re.Match[str]) -> str:
        field = ProjectSettings.model_fields.get(word[0])
        return f"“{field.title}”" if field else word[0]

    return re.sub(r"""(?<!\w)'[^']*'|"[^"]*"|`[^`]*`|\w+""", title, message)


FILTERS: dict[str, Callable[..., Any]] = {
    "amount": count,
    "percent": percent,
    "lower_bound": lower_bound,
    "figure": figure,
    "ago": ago,
    "duration": duration,
    "prose": prose,
}
