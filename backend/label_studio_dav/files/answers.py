"""The votes or gold answers in a table, which has a row a vote or a column an annotator."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from label_studio_dav.answers.kind import Kind
from label_studio_dav.errors import InputError
from label_studio_dav.files import cells
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.table import ANNOTATOR, LABEL, TASK, TRUTH, Table, listed, spelling

Reader = Callable[[Table, str], pd.Series]

ANSWER_NAMES = (*TRUTH, "label", "labels", "class", "target", "majority", "consensus", "final", "final_label")
"""Columns with these names hold somebody's verdict, which is neither an annotator's vote nor content."""

_READERS: dict[str, Reader] = {"number": cells.numbers, "text": cells.verbatim, "multi": cells.lists}
_COORDINATES = ("start", "end", "x1", "y1", "x2", "y2", "rotation", "image_width", "image_height")
_NAMES = ("left", "right")
_NO_ID = ["", "-", "n/a", "N/A", *(mark for mark in cells.NO_VALUE if mark != "nan")]  # Nan is a name
_KEY_ADVICE = "Name the column that identifies a task with --key."


@dataclass(frozen=True)
class VotesRead:
    """`task`, `annotator` and the kind's columns, with ids as text, and the columns that they were read from."""

    frame: pd.DataFrame
    used: list[str]
    notes: list[str]
    wide: bool = False


def reader_for(kind: Kind, column: str = "label") -> Reader:
    """How the cells of one of a kind's columns are read."""
    if column in ("label", "shown", *_NAMES):
        return _READERS.get(kind.name, cells.names)
    return cells.numbers if column in _COORDINATES else cells.verbatim


def task_column(table: Table, options: ReadOptions, *, strict: bool = False) -> str:
    """The column that identifies a task. Unless `strict`, it may have a usual name where `--key` gives another."""
    given = [options.key] if options.key else []
    return table.require(given if given and strict else [*given, *TASK], "" if given else _KEY_ADVICE)


def read_ids(table: Table, column: str, needed: pd.Series | bool = True) -> pd.Series:
    """The ids in a column, which no `needed` row may lack."""
    ids = cells.names(table, column)
    if len(lacking := ids.index[ids.isin(_NO_ID) & needed]):
        raise table.error(f"there is no {column!r}. Each row needs its own, also below a merged cell.", lacking[0])
    if len(broken := ids.index[ids.str.contains("\n", regex=False)]) and spelling(column) in map(spelling, TASK):
        raise table.error(f"{column!r} runs over several lines. Is a quotation mark left open?", broken[0])
    return ids


def read_votes(table: Table, kind: Kind, options: ReadOptions, owner: str | None) -> VotesRead:
    """The votes in a table. With an `owner`, a table of tasks and labels alone holds that annotator's votes."""
    task = task_column(table, options, strict=True) if kind.needs_task or options.key else table.find(TASK[:2])
    annotator = table.require([options.annotator]) if options.annotator else table.find(ANNOTATOR)
    one_answer = kind.columns == ("label",)
    owned = owner is not None and (not one_answer or table.find([options.control] if options.control else LABEL))
    if table.frame.empty:
        return VotesRead(pd.DataFrame(), [], [])
    if one_answer and task and (options.annotators or not (annotator or owned)):
        return _by_column(table, kind, task, options)
    if annotator is None and not owned:
        table.require(ANNOTATOR, "Name the column that holds the annotator with --annotator.")

    votes = _answers(table, kind, options, LABEL)
    frame, answered = votes.frame, votes.frame.notna().any(axis=1)
    if one_answer and reader_for(kind) is cells.verbatim:  # whoever has a row and wrote nothing has answered so
        frame["label"] = frame["label"].mask(table.frame[votes.used[0]].isin([""]) & ("" not in options.missing), "")
    frame.insert(0, "annotator", read_ids(table, annotator, answered) if annotator else owner)
    if task:
        frame.insert(0, "task", read_ids(table, task, answered))
    if not answered.all():  # a blank row with an owner still names a task, or says "nothing here"
        frame = frame[answered | (frame.iloc[:, : 1 + bool(task)] != "").all(axis=1)]
    if one_answer and not answered.any():
        frame = frame.iloc[:0]
    frame = _ticks_together(frame, table, kind, votes.used[0])
    if table.find(["annotation_id"]) and table.find(["lead_time"]) and frame.iloc[:, :2].duplicated().any():
        raise table.error(
            "an annotator has several annotations on one task, and this kind of export does not say whether they "
            "are corrections or an imported crowd. Export from Label Studio as JSON instead."
        )
    return VotesRead(frame, [*filter(None, [task, annotator]), *votes.used], votes.notes)


