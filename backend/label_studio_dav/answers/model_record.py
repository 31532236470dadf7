"""Set outside models against the people who did not see them, and keep what each has earned."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from label_studio_dav.answers.cells import json_names, objects
from label_studio_dav.answers.fitting import Merging, fit_tables
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.model_answers import ModelAnswers
from label_studio_dav.answers.vote_table import VoteTable
from label_studio_dav.consensus.core.learned import NeedsRefit
from label_studio_dav.consensus.core.outside import LEAST_COMPARED, PEER_ERRORS, Yardstick, related_groups

_SIGNS = 3
_SUREST = 1e-3

Distance = Callable[[Any, Any], float]


@dataclass(frozen=True)
class ModelRecord:
    """What is known of each model.

    Attributes:
        table: A row a model. `compared` counts its tasks with blind votes or gold, and `agreeing` those on which it
            gave their label; `checked` those with gold or several blind votes, which can show who was wrong;
            `audited` and `right` those with random gold. Models of one `group` may share their mistakes.
            A `peer` is about as good as one person, or better.
        coefficients: Models by signs, for `accuracy`.
        tolerance: The distance up to which two answers are the same.
    """

    table: pd.DataFrame
    coefficients: np.ndarray
    tolerance: float

    @classmethod
    def learn(cls, kind: Merging, inputs: FitInputs, models: ModelAnswers) -> ModelRecord:
        """From the tidy tables of votes and gold."""
        prefilled = inputs.votes.reindex(columns=["shown", "kept"]).notna().any(axis=1)
        blind = inputs.votes[~prefilled.to_numpy()]
        plain = replace(inputs, votes=blind, features=None, domain_votes=None, method="auto", alpha0="auto")
        people = fit_tables(kind, plain)
        labels = people.labels
        is_gold = (labels["source"] == "gold").to_numpy(bool, na_value=False)
        rows = np.flatnonzero(is_gold | (labels["votes"] > 0))
        truth = objects(labels["label"].iloc[rows].tolist())
        audited = VoteTable.of(inputs.index, blind.iloc[:0], inputs.gold, one_row=kind.one_row).audited[rows]
        wrong_answers = max(len(set(map(repr, truth[:2000]))) - 1, 1)
        yardstick = Yardstick(labels["confidence"].to_numpy()[rows], audited, 1 / wrong_answers)

        answers = models.answer[:, rows]
        answered = pd.notna(answers)
        agrees = np.array([same_answers(kind.distance, own, truth, people.tolerance) for own in answers])
        alike = _alike(kind.distance, answers, people.tolerance)
        signs = _signs(answered, models.confidence[:, rows], alike)
        mistaken = (answered & ~agrees)[:, None]
        table = {
            "compared": answered.sum(axis=1),
            "agreeing": agrees.sum(axis=1),
            "checked": (answered & (is_gold | (labels["votes"].to_numpy() > 1))[rows]).sum(axis=1),
            "audited": (answered & audited).sum(axis=1),
            "right": (agrees & audited).sum(axis=1),
            "group": related_groups((mistaken & answered).sum(axis=2), (mistaken & alike).sum(axis=2)),
        }
        coefficients = np.array(list(map(yardstick.fit_accuracy, answered, agrees, signs, strict=True)))
        errors = (answered * (1 - _chance_right(signs, coefficients))).sum(axis=1) / np.maximum(table["compared"], 1)
        alone = labels["confidence"][~is_gold & (labels["votes"] == 1)]
        table["peer"] = errors <= PEER_ERRORS * (1 - alone.mean() if len(alone) else 0)
        return cls(pd.DataFrame(table, models.names), coefficients, people.tolerance)

    @classmethod
    def from_json(cls, saved: dict[str, Any] | None, names: pd.Index) -> ModelRecord:
        """An earlier record, for these of its models."""
        if saved is None or not set(json_names(names.tolist())) <= set(saved["names"]):
            raise NeedsRefit("A model is new since `learned` was fitted.")
        places = [saved["names"].index(name) for name in json_names(names.tolist())]
        table = pd.DataFrame(saved["table"]).iloc[places].set_axis(names)
        return cls(table, np.reshape(saved["coefficients"], (-1, _SIGNS))[places], saved["tolerance"])

    def to_json(self) -> dict[str, Any]:
        """Plain values."""
        return {
            "names": json_names(self.table.index.tolist()),
            "table": self.table.to_dict("list"),
            "coefficients": self.coefficients.tolist(),
            "tolerance": self.tolerance,
        }

    def has_enough(self, column: str) -> np.ndarray:
        """Whether each model has enough of the tasks that a column counts."""
        return self.table[column].to_numpy() >= LEAST_COMPARED

    def accuracy(self, distance: Distance, models: ModelAnswers) -> np.ndarray:
        """Models by tasks: the probability that an answer is right; NaN if there is none, or nothing to go by."""
        answered = models.answered
        signs = _signs(answered, models.confidence, _alike(distance, models.answer, self.tolerance))
        right = _chance_right(signs, self.coefficients)
        return np.where(answered & self.has_enough("compared")[:, None], right, np.nan)

    def report(self, models: ModelAnswers, voting: np.ndarray) -> pd.DataFrame:
        """`Result.models`."""
        table = self.table
        columns = {
            "answers": models.answered.sum(axis=1),
            "compared": table["compared"],
            "agreement": (table["agreeing"] / table["compared"]).where(self.has_enough("compared")),
            "audited": table["audited"],
            "accuracy": (table["right"] / table["audited"]).where(self.has_enough("audited")),
            "group": table["group"],
            "voting": voting,
        }
        return pd.DataFrame(columns, table.index)


def same_answers(distance: Distance, first: np.ndarray, second: np.ndarray, tolerance: float) -> np.ndarray:
    """Where both have an answer, and the two are close enough."""
    same = pd.notna(first) & pd.notna(second)
    pairs = zip(first[same], second[same], strict=True)
    same[np.flatnonzero(same)] = [one == other or distance(one, other) <= tolerance for one, other in pairs]
    return same


def _chance_right(signs: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return expit(np.einsum("mts,ms->mt", signs, coefficients))


def _alike(distance: Distance, answers: np.ndarray, tolerance: float) -> np.ndarray:
    """Models by models by tasks: whether two different models give the same answer."""
    alike = np.zeros((len(answers), *answers.shape), bool)
    for one, other in combinations(range(len(answers)), 2):
        alike[one, other] = alike[other, one] = same_answers(distance, answers[one], answers[other], tolerance)
    return alike


def _signs(answered: np.ndarray, claimed: np.ndarray, alike: np.ndarray) -> np.ndarray:
    """Models by tasks by signs: a constant, the model's own confidence, and the share of the others that dissent."""
    others = answered.sum(axis=0) - answered
    dissent = (others - alike.sum(axis=1)) / np.maximum(others, 1)
    sureness = np.nan_to_num(logit(claimed.clip(_SUREST, 1 - _SUREST))) / 3
    return np.stack([np.ones(answered.shape), sureness, dissent], axis=2)
