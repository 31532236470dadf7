"""`certify`: what a random audit proves about a table of labels, and what it would take to reach a target."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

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


def certify(labels: pd.DataFrame, audit: pd.DataFrame | pd.Series, target_accuracy: float = 0.95) -> Certificate:
    """Bound the accuracy of labels, and list the fewest reviews that bring them to a target.

    Args:
        labels: `label` and `confidence`, by task or with a column `task`, as in `aggregate(...).labels`. A missing
            label counts as wrong.
        audit: `task` and the true `label`, or a Series by task, for tasks drawn uniformly at random. Fix its size
            before you look at it, and do not pass it to `aggregate` as gold for these labels.
        target_accuracy: The share of all labels that must be right in the end.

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
    confidence = pd.to_numeric(labels["confidence"], errors="coerce").where(labels["label"].notna())
    labels = labels.iloc[np.argsort(-confidence.fillna(-1).to_numpy(float), kind="stable")]
    rows = labels.index.get_indexer(audit.index)
    audited, wrong = np.zeros((2, len(labels)), bool)
    audited[rows] = True
    wrong[rows] = [
        not _same(given, true) for given, true in zip(labels["label"].iloc[rows], audit["label"], strict=True)
    ]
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


def _same(given: Any, true: Any) -> bool:
    if isinstance(given, list) or isinstance(true, list | tuple | np.ndarray):
        return isinstance(given, list) and given == list(true)
    return bool(pd.notna(given) and given == true)
