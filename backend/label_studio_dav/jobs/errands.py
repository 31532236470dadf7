"""Each worker's child process for errands, which exists only while the console keeps asking for some.

In the worker itself, a replay would keep the next vote waiting, and an export that ran out of memory would take the
consensus down with it.
"""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
import uuid
from contextlib import suppress

from label_studio_dav.errors import DavError
from label_studio_dav.jobs.logs import start_logging
from label_studio_dav.pipeline.context import LEASE_SECONDS, Context
from label_studio_dav.store import Store

THREADS = 4
IDLE_SECONDS = 300
TICK_SECONDS = 0.2

log = logging.getLogger(__name__)


def watch(store: Store) -> None:
    """From now on, start the child whenever an errand waits and it is not running."""

    def keep() -> None:
        while True:
            time.sleep(2 * TICK_SECONDS)
            with suppress(DavError, OSError):  # passes report a store that fails
                if store.errands.any_due():
                    with subprocess.Popen([sys.executable, "-P", "-m", __name__], stdin=subprocess.PIPE) as child:
                        child.wait()

    threading.Thread(target=keep, name="errands", daemon=True).start()


def main() -> None:
    """Run errands until none has come for a while, or standard input ends, as it does with the worker."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(5)
    start_logging()
    threading.Thread(target=_end_with_input, daemon=True).start()
    from label_studio_dav.jobs.background import run_errand

    context, owner = Context(), uuid.uuid4().hex
    errands = context.store.errands
    running: list[threading.Thread] = []
    busy_at = renewed_at = 0.0  # with several workers, a child that comes too late for the errand ends at once
    while True:
        while len(running) < THREADS and errands.any_due() and (errand := errands.take(owner, LEASE_SECONDS)):
            running.append(threading.Thread(target=run_errand, args=(context, errand, owner), daemon=True))
            running[-1].start()
        now = time.time()
        if running:
            busy_at = now
            if now - renewed_at > LEASE_SECONDS / 5:
                errands.renew(owner, LEASE_SECONDS)
                renewed_at = now
        elif now - busy_at > IDLE_SECONDS:
            return
        time.sleep(TICK_SECONDS)
        running = [thread for thread in running if thread.is_alive()]


def _end_with_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)  # the leases run out, and another worker takes the errands up


if __name__ == "__main__":
    main()
