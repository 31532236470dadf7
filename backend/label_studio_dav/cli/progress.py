"""What a long command is doing, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_LINES = 2


@contextmanager
def show_progress(quiet: bool = False) -> Iterator[Callable[[str], None]]:
    """A function to call with each step. A terminal gets a spinner, and a log a line every few seconds."""
    if quiet:
        yield lambda _: None
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as spinner:
            line = spinner.add_task("Starting", total=None)
            yield lambda step: spinner.update(line, description=step)
    else:
        last = time.monotonic()

        def log(step: str) -> None:
            nonlocal last
            if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
                last = time.monotonic()
                print(step, file=sys.stderr)

        yield log
