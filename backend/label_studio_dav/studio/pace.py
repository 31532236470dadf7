"""Leave Label Studio to the people who work in it.

Its built-in server is one Python process, and SQLite has one lock for all projects, so whatever we ask of it slows
everybody down. Work that can wait is therefore done in short calls, one at a time, with a rest after each.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

QUIET_SECONDS = 10.0
"""For how long no project may have gained a task or an annotation, for Label Studio to count as quiet."""
BROWSER_SECONDS = 60.0
"""For how long no other member's browser may have saved anything, not even a draft."""
LOOK_SECONDS = 2.0
LONGEST_REST = 1.0


class Use(NamedTuple):
    """Counts that move when anybody works in any project, and the seconds since a browser last saved something."""

    counts: object
    browsers_idle: float


class Pace:
    """The pace of one process's background calls to one Label Studio, whose use `look` reports."""

    def __init__(self, look: Callable[[], Use]) -> None:
        self._look = look
        self._lock = threading.Lock()
        self._use: Use | None = None
        self._look_at = self._changed_at = self._free_at = 0.0

    def is_quiet(self) -> bool:
        """Whether nobody seems to be working. They may start at any moment, so no call may hold the lock for long."""
        if self._use is None or time.monotonic() >= self._look_at:
            started = time.monotonic()
            use = self._look()
            if self._use is None or use.counts != self._use.counts:
                self._changed_at = started
            self._use = use
            self._look_at = started + max(LOOK_SECONDS, 20 * (time.monotonic() - started))
        return time.monotonic() - self._changed_at >= QUIET_SECONDS and self._use.browsers_idle >= BROWSER_SECONDS

    def call_seconds(self) -> float:
        """How long a call should take, where we can choose."""
        return 0.4 if self.is_quiet() else 0.3

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait until the rest after the last turn is over. While people work, they get two thirds of the time."""
        with self._lock:
            rest = 0.25 if self.is_quiet() else 2.0
            time.sleep(max(self._free_at - time.monotonic(), 0))
            started = time.monotonic()
            try:
                yield
            finally:
                self._free_at = time.monotonic() + min(rest * (time.monotonic() - started), LONGEST_REST)