def read_gold(table: Table, kind: Kind, options: ReadOptions) -> pd.DataFrame:
    """`task`, the kind's columns and, if the table has it, `random`."""
    task = task_column(table, options) if kind.needs_task or options.key else table.find(TASK[:2])
    others = [column for column in table.frame if column != task and spelling(column) != "random"]
    names = [*TRUTH, *filter(None, [options.control]), *LABEL, *(others if len(others) == 1 else ())]
    columns = kind.columns if kind.needs_task or table.find(_NAMES) else ("label",)
    found = _answers(table, kind, replace(options, control=None), names, columns)
    gold, answered = found.frame, found.frame.notna().any(axis=1)
    if task:
        gold.insert(0, "task", read_ids(table, task, answered))
    if random := table.find(["random"]):
        said = cells.names(table, random).str.lower()
        if len(wrong := said[~said.isin(["true", "yes", "1", "false", "no", "0", ""])]):
            raise table.error(f"{random!r} must be true or false, not {wrong.iloc[0]!r}.", wrong.index[0])
        gold["random"] = said.isin(["true", "yes", "1"])
    gold = gold[gold["task"] != ""] if hasattr(kind, "geometry") else gold[answered]
    return _ticks_together(gold, table, kind, found.used[0])


def _ticks_together(frame: pd.DataFrame, table: Table, kind: Kind, column: str) -> pd.DataFrame:
    """Where an answer is several labels and the table has a row for each, one row with them all."""
    keys = [key for key in ("task", "annotator") if key in frame]
    if reader_for(kind) is not cells.lists or not frame.duplicated(keys).any():
        return frame
    typed = cells.names(table, column)
    if typed.str.match(r"[\[{]").any():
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


def _answers(
    table: Table, kind: Kind, options: ReadOptions, label_names: Iterable[str], columns: tuple[str, ...] = ()
) -> VotesRead:
    columns = columns or kind.columns
    names = {"label": [options.control] if options.control else list(label_names)}
    advice = {"label": "Name the column of answers with --control, or the annotators' columns with --annotators."}
    sources = {
        column: table.require(names.get(column, [column]), advice.get(column, f"Kind {kind.name!r} needs it."))
        for column in columns
    }
    geometry = getattr(kind, "geometry", ())
    optional = ("label", "details", *geometry) if geometry else ("shown",)
    sources |= {name: found for name in optional if name not in sources and (found := table.find([name]))}
    notes: list[str] = []
    values = {name: _values(table, found, reader_for(kind, name), options, notes) for name, found in sources.items()}
    return VotesRead(pd.DataFrame(values), list(sources.values()), notes)


def _values(table: Table, column: str, reader: Reader, options: ReadOptions, notes: list[str]) -> pd.Series:
    """A column's answers, missing where there is none."""
    nothing = [*options.missing, *(() if options.exact or reader is cells.verbatim else cells.NO_VALUE)]
    if nothing and table.frame[column].dtype.kind not in "iuf":
        text = cells.as_text(table.frame[column])
        if (blank := text.isin(nothing) | (text.str.strip().isin(nothing) if options.missing else False)).any():
            table = Table(table.path, text.mask(blank, "").to_frame(column))
            if len(unasked := text[blank & text.isin(cells.NO_VALUE)]):
                notes.append(
                    f"{table.path.name}: {len(unasked):,} cells of {column!r} count as empty, "
                    f"such as {unasked.iloc[0]} in row {unasked.index[0]}."
                )
    values = reader(table, column)
    if reader is cells.names and len(broken := values.index[values.str.contains("\n", regex=False)]):
        raise table.error(f"{column!r} runs over several lines. Is a quotation mark left open?", broken[0])
    return values.mask(values == "") if values.dtype == cells.STRING else values


