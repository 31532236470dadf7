"""Getting due projects to a worker. The store holds the work; a queue only wakes somebody to do it."""

from collections.abc import Container, Mapping
from typing import Protocol

from label_studio_dav.settings import Environment


class Queue(Protocol):
    """A way to wake workers."""

    def wake(self, due: Mapping[int, bool]) -> None:
        """Give jobs to the projects that `next_jobs` picks. Called several times a second with the due passes."""

    def close(self) -> None:
        """Stop what the queue started."""


def next_jobs(due: Mapping[int, bool], waiting: Container[int]) -> list[int]:
    """The projects to add to the queue: all that have a request, such as a new vote, and at most one other.

    So a vote waits behind one slice of background work, however many projects have some.
    """
    background = [project for project, asked in due.items() if not asked]
    turn = [] if any(project in waiting for project in background) else background[:1]
    return [project for project, asked in due.items() if asked and project not in waiting] + turn


def open_queue(environment: Environment) -> Queue:
    """rq where `DAV_REDIS_URL` is set, else a child process."""
    if environment.redis_url:
        from label_studio_dav.jobs.redis_queue import RedisQueue

        return RedisQueue(environment.redis_url.get_secret_value())
    from label_studio_dav.jobs.embedded import EmbeddedQueue

    return EmbeddedQueue()
