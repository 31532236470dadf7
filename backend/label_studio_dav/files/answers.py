"""The votes or gold answers in a table, which has a row a vote, a column an annotator or a column a task."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import varies_within
from label_studio_dav.answers.kind import Kind
from label_studio_dav.files import cells, shapes, wide
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.table import ANNOTATOR, LABEL, STRING, TASK, TRUTH, Table, listed, spelling
from label_studio_dav.files.values import read_values, reader_for, with_blanks, with_winners
from label_studio_dav.interop import drawn_kind

_SIDES = {
    "left": ("left", "model_a", "item_a", "option_a", "system_a", "a"),
    "right": ("right", "model_b", "item_b", "option_b", "system_b", "b"),
}
_WINNER = ("winner", "preferred", "preference", "selected")
_RESPONDENT = ("respondent", "respondent_id", "participant", "response_id", "email_address", "timestamp")
_NO_ID = ["", "-", "n/a", "N/A", *(mark for mark in cells.NO_VALUE if mark != "nan")]  # Nan is a name
_KEY_ADVICE = "Name the column that identifies a task with --key, or several as in --key A,B."


@dataclass(frozen=True)
class TableVotes:
    """What one table holds.

    Attributes:
        frame: `task`, `annotator` and the kind's columns, with ids as text. A list in `regions` may stand for those.
        data: The table's other columns, indexed by task.
        by_row: Whether no column names the tasks, so that each row is one.
    """

    frame: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    data: pd.DataFrame | None = None
    gold: pd.DataFrame | None = None
    wide: bool = False
    by_row: bool = False


def task_column(table: Table, options: ReadOptions, *, strict: bool = False) -> str:
    """The column that identifies a task. Unless `strict`, it may have a usual name where `--key` gives another."""
    given = [options.key] if options.key else []
    return table.require(given if given and strict else [*given, *TASK], "" if given else _KEY_ADVICE)


def read_ids(table: Table, column: str, needed: pd.Series | bool = True) -> pd.Series:
    """The ids in a column, which no `needed` row may lack."""
    ids = cells.names(table, column)
    if len(lacking := ids.index[ids.isin(_NO_ID) & needed]):
        raise table.error(f"there is no {column!r}. Each row needs its own, also below a merged cell.", lacking[0])
    if spelling(column) in map(spelling, TASK) and len(broken := ids.index[ids.str.contains("\n", regex=False)]):
        raise table.error(f"{column!r} runs over several lines. Is a quotation mark left open?", broken[0])
    return ids


def table_data(table: Table, task: str, leave_out: Sequence[str] = ()) -> pd.DataFrame:
    """A table's other columns, indexed by task. A task that has several rows takes its first."""
    tasks = read_ids(table, task, needed=False)
    frame = table.frame[[column for column in table.frame if column != task and column not in leave_out]]
    first = (~tasks.duplicated() & (tasks != "")).to_numpy(bool)
    return frame.set_axis(pd.Index(tasks, name="task")) if first.all() else frame[first].set_axis(tasks[first])


def read_votes(table: Table, kind: Kind, options: ReadOptions, owner: str | None) -> TableVotes:
    """The votes in a table. With an `owner`, a table that names no annotator holds that one's votes."""
    task = task_column(table, options, strict=True) if options.key else _usual_task(table, kind)
    annotator = table.require([options.annotator]) if options.annotator else table.find(ANNOTATOR)
    if table.frame.empty:
        return TableVotes(pd.DataFrame())
    one_cell = kind.columns == ("label",) or _regions_in_cells(table, kind, options)
    named = table.find([options.control] if options.control else LABEL)
    if one_cell and (options.annotators or not (annotator or (owner and named))):
        if votes := _by_column(table, kind, task, options):
            return votes
    elif one_cell and annotator and not named:
        if not task and (votes := _by_respondent(table, kind, annotator, options)):
            return votes
        # Where no task has two rows, a column such as `user` may be about the task, as the author of a post is.
        about_task = task and not (owner or options.annotator or options.control) and cells.names(table, task).is_unique
        if about_task and (votes := _by_column(table, kind, task, options)):
            return votes
    if not (annotator or owner):
        raise table.error(
            f"it is not clear who voted. It has: {listed(table.frame)}. Name the column that holds the annotator with "
            "--annotator, or each annotator's own column with --annotators. If it holds one person's answers, "
            "pass the other people's files or sheets with it."
        )
    if kind.needs_task and not task and annotator and cells.names(table, annotator).nunique() > 1:
        task_column(table, options)
    return _by_row(table, kind, task, annotator, owner, options)


