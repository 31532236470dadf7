"""Getting due projects to a worker. The store holds the work; a queue only wakes somebody to do it."""

from collections.abc import Sequence
from typing import Protocol

from label_studio_dav.settings import Environment


class Queue(Protocol):
    """A way to wake workers."""

    def wake(self, projects: Sequence[int]) -> None:
        """See that each project has one job waiting. Called several times a second with all that are due."""

    def close(self) -> None:
        """Stop what the queue started."""


def open_queue(environment: Environment) -> Queue:
    """rq where `DAV_REDIS_URL` is set, else a child process."""
    if environment.redis_url:
        from label_studio_dav.jobs.redis_queue import RedisQueue

        return RedisQueue(environment.redis_url.get_secret_value())
    from label_studio_dav.jobs.embedded import EmbeddedQueue

    return EmbeddedQueue()
