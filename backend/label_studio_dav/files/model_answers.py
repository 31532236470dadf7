"""A file of outside models' answers, which is read as a file of gold for each model."""

from dataclasses import replace

import pandas as pd

from label_studio_dav.answers.kind import Kind
from label_studio_dav.errors import InputError
from label_studio_dav.files import cells
from label_studio_dav.files.answers import read_gold, read_ids, task_column
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.table import LABEL, TRUTH, Export, Table

_MODEL = ("model", "model_version", "model_name")
_A_ROW_EACH = "Give each answer a row, with the columns 'task', 'model' and 'label'."


def read_models(file: Table | Export, kind: Kind, options: ReadOptions) -> pd.DataFrame:
    """`models`, as `aggregate` takes it. Without a column that names them, the file is one model."""
    if isinstance(file, Export):
        raise InputError(f"{file.path.name} must be a table with the columns `task`, `model` and those of an answer.")
    model = file.find(_MODEL)
    confidence = file.find(["confidence"])
    truths = [file.find([name]) for name in TRUTH] if file.find(LABEL) else []
    answers = file.frame.drop(columns=[column for column in (model, confidence, *truths) if column])
    names = cells.names(file, model).fillna("") if model else pd.Series(file.path.stem, answers.index)
    frames = []
    for name, rows in answers.groupby(names):
        table = replace(file, frame=rows)
        own = read_gold(table, kind, options, _A_ROW_EACH).drop(columns="random", errors="ignore")
        if len(own) and not name:
            raise file.error(f"{model!r} names no model.", rows.index[0])
        if confidence:
            claimed = pd.Series(cells.numbers(file, confidence), answers.index)[rows.index]
            if kind.draws:  # one row may hold many regions, and an answer's confidence is their mean in any case
                claimed = own["task"].map(claimed.groupby(read_ids(table, task_column(table, options))).mean())
            own["confidence"] = claimed
        frames.append(own.assign(model=name))
    if not (frames := [frame for frame in frames if len(frame)]):
        raise InputError(f"There are no answers in {file.path.name}.")
    return pd.concat(frames, ignore_index=kind.draws)
