"""From an answer as somebody typed it in a table to the answer that the control would have given."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from label_studio_dav.answers.cells import structure
from label_studio_dav.answers.kind import Answer, field_value
from label_studio_dav.errors import InputError, UnknownLabel
from label_studio_dav.files.cells import folded
from label_studio_dav.files.table import listed
from label_studio_dav.studio.config import Question
from label_studio_dav.studio.titles import Titles

_STEPS = re.compile(r"\s*[/>]\s*")


def typed_answer(question: Question, rows: pd.DataFrame, data: Mapping[str, Any], titles: Titles) -> Answer:
    """One task's answer, from its row of a gold table or, for regions, its rows.

    Raises:
        InputError: If the control could not have given it on a task with this `data`.
    """
    kind = question.kind
    control = question.control
    if not (kind.one_row or kind.draws):
        raise InputError(
            f"{question.name!r} is answered item by item, so its gold must come from a review or an expert."
        )
    typed: Any = None if kind.draws else rows["label"].iloc[0]
    if kind.draws:
        answer = _regions(question, rows, data, titles)
    elif options := kind.options(control, data):
        answer = _one_of(question, typed, [(name, each) for each in options for name in _names(question, each)], titles)
    elif isinstance(typed, list):
        answer = [_path(question, label, data, titles) for label in typed]
    elif control.tag == "ranker":
        answer = _ranking(question, typed, data)
    else:
        answer = typed.strip() if isinstance(typed, str) else float(typed)
    try:
        held = kind.read(control, kind.write(control, answer, data), data)
    except UnknownLabel as error:
        raise InputError(f"{question.name!r} has no label {str(error)[:60]!r}.") from None
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"the answer to {question.name!r} cannot be used: {error}.") from None
    if held is None or (isinstance(answer, float) and not math.isclose(held, answer)):
        raise InputError(f"{question.name!r} does not allow the answer {kind.describe(answer)[:60]}.")
    return held


def _one_of(question: Question, typed: Any, named: Iterable[tuple[str, Any]], titles: Titles) -> Any:
    """The value that goes by a name, as it is spelled or else whatever its letter case and spacing, or by its title."""
    text = f"{typed:.10g}" if isinstance(typed, float) else str(typed)
    named = list(named)
    titled = [(titles(name), value) for name, value in named]
    matches = [value for name, value in named if name == text]
    matches = matches or [value for name, value in (*named, *titled) if folded(name) == folded(text)]
    if not matches:
        known = listed(dict.fromkeys(name for name, _ in titled), 8)
        raise InputError(f"{question.name!r} has no label {text[:60]!r}. It has: {known}.")
    if any(value != matches[0] for value in matches):
        raise InputError(f"{text[:60]!r} may be several labels of {question.name!r}. Write it in full.")
    return matches[0]


def _names(question: Question, option: Answer) -> list[str]:
    """An option goes by its label and, in a comparison, by its side."""
    (row,) = question.kind.rows(option)
    return [*(side for side, item in row.items() if side != "label" and item == row["label"]), str(row["label"])]


def _path(question: Question, label: Any, data: Mapping[str, Any], titles: Titles) -> list[str]:
    """A label of a hierarchy goes by its own name, or by its path as a list or with slashes."""
    steps = label if isinstance(label, list) else [label]
    if not (paths := question.control.offered(data)):  # the editor loads them from elsewhere
        return steps
    own = [(path[-1], list(path)) for path in paths]
    if len(steps) == 1 and sum(folded(steps[0]) in (folded(name), folded(titles(name))) for name, _ in own) == 1:
        return list(_one_of(question, steps[0], own, titles))
    whole = [(_STEPS.sub(" / ", "/".join(names)), list(path)) for path in paths for names in (titles(path), path)]
    return list(_one_of(question, _STEPS.sub(" / ", "/".join(steps)), whole, titles))


def _ranking(question: Question, typed: str, data: Mapping[str, Any]) -> list[str]:
    """The ids of the task's items, best first: a list, or with `>`, semicolons or commas between them."""
    given = structure(typed)
    ranking = [str(item).strip() for item in (given if isinstance(given, list) else re.split("[>;,]", typed))]
    items = field_value(data, question.control.target.get("value", "").removeprefix("$")) or ()
    ids = {str(item.get("id")) for item in items if isinstance(item, dict)}
    buckets = {f"bucket:{name}" for name in question.control.labels}
    if ids and (set(ranking) - buckets - ids or not (buckets or ids <= set(ranking))):
        raise InputError(f"the ranking for {question.name!r} must hold the task's items: {listed(sorted(ids), 8)}.")
    return ranking


def _regions(question: Question, rows: pd.DataFrame, data: Mapping[str, Any], titles: Titles) -> Answer:
    kind = question.kind
    control = question.control
    geometry: tuple[str, ...] = getattr(kind, "parts", ())
    labels = [(path[-1], path[-1]) for path in control.offered(data)]
    regions = []
    for row in kind.tidy(rows, "the file").dropna(subset=geometry[0]).to_dict("records"):
        region = {name: structure(row[name]) for name in (*geometry, "label") if _is_filled(row.get(name))}
        if "label" not in region and len(labels) != 1:
            raise InputError(f"a region of {question.name!r} has no label.")
        if max(region.get("x2", 0), region.get("y2", 0)) > 100.01:
            raise InputError(f"a box of {question.name!r} lies outside the image. Give corners in per cent of it.")
        label = _one_of(question, row["label"], labels, titles) if "label" in region else labels[0][0]
        regions.append(region | {"label": label})
    return regions


def _is_filled(cell: Any) -> bool:
    return isinstance(cell, list | dict) or not pd.isna(cell)
