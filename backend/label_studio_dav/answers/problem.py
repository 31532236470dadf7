"""What `aggregate` hands to an answer kind once the arguments are checked."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from label_studio_dav.consensus.blocks import Features


@dataclass(frozen=True)
class Problem:
    """Votes to merge, and how.

    Attributes:
        votes: `annotator`, the kind's own columns and, unless the kind compares items, `task`; in the caller's order.
        index: Every task, with or without votes, in the order of the result.
        features: The content of the tasks in `index`, if there is any.
        gold: `task` and the kind's own columns. An optional `random` column says which were drawn at random.
        domain_votes: Another model's probabilities, tasks by classes.
        classes: Every answer that is allowed, where the caller knows them.
        learned: `Result.learned` of an earlier fit, to apply in place of fitting.
    """

    votes: pd.DataFrame
    index: pd.Index
    features: Features | None = None
    gold: pd.DataFrame | None = None
    domain_votes: pd.DataFrame | None = None
    method: str = "auto"
    alpha0: float | str = "auto"
    voter: Any = "auto"
    classes: tuple[Any, ...] | None = None
    target_accuracy: float = 0.95
    confidence_floor: float = 0.8
    learned: dict[str, Any] | None = None
