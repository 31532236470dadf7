"""What the commands that run servers of their own share."""

import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


def bypass_proxy() -> None:
    """Keep calls between our servers away from any proxy that the environment names."""
    os.environ["no_proxy"] = f"127.0.0.1,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}"


@contextmanager
def cleaning_up() -> Iterator[ExitStack]:
    """A stack that is unwound however we are told to stop, and that a second Ctrl-C does not cut short."""
    signals = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]

    def handle(handler: Any) -> None:
        for number in signals:
            signal.signal(number, handler)

    def stop(*_: object) -> None:
        handle(signal.SIG_IGN)
        raise SystemExit(0)

    handle(stop)
    with ExitStack() as stack:
        try:
            yield stack
        finally:
            handle(signal.SIG_IGN)