def _usual_task(table: Table, kind: Kind) -> str | None:
    """Comparisons need no task, and their `item` or `id` is one only if it stands for one pair."""
    if kind.needs_task or not (column := table.find(TASK)) or table.find(TASK[:2]):
        return table.find(TASK)
    sides = [cells.names(table, side) for names in _SIDES.values() if (side := table.find(names))]
    ids = cells.names(table, column)
    is_pair = (
        len(sides) == 2
        and ids.duplicated().any()
        and pd.concat(sides).groupby(pd.concat([ids, ids]).array).nunique().max() == 2
    )
    return column if is_pair else None


def _regions_in_cells(table: Table, kind: Kind, options: ReadOptions) -> bool:
    if not kind.draws or table.find(kind.columns[:1]):
        return False
    starts = (cells.as_text(column).str.match(r"\s*[\[{]").any() for _, column in table.frame.items())
    return bool(options.control) or any(starts)


def _numbered(table: Table, answers: Sequence[str]) -> Table:
    """With a `task` for each row: its name, or else its place. Among answers alone, an empty row has a place too."""
    index = table.frame.index
    names = None if table.row_names is None else table.row_names[index].str.strip()
    if names is None or not names.is_unique or (names == "").any():
        places = index - index[0] + 1 if table.frame.shape[1] == len(answers) else np.arange(len(index)) + 1
        names = pd.Series(places, index).astype(STRING)
    return table.with_columns({"task": names})


def _by_row(
    table: Table, kind: Kind, task: str | None, annotator: str | None, owner: str | None, options: ReadOptions
) -> TableVotes:
    notes: list[str] = []
    keys = [*filter(None, [task, annotator])]
    others = [column for column in table.frame if column not in (*keys, *options.key_parts)]
    usual = [*LABEL, *(() if kind.needs_task else _WINNER), *(others if len(others) == 1 and not annotator else ())]
    if task and annotator and kind.columns == ("label",):
        _require_clear_answer(table, task, options)
    frame, used = _answers(table, kind, options, usual, notes, others)
    if not annotator:
        notes.append(f"Each file or sheet holds one annotator's answers, in {listed(used)}.")
    by_row = kind.needs_task and not task
    if by_row:
        table = _numbered(table, used)
        task = "task"
    answered = frame.notna().any(axis=1)
    if kind.columns == ("label",) and reader_for(kind) is cells.verbatim and "" not in options.missing:
        frame["label"] = frame["label"].mask(table.frame[used[0]].isin([""]), "")  # a row with no text answers so
    frame.insert(0, "annotator", read_ids(table, annotator, answered) if annotator else owner)
    if task:
        frame.insert(0, "task", read_ids(table, task, answered))
    if not answered.all():  # a blank row with an owner still names a task, or says "nothing here"
        frame = frame[answered | (frame.iloc[:, : 1 + bool(task)] != "").all(axis=1)]
    if (kind.columns == ("label",) or "regions" in frame) and not answered.any():
        frame = frame.iloc[:0]
    data = table_data(table, task, [*keys, *used]) if task and set(others) - set(used) else None
    return TableVotes(_ticks_together(frame, table, kind, used), notes, data, by_row=by_row)


def _require_clear_answer(table: Table, task: str, options: ReadOptions) -> None:
    """Stop where other columns differ within a task, and so may be the answer or a part of it."""
    tasks = table.frame[task]
    if not (options.kind or options.config) and (drawn := drawn_kind(table.frame, tasks)):
        raise table.error(f"it has the columns of {drawn}. Pass --kind {drawn}, or --kind choice for the labels alone.")
    named = [] if options.control else [column for name in LABEL if (column := table.find([name]))]
    varying = (column for column in named if varies_within(tasks, cells.as_text(table.frame[column])))
    if len(named) > 1 and (answer := next(varying, named[0])) != named[0]:
        raise table.error(
            f"{named[0]!r} is the same for all who voted on a task, and {answer!r} is not. "
            f'Name the column of answers: --control "{answer}" or --control "{named[0]}".'
        )


