"""What is kept of a project's latest fit: a summary for people, and what it takes to apply the fit to new votes.

Both are derived from the votes. Where one is missing, or was written by another release, the next fit replaces it.
"""

from typing import Any

import pandas as pd
from pydantic import BaseModel

from label_studio_dav.answers.result import Result
from label_studio_dav.consensus.core.forecast import Forecast
from label_studio_dav.store import ProjectStore


class PrefillUse(BaseModel):
    """How often an annotator was shown a prefill, and what that did to their votes."""

    prefilled: int
    anchoring: float | None
    accepts_all: bool
    anchoring_low: float | None = None
    anchoring_high: float | None = None


class ControlFit(BaseModel):
    """What the fit found for one control.

    Attributes:
        method: None if the control could not be fitted; `notes` then says why.
        accuracy: That of a vote taken at random.
        prefills: By annotator, for those who were shown any.
        models: The rows of `Result.models`.
    """

    kind: str
    notes: list[str] = []
    method: str | None = None
    alpha0: float | None = None
    tolerance: float = 0
    accuracy: float | None = None
    domain_accuracy: float | None = None
    prefills: dict[str, PrefillUse] = {}
    models: list[dict[str, Any]] = []

    @classmethod
    def of(cls, kind: str, result: Result, notes: list[str]) -> ControlFit:
        """The summary of a result."""
        rated = result.annotators[["votes", "accuracy"]].dropna()
        votes = rated["votes"].sum()
        use = result.annotators.reindex(columns=list(PrefillUse.model_fields))
        use = use[use["prefilled"] > 0].astype(object)
        models = pd.DataFrame() if result.models is None else result.models.reset_index().astype(object)
        return cls(
            kind=kind,
            notes=notes,
            method=result.method,
            alpha0=result.alpha0,
            tolerance=result.tolerance,
            accuracy=rated["votes"] @ rated["accuracy"] / votes if votes else None,
            domain_accuracy=result.learned.get("domain", {}).get("accuracy"),
            prefills=use.where(use.notna(), None).to_dict("index"),
            models=models.where(models.notna(), None).to_dict("records"),
        )


class FitSummary(BaseModel):
    """The document `fit`. `notes` are about the content, and `unreadable` counts the tasks whose content is.

    What named experts did in Label Studio is counted for the ledger, where it is a review and no vote.
    """

    controls: dict[str, ControlFit] = {}
    forecasts: list[Forecast] = []
    """At the project's own `error_cost` and then at others, as of so many `annotations`."""
    annotations: int = 0
    notes: list[str] = []
    unreadable: int = 0
    expert_annotations: int = 0
    expert_corrections: int = 0

    @classmethod
    def load(cls, stored: ProjectStore) -> FitSummary:
        """Empty until the first fit."""
        return cls.model_validate(stored.get("fit") or {})


class LearnedControl(BaseModel):
    """One control's `Result.learned`, and the columns of its domain vote, which the outcomes hold task by task."""

    learned: dict[str, Any]
    domain_columns: list[Any]

    @classmethod
    def of(cls, result: Result) -> LearnedControl:
        """What applying a result takes."""
        columns = [] if result.domain_votes is None else result.domain_votes.columns.tolist()
        return cls(learned=result.learned, domain_columns=columns)

    def domain_votes(self, stored: dict[int, dict[str, float]]) -> pd.DataFrame | None:
        """The table for `aggregate`, from each task's stored domain vote, which leaves zeros out."""
        if not (stored and self.domain_columns):
            return None
        names = [tuple(name) if isinstance(name, list) else name for name in self.domain_columns]
        keys = list(map(str, names))
        rows = [[shares.get(key, 0.0) for key in keys] for shares in stored.values()]
        return pd.DataFrame(rows, list(stored), pd.Index(names, tupleize_cols=False), dtype=float)


class LearnedFit(BaseModel):
    """The document `learned`, which is large, and so apart from the summary. A control that failed is None."""

    controls: dict[str, LearnedControl | None] = {}

    @classmethod
    def load(cls, stored: ProjectStore) -> LearnedFit:
        """Empty until the first fit."""
        return cls.model_validate(stored.get("learned") or {})
