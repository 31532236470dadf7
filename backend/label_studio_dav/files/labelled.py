"""A table with a row a task and its right answer, for simulations."""

from pathlib import Path

import pandas as pd

from label_studio_dav.errors import InputError
from label_studio_dav.files import cells, task_data
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.reading import read_file
from label_studio_dav.files.spellings import respell
from label_studio_dav.files.table import LABEL, STRING, TASK, TRUTH, Table, listed


def load_labelled(path: Path, options: ReadOptions) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The truth (`task`, `label`), the tasks' content, and notes. Without a task column, tasks are row numbers."""
    table = read_file(path, options)
    if not isinstance(table, Table):
        raise InputError(f"{path.name} must be a table with a row a task, not a Label Studio export.")
    names = [options.control] if options.control else [*TRUTH, *LABEL, "target"]
    label = table.require(names, "Name the column of right answers with --label.")
    task = table.require([options.key]) if options.key else table.find(TASK)
    if task is None:
        task = "task"
        table = Table(path, table.frame.assign(task=table.frame.index))
    data = task_data.listed_tasks(table, task)
    if label not in data:
        raise table.error(f"{label!r} cannot be both the task and its label.")
    answers = cells.names(Table(path, data.reset_index(drop=True)), label)
    notes: list[str] = []
    if unlabelled := int((answers == "").sum()):
        notes.append(f"{unlabelled:,} rows have no label, and are left out.")
    data = data[(answers != "").to_numpy(bool)].drop(columns=label)
    answers = answers[answers != ""]
    answers = answers.replace(respell(cells.commonest_first(answers), (), "labels", notes))

    fields = task_data.unsuspected(data, answers.unique(), (), notes) if options.fields is None else options.fields
    if absent := [name for name in fields if not task_data.has_field(data, name)]:
        raise table.error(f"--fields names {absent[0]!r}, which is not one of: {listed(data)}.")
    tasks = task_data.select_fields(data, fields)
    (tasks["task"],) = cells.whole_numbers([tasks["task"].astype(STRING)])
    return pd.DataFrame({"task": tasks["task"], "label": answers.array}), tasks, notes
