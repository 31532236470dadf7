"""What `aggregate` hands to an answer kind once the arguments are checked."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from label_studio_dav.answers.model_answers import ModelAnswers
from label_studio_dav.consensus.core.features import Features
from label_studio_dav.errors import InputError


@dataclass(frozen=True)
class FitInputs:
    """Votes to merge, and how.

    Attributes:
        votes: `annotator`, the kind's own columns and, unless the kind compares items, `task`; in the caller's order.
        index: Every task, with or without votes, in the order of the result.
        features: The content of the tasks in `index`, if there is any.
        gold: `task` and the kind's own columns. An optional `random` column says which were drawn at random.
        domain_votes: Another model's probabilities, tasks by classes.
        model_table: Outside models' answers, as a table of votes whose annotators are the models.
        models: Those of them that a kind may weigh in its own way, where `Kind.models_vote` is false.
        method: The one that runs, once `alpha0` has had its say.
        classes: Every answer that is allowed, where the caller knows them.
        learned: `Result.learned` of an earlier fit, to apply in place of fitting.
    """

    votes: pd.DataFrame
    index: pd.Index
    features: Features | None = None
    gold: pd.DataFrame | None = None
    domain_votes: pd.DataFrame | None = None
    model_table: pd.DataFrame | None = None
    models: ModelAnswers | None = None
    method: str = "auto"
    alpha0: float | str = "auto"
    voter: Any = "auto"
    classes: tuple[Any, ...] | None = None
    target_accuracy: float = 0.95
    confidence_floor: float = 0.8
    error_cost: float = 18
    learned: dict[str, Any] | None = None

    @property
    def fixed_alpha0(self) -> float | None:
        """`alpha0`, or None if it is to be learned."""
        return None if isinstance(self.alpha0, str) else float(self.alpha0)

    def refuse(self, kind: str, *settings: str) -> None:
        """Raise for the first of these settings that was given, as the kind cannot apply it."""
        for name in settings:
            if getattr(self, name) is not None:
                raise InputError(f"{name} cannot apply to answers of kind {kind!r}.")
