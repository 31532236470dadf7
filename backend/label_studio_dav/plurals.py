"""Counts as commands and pages write them."""


def count(number: float, noun: str = "") -> str:
    """Such as `1,200 tasks` or `1 task`."""
    return f"{number:,.0f} {noun}{'s' * (bool(noun) and number != 1)}".strip().replace("-", "−", number < 0)
