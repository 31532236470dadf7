"""The server's one background thread. It turns hints into requests in the store, and wakes workers.

Label Studio holds an annotator until we answer, so a web request only leaves its hint in memory. A hint that dies
with the process is made up for by the next poll.
"""

import logging
import threading
from collections.abc import Iterator
from typing import Any

from label_studio_dav.errors import DavError
from label_studio_dav.jobs import Queue
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.state import State, digest
from label_studio_dav.reports.health import record_refusal

TICK_SECONDS = 0.1
SETUPS_IN_A_SAVE = 3
"""Saving the Model page calls `/setup` thrice in a row. That is the only sign of a refused value having been put back,
since the settings are then as they were. An annotator's calls look the same, but have webhooks between them."""

log = logging.getLogger(__name__)


class Scheduler:
    """Runs from `start` until `stop`. Equal hints within a tick are one, and a project's requests make one pass."""

    def __init__(self, context: Context, queue: Queue) -> None:
        self._store = context.store
        self._queue = queue
        self._hints: set[tuple[int | None, str, str]] = set()
        self._refusals: dict[int, tuple[str, str] | None] = {}  # a digest and a message, or None to forget them
        self._valid_in_a_row: dict[int, int] = {}  # by project, since a refusal or a webhook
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
        with self._lock:
            if project in self._valid_in_a_row:
                self._valid_in_a_row[project] = 0

    def retrain(self, project: int) -> None:
        """Read everything again, and refit."""
        self._hint(project, "everything")

    def saw_settings(self, project: int, extra_params: Any) -> None:
        """Label Studio sent valid extra parameters. They are read only if they are new."""
        self._hint(project, "settings", digest(extra_params))
        with self._lock:
            if project in self._valid_in_a_row:
                self._valid_in_a_row[project] += 1
                if self._valid_in_a_row[project] >= SETUPS_IN_A_SAVE:
                    del self._valid_in_a_row[project]
                    self._refusals[project] = None

    def refused_settings(self, project: int, extra_params: Any, message: str) -> None:
        """Label Studio sent invalid extra parameters."""
        with self._lock:
            self._refusals[project] = digest(extra_params), message
            self._valid_in_a_row[project] = 0

    def _hint(self, project: int | None, what: str, detail: str = "") -> None:
        with self._lock:
            self._hints.add((project, what, detail))

    def _run(self) -> None:
        trouble = None
        stopped = False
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
            hints = self._hints
            self._hints = set()
            refusals = self._refusals
            self._refusals = {}
        try:
            wishes = {wish for hint in hints for wish in self._wishes(*hint)}
            for project, refusal in refusals.items():
                wishes.update(self._store_refusal(project, refusal))
            if wishes:
                self._store.request(sorted(wishes))
        except Exception:
            with self._lock:  # for when the store is back
                self._hints |= hints
                self._refusals = refusals | self._refusals
            raise

    def _wishes(self, named: int | None, what: str, detail: str) -> Iterator[tuple[int, str]]:
        for project in self._store.projects() if named is None else [named]:
            stored = self._store.project(project)
            state = State.load(stored)
            if what == "settings":
                wanted = detail not in state.backend.seen_params or not state.connected
            else:
                wanted = state.connected or (stored.job().pending and not state.detached)
            if wanted:
                yield project, what

    def _store_refusal(self, project: int, refusal: tuple[str, str] | None) -> list[tuple[int, str]]:
        stored = self._store.project(project)
        state = State.load(stored)
        if refusal is None:
            record_refusal(stored, None)
        elif refusal[0] not in state.backend.seen_params:  # else they are the saved ones, and the pass says so
            record_refusal(stored, refusal[1])
            return [] if state.connected else [(project, "tasks")]  # which gets it a name, and into the list
        return []
