"""`aggregate`: the one fit that the service, the command and Python share."""

import math
from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Any, cast

import numpy as np
import pandas as pd

from label_studio_dav.alpha0 import selected_method
from label_studio_dav.answers import KINDS
from label_studio_dav.answers.cells import in_order
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.kind import Kind
from label_studio_dav.answers.result import Result
from label_studio_dav.consensus.core.features import Features
from label_studio_dav.consensus.voters.registry import find_voter
from label_studio_dav.errors import InputError
from label_studio_dav.features import Content, read_content
from label_studio_dav.interop import as_domain_votes, as_tables


def aggregate(
    votes: pd.DataFrame | np.ndarray,
    tasks: pd.DataFrame | Content | None = None,
    *,
    gold: pd.DataFrame | pd.Series | None = None,
    domain_votes: pd.DataFrame | np.ndarray | None = None,
    models: pd.DataFrame | None = None,
    kind: str = "choice",
    method: str = "auto",
    alpha0: float | str = "auto",
    voter: Any = "auto",
    classes: Iterable[Any] | None = None,
    target_accuracy: float = 0.95,
    confidence_floor: float = 0.8,
    error_cost: float = 18,
    learned: dict[str, Any] | None = None,
) -> Result:
    """Merge annotators' votes and a model of the content into one label a task, sorted by task.

    Args:
        votes: `task`, `annotator` (or `worker`) and `label`, or the columns of another `kind`. A person's last row
            on a task is their vote. An optional `shown` column holds the prefill that the vote began from.
            Or a row a task and a column an annotator, with gaps; or one of Crowd-Kit's data sets.
        tasks: `task` and content columns, or what `read_content` made of them. Tasks need not have votes.
        gold: `task` and `label`. An optional `random` column marks the rows that were drawn at random, which alone
            calibrate the confidence; without it, all were. Or a Series of labels by task.
        domain_votes: Your own model's probabilities, indexed by task, with a column a class. They should be out of
            sample, and may cover only some tasks. Or an array, in the order that docs/python.md gives.
        models: Outside models' answers: `task`, `model`, `label` or the columns of another `kind`, and optionally
            `confidence`. They may cover only some tasks, and must not have learned from these tasks' labels.
        kind: The kind of answer.
        method: One of the kind's methods.
        alpha0: The weight of the domain vote, in votes. A number selects `dav`, and 0 is majority vote.
        voter: The model of the content: `auto`, a name such as `knn`, `logistic` or `forest`, or a scikit-learn
            classifier.
        classes: Every allowed label, if some may have no vote.
        target_accuracy: How accurate the settled labels must be, taken together.
        confidence_floor: The least confidence of any settled label.
        error_cost: What one wrong label costs, in votes. `labels.next` asks for a vote while that many such votes
            would put a label right, so more buys more votes and more accuracy.
        learned: `Result.learned` of an earlier fit, to apply to these votes in place of fitting. Pass that
            result's `domain_votes` for the same tasks, and the same settings.

    Raises:
        InputError: If a table cannot be used or a setting cannot apply.

    Example:
        >>> votes = pd.DataFrame({"task": [1, 1, 1], "annotator": ["a", "b", "c"], "label": ["cat", "cat", "dog"]})
        >>> aggregate(votes).labels.label[1]
        'cat'
    """
    classes = None if classes is None else tuple(classes)
    domain_votes = as_domain_votes(domain_votes, votes, tasks, classes)
    votes, gold_table, kind = as_tables(votes, gold, kind)
    gold = cast("pd.DataFrame | None", gold_table)
    if kind not in KINDS:
        raise InputError(f"There is no kind {kind!r}. Choose from: {', '.join(KINDS)}.")
    answers = KINDS[kind]
    _check_settings(answers, method, alpha0, voter, domain_votes)
    for name, share in ("target_accuracy", target_accuracy), ("confidence_floor", confidence_floor):
        if not (_is_number(share) and 0 <= share <= 1):
            raise InputError(f"{name} must be a number from 0 to 1, not {share!r}.")
    if not (_is_number(error_cost) and error_cost >= 0):
        raise InputError(f"error_cost must be a number from 0 up, not {error_cost!r}.")

    votes = _checked_votes(votes, answers)
    if gold is not None:
        _require(gold, "gold", ("task", *answers.columns) if answers.needs_task else (), filled=("task",))
    domain_votes = _checked_domain_votes(domain_votes)
    models = _checked_models(models, answers)
    content = _read(tasks, wanted=answers.uses_content and not learned)
    index = _every_task(
        {
            "votes": pd.Index(votes["task"].dropna().unique()) if "task" in votes else None,
            "tasks": None if content is None else content.index,
            "gold": pd.Index(gold["task"].unique()) if gold is not None and "task" in gold else None,
            "domain_votes": None if domain_votes is None else domain_votes.index,
            "models": pd.Index(models["task"].unique()) if models is not None and "task" in models else None,
        }
    )
    result = answers.fit(
        FitInputs(
            votes=votes,
            index=index,
            features=_aligned(content, index),
            gold=gold,
            domain_votes=domain_votes,
            model_table=models,
            method=selected_method(method, alpha0),
            alpha0=alpha0,
            voter=voter,
            classes=classes,
            target_accuracy=float(target_accuracy),
            confidence_floor=float(confidence_floor),
            error_cost=float(error_cost),
            learned=learned or None,
        )
    )
    return replace(result, notes=content.notes + result.notes) if content else result


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _check_settings(kind: Kind, method: str, alpha0: Any, voter: Any, domain_votes: Any) -> None:
    if method not in kind.methods:
        raise InputError(
            f"There is no method {method!r} for kind {kind.name!r}. Choose from: {', '.join(kind.methods)}."
        )
    if alpha0 != "auto" and not (_is_number(alpha0) and alpha0 >= 0):
        raise InputError(f"alpha0 must be 'auto' or a number from 0 up, not {alpha0!r}.")
    given = {"alpha0": alpha0 != "auto", "voter": voter != "auto", "domain_votes": domain_votes is not None}
    for name in given:
        if given[name] and not kind.uses_content:
            raise InputError(f"{name} cannot apply to answers of kind {kind.name!r}, which have no domain vote.")
    find_voter(voter)


