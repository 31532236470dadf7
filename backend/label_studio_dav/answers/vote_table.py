"""From the caller's tables of votes and gold to the `Votes` of `consensus`, for every kind."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import factorize, in_order, objects, structure
from label_studio_dav.consensus.core.offers import Offers
from label_studio_dav.consensus.core.votes import NONE, Votes
from label_studio_dav.errors import InputError


@dataclass(frozen=True)
class VoteTable:
    """Votes and gold together, with gold as the answers of one more annotator, the expert.

    Attributes:
        index: The name of each task, as `annotators` has those of the people.
        votes: Who answered what. Each vote has a code of its own until the kind says which are the same, by `coded`.
        frames: The table of votes, and that of gold if there is one.
        order: The rows that count, in the order of `votes`, as places in the `frames` laid end to end.
        vote: The vote that each of those rows belongs to.
        audited: Whether each task has gold that was drawn at random.
    """

    index: pd.Index
    annotators: pd.Index
    votes: Votes
    frames: tuple[pd.DataFrame, ...]
    order: np.ndarray
    vote: np.ndarray
    audited: np.ndarray

    @classmethod
    def of(cls, index: pd.Index, votes: pd.DataFrame, gold: pd.DataFrame | None, *, one_row: bool) -> VoteTable:
        """Where an answer is `one_row`, an annotator's last on a task is the one that counts."""
        annotator, people = factorize(votes["annotator"])
        annotators = in_order(people).rename("annotator")
        expert = len(annotators)
        key = index.get_indexer(votes["task"]) * (expert + 1) + annotators.get_indexer(people)[annotator]
        audited = np.zeros(len(index), bool)
        frames: tuple[pd.DataFrame, ...] = (votes,)
        if gold is not None and len(gold):
            if one_row:
                _check_one_answer(gold)
            known = index.get_indexer(gold["task"])
            audited[known[_flags(gold, "random", "gold", blank=True)]] = True
            key = np.append(key, known * (expert + 1) + expert)
            frames = (votes, gold)

        order = np.argsort(key, kind="stable")
        key = key[order]
        closes = np.diff(key, append=-1) != 0
        task, annotator = np.divmod(key[closes], expert + 1)
        own = np.arange(len(task))
        bare = Votes(task, annotator, own, np.full(len(task), NONE), np.full(len(index), NONE), expert + 1, 0, expert)
        vote = own if one_row else np.cumsum(closes) - closes
        order = order[closes] if one_row else order
        return cls(index, annotators, _with_codes(bare, own, None, len(own)), frames, order, vote, audited)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The rows that count, in the order of `votes`."""
        filled = [frame for frame in self.frames if len(frame)] or self.frames
        rows = pd.concat(filled, ignore_index=True) if len(filled) > 1 else filled[0]
        return rows.iloc[self.order].reset_index(drop=True)

    @cached_property
    def keys(self) -> np.ndarray:
        """A hash of each task's name."""
        return pd.util.hash_pandas_object(self.index, categorize=False).to_numpy()

    def column(self, name: str) -> list[Any]:
        """A column of `rows` that the table need not have, with None for each gap."""
        if name not in self.rows:
            return [None] * len(self.rows)
        return self.rows[name].to_numpy(object, na_value=None).tolist()

    @cached_property
    def kept(self) -> np.ndarray:
        """The optional column `kept`: whether each of `rows` is exactly what its editor was filled with."""
        if "kept" not in self.rows:
            return np.zeros(len(self.vote), bool)
        return _flags(self.rows, "kept", "votes", blank=False) & ~self.votes.by_expert[self.vote]

    def with_kept(self) -> Votes:
        """`votes`, in which one whose rows were all `kept` is an unchanged prefill."""
        changed = np.bincount(self.vote, ~self.kept, len(self.votes)) > 0
        return replace(self.votes, shown=np.where(changed, NONE, self.votes.label))

    def offers(self, n_labels: int, covered: Callable[[list[Any]], list[bool]]) -> Offers | None:
        """The optional column `offered`; None if every vote had every label.

        `covered` says, for a cell's list, which of the kind's labels it includes.
        """
        if "offered" not in self.rows:
            return None
        cells = objects(self.column("offered"))[np.diff(self.vote, prepend=-1) != 0]
        by_text: dict[str, int] = {}
        by_identity: dict[int, int] = {}  # many votes share one long list
        labels: list[list[bool]] = []
        for cell in cells:
            if id(cell) not in by_identity:
                by_identity[id(cell)] = by_text.setdefault(repr(listed := structure(cell)), len(by_text))
                if not (listed is None or isinstance(listed, list)):
                    raise InputError(f"`offered` must hold a list of labels, or nothing for all; not {cell!r}.")
                if len(by_text) > len(labels):
                    labels.append([True] * n_labels if listed is None else covered(listed))
        if all(map(all, labels)):
            return None
        return Offers(np.array([by_identity[id(cell)] for cell in cells]), np.array(labels, bool))

    def coded(self, label: np.ndarray, shown: np.ndarray | None, n_codes: int) -> Votes:
        """`votes` with these codes for their answers and prefills."""
        return _with_codes(self.votes, label, shown, n_codes)


def _with_codes(votes: Votes, label: np.ndarray, shown: np.ndarray | None, n_codes: int) -> Votes:
    known = np.flatnonzero(votes.by_expert)
    gold = np.full(votes.n_tasks, NONE)
    gold[votes.task[known]] = label[known]
    shown = votes.shown if shown is None else np.where(votes.by_expert, NONE, shown)
    return replace(votes, label=label, shown=shown, gold=gold, n_classes=n_codes)


def _check_one_answer(gold: pd.DataFrame) -> None:
    first: dict[Any, Any] = {}
    twice = gold[gold["task"].duplicated(keep=False)]
    for task, label in zip(twice["task"], twice["label"], strict=True):
        if first.setdefault(task, label) != label:
            raise InputError(f"Task {task} has two different gold labels.")


def _flags(frame: pd.DataFrame, name: str, table: str, *, blank: bool) -> np.ndarray:
    """An optional column of true and false."""
    if name not in frame:
        return np.full(len(frame), blank)
    if not frame[name].dropna().isin([True, False]).all():
        raise InputError(f"The `{name}` column of `{table}` must hold true or false.")
    return frame[name].astype("boolean").fillna(blank).to_numpy(bool)
