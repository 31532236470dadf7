"""Outside models as further columns of the blend, beside the domain vote.

Weights that are fitted together share the credit between models that err alike. They are fitted to the votes, which
reward a model for the mistakes that it shares with people too, so only a part of each weight is kept.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from label_studio_dav.consensus.classification.auto.blend import Blend, fit_blend
from label_studio_dav.consensus.classification.auto.hyperparameters import HYPER
from label_studio_dav.consensus.core.array_ops import log, row_sums, softmax
from label_studio_dav.consensus.voters.ensemble import as_logits

Models = Mapping[str, np.ndarray]
"""By name, each model's probabilities: tasks by classes, NaN where it is silent."""


@dataclass(frozen=True)
class OutsideBlend:
    """A weight for the domain vote, and then one for each of the named models."""

    names: list[str]
    blend: Blend

    @classmethod
    def fit(
        cls, models: Models, domain: np.ndarray | None, likelihood: np.ndarray, shares: np.ndarray, rows: np.ndarray
    ) -> OutsideBlend:
        """To the `likelihood` of the blind votes on these `rows`, where the classes occur in these `shares`."""
        names = list(models)
        logits = _logits(names, models, domain, shares, rows)
        expected = np.array([1, *[0.5 / len(names)] * len(names)])
        found = fit_blend(logits, likelihood, shares, expected=expected)
        ours = min(found.weights[0], 1)  # the domain vote has had its weight, and a model can only take some of it
        weights = np.append(ours, HYPER.model_credit * found.weights[1:])
        return cls(names, Blend(weights, HYPER.model_credit * found.shift, found.trust))

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> OutsideBlend:
        """The reverse of `to_json`."""
        return cls(saved["names"], Blend(np.array(saved["weights"]), np.array(saved["shift"])))

    def to_json(self) -> dict[str, Any]:
        """Plain values."""
        return {"names": self.names, "weights": self.blend.weights.tolist(), "shift": self.blend.shift.tolist()}

    def __call__(self, models: Models, domain: np.ndarray | None, shares: np.ndarray) -> np.ndarray | None:
        """The domain vote with the models blended in, NaN where none of them speaks."""
        if not models:
            return domain
        rows = np.flatnonzero(answered(models))
        blended = np.full_like(next(iter(models.values())), np.nan) if domain is None else domain.copy()
        blended[rows] = softmax(self.blend.scores(_logits(self.names, models, domain, shares, rows)))
        return blended


def answered(models: Models) -> np.ndarray:
    """Whether any model answered each task."""
    return np.any([~np.isnan(probabilities[:, 0]) for probabilities in models.values()], axis=0)


def _logits(
    names: list[str], models: Models, domain: np.ndarray | None, shares: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """The domain vote, or the classes' shares where there is none, and each model: voters by `rows` by classes."""
    silent = np.full((len(rows), len(shares)), np.nan)
    ours = silent if domain is None else domain[rows]
    ours = log(np.where(np.isnan(ours), shares, ours))
    theirs = [as_logits(models[name][rows] if name in models else silent) for name in names]
    return np.array([ours - row_sums(ours)[:, None] / len(shares), *theirs])