def _require(frame: Any, name: str, columns: tuple[str, ...], filled: tuple[str, ...]) -> None:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"`{name}` must be a pandas DataFrame, not {type(frame).__name__}.")
    if frame.columns.has_duplicates:
        raise InputError(f"`{name}` has two columns named {frame.columns[frame.columns.duplicated()][0]!r}.")
    if missing := [column for column in columns if column not in frame]:
        present = ", ".join(map(str, frame.columns)) or "none"
        raise InputError(f"`{name}` needs a column named `{missing[0]}`. Its columns are: {present}.")
    for column in filled:
        if column in columns and frame[column].hasnans:
            raise InputError(f"Row {frame.index[frame[column].isna()][0]} of `{name}` has no `{column}`.")


def _checked_votes(votes: Any, kind: Kind) -> pd.DataFrame:
    keys = ("task", "annotator") if kind.needs_task else ("annotator",)
    if isinstance(votes, pd.DataFrame):
        if votes.shape == (0, 0):
            return pd.DataFrame(columns=[*keys, *kind.columns])
        if "annotator" not in votes:
            votes = votes.rename(columns={"worker": "annotator"})
    _require(votes, "votes", (*keys, *kind.columns), filled=())
    if any(votes[key].hasnans for key in keys):  # a row with no answer needs no owner either
        votes = votes[votes[list(keys)].notna().all(axis=1) | votes[list(kind.columns)].notna().any(axis=1)]
        _require(votes, "votes", keys, filled=keys)
    return votes


def _checked_domain_votes(frame: Any) -> pd.DataFrame | None:
    if frame is None:
        return None
    _require(frame, "domain_votes", (), filled=())
    frame = frame.set_index("task") if "task" in frame.columns else frame
    if frame.index.hasnans:
        raise InputError("A row of `domain_votes` has no task.")
    if frame.index.has_duplicates:
        raise InputError(f"Task {frame.index[frame.index.duplicated()][0]} is in `domain_votes` more than once.")
    return frame


def _checked_models(frame: Any, kind: Kind) -> pd.DataFrame | None:
    """The table as one of votes, whose annotators are the models."""
    if frame is None:
        return None
    _require(frame, "models", (), filled=())
    keys = ("task", "model") if kind.needs_task or "task" in frame else ("model",)
    _require(frame, "models", (*keys, *kind.columns), filled=keys)
    others = frame.columns.intersection(["annotator", "shown", "kept", "offered"])
    return frame.drop(columns=others).rename(columns={"model": "annotator"})


def _read(tasks: pd.DataFrame | Content | None, *, wanted: bool) -> Content | None:
    if tasks is None or isinstance(tasks, Content):
        return tasks
    _require(tasks, "tasks", ("task",), filled=())
    return read_content(tasks if wanted else tasks[["task"]])


def _every_task(sources: dict[str, pd.Index | None]) -> pd.Index:
    named = {name: index for name, index in sources.items() if index is not None and len(index)}
    if not named:
        return pd.Index([], name="task")
    (first_name, first), *others = named.items()
    every = first
    for name, index in others:
        new = index[every.get_indexer(index) < 0]
        if len(new) == len(index) and (index.inferred_type == "string") != (first.inferred_type == "string"):
            raise InputError(
                f"No task of `{name}` is in `{first_name}`: one names tasks like {index.tolist()[0]!r} and the other "
                f"like {first.tolist()[0]!r}. Give them the same type."
            )
        every = every.append(new) if len(new) else every
    return in_order(every).rename("task")


def _aligned(content: Content | None, index: pd.Index) -> Features | None:
    if content is None or not content.features.blocks:
        return None
    if content.index.equals(index):
        return content.features
    rows = content.index.get_indexer(index)
    taken = content.features.take(rows)
    return replace(taken, readable=taken.readable & (rows >= 0))
