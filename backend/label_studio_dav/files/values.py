"""From a column of answers to their values: what is no vote, what a blank says, and what cannot be a class."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from label_studio_dav.answers.class_codes import MAX_CLASSES, MAX_DECIMALS
from label_studio_dav.answers.kind import Kind
from label_studio_dav.answers.pairwise import TIE
from label_studio_dav.files import cells, shapes
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.table import STRING, Table, spelling
from label_studio_dav.files.wide import Reader

_READERS: dict[str, Reader] = {"number": cells.numbers, "text": cells.verbatim, "multi": cells.lists}
_COORDINATES = (
    *("start", "end", "start_paragraph", "end_paragraph", "start_offset", "end_offset", "item_index", "frames"),
    *("x", "y", "x1", "y1", "x2", "y2", "radius", "rotation", "image_width", "image_height"),
)
_OPPOSITES = {"1": "0", "1.0": "0", "yes": "no", "y": "n", "true": "false"}
_SIDE_WORDS = {"left": ("left", "l", "a", "first"), "right": ("right", "r", "b", "second")}
_DECIMAL = re.compile(r"-?\d+[.,]\d+")
_TIE = r"tie\b.*|tied|draw|equal|same|both.*|neither|none|no preference|="


def reader_for(kind: Kind, column: str = "label") -> Reader:
    """How the cells of one of a kind's columns are read."""
    if column in ("label", "shown", "left", "right"):
        return _READERS.get(kind.name.removesuffix("_by_item"), cells.names)
    return cells.numbers if column in _COORDINATES else cells.verbatim


def read_values(
    table: Table, column: str, kind: Kind, options: ReadOptions, notes: list[str], role: str = "label"
) -> pd.Series:
    """A column's answers, missing where there is none. `role` is which of the kind's columns it is."""
    reader = reader_for(kind, role)
    nothing = [*options.missing, *(() if options.exact or reader is cells.verbatim else cells.NO_VALUE)]
    if nothing and table.frame[column].dtype.kind not in "iuf":
        text = cells.as_text(table.frame[column])
        if (blank := text.isin(nothing) | (text.str.strip().isin(nothing) if options.missing else False)).any():
            table = replace(table, frame=text.mask(blank, "").to_frame(column))
            if len(unasked := text[blank & text.isin(cells.NO_VALUE)]):
                notes.append(
                    f"{table.name}: {len(unasked):,} cells of {column!r} count as empty, "
                    f"such as {unasked.iloc[0]} in row {unasked.index[0]}."
                )
    values = reader(table, column)
    if reader is cells.names and kind.needs_task:
        values = _classes(table, column, values, options)
    elif reader is cells.lists and (held := shapes.kind_in(cells.as_text(values.dropna().iloc[:50]))) != "multi":
        _refuse_regions(table, column, held)
    return values.mask(values == "") if values.dtype == STRING else values


def _refuse_regions(table: Table, column: str, kind: str | None) -> None:
    if kind not in (None, "choice"):
        raise table.error(f"{column!r} holds regions. Pass --kind {kind}.")


def _refuse_other_kinds(table: Table, column: str, labels: list[str]) -> None:
    """Measurements, and labels that join other labels, are seldom classes."""
    otherwise = "or --kind choice to take each as a class"
    if len(decimals := [label for label in labels if _DECIMAL.fullmatch(label)]) > MAX_DECIMALS:
        raise table.error(f"{column!r} holds many numbers such as {decimals[0]}. Pass --kind number, {otherwise}.")
    known = set(labels)
    for label in labels:
        # A comma may be part of a label, as in "Yes, mostly" beside "Yes", or of a number.
        for separator, enough in (";", any), ("|", any), (",", all):
            parts = [part.strip() for part in label.split(separator)]
            if len(parts) > 1 and not _DECIMAL.fullmatch(label) and enough(part in known for part in parts if part):
                raise table.error(
                    f"{column!r} holds {label[:60]!r}, which joins labels. Pass --kind multi, {otherwise}."
                )


def _classes(table: Table, column: str, values: pd.Series, options: ReadOptions) -> pd.Series:
    """One label a cell. A list of one is that label, and no other JSON becomes a class."""
    distinct = pd.Series(values.unique())
    if not (options.kind or options.config or options.classes or options.exact):
        _refuse_other_kinds(table, column, distinct.iloc[:MAX_CLASSES].tolist())
    held = {}
    for cell in distinct[distinct.str.contains(r"^[\[{]|\n")]:
        if (value := cells.structure(cell)) is not None:
            held[cell] = value
        elif "\n" in cell:
            raise table.error(
                f"{column!r} runs over several lines. Is a quotation mark left open? "
                "If each line is a label, pass --kind multi, and if it is free text, --kind text.",
                values.index[values == cell][0],
            )
    if options.exact or not held:
        return values
    if (kind := shapes.kind_in(held)) == "choice":
        return values.replace({cell: "".join(cells.labels_in(value) or ()) for cell, value in held.items()})
    cell = next(cell for cell in held if shapes.kind_in([cell]) == kind)
    advice = f"Pass --kind {kind}" if kind else "Name a column of plain answers with --control"
    raise table.error(
        f"{column!r} holds {cell[:60]}, which is not one label. {advice}, or --exact to take each cell as a class.",
        values.index[values == cell][0],
    )


def with_blanks(table: Table, columns: Sequence[str], options: ReadOptions, notes: list[str]) -> Table:
    """Where a blank is an answer, because `--blank` says so or because ticks are the only other, with it filled in."""
    # One person may have said only "yes" so far, so in one column nothing but a mark is a tick.
    ticks = {*cells.MARKS, *(_OPPOSITES if len(columns) > 1 else ())}
    head = Table(table.path, table.frame[list(columns)].iloc[:100])
    if options.blank is None and not all(cells.lowered(head, column).isin(["", *ticks]).all() for column in columns):
        return table
    text = {column: cells.lowered(table, column) for column in columns}
    said = {cell for column in text.values() for cell in column.unique()}
    blank = options.blank
    tick = None
    if {""} < said <= {"", *ticks} and "" not in options.missing and not options.exact:
        words = said - {"", *cells.MARKS}
        if len(said) == 2 or not (words or said & {"x", "×"}):  # a cross beside a tick says no
            tick = words.pop().removesuffix(".0") if words else "yes"
            blank = blank or _OPPOSITES[tick]
            notes.append(
                f"{table.name}: a tick is read as {tick!r} and a blank as {blank!r}. "
                'If a blank is no vote, pass --missing "".'
            )
    if blank is None:
        return table
    filled = {column: cells.as_text(table.frame[column]) for column in columns}
    if tick:
        filled = {column: pd.Series(tick, table.frame.index, STRING) for column in columns}
    return table.with_columns({column: filled[column].mask(text[column] == "", blank) for column in columns})


def with_winners(frame: pd.DataFrame, sources: Mapping[str, str]) -> pd.DataFrame:
    """Comparisons with the winning item or `tie` as `label`, where that names a side, a column or a draw."""
    label = frame["label"]
    named = ((label == frame["left"]) | (label == frame["right"])).fillna(False)
    if named.all():
        return frame
    said = label.mask(named).str.lower()
    for side, words in _SIDE_WORDS.items():
        spelled = [cell for cell in said.dropna().unique() if spelling(cell) in (*words, spelling(sources[side]))]
        label = label.mask(said.isin(spelled), frame[side])
    return frame.assign(label=label.mask(said.str.fullmatch(_TIE).fillna(False), TIE))
