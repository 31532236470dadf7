"""Votes spent, saved and still to spend, against a fixed overlap."""

from typing import Any

import numpy as np

from label_studio_dav.consensus.core.forecast import votes_to_settle
from label_studio_dav.pipeline.fit_record import ControlFit
from label_studio_dav.pipeline.state import State

USUAL_OVERLAP = 3
"""What a project is compared with if its own overlap is 1."""


def ledger(state: State, census: list[Any], controls: dict[str, ControlFit], spent: int, audits: int) -> dict[str, Any]:
    """The ledger, in votes and, under `money`, at the price per vote.

    `saved` is what the fixed overlap would have spent on the settled tasks, less what they took, less any votes beyond
    that overlap on the others, less one vote for each audit review. Under `advise` it is what steering would save
    by closing those tasks now. `forecast` is what settling the rest should take, with today's model.
    """
    settings, fixed = state.settings, state.project.overlap if state.project.overlap > 1 else USUAL_OVERLAP
    tasks, votes, confidence = (np.array([getattr(r, n) for r in census]) for n in ("tasks", "votes", "confidence"))
    settled = np.array([row.status == "settled" for row in census], bool)
    least = np.where(settled & ((confidence >= 1) | settings.close_on_model), 0, settings.min_votes - votes).clip(0)
    done = settled & (least == 0)
    saved = int((tasks * np.where(done, fixed - votes, np.minimum(fixed - votes, 0))).sum()) - audits
    more = np.zeros(len(census))
    more[~done] = _forecast(state, controls, confidence[~done], np.maximum(least, ~settled)[~done], votes[~done])
    forecast = round(float((tasks * more).sum()))
    fixed_total = fixed * int(tasks.sum())
    figures = {
        "spent": spent,
        "audits": audits,
        "saved": saved,
        "forecast": forecast,
        "fixed_total": fixed_total,
        "saved_at_finish": fixed_total - spent - forecast - audits,
    }
    price = settings.price_per_vote
    money = None if price is None else {name: round(count * price, 2) for name, count in figures.items()}
    return {"budget": settings.budget, "fixed_overlap": fixed, **figures, "money": money}


def _forecast(
    state: State, controls: dict[str, ControlFit], confidence: np.ndarray, least: np.ndarray, votes: np.ndarray
) -> np.ndarray:
    """The control on which annotators are least accurate stands for the task."""
    settings = state.settings
    hardest = min(controls.values(), key=lambda control: control.accuracy or 1, default=ControlFit(kind="choice"))
    return votes_to_settle(
        confidence,
        least,
        (settings.max_votes - votes).clip(0),
        accuracy=hardest.accuracy or 0.8,
        classes=hardest.n_classes or 4,
        threshold=min(hardest.threshold, settings.target_accuracy),
        random=np.random.default_rng(0),
    )
