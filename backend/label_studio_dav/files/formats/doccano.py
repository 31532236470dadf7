"""doccano's export: a file a project member, which lists every example, labelled or not."""

from typing import Any

import pandas as pd

from label_studio_dav.files import cells
from label_studio_dav.files.formats.platform_table import PlatformTable
from label_studio_dav.files.table import ANNOTATOR, Table

_SHOWN = ("text", "data", "filename")
_ANSWERS = ("label", "labels", "cats", "entities", "bbox", "segmentation")


def read(table: Table) -> PlatformTable | None:
    """An empty list is no vote, since a member who never opened the example has one too."""
    if "annotations" in table.frame and "annotation_approver" in table.frame:
        table = _by_user(table)
    elif table.find(ANNOTATOR):
        return None
    frame = table.frame
    shown = [name for name in _SHOWN if name in frame]
    answers = {name: cells.as_text(frame[name]) for name in _ANSWERS if name in frame}
    in_lists = all(isinstance(cell, list) for name in answers for cell in frame[name])
    if not ("id" in frame and shown and answers and (in_lists or "Comments" in frame)):
        return None
    notes = []
    if empty := sum(int((column == "[]").sum()) for column in answers.values()):
        notes.append(f"{empty:,} empty lists count as no vote. If they say that nothing applies, pass --blank [].")
    if cells.filled(table, "relations").any():
        notes.append("The relations between spans are left out.")
    return PlatformTable(
        "doccano",
        table.with_columns({name: column.replace("[]", "") for name, column in answers.items()}),
        ["id"],
        table.find(["user"]),
        list(answers),
        [name for name in frame if name not in (*answers, "id", "user", "Comments", "relations")],
        shown[:1],
        separator="#",
        notes=notes,
        certain="Comments" in frame or "user" in frame,
    )


def _by_user(table: Table) -> Table:
    """Before version 1.3, one file held everybody's `annotations`, each with its `user`."""
    rows = []
    for record in table.frame.to_dict("records"):
        given: dict[Any, list[Any]] = {}
        for each in cells.structure(record.pop("annotations")) or ():
            if isinstance(each, dict):
                answer = each if "start_offset" in each else each.get("label", each.get("text"))
                given.setdefault(str(each.get("user")), []).append(answer)
        rows += [{**record, "user": user, "label": answer} for user, answer in given.items()]
    return Table(table.path, pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1), dtype=object))
