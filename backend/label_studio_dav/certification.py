"""`certify`: what a random audit proves about a table of labels, and what it would take to reach a target."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers import KINDS
from label_studio_dav.answers.cells import check_types
from label_studio_dav.answers.class_codes import is_large_share
from label_studio_dav.answers.kind import Kind
from label_studio_dav.consensus.metrics.certificate import errors_at_most, trusted_count
from label_studio_dav.errors import InputError


@dataclass(frozen=True)
class Certificate:
    """What `certify` found.

    Attributes:
        accuracy: The share of the audited labels that were right.
        accuracy_at_least: A one-sided 95% bound on the share of all labels, as they were given, that is right.
        to_review: The tasks whose review, with the audit's corrections, brings the whole set to the target with 95%
            confidence. The least confident comes first.
        audited: The size of the sample.
    """

    accuracy: float
    accuracy_at_least: float
    to_review: pd.Index
    audited: int


def certify(
    labels: pd.DataFrame,
    audit: pd.DataFrame | pd.Series,
    target_accuracy: float = 0.95,
    *,
    kind: str | None = None,
    tolerance: float | None = None,
) -> Certificate:
    """Bound the accuracy of labels, and list the fewest reviews that bring them to a target.

    Args:
        labels: `label` and `confidence`, by task or with a column `task`, as in `aggregate(...).labels`. A missing
            label counts as wrong.
        audit: `task` and the true `label`, or a Series by task, for tasks drawn uniformly at random. Fix its size
            before you look at it, and do not pass it to `aggregate` as gold for these labels.
        target_accuracy: The share of all labels that must be right in the end.
        kind: As in `aggregate`, for answers that are no single choice. It says when two answers are the same.
        tolerance: How far off a right answer may be, such as `Result.tolerance`. Numbers need one.

    Raises:
        InputError: If a table cannot be used, or the labels have learned from the audit.

    Example:
        >>> labels = pd.DataFrame({"task": range(1000), "label": "cat", "confidence": 0.9})
        >>> certify(labels, labels.sample(100)[["task", "label"]]).accuracy_at_least
        0.972
    """
    if not (isinstance(target_accuracy, int | float) and 0 < target_accuracy <= 1):
        raise InputError(f"target_accuracy must be a share above 0 and up to 1, not {target_accuracy!r}.")
    labels = _by_task(labels, "labels", ("label", "confidence"))
    audit = _by_task(audit.to_frame("label") if isinstance(audit, pd.Series) else audit, "audit", ("label",))
    _check_audit(labels, audit)
    if kind in (None, "choice"):
        _check_choices(labels["label"], audit["label"], stated=kind is not None)
    confidence = pd.to_numeric(labels["confidence"], errors="coerce").where(labels["label"].notna())
    labels = labels.iloc[np.argsort(-confidence.fillna(-1).to_numpy(float), kind="stable")]
    rows = labels.index.get_indexer(audit.index)
    audited, wrong = np.zeros((2, len(labels)), bool)
    audited[rows] = True
    wrong[rows] = _wrong(labels["label"].iloc[rows], audit["label"], kind, tolerance)
    errors = int(wrong.sum())
    trusted = trusted_count(audited, wrong, math.floor(round((1 - target_accuracy) * len(labels), 9)))
    return Certificate(
        accuracy=1 - errors / len(audit),
        accuracy_at_least=1 - errors_at_most(len(labels), len(audit), errors) / len(labels),
        to_review=labels.index[trusted:][~audited[trusted:]][::-1],
        audited=len(audit),
    )


def _by_task(table: Any, name: str, columns: tuple[str, ...]) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"`{name}` must be a pandas DataFrame, not {type(table).__name__}.")
    if missing := [column for column in columns if column not in table]:
        raise InputError(f"`{name}` needs a column named `{missing[0]}`.")
    table = table.set_index("task") if "task" in table else table
    if table.index.has_duplicates:
        raise InputError(f"Task {table.index[table.index.duplicated()][0]} is in `{name}` more than once.")
    return table


def _check_audit(labels: pd.DataFrame, audit: pd.DataFrame) -> None:
    if not len(audit):
        raise InputError("`audit` is empty. Review a random sample of the tasks first.")
    if len(strangers := audit.index[~audit.index.isin(labels.index)]):
        raise InputError(f"Task {strangers.tolist()[0]!r} of `audit` is not in `labels`.")
    if audit["label"].hasnans:
        raise InputError(
            f"Task {audit.index[audit['label'].isna()][0]} of `audit` has no label, and may not be skipped."
        )
    if "random" in audit and not audit["random"].all():
        raise InputError("`audit` has rows that were not drawn at random. Pass only those that were.")
    if "source" in labels and (labels["source"].loc[audit.index] == "gold").all():
        raise InputError("`labels` took the audit as gold, so it proves nothing. Run `aggregate` without it.")


def _wrong(given: pd.Series, truth: pd.Series, kind: str | None, tolerance: float | None) -> list[bool]:
    """For each audited task, whether its label is missing or too far from the true one."""
    if kind is not None and kind not in KINDS:
        raise InputError(f"There is no kind {kind!r}. Choose from: {', '.join(KINDS)}.")
    if kind == "number" and tolerance is None:
        raise InputError("Numbers need a `tolerance`: how far off a right one may be, such as `Result.tolerance`.")
    answers = KINDS[kind or "choice"]
    found = _answers(given, answers, "labels")
    true = _answers(truth, answers, "audit")
    limit = (tolerance or 0) + 1e-9  # for rounding
    return [task not in found or answers.distance(found[task], true[task]) > limit for task in truth.index]


def _answers(labels: pd.Series, kind: Kind, table: str) -> dict[Any, Any]:
    """The answers by task, in the form that the kind compares."""
    frame = labels.dropna().rename_axis("task").reset_index()
    if kind.columns != ("label",) or not kind.one_row:
        return dict(zip(frame["task"], frame["label"], strict=True))
    rows: list[Any] = kind.tidy(frame, table).to_dict("records")
    return {row["task"]: kind.answer_in([row]) for row in rows}


def _check_choices(labels: pd.Series, truth: pd.Series, *, stated: bool) -> None:
    """Answers of another kind, or in another coding, would all count as wrong."""
    advice = "pass their `kind`, such as 'multi', 'text' or 'number'"
    if not all(map(pd.api.types.is_scalar, [*truth, *labels.loc[truth.index]])):
        raise InputError(f"The labels are no single choices: {advice}.")
    check_types("label", {"labels": labels, "audit": truth})
    strange = truth[~truth.isin(labels.unique())]
    if not stated and is_large_share(len(strange), len(truth)):
        raise InputError(
            f"{len(strange):,} of {len(truth):,} answers in `audit` are nowhere in `labels`, such as "
            f"{strange.tolist()[0]!r}. Write them alike, or pass kind='choice' if they do differ. "
            f"If they are no single choices: {advice}."
        )
