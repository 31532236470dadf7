"""Errors whose message is written for the person who has to fix the cause."""

import errno
import traceback


class DavError(Exception):
    """A failure that commands and pages show as it is, without a traceback."""


class InputError(DavError, ValueError):
    """Votes, tasks, a file or a setting that cannot be used."""


class UnknownLabel(InputError):
    """An answer names an option that its control does not have. The message is that name."""


def explain(error: Exception) -> tuple[str, str]:
    """What to tell people about any failure, and what to add in the log."""
    if isinstance(error, DavError):
        return str(error), ""
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return "The disk is full. Free some space on it.", ""
    # An exception's own text may quote task content, so the log gets only where it was raised.
    message = f"A fault in label-studio-dav ({type(error).__name__}). The log says where."
    return message, "\n" + "".join(traceback.format_tb(error.__traceback__))