def read_gold(
    table: Table, kind: Kind, options: ReadOptions, remedy: str = "Call the column of answers 'label'."
) -> pd.DataFrame:
    """`task`, the kind's columns and, if the table has it, `random`. `remedy` is for a table with no clear answer."""
    task = task_column(table, options) if kind.needs_task or options.key else table.find(TASK[:2])
    keys = [task, table.find(["random"]), *options.key_parts]
    others = [column for column in table.frame if column not in keys]
    names = [*TRUTH, *filter(None, [options.control]), *LABEL, *(others if len(others) == 1 else _WINNER)]
    columns = kind.columns if kind.needs_task or table.find(_SIDES["left"]) else ("label",)
    own = replace(options, kind=kind.name, control=None, blank=None)
    gold, used = _answers(table, kind, own, names, [], others, columns, remedy)
    answered = gold.notna().any(axis=1)
    if task:
        gold.insert(0, "task", read_ids(table, task, answered))
    if random := table.find(["random"]):
        said = cells.names(table, random).str.lower()
        if len(wrong := said[~said.isin(["true", "yes", "1", "false", "no", "0", ""])]):
            raise table.error(f"{random!r} must be true or false, not {wrong.iloc[0]!r}.", wrong.index[0])
        gold["random"] = said.isin(["true", "yes", "1"])
    if "regions" in gold:
        return shapes.a_row_each(gold, kind.columns)
    return _ticks_together(gold[gold["task"] != ""] if kind.draws else gold[answered], table, kind, used)


def _ticks_together(frame: pd.DataFrame, table: Table, kind: Kind, used: list[str]) -> pd.DataFrame:
    """Where an answer is several labels and the table has a row for each, one row with them all."""
    keys = [key for key in ("task", "annotator") if key in frame]
    if reader_for(kind) is not cells.lists or not frame.duplicated(keys).any():
        return frame
    typed = cells.names(table, used[0])
    if typed.str.match(r"[\[{]").any() or _are_ticks(table, used):
        return frame
    frame = frame[frame["label"].notna()]
    if len(several := frame.index[frame["label"].map(len) > 1]):
        raise table.error(
            f"{typed[several[0]]!r} may be one label or several, since other answers take a row for each label. "
            'Write each answer as a list, such as ["a", "b"].',
            several[0],
        )
    ticks: dict[int, list[str]] = {}
    for answer, labels in zip(frame.groupby(keys, sort=False).ngroup().tolist(), frame["label"], strict=True):
        ticks.setdefault(answer, []).extend(labels)
    first = frame.drop_duplicates(keys)
    return first.assign(label=pd.Series(list(ticks.values()), first.index, object))


def _are_ticks(table: Table, columns: Sequence[str], least: int = 2) -> bool:
    flags = [*cells.TICKED, *cells.UNTICKED]
    return len(columns) >= least and all(cells.lowered(table, column).isin(flags).all() for column in columns)


def _answers(
    table: Table,
    kind: Kind,
    options: ReadOptions,
    usual: Sequence[str],
    notes: list[str],
    others: Sequence[str],
    columns: tuple[str, ...] = (),
    remedy: str = "",
) -> tuple[pd.DataFrame, list[str]]:
    """The kind's columns, and those of the table that they come from. The label has one of the `usual` names."""
    names = {**_SIDES, "label": [options.control] if options.control else usual}
    hint = ", and pass --kind pairwise for comparisons" if kind.needs_task and table.find(["left"]) else ""
    hint = hint or (", or the annotators' columns with --annotators" if len(others) > 1 else "")
    advice = {"label": remedy or f"Name the column of answers with --control{hint}."}
    if _regions_in_cells(table, kind, options):
        column = table.require(names["label"], advice["label"])
        return shapes.read_regions(with_blanks(table, [column], options, notes), column).to_frame("regions"), [column]
    if reader_for(kind) in (cells.names, cells.lists) and kind.columns == ("label",) and not table.find(names["label"]):
        asked = [table.find([name.strip()]) or name for name in (options.control or "").split(",") if name]
        ticks = asked or [column for column in others if _are_ticks(table, [column], 1) and any(table.frame[column])]
        if set(ticks) <= set(others) and _are_ticks(table, ticks):
            notes.append(f"{table.name}: each of {listed(ticks)} is a label, ticked or not. See --control.")
            table = table.with_columns({"ticks": cells.ticked(table, {column: column for column in ticks})})
            return read_values(table, "ticks", kind, options, notes).to_frame("label"), ticks
    if remedy and "label" in (columns or kind.columns) and not table.find(usual):
        raise table.error(f"it is not clear which of {listed(others)} holds the answers. {remedy}")
    sources = {
        column: table.require(names.get(column, [column]), advice.get(column, f"Kind {kind.name!r} needs it."))
        for column in columns or kind.columns
    }
    optional = ("label", *getattr(kind, "parts", ())) if kind.draws else ("shown",)
    sources |= {name: found for name in optional if name not in sources and (found := table.find([name]))}
    if kind.columns == ("label",):
        table = with_blanks(table, [sources["label"]], options, notes)
    frame = pd.DataFrame({name: read_values(table, at, kind, options, notes, name) for name, at in sources.items()})
    return with_winners(frame, sources) if "left" in frame else frame, list(sources.values())


