"""The full report of Appen, once Figure Eight and CrowdFlower: a row a judgment, after columns that start with `_`."""

from label_studio_dav.files import cells
from label_studio_dav.files.formats.platform_table import PlatformTable
from label_studio_dav.files.table import Table, spelling

_SYSTEM = (
    *("unitid", "createdat", "golden", "id", "missed", "startedat", "tainted"),
    *("channel", "trust", "workerid", "country", "region", "city", "ip"),
)


def read(table: Table) -> PlatformTable | None:
    """Tainted judgments come from people who failed the test questions, whose answers are in the `_gold` columns."""
    frame = table.frame
    task = table.find(["_unit_id"])
    worker = table.find(["_worker_id"])
    if task and not worker and table.find(["_trusted_judgments"]):
        raise table.error("this is Appen's aggregated report, which has no single votes. Download the full report.")
    if not (task and worker and (task.startswith("_") or table.find(["_trust", "_tainted"]))):
        return None
    own = [name for name in frame if not name.startswith("_") and not name.endswith(("_gold", "_gold_reason"))]
    if not task.startswith("_"):  # somebody has tidied the names
        own = [name for name in own if spelling(name) not in _SYSTEM]
    gold = {column: f"{column}_gold" for column in own if f"{column}_gold" in frame}
    # What a unit came with is the same in each of its rows. The questions come before it.
    varies = frame[own].apply(cells.as_text).groupby(cells.as_text(frame[task])).nunique().max() > 1
    answers = [column for column in own if column in gold or varies[column]] or own[:1]
    retired = cells.lowered(table, "_golden") == "false"
    return PlatformTable(
        "Appen",
        table.with_columns({column: cells.as_text(frame[column]).mask(retired, "") for column in gold.values()}),
        [task],
        worker,
        answers,
        [column for column in own if column not in answers],
        gold=gold,
        separator="\n",
        left_out={"tainted": cells.lowered(table, "_tainted") == "true"},
    )
