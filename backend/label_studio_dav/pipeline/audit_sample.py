"""Which tasks the audit takes.

Each task has a random key, and the sample is the tasks with the smallest keys. So it stays uniform as tasks are added
and as it is topped up, and the tasks of any one class that it holds are a uniform sample of that class.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.pipeline.state import State, digest
from label_studio_dav.store import ProjectStore

LARGEST_SHARE = 0.2
LEAST_SIZE = 10
"""The service draws at most that share of a project by itself, and nothing if that is fewer tasks than this."""
RARE_SHARE = 0.05
_SEARCHED = 5_000
"""Tasks among which those of rare classes are looked for."""


def audit_table(stored: ProjectStore, state: State) -> pd.DataFrame:
    """A row a task, in the order of their `key`: its outcome's columns, `is_labeled`, and whether it is `drawn`."""
    table = pd.DataFrame(stored.outcomes.summaries(), columns=list(stored.outcomes.SUMMARY)).set_index("task")
    ids = table.index.to_numpy(np.uint64)
    key = pd.util.hash_array(ids + np.uint64(int(digest(state.project.created_at), 16) // 2)) / 2.0**64
    for given in stored.get("given_samples") or ():
        # A sample that somebody else drew goes first, and the other tasks that it was drawn from make room.
        in_frame = ids <= given["last_task"]
        in_sample = table.index.isin(given["tasks"])
        share = in_sample.sum() / max(in_frame.sum(), 1)
        key = np.where(in_sample, share * key, np.where(in_frame, share + (1 - share) * key, key))
    return table.assign(key=key, drawn=table.index.isin(stored.reviews.drawn())).sort_values("key")


def draw(stored: ProjectStore, state: State, size: int) -> list[int]:
    """Add the next tasks that have a label, until `size` more wait for a review. Returns those."""
    table = audit_table(stored, state)
    uniform = table.index.isin(stored.reviews.sample())
    candidates = table[table["source"].notna() & ~uniform]
    is_new = ~candidates["drawn"] & (candidates["source"] != "gold")
    taken = candidates[is_new.cumsum() - is_new < size]
    stored.reviews.add_to_audit(pd.concat([table[uniform], taken])[["created_at", "key"]].itertuples())
    return [int(task) for task in taken.index[is_new[taken.index]]]


def adopt_sample(stored: ProjectStore, state: State, tasks: Sequence[int]) -> None:
    """Take tasks into the audit that somebody else drew at random from all of the project's."""
    given = {"last_task": max(stored.tasks.ids()), "tasks": sorted(tasks)}
    if given["tasks"] not in [each["tasks"] for each in stored.get("given_samples") or ()]:
        stored.put(given_samples=[*(stored.get("given_samples") or ()), given])
    table = audit_table(stored, state)
    taken = table.index.isin([*tasks, *stored.reviews.sample()])
    stored.reviews.add_to_audit(table.loc[taken, ["created_at", "key"]].itertuples())


def draw_as_work_goes(stored: ProjectStore, state: State, table: pd.DataFrame) -> bool:
    """Draw the sample's tasks as they leave the queue, so that each has had all its votes. Whether any was drawn.

    In a large project few of them finish early. So at first the sample is filled up from the tasks that have.
    """
    size = min(state.settings.audit_size, int(LARGEST_SHARE * len(table)))
    if size < min(LEAST_SIZE, state.settings.audit_size) or not size:
        return False
    finished = table["source"].notna() & (table["is_labeled"] | (table["source"] == "gold"))
    if state.queue.steering and not state.queue.exhausted:  # a task may be closed only until its next vote is due
        finished &= (table["next"] != "vote") | (table["votes"] == 0)
    elif state.queue.steering:
        finished = table["source"].notna()
    uniform = table.index.isin(stored.reviews.sample())
    wanted = finished & ~uniform & (np.arange(len(table)) < size)
    if finished.sum() >= size:
        spare = finished & ~uniform & ~wanted
        wanted |= spare & (spare.cumsum() <= size // 2 - (uniform | wanted).sum())
    rare = table.index.isin(_rare_tasks(stored, state, finished, size)) & ~table["drawn"] & ~wanted
    stored.reviews.add_to_audit(table.loc[wanted, ["created_at", "key"]].itertuples())
    stored.reviews.add_to_audit(table.loc[rare, ["created_at", "key"]].itertuples(), uniform=False)
    return bool(wanted.any() or rare.any())


def _rare_tasks(stored: ProjectStore, state: State, finished: pd.Series, size: int) -> list[int]:
    """Enough of each rare class to measure it: a fifth of `size`, and for all of them together at most half."""
    names = [question.name for question in state.config.questions if question.kind.classes(question.control)]
    searched = finished.iloc[:_SEARCHED]
    if not names or searched.sum() < size:
        return []
    outcomes = stored.outcomes.get(searched.index[searched].tolist())
    rows = [
        (task, name, answer)
        for task, outcome in outcomes.items()
        for name in names
        if isinstance(answer := unreviewed_answer(outcome["answers"].get(name, {})), str)
    ]
    labels = pd.DataFrame(rows, columns=["task", "control", "label"])
    labels["share"] = labels.groupby(["control", "label"])["task"].transform("size") / len(outcomes)
    rare = labels[labels["share"] < RARE_SHARE]
    quota = min(size // 5, size // 2 // max(len(rare.groupby(["control", "label"])), 1))
    return list(rare["task"][searched.index.get_indexer(rare["task"]) < quota / rare["share"]])


def unreviewed_answer(verdict: Mapping[str, Any]) -> Any:
    """The answer that a control has, or would have without its gold."""
    return verdict.get("unreviewed" if verdict.get("source") == "gold" else "answer")
