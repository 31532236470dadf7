"""Logging for the processes that run for long."""

import logging
import sys


def start_logging() -> None:
    """Log our own events to standard error. Libraries log only their warnings: their chatter holds addresses."""
    logging.basicConfig(stream=sys.stderr, level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("label_studio_dav").setLevel(logging.INFO)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
