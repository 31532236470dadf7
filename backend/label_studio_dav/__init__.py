"""Consensus labels from annotators' votes and a model of the content. Start with `aggregate`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from label_studio_dav.errors import DavError, InputError

if TYPE_CHECKING:
    from label_studio_dav.aggregation import aggregate
    from label_studio_dav.certification import certify
    from label_studio_dav.models.tables import ask_llm
    from label_studio_dav.studies.classes import class_report
    from label_studio_dav.studies.compare import compare
    from label_studio_dav.studies.replay import replay
    from label_studio_dav.studies.simulate import simulate

__all__ = ["DavError", "InputError", "aggregate", "ask_llm", "certify", "class_report", "compare", "replay", "simulate"]

_MODULES = {
    "aggregate": "aggregation",
    "ask_llm": "models.tables",
    "certify": "certification",
    "class_report": "studies.classes",
    "compare": "studies.compare",
    "replay": "studies.replay",
    "simulate": "studies.simulate",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line starts without pandas and SciPy.
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
