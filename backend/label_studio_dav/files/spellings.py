"""One spelling for each label or person that was typed in several ways."""

from collections.abc import Iterable

from label_studio_dav.errors import InputError
from label_studio_dav.files.cells import folded
from label_studio_dav.files.table import listed


def respell(typed: Iterable[str], fixed: Iterable[str], what: str, notes: list[str]) -> dict[str, str]:
    """The spelling to use for each of `typed` that has another: a `fixed` one, or else the first.

    Fixed spellings come from Label Studio, so two that differ only in letter case stay two. Adds to `notes`.
    """
    certain = dict.fromkeys(fixed)
    groups: dict[str, list[str]] = {}
    for name in dict.fromkeys([*certain, *typed]):
        groups.setdefault(folded(name), []).append(name)
    changes = {}
    for shared, (first, *others) in groups.items():
        loose = [name for name in others if name not in certain]
        if loose and (len(loose) < len(others) or (len(shared) == 1 and shared.isalpha() and first not in certain)):
            raise InputError(
                f"The {what} {listed([first, *others])} may be one or several. "
                "Spell them alike, or pass --exact if they differ."
            )
        changes.update(dict.fromkeys(loose, first))
    if changes:
        examples = ", ".join(f"{old!r} as {new!r}" for old, new in list(changes.items())[:3])
        notes.append(f"Other spellings of {what} were merged, reading {examples}. Pass --exact to keep them apart.")
    return changes
