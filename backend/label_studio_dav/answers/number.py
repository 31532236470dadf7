"""A number: `Rating` and `Number`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import numbers
from label_studio_dav.answers.fitting import MergedAnswers
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.kind import Answer, Control, Item, Kind
from label_studio_dav.answers.vote_table import VoteTable
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.status import TaskEstimates
from label_studio_dav.consensus.core.votes import NONE
from label_studio_dav.consensus.numeric.fit import METHODS, merge_numbers
from label_studio_dav.consensus.voters.registry import find_voter
from label_studio_dav.consensus.voters.sources import DomainSources
from label_studio_dav.errors import InputError

MAX_STARS = 1000


class Number(Kind):
    """An answer is a number. Where `classes` lists the allowed ones, as for stars, the consensus is one of them."""

    name = "number"
    uses_content = True
    methods = METHODS

    def tidy(self, frame: pd.DataFrame, table: str) -> pd.DataFrame:
        frame = frame.assign(
            **{name: numbers(frame, [name], table)[:, 0] for name in ("label", "shown") if name in frame}
        )
        return frame[frame["label"].notna()]

    def merge(self, table: VoteTable, inputs: FitInputs, state: LearnedState) -> MergedAnswers:
        values = table.rows["label"].to_numpy(float)
        allowed = _allowed(inputs, table.rows["label"])
        sources = DomainSources(table.keys, inputs.features, find_voter(inputs.voter), _given(inputs))
        if not len(values) and "range" not in state.values:
            return _nothing(table)
        distinct, answer = np.unique(values, return_inverse=True)
        shown = None
        if "shown" in table.rows:
            seen = table.rows["shown"].to_numpy(float)
            shown = np.select([np.isnan(seen), seen == values], [NONE, answer], len(distinct))
        votes = table.coded(answer, shown, len(distinct) + 1)
        found = merge_numbers(votes, values, allowed, sources, inputs.method, inputs.fixed_alpha0, state)

        extras: dict[str, Any] = {"alpha0": found.alpha0}
        if found.domain is not None:
            guesses = pd.DataFrame({"label": found.prefill, "confidence": found.prefill_confidence}, table.index)
            extras["prefills"] = guesses[~np.isnan(found.domain)]
            extras["domain_votes"] = pd.DataFrame({"label": found.domain}, table.index)
        notes = (_meaning(found.tolerance),)
        return MergedAnswers(
            found.label, found.estimates, found.annotators, extras, notes=notes, tolerance=found.tolerance
        )

    def handles(self, control: Control) -> bool:
        return control.tag in ("rating", "number") and control.whole_task

    def options(self, control: Control, data: Mapping[str, Any]) -> tuple[Answer, ...]:
        return self.classes(control) or ()

    def classes(self, control: Control) -> tuple[Any, ...] | None:
        stars = _attribute(control, "maxrating", 5)
        return tuple(range(1, int(stars) + 1)) if control.tag == "rating" and 1 <= stars <= MAX_STARS else None

    def read(self, control: Control, items: list[Item], data: Mapping[str, Any]) -> Answer | None:
        value = items[-1]["value"].get(control.tag) if items else None
        if value is None or (control.tag == "rating" and value == 0):  # a second click on a star clears it
            return None
        if isinstance(value, bool) or not abs(value) < 1e100:
            raise InputError("a value that is no number")
        low = _attribute(control, "min", -math.inf)
        high = _attribute(control, "max", math.inf)
        if not low <= value <= high or value not in (self.classes(control) or [value]):
            raise InputError("a number outside the control's range")
        return _plain(value)

    def write(self, control: Control, answer: Answer, data: Mapping[str, Any]) -> list[Item]:
        low = _attribute(control, "min", -math.inf)
        high = _attribute(control, "max", math.inf)
        value = min(max(answer, low), high)
        step = 1 if control.tag == "rating" else _attribute(control, "step", 0)
        if step > 0:  # the editor refuses to submit a number between steps
            base = low if math.isfinite(low) else 0
            value = base + step * round((value - base) / step)
            value = round(value - step * (value > high + 1e-9), 10)
        return [control.item({control.tag: _plain(value)})]

    def answers(self, result: Any) -> dict[Any, Answer]:
        return {task: _plain(value) for task, value in super().answers(result).items()}

    def prefills(self, result: Any) -> dict[Any, Answer]:
        return {task: _plain(value) for task, value in super().prefills(result).items()}

    def describe(self, answer: Answer) -> str:
        return f"{answer:.10g}"

    def distance(self, first: Answer, second: Answer) -> float:
        return float(abs(first - second))


def _nothing(table: VoteTable) -> MergedAnswers:
    """Without a single number, nothing can be learned."""
    count = len(table.index)
    return MergedAnswers(np.full(count, np.nan), TaskEstimates.unanswered(count), {"accuracy": np.zeros(0)})


def _given(inputs: FitInputs) -> np.ndarray | None:
    if inputs.domain_votes is None:
        return None
    if inputs.domain_votes.shape[1] != 1:
        raise InputError("For numbers, `domain_votes` must have one column: the model's value for each task.")
    return numbers(inputs.domain_votes.reindex(inputs.index), list(inputs.domain_votes), "domain_votes")[:, 0]


def _allowed(inputs: FitInputs, labels: pd.Series) -> np.ndarray | None:
    if inputs.classes is None:
        return None
    allowed = np.unique(numbers(pd.DataFrame({"class": inputs.classes}), ["class"], "classes"))
    if len(strange := labels[~labels.isin(allowed)]):
        raise InputError(f"The label {strange.iloc[0]:g} is not one of the classes.")
    return allowed


def _meaning(tolerance: float) -> str:
    how = f"within {tolerance:.3g} of the truth" if tolerance else "exactly right, as annotators mostly agree exactly"
    return f"The confidence is the probability that a number is {how}."


def _attribute(control: Control, name: str, default: float) -> float:
    try:
        value = float(control.attributes[name])
    except KeyError, ValueError:
        return default
    return value if math.isfinite(value) else default


def _plain(value: float) -> float:
    """Whole numbers as integers, as the editor sends them."""
    return int(value) if value == int(value) else value
