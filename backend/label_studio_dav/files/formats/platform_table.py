"""What a format knows about a platform's table of results."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from label_studio_dav.files.table import Table


@dataclass(frozen=True)
class PlatformTable:
    """A platform's table, with a row an answer, and what its columns are. Options overrule these.

    Attributes:
        key: The columns that together identify a task.
        annotator: None where a file is one person's.
        answers: A column for each question.
        data: The columns that the task came with, of which annotators are sure to have seen the `shown`.
        gold: The column of right answers, by the column of answers.
        kind: The kind of answer, where the platform says.
        separator: What stands between the labels of one answer.
        left_out: The rows that are no votes, by the reason.
        certain: False where a plain table may look the same, which `--kind multi` then makes it.
    """

    platform: str
    table: Table
    key: Sequence[str]
    annotator: str | None
    answers: Sequence[str]
    data: Sequence[str] = ()
    shown: Sequence[str] = ()
    gold: dict[str, str] = field(default_factory=dict)
    kind: str | None = None
    separator: str | None = None
    left_out: dict[str, pd.Series] = field(default_factory=dict)
    notes: Sequence[str] = ()
    certain: bool = True


def prefixed(table: Table, prefix: str) -> dict[str, str]:
    """The columns whose names start so, in any letter case, by the rest of their names."""
    start = re.compile(re.escape(prefix), re.IGNORECASE)
    return {column[len(prefix) :]: column for column in table.frame if start.match(column)}


def aliased(table: Table, *aliases: dict[str, str]) -> Table:
    """The table, with its columns also found by these names."""
    return replace(table, aliases={name: column for some in aliases for name, column in some.items()})
