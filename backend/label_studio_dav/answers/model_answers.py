"""From the caller's table of outside models' answers to arrays, for every kind."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import check_types, numbers, plain_names
from label_studio_dav.answers.vote_table import VoteTable
from label_studio_dav.errors import InputError

MAX_MODELS = 20


@dataclass(frozen=True)
class ModelAnswers:
    """What each model said. Matrices are models by tasks.

    Attributes:
        answer: In the form of `Result.labels`; None where the model is silent.
        confidence: The model's own, or NaN.
        rows: The tidy table. `model` and `task` give each row's place in the matrices.
    """

    names: pd.Index
    answer: np.ndarray
    confidence: np.ndarray
    rows: pd.DataFrame
    model: np.ndarray
    task: np.ndarray

    @classmethod
    def of(
        cls, frame: pd.DataFrame, index: pd.Index, answer_in: Callable[[list[dict[str, Any]]], Any], *, one_row: bool
    ) -> ModelAnswers:
        """For a tidy table in which the models are annotators. Of several answers to a task, the surest counts."""
        claimed = numbers(frame, ["confidence"], "models")[:, 0] if "confidence" in frame else np.nan
        frame = frame.assign(confidence=claimed)
        if (wrong := (frame["confidence"] < 0) | (frame["confidence"] > 1 + 1e-6)).any():
            raise InputError(f"The `confidence` in row {frame.index[wrong][0]} of `models` is not from 0 to 1.")
        frame = frame.sort_values("confidence", kind="stable", na_position="first")
        table = VoteTable.of(index, frame, None, one_row=one_row)
        votes = table.votes
        if len(table.annotators) > MAX_MODELS:
            raise InputError(f"`models` names {len(table.annotators):,} models, and the limit is {MAX_MODELS}.")

        rows = table.rows.drop(columns="confidence")
        cells = rows.drop(columns=["task", "annotator"]).astype(object)
        records = cells.where(cells.notna(), None).to_dict("records")
        ends = np.cumsum(np.bincount(table.vote)).tolist()
        answer = np.full((len(table.annotators), len(index)), None)
        for model, task, start, end in zip(votes.annotator, votes.task, [0, *ends], ends, strict=False):
            answer[model, task] = answer_in(records[start:end])
        confidence = np.full(answer.shape, np.nan)
        confidence[votes.annotator, votes.task] = table.rows["confidence"].groupby(table.vote).mean()
        names = table.annotators.rename("model")
        return cls(names, answer, confidence, rows, votes.annotator[table.vote], votes.task[table.vote])

    @property
    def answered(self) -> np.ndarray:
        """Whether each model answered each task."""
        return pd.notna(self.answer)

    def rows_of(self, speaker: np.ndarray) -> pd.DataFrame:
        """For each task, the rows of the model that `speaker` names, if it names one."""
        return self.rows[self.model == speaker[self.task]]


def check_labels(models: pd.DataFrame, votes: pd.DataFrame, classes: tuple[Any, ...] | None) -> None:
    """Refuse a label that is no class, or that would pass for another class only by its type."""
    if "label" not in models:
        return
    given = _names(models)
    if classes is not None and (strange := sorted(set(given) - set(plain_names(classes)), key=str)):
        raise InputError(f"`models` has the label {strange[0]!r}, which is not one of the classes.")
    check_types("label", {"votes": _names(votes) if "label" in votes else [], "models": given})


def _names(frame: pd.DataFrame) -> list[Any]:
    labels = frame["label"].dropna()
    with suppress(TypeError):  # lists cannot be hashed
        labels = labels.drop_duplicates()
    return plain_names(labels.tolist())
