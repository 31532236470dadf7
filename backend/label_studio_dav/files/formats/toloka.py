"""Toloka's results: a row an answer, with `INPUT:`, `OUTPUT:`, `GOLDEN:` and `ASSIGNMENT:` columns."""

import pandas as pd

from label_studio_dav.files import cells
from label_studio_dav.files.formats.platform_table import PlatformTable, aliased, prefixed
from label_studio_dav.files.table import Table


def read(table: Table) -> PlatformTable | None:
    """Only submitted and approved work counts. Without a task id, which is optional, the inputs identify a task."""
    inputs, outputs, golden = (prefixed(table, prefix) for prefix in ("INPUT:", "OUTPUT:", "GOLDEN:"))
    if not (outputs and (worker := table.find(["ASSIGNMENT:worker_id"]))):
        return None
    table = table.with_columns({at: _as_json(table.frame[at]) for at in (*outputs.values(), *golden.values())})
    task = table.find(["ASSIGNMENT:task_id"])
    status = cells.lowered(table, "ASSIGNMENT:status")
    return PlatformTable(
        "Toloka",
        aliased(table, inputs, outputs),
        [task] if task else list(inputs.values()),
        worker,
        list(outputs.values()),
        list(inputs.values()),
        gold={column: golden[name] for name, column in outputs.items() if name in golden},
        left_out={state: status == state for state in ("rejected", "skipped", "expired", "active")},
    )


def _as_json(column: pd.Series) -> pd.Series:
    """Toloka escapes the commas within an object, and writes a list of objects without its brackets."""
    text = cells.as_text(column)
    plain = text.str.replace("\\,", ",", regex=False)
    return text.mask(text.str.startswith("["), plain).mask(text.str.startswith("{"), "[" + plain + "]")
