"""Single choices as class codes, and back."""

from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import factorize, in_order, json_names
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.model_answers import ModelAnswers
from label_studio_dav.answers.vote_table import VoteTable
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.votes import NONE, Votes
from label_studio_dav.errors import InputError

MAX_CLASSES = 1000
MAX_CELLS = 100_000_000
"""Of votes, or of tasks, times classes."""
_PLAIN_CONFIDENCE = 0.9
"""What an answer without a confidence starts from."""


def class_votes(table: VoteTable, inputs: FitInputs, state: LearnedState) -> tuple[Votes, pd.Index]:
    """The people's votes, and the classes behind their codes."""
    frame = table.frames[0]
    factors = [factorize(each["label"]) for each in table.frames]
    found = {source: names.tolist() for source, (_, names) in zip(("votes", "gold"), factors, strict=False)}
    if inputs.domain_votes is not None:
        found["domain_votes"] = inputs.domain_votes.columns.tolist()
    classes = _classes(found, state["classes"] if state.fitted else inputs.classes)
    state.shared("classes", lambda: json_names(classes.tolist()))
    if (size := max(len(frame), len(table.index))) * len(classes) > MAX_CELLS:
        raise InputError(
            f"{size:,} votes or tasks times {len(classes):,} classes is over the limit of "
            f"{MAX_CELLS:,}. Aggregate them in parts."
        )
    label = np.concatenate([classes.get_indexer(names)[codes] for codes, names in factors])
    shown = None
    if "shown" in frame:
        shown = np.append(classes.get_indexer(frame["shown"]), np.full(len(label) - len(frame), NONE))[table.order]
    return table.coded(label[table.order], shown, len(classes)).without_expert(), classes


def class_names(codes: np.ndarray, classes: pd.Index) -> Any:
    """The labels in the caller's type. Whole numbers stay whole beside a missing label."""
    if (codes != NONE).all():
        return classes.array.take(codes)
    if classes.dtype.kind in "iub":
        return np.array([*classes.tolist(), None], object)[codes]
    return classes.array.take(codes, allow_fill=True)


def given_votes(frame: pd.DataFrame | None, index: pd.Index, classes: pd.Index) -> np.ndarray | None:
    """The caller's domain votes, tasks by classes, NaN where there is none."""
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


def model_votes(models: ModelAnswers, classes: pd.Index) -> np.ndarray:
    """Models by tasks by classes, NaN where a model is silent. The classes that it did not name share what is left."""
    size = len(classes)
    label = classes.get_indexer(pd.Index(models.answer.ravel(), object)).reshape(*models.answer.shape, 1)
    sure = np.nan_to_num(models.confidence, nan=_PLAIN_CONFIDENCE).clip(1.05 / size, 0.999)[..., None]
    return np.where(label == NONE, np.nan, np.where(label == np.arange(size), sure, (1 - sure) / max(size - 1, 1)))


def _classes(found: dict[str, list[Any]], allowed: Any) -> pd.Index:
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
