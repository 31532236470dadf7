"""Simulated annotators for any labelled table: sections 5.1.1 and 5.1.2 of the DAV paper."""

import math
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from label_studio_dav.aggregation import aggregate
from label_studio_dav.consensus.core.array_ops import normalise
from label_studio_dav.consensus.voters.classifiers import one_matrix
from label_studio_dav.errors import InputError
from label_studio_dav.features import Content
from label_studio_dav.studies.expectation import check_crowd
from label_studio_dav.studies.sample import content_of, draw

MAX_TASKS = 5_000
"""The most that the accuracy of an overlap is measured on."""
USUALLY_SHARED = 0.4
"""A value of `shared` at which mistakes are about as correlated as in the median real crowd."""
_FOREST_TASKS = 2_500
_FOREST_TREES = 30


def simulate(
    truth: pd.DataFrame | pd.Series,
    confusions: pd.DataFrame | None = None,
    *,
    reliability: float = 0.7,
    overlap: int = 6,
    shared: float = 0,
    seed: int = 0,
) -> pd.DataFrame:
    """Configuration A: `overlap` votes on each task, from annotators who are all alike.

    Args:
        truth: `task` and `label`, or a Series of labels by task.
        confusions: From `forest_confusions`. Mistakes follow it, and without it are spread evenly.
        reliability: How often a vote is right.
        shared: How often a vote repeats its task's first impression, an answer that is right as often as a vote is.
            Two people's mistakes then have a correlation of its square. At 0 they are independent, as in the paper.
    """
    check_crowd(overlap, reliability)
    if not 0 <= shared <= 1:
        raise InputError(f"The share of votes that repeat a first impression must be from 0 to 1, not {shared}.")
    labels, classes = _labels(truth)
    mistakes = np.zeros((len(classes), len(classes)))
    if confusions is not None:
        mistakes += confusions.reindex(index=classes, columns=classes, fill_value=0).to_numpy()
    others = 1 - np.eye(len(classes))
    mistakes *= others
    mistakes = normalise(np.where(mistakes.any(axis=1, keepdims=True), mistakes, others))
    chances = reliability * (1 - others) + (1 - reliability) * mistakes

    random = np.random.default_rng(seed)

    def answers(true: np.ndarray) -> np.ndarray:
        given = np.empty_like(true)
        for code, row in enumerate(chances):
            given[true == code] = random.choice(len(classes), (true == code).sum(), p=row)
        return given

    true = classes.get_indexer(labels)
    own = answers(true.repeat(overlap))
    voted = np.where(random.random(len(own)) < shared, answers(true).repeat(overlap), own)
    annotators = [f"simulated {number}" for number in range(1, overlap + 1)]
    return pd.DataFrame(
        {"task": labels.index.repeat(overlap), "annotator": annotators * len(labels), "label": classes[voted]}
    )


def thin(votes: pd.DataFrame, *, drop: float = 0, concentration: float | None = None, seed: int = 0) -> pd.DataFrame:
    """Discard some votes, simulated or real.

    Args:
        drop: Configuration B: the chance that a task loses all its votes.
        concentration: Configuration C: each task loses its votes with a chance drawn from a symmetric Beta
            distribution. Near 0, tasks keep all or none; when it is large, each keeps about half.
    """
    if not 0 <= drop <= 1:
        raise InputError(f"The share of tasks to drop must be from 0 to 1, not {drop}.")
    if concentration is not None and not 0 < concentration < math.inf:
        raise InputError(f"The concentration must be a number above 0, not {concentration}.")
    random = np.random.default_rng([seed, 1])
    task, tasks = votes["task"].factorize()
    loss = np.zeros(len(tasks)) if concentration is None else random.beta(concentration, concentration, len(tasks))
    loss[random.random(len(tasks)) < drop] = 1
    return votes[random.random(len(votes)) >= loss[task]]


def forest_confusions(truth: pd.DataFrame, tasks: pd.DataFrame | Content) -> pd.DataFrame | None:
    """How a random forest confuses the classes in stratified 10-fold cross-validation, as true by predicted classes.

    None if there is no usable content, or too little to cross-validate.
    """
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    labels, _ = _labels(truth)
    content = content_of(tasks, measured_tasks(truth))
    if content is None or not content.features.readable.any():
        return None
    rows = np.flatnonzero(content.features.readable)
    rows = rows[content.index[rows].isin(draw(content.index[rows], content.index[:0], _FOREST_TASKS))]
    codes, classes = labels.loc[content.index[rows]].factorize()
    if (splits := min(10, np.bincount(codes).max())) < 2:
        return None
    forest = RandomForestClassifier(_FOREST_TREES, random_state=0)
    folds = StratifiedKFold(splits, shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a rare class is not in every fold
        predicted = cross_val_predict(forest, one_matrix(content.features.take(rows)), codes, cv=folds)
    return pd.crosstab(classes[codes], classes[predicted], normalize="index")


def accuracy_by_overlap(
    votes: pd.DataFrame,
    truth: pd.DataFrame,
    tasks: pd.DataFrame | Content | None = None,
    *,
    alpha0: float = 1,
    progress: Callable[[str], None] | None = None,
) -> pd.DataFrame:
    """For the first simulated annotator, the first two and so on: votes a task, and the accuracy of three methods.

    A task that gets no label counts as wrong.
    """
    labels, _ = _labels(truth)
    labels = labels.loc[measured_tasks(truth)].astype(object)
    votes = votes[votes["task"].isin(labels.index)]
    content = content_of(tasks, labels.index)
    turn = votes["annotator"].str.removeprefix("simulated ").astype(int)
    rows = {}
    for overlap in range(1, max(turn, default=0) + 1):
        if progress:
            progress(f"Merging an overlap of {overlap}")
        bought = votes[turn <= overlap]
        results = {
            "majority": aggregate(bought, method="majority"),
            "dav": aggregate(bought, content, alpha0=alpha0),
            "auto": aggregate(bought, content),
        }
        rows[overlap] = {"votes": len(bought) / len(labels)} | {
            name: (result.labels["label"].astype(object).reindex(labels.index) == labels).mean()
            for name, result in results.items()
        }
    return pd.DataFrame.from_dict(rows, "index").rename_axis("overlap")


def measured_tasks(truth: pd.DataFrame) -> pd.Index:
    """The tasks whose content is used: all that have a label, or a sample of them."""
    tasks = _labels(truth)[0].index
    return draw(tasks, tasks, MAX_TASKS)


def _labels(truth: pd.DataFrame | pd.Series) -> tuple[pd.Series, pd.Index]:
    """Each labelled task's class, in order of task, and the classes."""
    result = aggregate(pd.DataFrame(), gold=truth, method="majority")
    if result.probabilities is None or len(classes := result.probabilities.columns) < 2:
        raise InputError("A simulation needs tasks of at least two classes.")
    return result.labels["label"].dropna(), classes
