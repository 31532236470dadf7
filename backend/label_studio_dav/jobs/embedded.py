"""The worker for one machine: a child process that reads the due projects from its standard input.

A fit in the server's own process would hold up annotators. The child ends when its input does, so it cannot outlive
a server that was killed.
"""

import json
import logging
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress

from label_studio_dav.jobs import next_jobs
from label_studio_dav.jobs.logs import start_logging

THREADS = 4
"""Projects worked on at once, so that a small one does not wait for a large one's fit."""
GRACE_SECONDS = 5
RESTART_SECONDS = 2.0
"""The least time from one start of the child to the next. It doubles for as long as each dies young."""
LONGEST_RESTART_SECONDS = 60.0

log = logging.getLogger(__name__)


class EmbeddedQueue:
    """Starts the child, and starts it again if it dies."""

    def __init__(self) -> None:
        self._pause = RESTART_SECONDS
        self._start()

    def wake(self, due: Mapping[int, bool]) -> None:
        if self._child.poll() is not None and (age := time.monotonic() - self._started_at) > self._pause:
            is_young = age < LONGEST_RESTART_SECONDS + 1
            self._pause = min(2 * self._pause, LONGEST_RESTART_SECONDS) if is_young else RESTART_SECONDS
            log.warning("The worker process ended with code %s. Starting another.", self._child.returncode)
            self._input.close()
            self._start()
        if due:
            with suppress(OSError):  # the next call finds that it has died
                self._input.write(json.dumps(list(due.items())).encode() + b"\n")

    def close(self) -> None:
        self._input.close()
        try:
            self._child.wait(GRACE_SECONDS + 2)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()

    def _start(self) -> None:
        command = [sys.executable, "-P", "-m", __name__]
        self._child = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0)
        assert self._child.stdin is not None
        self._input = self._child.stdin
        self._started_at = time.monotonic()


def main() -> None:
    """Run passes for the projects named on standard input, one at a time for each."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server takes Ctrl-C, and closes our input
    start_logging()
    from label_studio_dav.jobs import background, worker

    worker.prepare()
    pool = ThreadPoolExecutor(THREADS)
    passes: dict[int, Future[None]] = {}
    for line in sys.stdin:
        passes = {project: future for project, future in passes.items() if not future.done()}
        running = {project for project, future in passes.items() if future.running()}
        due = {project: asked for project, asked in json.loads(line) if project not in running}
        for project in next_jobs(due, passes):
            passes[project] = pool.submit(worker.run, project)
    pool.shutdown(wait=False, cancel_futures=True)
    wait([future for future in passes.values() if not future.cancelled()], GRACE_SECONDS)
    background.end_process()


if __name__ == "__main__":
    main()
