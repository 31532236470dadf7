"""From the caller's tables to integer-coded votes, for the kinds that `Merger` serves."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.coding import in_order
from label_studio_dav.consensus.kinds.panel import Panel
from label_studio_dav.errors import InputError


@dataclass(frozen=True)
class Ballots:
    """Votes and gold together. `rows` is in the order of the panel, and `vote` says whose each row is."""

    index: pd.Index
    annotators: pd.Index
    panel: Panel
    rows: pd.DataFrame
    vote: np.ndarray

    @classmethod
    def of(cls, index: pd.Index, votes: pd.DataFrame, gold: pd.DataFrame | None, *, one_row: bool) -> "Ballots":
        """Where an answer is `one_row`, an annotator's last on a task is the one that counts."""
        annotator, people = votes["annotator"].factorize()
        annotators = in_order(people).rename("annotator")
        annotator, rows = annotators.get_indexer(people)[annotator], votes
        if gold is not None and len(gold):
            annotator = np.append(annotator, np.full(len(gold), len(annotators)))
            rows = pd.concat([votes, gold], ignore_index=True) if len(votes) else gold
        key = index.get_indexer(rows["task"]) * (len(annotators) + 1) + annotator
        order = np.argsort(key, kind="stable")
        if one_row:
            order = order[np.diff(key[order], append=-1) != 0]
        opens = np.diff(key[order], prepend=-1) != 0
        task, annotator = np.divmod(key[order][opens], len(annotators) + 1)
        panel = Panel(task, annotator, len(index), len(annotators) + 1)
        return cls(index, annotators, panel, rows.iloc[order].reset_index(drop=True), np.cumsum(opens) - 1)

    def column(self, name: str) -> list[Any]:
        """A column that the table need not have, with None for each gap."""
        if name not in self.rows:
            return [None] * len(self.rows)
        return self.rows[name].to_numpy(object, na_value=None).tolist()


def code(values: list[Any]) -> tuple[np.ndarray, list[Any]]:
    """A code for each value, and the distinct values in an order that does not depend on the order of rows."""
    distinct: dict[Any, int] = {}
    try:
        first = np.fromiter(map(distinct.setdefault, values, range(len(values))), np.int64, len(values))
    except TypeError as error:
        raise InputError(f"Each label must be one plain value ({error}).") from error
    try:
        names = sorted(distinct)
    except TypeError:
        names = sorted(distinct, key=lambda name: (type(name).__name__, str(name)))
    codes = np.empty(len(values), np.int64)
    codes[list(map(distinct.__getitem__, names))] = np.arange(len(names))
    return codes[first], names


def numbers(frame: pd.DataFrame, columns: list[str], table: str) -> np.ndarray:
    """The columns as floats, NaN where they are blank."""
    values = np.column_stack([pd.to_numeric(frame[name], errors="coerce").astype(float) for name in columns])
    wrong = ~(np.abs(values) < 1e100) & frame[columns].notna().to_numpy()
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        value = frame[columns[column]].iloc[row]
        raise InputError(f"Row {frame.index[row]} of `{table}` has {value} as `{columns[column]}`, which is no number.")
    return values


def structure(cell: Any) -> Any:
    """A cell as lists and objects, whether it holds those, an array from Parquet or JSON text from a spreadsheet."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        try:
            return json.loads(cell)
        except ValueError:
            return cell
    if isinstance(cell, set | frozenset):
        return sorted(cell, key=str)
    return cell.tolist() if isinstance(cell, np.ndarray) else list(cell) if isinstance(cell, tuple) else cell


def objects(values: Any) -> np.ndarray:
    """An array of exactly these values, even if they are lists."""
    return np.fromiter(values, object, len(values))
