"""Counts and shares as commands and pages write them."""

import math

UNKNOWN = "–"


def count(number: float, noun: str = "") -> str:
    """Such as `1,200 tasks` or `1 task`."""
    return f"{number:,.0f} {noun}{'s' if noun and number != 1 else ''}".strip().replace("-", "−", int(number < 0))


def percent(share: float | None, digits: int = 0) -> str:
    """A share that is short of 1 is never rounded up to 100%."""
    if share is None:
        return UNKNOWN
    shown = round(100 * share, digits)
    return f"{min(shown, 100 - 10**-digits if share < 1 else shown) + 0:.{digits}f}%".replace("-", "−")


def figure(number: float | None, digits: int = 2) -> str:
    """A number with a fixed number of decimals."""
    return UNKNOWN if number is None else f"{number:,.{digits}f}".replace("-", "−")


def lower_bound(share: float) -> str:
    """A share that is never rounded up."""
    return percent(math.floor(round(1000 * share, 6)) / 1000, 1)
