"""Each class's count and, with gold, its precision and recall, since accuracy hides the loss of a rare class."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import check_types, plain_names
from label_studio_dav.answers.result import Result
from label_studio_dav.consensus.metrics.intervals import share_interval
from label_studio_dav.errors import InputError
from label_studio_dav.studies.sample import scoring_gold


def class_report(result: Result, gold: pd.DataFrame | None = None) -> pd.DataFrame:
    """One row a class, commonest first, for single or multiple choices.

    Args:
        gold: `task` and `label`. It may be the gold of the fit: those tasks are judged on the labels that they would
            have had without it. Rows that a `random` column marks are used alone, if there are 30.

    Returns:
        `count`, the labels that hold the class. With gold also `gold`, the scored tasks that truly do, and `precision`
        and `recall`, each with a 95% interval in `_low` and `_high`. A share of no tasks is NaN.

    Example:
        >>> from label_studio_dav import aggregate
        >>> votes = pd.DataFrame({"task": [1, 2, 3], "annotator": "a", "label": ["cat", "cat", "dog"]})
        >>> gold = pd.DataFrame({"task": [1, 2, 3], "label": ["cat", "dog", "dog"]})
        >>> class_report(aggregate(votes), gold)[["count", "precision", "recall"]].loc["dog"].tolist()
        [1.0, 1.0, 0.5]
    """
    if not isinstance(result, Result):
        raise InputError(f"`result` must be all that `aggregate` returned, not a {type(result).__name__}.")
    if result.probabilities is None:
        raise InputError("These answers have no classes to report on.")
    labels = result.labels["label"].astype(object)
    counts = Counter(dict.fromkeys(result.probabilities.columns, 0))
    counts.update(name for label in labels.dropna() for name in _classes(label))
    table = pd.DataFrame(counts.most_common(), columns=["label", "count"]).set_index("label")
    if gold is None:
        return table
    if not isinstance(gold, pd.DataFrame) or not {"task", "label"} <= set(gold):
        raise InputError("`gold` must be a pandas DataFrame with columns named `task` and `label`.")
    truth = gold.dropna(subset="label").drop_duplicates("task", keep="last").set_index("task")["label"]
    check_types("task", {"result": labels.index, "gold": truth.index})
    check_types("label", {"result": plain_names(counts), "gold": plain_names(truth)})
    if result.unreviewed is not None:
        labels = labels.mask(labels.index.isin(result.unreviewed.index), result.unreviewed["label"])
    scored, _ = scoring_gold(gold, result.labels[labels.index.isin(truth.index)].assign(source="gold"))
    scores = class_scores(labels.loc[scored].tolist(), truth.loc[scored].tolist())
    table = table.reindex(table.index.union(scores.index, sort=False), fill_value=0).join(scores)
    return table.fillna({"gold": 0}).astype({"gold": int}).rename_axis("label")


def class_scores(found: list[Any], truth: list[Any]) -> pd.DataFrame:
    """The columns of `class_report` that need gold, from each scored task's label and its true one."""
    pairs = [(_classes(label), _classes(true)) for label, true in zip(found, truth, strict=True)]
    given = Counter(name for label, _ in pairs for name in label)
    actual = Counter(name for _, true in pairs for name in true)
    right = Counter(name for label, true in pairs for name in label if name in true)
    names = list(actual | given)
    rows = [(actual[name], *_share(right[name], given[name]), *_share(right[name], actual[name])) for name in names]
    shares = [f"{measure}{end}" for measure in ("precision", "recall") for end in ("", "_low", "_high")]
    return pd.DataFrame(rows, pd.Index(names, dtype=object, tupleize_cols=False), ["gold", *shares])


def _classes(label: Any) -> list[Any]:
    if isinstance(label, list | tuple):
        return [tuple(name) if isinstance(name, list) else name for name in label]
    return [] if pd.isna(label) else [label]


def _share(right: int, total: int) -> tuple[float, ...]:
    return (right / total, *share_interval(right, total)) if total else (np.nan,) * 3
