"""What `aggregate` hands to an answer kind once the arguments are checked."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from label_studio_dav.consensus.blocks import Features
from label_studio_dav.errors import InputError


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

    def selected_method(self) -> str:
        """The method, given that a number for `alpha0` selects `dav`."""
        if self.alpha0 != "auto" and self.method not in ("auto", "dav"):
            raise InputError(f"alpha0={self.alpha0} cannot apply to method {self.method!r}: it is the weight in `dav`.")
        return self.method if self.alpha0 == "auto" else "dav"
