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
from label_studio_dav.answers.cells import check_types, in_order, several
from label_studio_dav.answers.class_codes import check_coding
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
            Without a `model` column, the table is one model's.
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
    classes = None if classes is None else several(classes, "classes")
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
    named = {
        "votes": pd.Index(votes["task"].dropna().unique()) if "task" in votes else None,
        "tasks": None if content is None else content.index,
        "gold": pd.Index(gold["task"].unique()) if gold is not None and "task" in gold else None,
        "domain_votes": None if domain_votes is None else domain_votes.index,
        "models": pd.Index(models["task"].unique()) if models is not None and "task" in models else None,
    }
    task_ids = {name: ids for name, ids in named.items() if ids is not None and len(ids)}
    index = _every_task(task_ids)
    inputs = FitInputs(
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
    notes = list(content.notes) if content else []
    if not learned:
        notes += _stray_gold(task_ids)
        notes += check_coding(inputs) if answers.categorical else []
    result = answers.fit(inputs)
    if answers.categorical and classes is None and not learned:
        notes += _abstentions(result)
    return replace(result, notes=(*notes, *result.notes))


def _stray_gold(task_ids: dict[str, pd.Index]) -> list[str]:
    """A note on gold for tasks that no other table has."""
    if "gold" not in task_ids or "votes" not in task_ids:
        return []
    stray = task_ids["gold"]
    for name, ids in task_ids.items():
        stray = stray if name == "gold" else stray[ids.get_indexer(stray) < 0]
    if stray.empty:
        return []
    return [
        f"No other table has {len(stray):,} of the {len(task_ids['gold']):,} gold tasks, such as "
        f"{stray[:1].tolist()[0]!r}. They get a row each, and check no vote."
    ]


def _abstentions(result: Result) -> list[str]:
    """A note on -1 beside classes that count from 0, which is how Snorkel and scikit-learn write no label."""
    classes = set(() if result.probabilities is None else result.probabilities.columns)
    if {-1, 0, 1} <= classes and -2 not in classes:
        return ["-1 counts as a class. If it stands for no vote, leave those cells empty."]
    return []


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
    check_types("annotator", {"votes": votes["annotator"]})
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
    frame = frame if "model" in frame else frame.assign(model="model")
    keys = ("task", "model") if kind.needs_task or "task" in frame else ("model",)
    _require(frame, "models", (*keys, *kind.columns), filled=keys)
    if kind.categorical:
        _check_one_answer(frame)
    others = frame.columns.intersection(["annotator", "shown", "kept", "offered"])
    return frame.drop(columns=others).rename(columns={"model": "annotator"})


def _check_one_answer(models: pd.DataFrame) -> None:
    """Only a confidence can choose among a model's answers to one task."""
    unsure = models[models["confidence"].isna()] if "confidence" in models else models
    repeated = unsure[unsure.duplicated(["task", "model"], keep=False)].dropna(subset="label")
    answers = repeated.astype({"label": str}).drop_duplicates(["task", "model", "label"])
    if len(tasks := answers["task"][answers.duplicated(["task", "model"])]):
        raise InputError(
            f"`models` has several answers by one model to task {tasks.iloc[0]}. Name the column of their "
            "probabilities `confidence`, or the column that tells models apart `model`."
        )


def _read(tasks: pd.DataFrame | Content | None, *, wanted: bool) -> Content | None:
    if tasks is None or isinstance(tasks, Content):
        return tasks
    _require(tasks, "tasks", ("task",), filled=())
    return read_content(tasks if wanted else tasks[["task"]])


def _every_task(task_ids: dict[str, pd.Index]) -> pd.Index:
    if not task_ids:
        return pd.Index([], name="task")
    check_types("task", task_ids)
    every, *others = task_ids.values()
    for ids in others:
        new = ids[every.get_indexer(ids) < 0]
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
