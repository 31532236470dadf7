"""The delivery report as a file: JSON, or one page that loads nothing and runs nothing."""

import json
from collections.abc import Callable
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from label_studio_dav.consensus.metrics.certificate import LEAST_SAMPLE
from label_studio_dav.plurals import count, figure, lower_bound, percent
from label_studio_dav.settings import ProjectSettings

LISTED_CLASSES = 60
"""The page lists the commonest classes of a control, and the JSON has them all."""

_ALWAYS_LISTED = ("method", "alpha0", "target_accuracy", "budget", "prefill", "blind_share")


def as_json(report: dict[str, Any]) -> str:
    """The report for programs."""
    return json.dumps(report, indent=2, ensure_ascii=False) + "\n"


def as_html(report: dict[str, Any]) -> str:
    """The report for people."""
    fields = ProjectSettings.model_fields
    settings = [
        (fields[name].title, name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for name, value in report["settings"].items()
        if name in fields and (name in _ALWAYS_LISTED or value != fields[name].default)
    ]
    limits = {"least_sample": LEAST_SAMPLE, "listed_classes": LISTED_CLASSES}
    return _template().render(report | limits, settings=settings)


REPORT_FORMATS: dict[str, Callable[[dict[str, Any]], str]] = {"html": as_html, "json": as_json}


@cache
def _template() -> Template:
    loader = PackageLoader(__package__)
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters.update(amount=count, figure=figure, percent=percent, lower_bound=lower_bound)
    return pages.get_template("delivery.html")
