"""Consensus labels from annotators' votes and a model of the content. Start with `aggregate`."""

from typing import TYPE_CHECKING, Any

from label_studio_dav.errors import DavError, InputError

if TYPE_CHECKING:
    from label_studio_dav.aggregation import aggregate

__all__ = ["DavError", "InputError", "aggregate"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line starts without pandas and SciPy.
    if name == "aggregate":
        from label_studio_dav.aggregation import aggregate

        return aggregate
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
