"""What the kinds other than `choice` share: gold, calibration, status and the shape of the result."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from label_studio_dav.answers.ballots import Ballots
from label_studio_dav.answers.coding import drawn_at_random, task_keys
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.kind import Answer, Kind
from label_studio_dav.answers.result import Result
from label_studio_dav.answers.standing import label_table
from label_studio_dav.consensus.core.calibration import calibrate
from label_studio_dav.consensus.core.status import settled_threshold
from label_studio_dav.consensus.kinds.domain import predict_shares
from label_studio_dav.consensus.kinds.panel import SLACK, Panel
from label_studio_dav.consensus.voters.registry import find_voter
from label_studio_dav.errors import InputError

_UNPROVEN = 5
"""Of annotators whose work nothing has checked, one in so many is taken to be careless."""


@dataclass(frozen=True)
class Merged:
    """One method's outcome. A task with a gold answer has that as its label.

    Attributes:
        label: For each task, as are `confidence` and `conflict`. None or NaN where there is no answer.
        annotators: `accuracy` and any further columns, for each annotator of the panel.
        extras: Further fields of the `Result`.
        columns: Further columns of `Result.labels`.
        tolerance: The `distance` up to which an answer is close enough, which is what `confidence` is about.
    """

    label: np.ndarray
    confidence: np.ndarray
    conflict: np.ndarray
    annotators: dict[str, np.ndarray]
    extras: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    tolerance: float = SLACK


class Merger(Kind):
    """A kind that supplies `tidy` and `merge`, and gets `fit`."""

    one_row: ClassVar[bool] = True
    """Whether an answer is one row of the tidy table."""

    @abstractmethod
    def tidy(self, frame: pd.DataFrame, table: str) -> pd.DataFrame:
        """The rows of votes or gold that hold an answer, checked and in one form. `table` names it in errors."""

    @abstractmethod
    def merge(self, ballots: Ballots, inputs: FitInputs) -> Merged:  # type: ignore[override]
        """Run `inputs.method`. The panel may be empty."""

    def fit(self, inputs: FitInputs) -> Result:
        """Tidy the tables, and merge them."""
        inputs.refuse(self.name, "learned")
        votes = self.tidy(inputs.votes, "votes")
        return self.fit_tidy(inputs, votes, None if inputs.gold is None else self.tidy(inputs.gold, "gold"))

    def fit_tidy(self, inputs: FitInputs, votes: pd.DataFrame, gold: pd.DataFrame | None) -> Result:
        """Merge the votes. With gold, do so once more without it, to see how right the confidence is."""
        index = inputs.index
        ballots = Ballots.of(index, votes, gold, one_row=self.one_row)
        panel, merged = ballots.panel, self.merge(ballots, inputs)
        is_gold = panel.by_task(panel.gold) > 0
        blind = self.merge(Ballots.of(index, votes, None, one_row=self.one_row), inputs) if is_gold.any() else merged
        care = _care(panel)
        confidence, unaided, answered = merged.confidence * care, blind.confidence * care, pd.notna(blind.label)
        if gold is not None and is_gold.any():
            self._check_gold(gold)
            drawn = np.flatnonzero(answered & index.isin(gold["task"][drawn_at_random(gold)]))
            right = [self.distance(blind.label[n], merged.label[n]) <= blind.tolerance + 1e-9 for n in drawn]
            calibration = calibrate(unaided[drawn], np.array(right, bool))
            confidence, unaided = calibration(confidence), calibration(unaided)
        labels = _labels(inputs, merged, panel.size - is_gold, is_gold, confidence)
        annotators = {"votes": panel.by_annotator(~panel.gold).astype(int), **merged.annotators}
        unreviewed = {"label": blind.label, "confidence": unaided * answered, **blind.columns}
        extras = {"method": inputs.method, "notes": (), "tolerance": merged.tolerance + 1e-9, **merged.extras}
        if len(panel) and not panel.shared.any():
            extras["notes"] += ("No task has a second vote or gold, so the annotators' accuracy is unverified.",)
        return Result(
            labels=labels,
            annotators=pd.DataFrame({name: column[:-1] for name, column in annotators.items()}, ballots.annotators),
            unreviewed=pd.DataFrame({name: column[is_gold] for name, column in unreviewed.items()}, index[is_gold]),
            **extras,
        )

    def _check_gold(self, gold: pd.DataFrame) -> None:
        if self.one_row:
            first: dict[Any, Answer] = {}
            for task, label in zip(gold["task"], gold["label"], strict=True):
                if first.setdefault(task, label) != label:
                    raise InputError(f"Task {task} has two different gold labels.")


def dav_method(inputs: FitInputs) -> str:
    """The selected method, once the voter is known to exist."""
    method = inputs.method
    find_voter(inputs.voter)
    return method


def content_shares(inputs: FitInputs, panel: Panel, targets: np.ndarray) -> np.ndarray | None:
    """The inputs's voter on its content, for each column of `targets`."""
    assert inputs.features is not None
    return predict_shares(inputs.features, task_keys(inputs.index), find_voter(inputs.voter), panel, targets)


def _care(panel: Panel) -> np.ndarray:
    """For each task, the probability that somebody careful answered it; 1 where only a model did."""
    careless = -np.log(panel.by_annotator(panel.shared) + _UNPROVEN)[panel.annotator] * ~panel.gold
    everyone = panel.by_task(careless)
    return np.where(everyone < 0, -np.expm1(everyone), 1)


def _labels(
    inputs: FitInputs, merged: Merged, votes: np.ndarray, is_gold: np.ndarray, confidence: np.ndarray
) -> pd.DataFrame:
    answered = pd.notna(merged.label)
    confidence = np.minimum(confidence, 0.9999) * answered
    threshold = settled_threshold(confidence[(votes > 0) & ~is_gold], inputs.target_accuracy, inputs.confidence_floor)
    return label_table(
        inputs,
        merged.label,
        confidence,
        (1 - confidence) / (1 + votes),
        votes=votes,
        is_gold=is_gold,
        answered=answered,
        conflict=merged.conflict,
        threshold=threshold,
    ).assign(**merged.columns)
