"""Several answers by one annotator to one task. Only the last counts, so many mean that votes are being lost."""

import numpy as np
import pandas as pd

from label_studio_dav.answers.kind import ITEM
from label_studio_dav.errors import InputError
from label_studio_dav.files.cells import as_text
from label_studio_dav.files.options import ReadOptions

REPEATS = ("last", "separate")
_LARGE_SHARE = 0.2


def nth_person(name: str, number: int) -> str:
    """The name of one of the people who share a login."""
    return name if number == 1 else f"{name} ({number})"


def check_repeats(repeats: int, votes: int, differ: bool, options: ReadOptions, notes: list[str]) -> None:
    """Stop if a large share of the votes gives way to later ones that `differ`. Else add to `notes`."""
    said = f"{repeats:,} of {votes:,} answers are followed by the same annotator's on the same task."
    if options.repeats is None and differ and repeats > max(_LARGE_SHARE * votes, 1):
        raise InputError(
            f"{said} If they are about different things, name the columns that identify a task with --key A,B. "
            "If several people share a name, pass --repeats separate. If they are corrections, pass --repeats last."
        )
    if repeats:
        notes.append(f"{said} The last counts.")


def without_repeats(votes: pd.DataFrame, column: str, options: ReadOptions, notes: list[str]) -> pd.DataFrame:
    """A table that has a whole answer a row, in `column`, with one answer a person and task, or item."""
    task, tasks = votes["task"].factorize()
    annotator, people = votes["annotator"].factorize()
    answered = np.flatnonzero(votes[column].notna())
    pairs = (task * len(people) + annotator)[answered]
    if ITEM in votes and column == "label":
        item, items = votes[ITEM].factorize(use_na_sentinel=False)
        pairs = pairs * len(items) + item[answered]
    if np.diff(np.sort(pairs)).all():
        if len(tasks) == len(votes) and len(people) > 1:
            notes.append("No task has two votes. If some should, name what identifies a task with --key.")
        return votes
    if options.repeats == "separate":
        turn = np.ones(len(votes), int)
        turn[answered] += pd.Series(pairs).groupby(pairs).cumcount().to_numpy()
        return votes.assign(annotator=list(map(nth_person, votes["annotator"].astype(str), turn, strict=True)))
    given = pd.DataFrame({"pair": pairs, "answer": as_text(votes[column].iloc[answered]).array})
    followed = given.duplicated("pair", keep="last").to_numpy()
    check_repeats(followed.sum(), len(given), given.duplicated().sum() < followed.sum(), options, notes)
    return votes.iloc[np.delete(np.arange(len(votes)), answered[followed])].copy()
