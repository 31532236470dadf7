"""From the caller's tables to integer-coded votes, for the kinds that `Merger` serves."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import in_order
from label_studio_dav.consensus.kinds.panel import Panel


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
