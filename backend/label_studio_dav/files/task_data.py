"""The tasks' data, and the part of it that may serve as content."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from label_studio_dav.answers.kind import field_value
from label_studio_dav.files import cells
from label_studio_dav.files.answers import read_ids, table_data
from label_studio_dav.files.table import STRING, Table, find_column, listed, spelling
from label_studio_dav.files.wide import ANSWER_NAMES

_FLAGS = {"yes", "no", "y", "n", "true", "false", "t", "f"}


def listed_tasks(table: Table, task: str) -> pd.DataFrame:
    """As `table_data`, for a table in which each task must have one row, or equal ones."""
    tasks = read_ids(table, task)
    if (repeated := tasks.duplicated(keep=False)).any():
        distinct = table.frame[repeated].apply(cells.as_text).assign(**{task: tasks[repeated]}).drop_duplicates()
        if len(clashes := distinct[task][distinct[task].duplicated()]):
            raise table.error(f"task {clashes.iloc[0]} is here again, with other values.", clashes.index[0])
    return table_data(table, task)


def export_data(data: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    """The data of an export's tasks as they are, indexed by task."""
    return pd.DataFrame(list(data.values()), pd.Index(list(data), STRING, name="task"), dtype=object)


def unsuspected(data: pd.DataFrame, labels: Collection[Any], people: Collection[Any], notes: list[str]) -> list[str]:
    """The columns of a tasks file but those that look like answers, by name or by value. Adds to `notes`."""
    names = set(map(spelling, [*ANSWER_NAMES, *(name for name in people if not str(name).isdecimal())]))
    classes = {cells.folded(str(label)) for label in labels}
    telling = any(name not in _FLAGS and any(map(str.isalpha, name)) for name in classes)

    def holds_labels(column: pd.Series) -> bool:
        values = set(map(cells.folded, cells.as_text(column.iloc[:2000]).unique())) - {""}
        return len(values) > 1 and values <= classes

    suspects = [name for name, column in data.items() if spelling(name) in names or (telling and holds_labels(column))]
    if suspects:
        notes.append(f"Not used as content, since they look like answers: {listed(suspects)}. See --fields.")
    return [name for name in data if name not in suspects]


def has_field(data: pd.DataFrame, name: str) -> bool:
    """Whether `select_fields` can find this field."""
    return find_column(data, [name]) is not None or _root(name) in data


def select_fields(data: pd.DataFrame, fields: Collection[str]) -> pd.DataFrame:
    """`task` and the named fields as columns, with numbers as numbers. `a.b` reaches into nested data."""
    columns = {"task": data.index.array}
    for name in fields:
        if found := find_column(data, [name]):
            values = data[found]
        else:
            values = pd.Series([field_value({_root(name): cell}, name) for cell in data[_root(name)]], dtype=object)
        figures = cells.plain_numbers(values) if values.dtype == STRING else None
        columns["data.task" if name == "task" else name] = (
            values.infer_objects() if figures is None else figures
        ).array
    return pd.DataFrame(columns, copy=False)


def _root(name: str) -> str:
    return name.replace("[", ".").partition(".")[0]
