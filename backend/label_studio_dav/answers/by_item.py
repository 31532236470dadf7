"""A question that is asked of each item of a task: a control with `perItem`, or inside a `Repeater`."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import indices, objects
from label_studio_dav.answers.fitting import MergedAnswers
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.kind import ITEM, MAX_ITEMS, Answer, Control, Item, Kind, field_value, item_index
from label_studio_dav.answers.result import Result
from label_studio_dav.answers.vote_table import VoteTable
from label_studio_dav.consensus.core.array_ops import group_sum
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.status import TaskEstimates
from label_studio_dav.errors import InputError


class ByItem(Kind):
    """An answer is a list of objects, each with an `item_index` and the `label` that another kind has for that item.

    That kind merges the items as if each were a task. A task's answer is right if all its items are.
    """

    columns = (ITEM, "label")
    one_row = False

    def __init__(self, each: Kind) -> None:
        self.each = each
        self.name = f"{each.name}_by_item"  # type: ignore[misc]

    @property
    def methods(self) -> tuple[str, ...]:
        return tuple(method for method in self.each.methods if method != "dav")

    def tidy(self, frame: pd.DataFrame, table: str) -> pd.DataFrame:
        frame = frame[frame["label"].notna()]
        index = indices(frame, ITEM, table, MAX_ITEMS)
        if np.isnan(index).any():
            raise InputError(f"Row {frame.index[np.isnan(index)][0]} of `{table}` has no `{ITEM}`.")
        frame = frame.assign(**{ITEM: index.astype(np.int64)})
        own = frame.assign(task=frame.groupby(["task", ITEM]).ngroup(), whole_task=frame["task"])
        own = self.each.tidy(own, table)
        return own.assign(task=own["whole_task"]).drop(columns="whole_task")

    def merge(self, table: VoteTable, inputs: FitInputs, state: LearnedState) -> MergedAnswers:
        def with_items_as_tasks(frame: pd.DataFrame) -> pd.DataFrame:
            return frame.assign(task=table.index.get_indexer(frame["task"]) * MAX_ITEMS + frame[ITEM])

        votes = with_items_as_tasks(inputs.votes)
        gold = None if inputs.gold is None else with_items_as_tasks(inputs.gold)
        if self.each.uses_content and "kept" in votes:
            votes["shown"] = votes["label"].where(votes["kept"].isin([True]))
        index = pd.Index(np.union1d(votes["task"], [] if gold is None else gold["task"]).astype(np.int64), name="task")
        items = VoteTable.of(index, votes, gold, one_row=True)
        merged = self.each.merge(items, replace(inputs, votes=votes, gold=gold, index=index, features=None), state)

        task = index.to_numpy() // MAX_ITEMS
        counts = merged.estimates.answered & ~table.votes.is_gold[task] | items.votes.is_gold
        labels = pd.DataFrame({"label": merged.label}, index)[counts]
        answers = objects([None] * len(table.index))
        for key, label in self.each.answers(Result(labels, pd.DataFrame(), inputs.method)).items():
            answers[key // MAX_ITEMS] = [*(answers[key // MAX_ITEMS] or ()), {ITEM: key % MAX_ITEMS, "label": label}]
        estimates = _joined(merged.estimates, task, counts, len(table.index))
        return MergedAnswers(
            answers, estimates, merged.annotators, tolerance=merged.tolerance, incremental=merged.incremental
        )

    def handles(self, control: Control) -> bool:
        is_asked = control.index_flag or (control.flag("peritem") and control.by_item)
        return bool(is_asked) and self.each.handles(_alone(control, 0))

    def read(self, control: Control, items: list[Item], data: Mapping[str, Any]) -> Answer | None:
        listed = field_value(data, control.attributes.get("items", ""))
        by_index: dict[int, list[Item]] = {n: [] for n in range(len(listed) if isinstance(listed, list) else 0)}
        for item in items:
            by_index.setdefault(item_index(item), []).append(item)
        labels = {n: self.each.read(_alone(control, n), own, data) for n, own in sorted(by_index.items())}
        return [{ITEM: n, "label": label} for n, label in labels.items() if label is not None] or None

    def write(self, control: Control, answer: Answer, data: Mapping[str, Any]) -> list[Item]:
        return [
            {**item, ITEM: part[ITEM]}
            for part in answer
            for item in self.each.write(_alone(control, part[ITEM]), part["label"], data)
        ]

    def classes(self, control: Control) -> tuple[Any, ...] | None:
        return self.each.classes(control)

    def rows(self, answer: Answer) -> Iterable[dict[str, Any]]:
        return answer

    def answer_in(self, rows: list[dict[str, Any]]) -> Any:
        labels = {row[ITEM]: self.each.answer_in([row]) for row in rows}
        return [{ITEM: index, "label": labels[index]} for index in sorted(labels)]

    def describe(self, answer: Answer) -> str:
        return "; ".join(f"{part[ITEM] + 1}: {self.each.describe(part['label'])}" for part in answer)

    def distance(self, first: Answer, second: Answer) -> float:
        """That of the item on which they are furthest apart. No tolerance covers an item that one of them lacks."""
        one, other = ({part[ITEM]: part["label"] for part in side} for side in (first, second))
        if one.keys() != other.keys():
            return math.inf
        return max((self.each.distance(one[index], other[index]) for index in one), default=0.0)


def _alone(control: Control, index: int) -> Control:
    """The control as it asks about one item."""
    return replace(control.at(index), index_flag=None, attributes={**control.attributes, "peritem": "false"})


def _joined(items: TaskEstimates, task: np.ndarray, counts: np.ndarray, n_tasks: int) -> TaskEstimates:
    """The estimates for whole tasks, from those for the items that count. One more vote speaks on all of them."""

    def some(flags: np.ndarray) -> np.ndarray:
        return group_sum(task, flags & counts, n_tasks) > 0

    def every(chance: np.ndarray) -> np.ndarray:
        return np.exp(group_sum(task, np.log(chance.clip(1e-12, 1)) * counts, n_tasks))

    answered = some(counts)
    confidence = every(items.confidence) * answered
    priority = every(items.confidence + items.priority) - confidence
    return TaskEstimates(answered, confidence, some(items.conflict), priority.clip(0), some(items.tied))
