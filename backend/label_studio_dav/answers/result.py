"""What `aggregate` returns, for every method and answer kind."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from label_studio_dav.consensus.core.em import Convergence
from label_studio_dav.consensus.core.forecast import Outlook


@dataclass(frozen=True)
class Result:
    """The consensus. Frames about tasks are indexed by task, and labels keep the caller's own type.

    Attributes:
        labels: One row a task: `label`, `confidence`, `votes`, `status` (settled, open, disputed), `source`
            (gold, consensus, single, model), `priority` (the worth of one more vote), `next` (vote, review, none)
            and `review_priority` (the errors that a review should put right, here and on other tasks). A task with
            neither a vote nor a domain vote has no label and no source, and confidence 0.
        annotators: One row an annotator: `votes` and `accuracy`, then whatever else the method learns.
        probabilities: Tasks by classes.
        domain_votes: Tasks by classes, from content alone and out of sample; NaN where there is none.
        prefills: `label` and calibrated `confidence` without the votes, for tasks that have one: the domain vote's
            or, if that is less sure, an outside `model`'s. For a model that nothing has checked yet, `confidence` is
            0 and `unchecked` holds its own, or 1.
        models: One row an outside model: its `answers`; on how many tasks it was `compared` with blind votes or gold,
            and its `agreement` there; on how many random gold `audited` it, and its `accuracy` there; the `group`
            with which it may share mistakes; and whether it is `voting`. A share is NaN until ten tasks back it.
        unreviewed: The `label` and `confidence` that each gold task would have had without its gold.
        scores: A score an item, for pairwise answers.
        regions: One row a region, for spans, boxes and masks.
        outlook: Its `forecast(error_cost)` says what the votes that are still worth buying will cost and gain.
        method: The method that ran.
        alpha0: What the domain vote is worth, in votes, where there is one.
        tolerance: The `Kind.distance` from the truth up to which a label counts as right, for `confidence`.
        notes: What a person should know about this result, in sentences.
        convergence: How the method's EM ended, if it has one: `n_iter`, `converged` and the last `change`.
        learned: The fitted parameters as plain JSON values. `aggregate(..., learned=...)` applies them to
            new votes without fitting again.
    """

    labels: pd.DataFrame
    annotators: pd.DataFrame
    method: str
    probabilities: pd.DataFrame | None = None
    domain_votes: pd.DataFrame | None = None
    prefills: pd.DataFrame | None = None
    models: pd.DataFrame | None = None
    unreviewed: pd.DataFrame | None = None
    scores: pd.Series | None = None
    regions: pd.DataFrame | None = None
    outlook: Outlook | None = field(default=None, repr=False)
    alpha0: float | None = None
    tolerance: float = 0.0
    notes: tuple[str, ...] = ()
    convergence: Convergence | None = None
    learned: dict[str, Any] = field(default_factory=dict, repr=False)