def _by_column(table: Table, kind: Kind, task: str, options: ReadOptions) -> VotesRead:
    reader, notes = reader_for(kind), list[str]()
    columns = [table.require([name]) for name in options.annotators]
    if not columns:
        ids = cells.names(table, task)
        if len(repeated := ids[ids.duplicated() & (ids != "")]):
            raise table.error(
                f"task {repeated.iloc[0]} is here again, and no column names the annotator. Name that column with "
                f"--annotator, or each annotator's own column with --annotators. It has: {listed(table.frame)}.",
                repeated.index[0],
            )
        columns = _annotator_columns(table, task, reader, options)
        notes.append(f"{table.path.name}: the annotators are {listed(columns)}. Name others with --annotators.")
    values = {column: _values(table, column, reader, options, notes).dropna() for column in columns}
    for column, labels in values.items() if reader is cells.names and not options.exact else ():
        if unclear := [label for label in labels.unique() if label.lower() in cells.MAYBE_NO_VALUE]:
            raise table.error(
                f"{unclear[0]!r} under {column!r} may be a label or stand for no vote. "
                f"Pass --missing={unclear[0]} if it is no vote, or --exact if it is a label.",
                labels.index[labels == unclear[0]][0],
            )
    labels = pd.concat(values.values())
    tasks = read_ids(table, task, pd.Series(table.frame.index.isin(labels.index), table.frame.index))
    annotators = pd.array(list(values), cells.STRING).take(np.repeat(range(len(values)), [*map(len, values.values())]))
    frame = pd.DataFrame({"task": tasks[labels.index].array, "annotator": annotators, "label": labels.array})
    return VotesRead(frame, [task, *columns], notes, wide=True)


def _annotator_columns(table: Table, task: str, reader: Reader, options: ReadOptions) -> list[str]:
    """The columns that give the same sort of answers as each other, unlike text or remarks beside them."""
    excluded = set(map(spelling, [task, *TASK, *ANSWER_NAMES, *(options.fields or ())]))
    answers = {}
    for column in table.frame:
        if spelling(column) not in excluded and (found := _vocabulary(table, column, reader, options)) is not None:
            answers[column] = found
    columns_with = pd.Series([answer for found in answers.values() for answer in found.index]).value_counts()
    shared = columns_with.index[columns_with > 1]
    chosen = [column for column, found in answers.items() if found[found.index.isin(shared)].sum() > 0.1]
    if len(chosen) < 2 or (reader is cells.verbatim and len(chosen) < len(answers)):
        raise table.error(
            f"it is not clear who voted. It has: {listed(table.frame)}. Name the column that holds the annotator "
            "with --annotator, or each annotator's own column with --annotators."
        )
    return chosen


def _vocabulary(table: Table, column: str, reader: Reader, options: ReadOptions) -> pd.Series | None:
    """The share of each answer in a column; None if it has none. Any number is the same answer as any other."""
    text = cells.as_text(table.frame[column]).str.strip()
    text = text[~text.isin(["", *options.missing, *cells.NO_VALUE])]
    shares = text.value_counts(normalize=True).iloc[:2000]
    shares = shares[~shares.index.str.lower().isin(cells.MAYBE_NO_VALUE)]
    if shares.empty:
        return None
    distinct = Table(table.path, shares.index.to_frame(index=False, name=column))
    if reader is cells.numbers:
        return pd.Series({"a number": 1.0}) if shares.index.str.fullmatch(r"[-+−\d., eE]+").mean() >= 0.5 else None
    try:
        answers = reader(distinct, column).explode().dropna()
    except InputError:
        answers = distinct.frame[column]
    return shares.iloc[answers.index].groupby([cells.folded(str(answer)) for answer in answers]).sum()
