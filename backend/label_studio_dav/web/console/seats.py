"""Keeps the console from crowding out Label Studio's calls, for which annotators are waiting.

The console may occupy `SEATS` of the server's threads, and the server has more than that. Its pages take turns, so
that few of them compete for the interpreter at once. A view that is `slow`, as it waits for another server, takes no
turn, and such views may occupy only some of the seats.
"""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar

from flask import Blueprint, abort, current_app, g, request

SEATS = 24
SLOW_SEATS = 14
TURNS = 2

View = TypeVar("View", bound=Callable[..., Any])

_SLOW: set[Callable[..., Any]] = set()


def slow(view: View) -> View:
    """Mark a view that mostly waits."""
    _SLOW.add(view)
    return view


def ration(console: Blueprint) -> None:
    """Seat each request, or refuse it at once."""
    seats, slow_seats, turns = (threading.BoundedSemaphore(count) for count in (SEATS, SLOW_SEATS, TURNS))

    @console.before_request
    def sit() -> None:
        g.seat = ExitStack()
        waits = current_app.view_functions[str(request.endpoint)] in _SLOW
        for semaphore in (seats, slow_seats if waits else turns):
            if not semaphore.acquire(blocking=semaphore is turns):
                abort(503, "The console is busy, perhaps waiting for Label Studio. Try again in a moment.")
            g.seat.callback(semaphore.release)

    @console.teardown_request
    def leave(_: BaseException | None) -> None:
        g.pop("seat", ExitStack()).close()
