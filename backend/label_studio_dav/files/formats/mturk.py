"""Amazon Mechanical Turk's batch results: a row an assignment, with `Input.` and `Answer.` columns."""

import pandas as pd

from label_studio_dav.files import cells
from label_studio_dav.files.formats.platform_table import PlatformTable, aliased, prefixed
from label_studio_dav.files.table import Table


def read(table: Table) -> PlatformTable | None:
    """Rejected assignments are no votes, nor are those that the requester has marked in `Reject`."""
    task = table.find(["HITId"])
    worker = table.find(["WorkerId"])
    if not (task and worker and prefixed(table, "Answer.")):
        return None
    table = _unpacked(table)
    answers = {name: at for name, at in prefixed(table, "Answer.").items() if "inputImageProperties" not in name}
    table, answers = _boxes_together(table, answers)
    table = table.with_columns({at: cells.as_text(table.frame[at]).replace("{}", "") for at in answers.values()})
    inputs = prefixed(table, "Input.")
    rejected = (cells.lowered(table, "AssignmentStatus") == "rejected") | (cells.lowered(table, "Reject") != "")
    return PlatformTable(
        "MTurk",
        aliased(table, inputs, {name.partition(".")[0]: column for name, column in answers.items()}, answers),
        [task],
        worker,
        list(answers.values()),
        list(inputs.values()),
        separator="|",
        left_out={"rejected": rejected},
    )


def _unpacked(table: Table) -> Table:
    """A form of Crowd HTML elements may come whole, as JSON in one column."""
    if not (packed := table.find(["Answer.taskAnswers"])):
        return table
    forms = [cells.structure(cell) for cell in table.frame[packed]]
    forms = [form[0] if isinstance(form, list) and form else form for form in forms]
    fields = pd.json_normalize([form if isinstance(form, dict) else {} for form in forms]).set_axis(table.frame.index)
    return Table(table.path, table.frame.drop(columns=packed)).with_columns(dict(fields.add_prefix("Answer.").items()))


def _boxes_together(table: Table, answers: dict[str, str]) -> tuple[Table, dict[str, str]]:
    """Each radio button or check box has a column of true and false, named `group.option` or `option.on`."""
    groups: dict[str, dict[str, str]] = {}
    for name, column in answers.items():
        group, _, option = name.rpartition(".")
        if group and set(cells.lowered(table, column)) - {""} <= {"true", "false"} and option != "label":
            group, option = ("ticked", group) if option in ("on", group) else (group, option)
            groups.setdefault(group, {})[column] = option
    groups = {group: options for group, options in groups.items() if len(options) > 1}
    table = table.with_columns({f"Answer.{group}": cells.ticked(table, options) for group, options in groups.items()})
    single = {name: at for name, at in answers.items() if not any(at in options for options in groups.values())}
    return table, single | {group: f"Answer.{group}" for group in groups}
