"""Errors whose message is written for the person who has to fix the cause."""


class DavError(Exception):
    """A failure that commands and pages show as it is, without a traceback."""


class InputError(DavError, ValueError):
    """Votes, tasks, a file or a setting that cannot be used."""


class UnknownLabel(InputError):
    """An answer names an option that its control does not have. The message is that name."""
