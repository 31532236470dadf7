"""The child processes that keep a worker's passes safe from other jobs.

Background jobs share one child, which exists only while they keep coming. In the worker itself, a replay would keep
the next vote waiting, and an export that ran out of memory would take the consensus down with it. And any job that was
running when its process died is next run in a child of its own, so that only the one to blame dies again.
"""

import json
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

from label_studio_dav.errors import DavError, explain
from label_studio_dav.jobs.logs import start_logging
from label_studio_dav.jobs.runner import run_job
from label_studio_dav.pipeline.context import Context
from label_studio_dav.store import Store
from label_studio_dav.store.jobs import JobKey
from label_studio_dav.store.lease import hand_back_all

THREADS = 4
IDLE_SECONDS = 300
TICK_SECONDS = 0.2

log = logging.getLogger("label_studio_dav.jobs")


def run_safely(context: Context, key: JobKey, *, alone: bool = False) -> None:
    """Run a job, apart if it has crashed. If the store itself fails, the job stays due and is woken again."""
    try:
        if not alone and context.store.jobs.get(key).crashes:
            _run_child(json.dumps(key))
        else:
            run_job(context, key)
    except Exception as error:
        log.error("Project %s, %s: %s%s", key.project, key.name, *explain(error))
        time.sleep(5)


def watch(store: Store) -> None:
    """From now on, start the shared child whenever a background job waits and it is not running."""

    def keep() -> None:
        while True:
            time.sleep(2 * TICK_SECONDS)
            with suppress(DavError, OSError):  # passes report a store that fails
                if store.jobs.due(passes=False):
                    _run_child()

    threading.Thread(target=keep, name="background", daemon=True).start()


def end_process() -> NoReturn:
    """End at once, as a fit cannot be interrupted. The store has what remains of each job."""
    hand_back_all()
    os._exit(0)


def main() -> None:
    """Run the job that the command line names, or else all background jobs. It ends with its worker's end."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    start_logging()
    threading.Thread(target=_end_with_input, daemon=True).start()
    if sys.argv[1:]:
        run_safely(Context(), JobKey(*json.loads(sys.argv[1])), alone=True)
        return
    if hasattr(os, "nice"):
        os.nice(5)
    _run_until_idle(Context())


def _run_until_idle(context: Context) -> None:
    running: dict[JobKey, threading.Thread] = {}
    idle_until = 0.0  # with several workers, a child that comes too late for the job ends at once
    while True:
        running = {key: thread for key, thread in running.items() if thread.is_alive()}
        with suppress(DavError):  # passes report a store that fails
            waiting = [key for key in context.store.jobs.due(passes=False) if key not in running]
            for key in waiting[: THREADS - len(running)]:
                running[key] = threading.Thread(target=run_safely, args=(context, key), daemon=True)
                running[key].start()
        if running:
            idle_until = time.monotonic() + IDLE_SECONDS
        elif time.monotonic() > idle_until:
            return
        time.sleep(TICK_SECONDS)


def _run_child(*arguments: str) -> None:
    command = [sys.executable, "-P", "-m", "label_studio_dav.jobs.background", *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as child:
        if child.wait():
            log.warning("A job's process ended with code %s.", child.returncode)


def _end_with_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    end_process()


if __name__ == "__main__":
    main()
