"""One of the options that the task itself offers: single-choice `Choices` that take them from task data."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.ballots import code, objects
from label_studio_dav.answers.choice import Choice
from label_studio_dav.answers.coding import task_keys
from label_studio_dav.answers.kind import Control
from label_studio_dav.answers.merger import refuse
from label_studio_dav.answers.problem import Problem
from label_studio_dav.answers.result import Result
from label_studio_dav.consensus.kinds.panel import best_in

_COMMON_TASKS = 10
_MOST_COMMON = 100
_LEAST_SLOTS = 4


class Option(Choice):
    """A single choice whose label is always one that somebody gave to that task, and so one that it offers.

    Options that many tasks share are classes, and get a domain vote. The rest take turns in a few nameless slots.
    """

    name = "option"
    incremental = False

    def handles(self, control: Control) -> bool:
        return control.varies and super().handles(replace(control, options_key=None, paths=()))

    def classes(self, control: Control) -> tuple[Any, ...] | None:
        return None

    def fit(self, problem: Problem) -> Result:
        refuse(problem, self.name, "classes", "domain_votes")
        index = problem.index
        votes = problem.votes.dropna(subset="label").drop_duplicates(["task", "annotator"], keep="last")
        gold = None if problem.gold is None else problem.gold.dropna(subset="label")
        tables = [votes] if gold is None else [votes, gold]
        option, names = code([label for table in tables for label in table["label"].tolist()])
        task = np.concatenate([index.get_indexer(table["task"]) for table in tables])
        keys, offer = np.unique(task * len(names) + option, return_inverse=True)
        task, option = np.divmod(keys, max(len(names), 1))
        slot, common, n_classes = _slots(index, task, option)

        if "shown" in votes:
            votes = votes.assign(shown=np.where(votes["shown"] == votes["label"], slot[offer[: len(votes)]], -1))
        result = super().fit(
            replace(
                problem,
                votes=votes.assign(label=slot[offer[: len(votes)]]),
                gold=None if gold is None else gold.assign(label=slot[offer[len(votes) :]]),
                classes=tuple(range(n_classes)),
            )
        )
        shares: Any = result.probabilities
        share, won = shares.to_numpy(float)[task, slot], result.labels["label"].to_numpy(object)[task] == slot
        best = best_in(task, won * 1.0, share)
        label, overruled = np.full(len(index), None), np.ones(len(index), bool)
        label[task[best]], overruled[task[best]] = objects(names)[option[best]], ~won[best]
        labels = result.labels.assign(label=pd.Series(label, index, object))
        labels.loc[overruled, "confidence"] = (1 - labels["confidence"]).clip(upper=0.5) * pd.notna(label)
        labels.loc[overruled, "status"] = np.where(pd.notna(label[overruled]), "disputed", "open")
        labels.loc[pd.isna(label), "source"] = None
        prefills = result.prefills
        if prefills is not None:
            prefills = prefills[prefills["label"] < len(common)]
            prefills = prefills.assign(label=objects(names)[common[prefills["label"].to_numpy(int)]])
        unreviewed: Any = result.unreviewed
        named = (
            dict(zip(zip(index[task], slot.tolist(), strict=True), objects(names)[option], strict=True))
            if len(unreviewed)
            else {}
        )
        unreviewed = unreviewed.assign(label=[named.get(key) for key in unreviewed["label"].items()])
        return Result(
            labels, result.annotators, result.method, prefills=prefills, unreviewed=unreviewed, alpha0=result.alpha0
        )


def _slots(index: pd.Index, task: np.ndarray, option: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """A class for each task's options, sorted by task; the options that have one to themselves; how many in all."""
    tasks = np.bincount(option)
    common = np.argsort(-tasks, kind="stable")[:_MOST_COMMON]
    common = np.sort(common[tasks[common] >= _COMMON_TASKS])
    slot, rare = np.searchsorted(common, option), ~np.isin(option, common)
    turn = np.arange(rare.sum()) - np.searchsorted(task[rare], task[rare])
    # Each task starts at a slot of its own, so that no slot comes to look likelier than the others.
    start = (task_keys(index) % 997).astype(np.int64)
    n_slots = max(turn.max(initial=0) + 1, _LEAST_SLOTS)
    slot[rare] = len(common) + (start[task[rare]] + turn) % n_slots
    return slot, common, len(common) + int(n_slots * rare.any())
