"""The table of `Result.labels`, which every kind fills in the same way."""

from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.inputs import FitInputs

_STATUSES = pd.Series(["open", "disputed", "settled"]).array
_SOURCES = pd.Series(["gold", "consensus", "single", "model", None]).array


def label_table(
    inputs: FitInputs,
    label: Any,
    confidence: np.ndarray,
    priority: np.ndarray,
    *,
    votes: np.ndarray,
    is_gold: np.ndarray,
    answered: np.ndarray,
    conflict: np.ndarray,
    threshold: float,
    tied: np.ndarray | np.bool_ = np.False_,
) -> pd.DataFrame:
    """A task is `settled` from the threshold up; below it `disputed` where the evidence conflicts, or else `open`."""
    # A label that only the model has seen is settled by its own confidence, not on the credit of others.
    can_settle = answered & ~tied & ((votes > 0) | (confidence >= inputs.target_accuracy))
    settled = is_gold | (can_settle & (confidence >= threshold))
    columns = {
        "label": label,
        "confidence": np.where(is_gold, 1, confidence),
        "votes": votes,
        "status": _STATUSES.take(np.where(settled, 2, conflict)),
        "source": _SOURCES.take(np.select([is_gold, votes > 1, votes > 0, answered], [0, 1, 2, 3], 4)),
        "priority": np.where(is_gold, 0, priority),
    }
    return pd.DataFrame(columns, inputs.index)
