"""From the caller's tables of single choices to the integer-coded arrays of `consensus`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.problem import Problem
from label_studio_dav.consensus.votes import NONE, Votes
from label_studio_dav.errors import InputError

MAX_CLASSES = 1000
MAX_CELLS = 100_000_000
"""Of votes, or of tasks, times classes."""


@dataclass(frozen=True)
class Coded:
    """Votes as arrays, and the names behind the codes.

    Attributes:
        keys: A hash of each task's name.
        random: Whether each task has gold that was drawn at random.
        given: The caller's domain votes, tasks by classes, NaN where there is none.
    """

    votes: Votes
    annotators: pd.Index
    classes: pd.Index
    keys: np.ndarray
    random: np.ndarray
    given: np.ndarray | None


def in_order(names: pd.Index) -> pd.Index:
    """Sorted, even if the names are of several types, so that nothing depends on the order of rows."""
    if isinstance(names, pd.CategoricalIndex):
        names = names.astype(names.categories.dtype)
    try:
        return names if names.is_monotonic_increasing else names.sort_values()
    except TypeError:
        return pd.Index(sorted(names, key=lambda name: (type(name).__name__, str(name))), dtype=object)


def task_keys(index: pd.Index) -> np.ndarray:
    """A hash of each task's name."""
    return pd.util.hash_pandas_object(index, categorize=False).to_numpy()


def drawn_at_random(gold: pd.DataFrame) -> np.ndarray:
    """Which rows of gold were: all but those whose `random` is false."""
    if "random" not in gold:
        return np.ones(len(gold), bool)
    if not gold["random"].dropna().isin([True, False]).all():
        raise InputError("The `random` column of `gold` must hold true or false.")
    return gold["random"].astype("boolean").fillna(True).to_numpy(bool)


def encode(problem: Problem) -> Coded:
    """Code the votes, keeping each annotator's last on a task and dropping those with no label."""
    frame, index = problem.votes, problem.index
    gold = None if problem.gold is None else problem.gold[problem.gold["label"].notna()]
    label, voted = _factorize(frame["label"])
    classes = _classes(problem, voted, gold)
    if max(len(frame), len(index)) * len(classes) > MAX_CELLS:
        raise InputError(
            f"{max(len(frame), len(index)):,} votes or tasks times {len(classes):,} classes is over the limit of "
            f"{MAX_CELLS:,}. Aggregate them in parts."
        )
    if (label == NONE).any():
        frame, label = frame[label != NONE], label[label != NONE]
    annotator, people = _factorize(frame["annotator"])
    annotators = in_order(people).rename("annotator")
    annotator = annotators.get_indexer(people)[annotator]
    task = index.get_indexer(frame["task"])

    key = task * len(annotators) + annotator
    order = np.argsort(key, kind="stable")
    last = order[np.diff(key[order], append=-1) != 0]
    known, random = _gold(gold, index, classes)
    votes = Votes(
        task=task[last],
        annotator=annotator[last],
        label=classes.get_indexer(voted)[label[last]],
        shown=classes.get_indexer(frame["shown"])[last] if "shown" in frame else np.full(len(last), NONE),
        gold=known,
        n_annotators=len(annotators),
        n_classes=len(classes),
    )
    return Coded(votes, annotators, classes, task_keys(index), random, _given(problem.domain_votes, index, classes))


def _factorize(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    try:
        return values.factorize()
    except TypeError as error:
        raise InputError(
            f"Each `{values.name}` must be one plain value ({error}). For several labels a vote, use kind='multi'."
        ) from error


def _classes(problem: Problem, voted: pd.Index, gold: pd.DataFrame | None) -> pd.Index:
    found = {"votes": voted.tolist(), "gold": [] if gold is None else _factorize(gold["label"])[1].tolist()}
    if problem.domain_votes is not None:
        found["domain_votes"] = problem.domain_votes.columns.tolist()
    allowed: Any = problem.learned["classes"] if problem.learned else problem.classes
    if allowed is None:
        spelled = {str(label): label for label in found["votes"]}
        for source, labels in found.items():
            for label in labels:
                if source != "votes" and spelled.get(str(label), label) != label:
                    raise InputError(
                        f"`{source}` has the label {label!r} where `votes` has {spelled[str(label)]!r}. "
                        "Give them the same type."
                    )
        classes = in_order(pd.Index(list(dict.fromkeys(label for labels in found.values() for label in labels))))
    else:
        classes = pd.Index(list(dict.fromkeys(allowed)))
        for source, labels in found.items():
            if strange := sorted(set(labels) - set(allowed), key=str):
                raise InputError(f"`{source}` has the label {strange[0]!r}, which is not one of the classes.")
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"There are {len(classes):,} different labels, and the limit is {MAX_CLASSES:,}. "
            "For free text or numbers, choose another `kind`."
        )
    return classes.rename("label")


def _gold(gold: pd.DataFrame | None, index: pd.Index, classes: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    known, random = np.full(len(index), NONE), np.zeros(len(index), bool)
    if gold is None or gold.empty:
        return known, random
    rows, labels = index.get_indexer(gold["task"]), classes.get_indexer(gold["label"])
    known[rows] = labels
    if (conflict := known[rows] != labels).any():
        raise InputError(f"Task {index[rows[conflict].min()]} has two different gold labels.")
    random[rows[drawn_at_random(gold)]] = True
    return known, random


def _given(frame: pd.DataFrame | None, index: pd.Index, classes: pd.Index) -> np.ndarray | None:
    if frame is None:
        return None
    try:
        values = np.nan_to_num(frame.to_numpy(float, na_value=np.nan), posinf=-1)
    except (TypeError, ValueError) as error:
        raise InputError(f"`domain_votes` must hold probabilities, with a column a class: {error}.") from error
    if (wrong := ((values < 0) | (values > 1 + 1e-6)).any(axis=1)).any():
        raise InputError(f"The `domain_votes` of task {frame.index[wrong][0]} are not probabilities from 0 to 1.")
    if not values.any():
        return None
    given = np.zeros((len(index), len(classes)))
    given[np.ix_(index.get_indexer(frame.index), classes.get_indexer(frame.columns))] = values
    totals = given.sum(axis=1, keepdims=True)
    return given / np.where(totals > 0, totals, np.nan)
