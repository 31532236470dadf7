"""The server's one background thread. It turns hints into requests in the store, and wakes workers.

Label Studio holds an annotator until we answer, so a web request only leaves its hint in memory. A hint that dies
with the process is made up for by the next poll.
"""

import logging
import threading
from typing import Any

from label_studio_dav.errors import DavError
from label_studio_dav.jobs import Queue
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.state import State, digest
from label_studio_dav.reports.status import record_refusal

TICK_SECONDS = 0.1

log = logging.getLogger(__name__)


class Scheduler:
    """Runs from `start` until `stop`. Equal hints within a tick are one, and a project's requests make one pass."""

    def __init__(self, context: Context, queue: Queue) -> None:
        self._store, self._queue = context.store, queue
        self._hints: set[tuple[int | None, str, str]] = set()
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="scheduler", daemon=True)

    def start(self) -> None:
        """Start the thread."""
        self._thread.start()

    def stop(self) -> None:
        """Store the last hints, and stop the thread and the queue."""
        self._stopped.set()
        self._thread.join()
        self._queue.close()

    def changed(self, project: int | None) -> None:
        """Something has changed in a project, or in one that we cannot name."""
        self._hint(project, "tasks")

    def retrain(self, project: int) -> None:
        """Read everything again, and refit."""
        self._hint(project, "everything")

    def saw_settings(self, project: int, extra_params: Any) -> None:
        """Label Studio sent valid extra parameters. They are read only if they are new, as reading sends them again."""
        self._hint(project, "settings", digest(extra_params))

    def refused_settings(self, project: int, message: str) -> None:
        """Label Studio sent invalid extra parameters."""
        self._hint(project, "refused", message)

    def _hint(self, project: int | None, what: str, detail: str = "") -> None:
        with self._lock:
            self._hints.add((project, what, detail))

    def _run(self) -> None:
        trouble, stopped = None, False
        while not stopped:
            stopped = self._stopped.wait(1 if trouble else TICK_SECONDS)
            try:
                self._store_hints()
                due = {} if stopped else self._store.jobs.due(passes=True)
                self._queue.wake({key.project: asked for key, asked in due.items()})
                trouble = None
            except Exception as error:
                if str(error) != trouble:
                    log.error("%s", error, exc_info=not isinstance(error, DavError))
                trouble = str(error)

    def _store_hints(self) -> None:
        with self._lock:
            hints, self._hints = self._hints, set()
        wishes = set()
        for named, what, detail in hints:
            for project in self._store.projects() if named is None else [named]:
                stored = self._store.project(project)
                state = State.load(stored)
                if what == "refused":
                    record_refusal(stored, detail)
                elif (
                    detail not in state.backend.seen_params
                    if what == "settings"
                    else state.connected or stored.job().running
                ):
                    wishes.add((project, what))
        if wishes:
            self._store.request(sorted(wishes))
