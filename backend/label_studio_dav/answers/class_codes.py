"""Single choices as class codes, and back."""

from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import check_types, factorize, in_order, json_names
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.model_answers import ModelAnswers
from label_studio_dav.answers.vote_table import VoteTable
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.votes import NONE, Votes
from label_studio_dav.errors import InputError
from label_studio_dav.plurals import count

MAX_CLASSES = 1000
MAX_CELLS = 100_000_000
"""Of votes, or of tasks, times classes."""
_PLAIN_CONFIDENCE = 0.9
"""What an answer without a confidence starts from."""
_LARGE_SHARE = 0.2
_NEARLY_ALL = 0.95
MAX_DECIMALS = 20
"""More labels with a fraction than this are measurements, unless the caller says that they are classes."""
_LIST_CLASSES = "list every class in `classes` (--classes A,B)"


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


def is_large_share(unmatched: int, answers: int) -> bool:
    """Whether more answers have an unknown label than rare classes and slips of the pen would explain."""
    return unmatched > max(_LARGE_SHARE * answers, 2)


def check_coding(inputs: FitInputs) -> list[str]:
    """Notes on labels of gold or of models that no vote has. Many such mean another coding, which is refused."""
    tables = {"gold": inputs.gold, "models": inputs.model_table}
    given = {name: frame.dropna(subset="label") for name, frame in tables.items() if frame is not None}
    if inputs.classes is not None or not given:
        return []
    voted = factorize(inputs.votes["label"])[1]
    notes = []
    for name, frame in given.items():
        labels = factorize(frame["label"])[1]
        if voted.empty or not (strange := [label for label in labels.tolist() if label not in voted]):
            continue
        check_types("label", {"votes": voted, name: labels})
        said = f"`{name}` has labels that no vote has, such as {strange[0]!r}"
        answered = inputs.votes["task"][inputs.votes["label"].notna()]
        on_voted = frame["label"][frame["task"].isin(answered.unique())]
        if is_large_share(unmatched := int(on_voted.isin(strange).sum()), len(on_voted)):
            raise InputError(
                f"{said}, in {unmatched:,} of {len(on_voted):,} answers to voted tasks. The votes have "
                f"{in_order(voted)[:10].tolist()}. Write them alike or, if they do differ, {_LIST_CLASSES}."
            )
        notes.append(f"{said}, in {count(frame['label'].isin(strange).sum(), 'answer')}. Check the spelling.")
    return notes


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
    lacking = classes[~classes.isin(frame.columns)].tolist()
    if lacking and (frame.shape[1] == 1 or np.median(totals[totals > 0]) < _NEARLY_ALL):
        raise InputError(f"`domain_votes` has no column for the class {lacking[0]!r}. Give each class its own.")
    return given / np.where(totals > 0, totals, np.nan)


def model_votes(models: ModelAnswers, classes: pd.Index) -> np.ndarray:
    """Models by tasks by classes, NaN where a model is silent. The classes that it did not name share what is left."""
    size = len(classes)
    label = classes.get_indexer(pd.Index(models.answer.ravel(), object)).reshape(*models.answer.shape, 1)
    sure = np.nan_to_num(models.confidence, nan=_PLAIN_CONFIDENCE).clip(1.05 / size, 0.999)[..., None]
    return np.where(label == NONE, np.nan, np.where(label == np.arange(size), sure, (1 - sure) / max(size - 1, 1)))


def _classes(found: dict[str, list[Any]], allowed: Any) -> pd.Index:
    if allowed is None:
        check_types("label", found)
        _check_unlisted(found)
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


def _check_unlisted(found: dict[str, list[Any]]) -> None:
    """Refuse what is seldom meant as a class, where nobody has listed the classes."""
    for source, labels in found.items():
        if "" in labels:
            raise InputError(f"`{source}` has the label ''. Write None for no answer, or {_LIST_CLASSES}.")
    if sum(isinstance(label, float) and label % 1 > 0 for label in found["votes"]) > MAX_DECIMALS:
        raise InputError(f"The labels look like measurements. Pass kind='number', or {_LIST_CLASSES}.")
    voted = set(found["votes"])
    columns = set(found.get("domain_votes", voted))
    if voted - columns and columns - voted:
        raise InputError(
            f"`domain_votes` has the class {min(columns - voted, key=str)!r}, which no vote has, and lacks "
            f"{min(voted - columns, key=str)!r}. Write them alike or, if they do differ, {_LIST_CLASSES}."
        )
