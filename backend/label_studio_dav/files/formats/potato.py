"""Potato's `annotated_instances`: a row an annotation, with a column `question:::label` for each label."""

import pandas as pd

from label_studio_dav.files import cells
from label_studio_dav.files.formats.platform_table import PlatformTable
from label_studio_dav.files.table import ANNOTATOR, Table

_TYPED = ("text_box", "slider")


def read(table: Table) -> PlatformTable | None:
    """A label is chosen where its column holds anything."""
    questions: dict[str, dict[str, str]] = {}
    for column in table.frame:
        question, mark, label = column.partition(":::")
        if mark:
            questions.setdefault(question, {})[column] = label
    if not (questions and (task := table.find(["instance_id", "id"]))):
        return None
    answers = {question: _answers(table, question, labels) for question, labels in questions.items()}
    shown = [name for name in ["displayed_text"] if name in table.frame]
    table = table.with_columns(answers)
    return PlatformTable("Potato", table, [task], table.find(ANNOTATOR), list(answers), shown, shown)


def _answers(table: Table, question: str, labels: dict[str, str]) -> pd.Series:
    if question == "span_annotation":
        rows = table.frame[list(labels)].to_numpy()
        return pd.Series([[s for cell in row for s in cells.structure(cell) or ()] for row in rows], table.frame.index)
    if len(labels) == 1 and set(labels.values()) <= set(_TYPED):
        return table.frame[next(iter(labels))]
    return cells.ticked(table, labels, unticked=("", "false"))