def _by_column(table: Table, kind: Kind, task: str | None, options: ReadOptions) -> TableVotes | None:
    """The votes in a table with a row a task; None if no two columns look like annotators."""
    notes: list[str] = []
    columns = [table.require([name]) for name in options.annotators]
    if not columns:
        if task and len(repeated := (ids := cells.names(table, task))[ids.duplicated() & (ids != "")]):
            raise table.error(
                f"task {repeated.iloc[0]} is here again, and no column names the annotator. Name that column with "
                f"--annotator, or the columns that identify a task with --key A,B. It has: {listed(table.frame)}.",
                repeated.index[0],
            )
        wide.refuse_named_votes(table)
        if not (columns := wide.annotator_columns(table, task, reader_for(kind), options)):
            return None
        if not task and (respondent := table.find(_RESPONDENT)):
            raise table.error(
                f'a row may be a person, as in a survey, or a task. Pass --annotator "{respondent}" if it is a person, '
                f'or --annotators "{",".join(columns)}" if it is a task.'
            )
        wide.require_one_question(table, columns)
        columns = wide.without_formulas(table, columns, notes)
        notes.insert(0, f"{table.name}: the annotators are {listed(columns, 12)}. Name others with --annotators.")
    if by_row := not task:
        table = _numbered(table, columns)
        notes.append(f"{table.name}: no column names the task, so each row is one. Name a column with --key.")
    frame = _stacked(table, kind, task or "task", columns, options, notes)
    return TableVotes(frame, notes, table_data(table, task or "task", columns), wide=True, by_row=by_row)


def _by_respondent(table: Table, kind: Kind, annotator: str, options: ReadOptions) -> TableVotes | None:
    """The votes in a table with a row an annotator and a column a task, as a survey has them."""
    unique = cells.names(table, annotator).is_unique
    if not (unique and (columns := wide.annotator_columns(table, annotator, reader_for(kind), options))):
        return None
    notes = [f"{table.name}: a row is an annotator, and the tasks are the columns {listed(columns, 12)}."]
    frame = _stacked(table, kind, annotator, columns, options, notes)
    return TableVotes(frame.assign(task=frame["annotator"], annotator=frame["task"]), notes)


def _stacked(
    table: Table, kind: Kind, key: str, columns: list[str], options: ReadOptions, notes: list[str]
) -> pd.DataFrame:
    """A row for each filled cell of the columns, with `key` as its task and the column as its annotator."""
    table = with_blanks(table, columns, options, notes)
    values = {
        column: (
            shapes.read_regions(table, column) if kind.draws else read_values(table, column, kind, options, notes)
        ).dropna()
        for column in columns
    }
    labels = pd.concat(values.values())
    if reader_for(kind) is cells.names and not (options.exact or kind.draws):
        given = labels.unique()
        unclear = [label for label in given if label.lower() in cells.MAYBE_NO_VALUE]
        if unclear and not cells.gaps_among_numbers(given):
            raise table.error(
                f"{unclear[0]!r} may be a label or stand for no vote. "
                f"Pass --missing={unclear[0]} if it is no vote, or --exact if it is a label.",
                labels.index[labels == unclear[0]][0],
            )
    tasks = read_ids(table, key, pd.Series(table.frame.index.isin(labels.index), table.frame.index))
    annotators = pd.array(list(values), STRING).take(np.repeat(range(len(values)), [*map(len, values.values())]))
    answer = "regions" if kind.draws else "label"
    return pd.DataFrame({"task": tasks[labels.index].array, "annotator": annotators, answer: labels.array})
