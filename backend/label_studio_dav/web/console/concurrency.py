"""The console's concurrency limit, which keeps it from crowding out Label Studio's calls: annotators wait for those.

The console may occupy `MAX_REQUESTS` of the server's threads, and the server has more than that. Only `MAX_RENDERING`
pages compete for the interpreter at once, and the others queue. A view that is `slow`, as it waits for another server,
does not queue, and has a limit of its own.
"""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from flask import Blueprint, abort, current_app, g, request

MAX_REQUESTS = 24
MAX_SLOW_REQUESTS = 14
MAX_RENDERING = 2


_SLOW: set[Callable[..., Any]] = set()


def slow[View: Callable[..., Any]](view: View) -> View:
    """Mark a view that mostly waits."""
    _SLOW.add(view)
    return view


def limit(console: Blueprint) -> None:
    """Admit each request, or refuse it at once."""
    requests = threading.BoundedSemaphore(MAX_REQUESTS)
    slow_requests = threading.BoundedSemaphore(MAX_SLOW_REQUESTS)
    rendering = threading.BoundedSemaphore(MAX_RENDERING)

    @console.before_request
    def admit() -> None:
        g.admission = ExitStack()
        waits = current_app.view_functions[str(request.endpoint)] in _SLOW
        for semaphore in (requests, slow_requests if waits else rendering):
            if not semaphore.acquire(blocking=semaphore is rendering):
                abort(503, "The console is busy, perhaps waiting for Label Studio. Try again in a moment.")
            g.admission.callback(semaphore.release)

    @console.teardown_request
    def leave(_: BaseException | None) -> None:
        g.pop("admission", ExitStack()).close()
