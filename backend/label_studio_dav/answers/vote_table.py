"""From the caller's tables of votes and gold to the `Votes` of `consensus`, for every kind."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import factorize, in_order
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
    def of(cls, index: pd.Index, votes: pd.DataFrame, gold: pd.DataFrame | None, *, one_row: bool) -> "VoteTable":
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
            audited[known[_drawn_at_random(gold)]] = True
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


def _drawn_at_random(gold: pd.DataFrame) -> np.ndarray:
    """Which rows of gold were: all but those whose `random` is false."""
    if "random" not in gold:
        return np.ones(len(gold), bool)
    if not gold["random"].dropna().isin([True, False]).all():
        raise InputError("The `random` column of `gold` must hold true or false.")
    return gold["random"].astype("boolean").fillna(True).to_numpy(bool)
