"""The part of a project that a study works on, so that its time is bounded."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.errors import InputError
from label_studio_dav.features import Content, read_content

type Tasks = pd.DataFrame | Content | Callable[[pd.Index], Content | None] | None
"""As `aggregate` takes them, or a function that reads the content of just the tasks that a study picks."""
ENOUGH = 30
"""The fewest tasks worth scoring on, where there is a choice."""


def draw(tasks: pd.Index, scored: pd.Index, limit: int) -> pd.Index:
    """At most `limit` of the tasks, by lot on their names. Those that can be scored get up to half the places first."""
    if len(tasks) <= limit:
        return tasks
    lots = pd.util.hash_pandas_object(tasks, hash_key="studies-sampling").to_numpy()
    shuffled = tasks[np.argsort(lots * np.uint64(0x9E3779B97F4A7C15))]
    known = shuffled.isin(scored)
    first = known & (known.cumsum() <= limit // 2)
    return shuffled[np.argsort(~first, kind="stable")[:limit]]


def sampling_note(drawn: int, total: int) -> list[str]:
    """Says so if only some tasks were used."""
    if drawn == total:
        return []
    return [
        f"This is a sample of {drawn:,} of {total:,} tasks. "
        "On all of them, methods that learn about annotators or content have more to learn from."
    ]


def content_of(tasks: Tasks, keep: pd.Index) -> Content | None:
    """The content of these tasks alone, read once for all the fits."""
    if tasks is None:
        return None
    if callable(tasks):
        return tasks(keep)
    if isinstance(tasks, Content):
        rows = np.flatnonzero(tasks.index.isin(keep))
        _check_overlap(tasks.index, keep, len(rows))
        return replace(tasks, index=tasks.index[rows], features=tasks.features.take(rows))
    if not isinstance(tasks, pd.DataFrame) or "task" not in tasks:
        raise InputError("`tasks` must be a pandas DataFrame with a column named `task`.")
    kept = tasks[tasks["task"].isin(keep)]
    _check_overlap(pd.Index(tasks["task"]), keep, len(kept))
    return read_content(kept) if len(kept) else None


def domain_votes_of(frame: Any, keep: pd.Index) -> Any:
    """Domain votes or models' answers on these tasks alone. What is not a table is left for `aggregate` to refuse."""
    if not isinstance(frame, pd.DataFrame):
        return frame
    return frame[(frame["task"] if "task" in frame.columns else frame.index).isin(keep)]


def scoring_gold(gold: pd.DataFrame | None, labels: pd.DataFrame) -> tuple[pd.Index, list[str]]:
    """The voted tasks with gold to score on: those drawn at random if they are enough, and else all, with a caveat."""
    known = labels.index[(labels["source"] == "gold") & (labels["votes"] > 0)]
    if gold is None or "random" not in gold or "task" not in gold:
        return known, []
    random = known[known.isin(gold["task"][gold["random"].astype("boolean").fillna(True)])]
    if len(random) >= ENOUGH or len(random) == len(known):
        return random, []
    return known, [
        f"{len(known) - len(random):,} of the {len(known):,} gold tasks were not drawn at random. "
        "If they were picked for being hard, every figure here is lower than on the whole project."
    ]


def _check_overlap(tasks: pd.Index, voted: pd.Index, shared: int) -> None:
    if len(tasks) and len(voted) and not shared:
        raise InputError(
            f"No task of `tasks` is in `votes`: one names tasks like {tasks[:1].tolist()[0]!r} "
            f"and the other like {voted[:1].tolist()[0]!r}."
        )
