"""Who has which task open, so that two people who work through one queue are not both given its first task."""

import threading
import time

CLAIM_SECONDS = 600


class Claims:
    """Each person's latest task. It is only a courtesy, so it is kept in memory, and no task is ever withheld."""

    def __init__(self) -> None:
        self._open: dict[tuple[int, str | None], tuple[int, float]] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._open)

    def take(self, project: int, person: str | None, queue: list[int], skip: int) -> int | None:
        """A person's next task, after they have skipped so many. Those that others have open come last."""
        now = time.monotonic()
        with self._lock:
            self._open = {key: held for key, held in self._open.items() if now - held[1] < CLAIM_SECONDS}
            self._open.pop((project, person), None)
            taken = {task for (where, _), (task, _) in self._open.items() if where == project}
            if skip >= len(queue):
                return None
            task = sorted(queue, key=lambda each: each in taken)[skip]
            self._open[project, person] = task, now
            return task
