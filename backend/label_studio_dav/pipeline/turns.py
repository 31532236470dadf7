"""Cut background work into slices, between which new votes are served."""

import time
from collections.abc import Iterator

from label_studio_dav.pipeline.context import SLICE_SECONDS, Run

SHORTEST_SLICE = 0.3
"""A slice goes on for this long even if a vote waits, so that a busy team does not stall the rest."""


def turns(run: Run) -> Iterator[None]:
    """Yield once for each step of work that fits in a slice."""
    started = time.monotonic()
    while (spent := time.monotonic() - started) < SHORTEST_SLICE or (
        spent < SLICE_SECONDS and not run.stored.requests()
    ):
        yield
