"""What users of Crowd-Kit and cleanlab hold, as the tables that `aggregate` takes. Anything else passes unchanged."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers import KINDS
from label_studio_dav.answers.cells import in_order, several, varies_within
from label_studio_dav.errors import InputError

_KIND_WITH = {"text": "text", "segmentation": "masks"}
"""Crowd-Kit's columns for answers that are no class."""
_PLACES = {"spans": ("start", "end"), "boxes": ("x1", "y1", "x2", "y2")}
_ROLES = ("label", "labels", "answer", "annotator", "worker", "performer", "rater", "user", "item", "id")


def as_tables(votes: Any, gold: Any, kind: str) -> tuple[Any, Any, str]:
    """The votes, the gold and the kind. Where the votes can be no single choice, their columns say what they are."""
    if isinstance(votes, np.ndarray) and votes.ndim == 2:
        votes = pd.DataFrame(votes)
    if not isinstance(votes, pd.DataFrame) or votes.columns.has_duplicates or kind not in KINDS:
        return votes, gold, kind
    if "annotator" in votes or "worker" in votes:
        if kind == "choice" and "task" not in votes and {"left", "right"} <= set(votes):
            kind = "pairwise"
        elif kind == "choice" and "label" not in votes and votes.shape[1] == 3:
            kind = next((found for column, found in _KIND_WITH.items() if column in votes), kind)
        elif kind == "choice" and "task" in votes and (drawn := drawn_kind(votes, votes["task"])):
            raise InputError(
                f"The votes have the columns of {drawn}. Pass kind={drawn!r}, or drop "
                f"{list(_PLACES[drawn])} to merge the labels alone."
            )
        if kind == "text" and "label" not in votes:
            votes = votes.rename(columns={"text": "label"})
    elif KINDS[kind].columns == ("label",) and _is_wide(votes, kind):
        votes = _a_row_a_vote(votes.set_index("task") if "task" in votes else votes)
    return votes, _gold_table(gold, votes, kind) if isinstance(gold, pd.Series) else gold, kind


def drawn_kind(votes: pd.DataFrame, tasks: pd.Series) -> str | None:
    """The kind of region that a table has coordinates for, if those differ within a task, as answers do."""
    for kind, columns in _PLACES.items():
        if set(columns) <= set(votes):
            places = [votes[column] for column in columns]
            first = places[0].dropna().iloc[:100]
            is_number = first.dtype.kind != "M" and pd.to_numeric(first, errors="coerce").notna().any()
            if is_number and any(varies_within(tasks, column) for column in places):
                return kind
    return None


def _is_wide(table: pd.DataFrame, kind: str) -> bool:
    """Whether the columns are annotators, and not those of a row a vote under other names."""
    answers = table.drop(columns="task", errors="ignore")
    names = [str(column).lower().removesuffix("_id") for column in answers]
    tasks = table.get("task", table.index)
    if len(names) < 2 or not tasks.is_unique or any(name in (*_ROLES, "task") for name in names):
        return False
    if kind != "choice":
        return True
    given = [column.dropna() for _, column in answers.items()]
    columns_with = pd.concat([column.drop_duplicates().astype(object) for column in given]).value_counts()
    shared = columns_with.index[columns_with > 1]
    return len(shared) > 0 and all(len(column) < 10 or column.isin(shared).mean() > 0.5 for column in given)


def _a_row_a_vote(wide: pd.DataFrame) -> pd.DataFrame:
    """A task that nobody has answered keeps one empty row, which names it."""
    given = wide.notna().to_numpy(copy=True)
    given[:, 0] |= ~given.any(axis=1)
    task, annotator = given.nonzero()
    labels = pd.Series(wide.to_numpy()[task, annotator]).infer_objects()
    if labels.dtype.kind == "f" and (labels.dropna() % 1 == 0).all():  # the gaps made floats of whole numbers
        labels = labels.astype("Int64" if labels.hasnans else "int64")
    return pd.DataFrame({"task": wide.index[task], "annotator": wide.columns[annotator], "label": labels})


def _gold_table(gold: pd.Series, votes: pd.DataFrame, kind: str) -> pd.DataFrame:
    """From right answers by task or, for comparisons with no task, from true scores by item."""
    gold = gold.dropna()
    if KINDS[kind].needs_task or "task" in votes:
        return pd.DataFrame({"task": gold.index, KINDS[kind].columns[-1]: gold.array})
    if not ({"left", "right"} <= set(votes) and gold.index.is_unique and pd.api.types.is_numeric_dtype(gold)):
        raise InputError("For comparisons with no `task`, a Series of gold must have one score for each item.")
    pairs = votes[["left", "right"]].drop_duplicates()
    lead = pairs["left"].map(gold).astype(float) - pairs["right"].map(gold).astype(float)
    return pairs.assign(label=pairs["left"].where(lead > 0, pairs["right"]))[lead.abs() > 0]


def as_domain_votes(given: Any, votes: Any, tasks: Any, classes: Iterable[Any] | None) -> Any:
    """An array of probabilities as a table. `votes` are as the caller gave them.

    Its rows follow a wide table's, else those of `tasks`, else the sorted tasks. Its columns are the `classes`,
    else 0, 1 and so on if the labels are such numbers, else the sorted labels, as in scikit-learn.
    """
    if not isinstance(given, np.ndarray):
        return given
    long = as_tables(votes, None, "choice")[0]
    if not (isinstance(long, pd.DataFrame) and {"task", "label"} <= set(long)) or given.ndim != 2:
        raise InputError("An array of `domain_votes` needs a row a task and a column a class, and votes with both.")
    index = pd.Index(long["task"].dropna().unique())
    if long is votes:
        listed = tasks.get("task") if isinstance(tasks, pd.DataFrame) else getattr(tasks, "index", None)
        index = in_order(index) if listed is None else pd.Index(listed)
    labels = in_order(pd.Index(long["label"].dropna().unique())).tolist()
    numbered = range(given.shape[1])
    columns = list(numbered) if set(labels) <= set(numbered) else labels
    columns = columns if classes is None else list(several(classes, "classes"))
    if given.shape != (len(index), len(columns)):
        raise InputError(
            f"`domain_votes` has the shape {given.shape}, but there are {len(index):,} tasks and {len(columns):,} "
            "classes. Pass `classes`, or a DataFrame that is indexed by task and has a column a class."
        )
    return pd.DataFrame(given, index, columns)
