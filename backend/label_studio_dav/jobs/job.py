"""The one job, as both kinds of worker run it."""

import gc
import logging
import os
import sys
import time
from functools import cache
from importlib import import_module

from label_studio_dav.jobs import errands
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.cycle import explain, run_project
from label_studio_dav.studio.client import load_sdk

log = logging.getLogger(__name__)


@cache
def worker_context() -> Context:
    """This process's store and Label Studio, from its own environment: a job carries no token."""
    return Context()


def run(project: int) -> None:
    """One pass over a project. If the store itself fails, the project stays due and is woken again."""
    try:
        run_project(worker_context(), project)
    except Exception as error:
        log.error("Project %s: %s%s", project, *explain(error))
        time.sleep(1)


def prepare() -> None:
    """Make this process a worker: let the server go first for the processor, and load what the first job would."""
    if hasattr(os, "nice"):
        os.nice(5)
    sys.setswitchinterval(0.0005)  # or each query for a new vote would wait 5 ms for a fitting thread to yield
    errands.watch(worker_context().store)
    load_sdk()
    import_module("label_studio_dav.answers.choice_fit")
    gc.freeze()
    gc.set_threshold(100_000)  # a fit makes millions of objects, which each collection would walk
