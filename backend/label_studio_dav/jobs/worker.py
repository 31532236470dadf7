"""What both kinds of worker do: they run passes, and keep a child process for the other jobs."""

import gc
import os
import sys
from functools import cache

from label_studio_dav.jobs import background
from label_studio_dav.pipeline.context import Context
from label_studio_dav.store.jobs import JobKey
from label_studio_dav.studio.client import load_sdk


@cache
def worker_context() -> Context:
    """This process's store and Label Studio, from its own environment: a job carries no token."""
    return Context()


def run(project: int) -> None:
    """One pass over a project."""
    background.run_safely(worker_context(), JobKey(project))


def prepare() -> None:
    """Make this process a worker: let the server go first for the processor, and load what the first job would."""
    if hasattr(os, "nice"):
        os.nice(5)
    sys.setswitchinterval(0.0005)  # or each query for a new vote would wait 5 ms for a fitting thread to yield
    background.watch(worker_context().store)
    load_sdk()
    gc.freeze()
    gc.set_threshold(100_000)  # a fit makes millions of objects, which each collection would walk
