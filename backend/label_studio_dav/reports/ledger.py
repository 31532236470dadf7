"""Votes and reviews spent, saved and still to spend, against a fixed overlap."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from label_studio_dav.consensus.core.forecast import votes_to_settle
from label_studio_dav.pipeline.fit_record import ControlFit, FitSummary
from label_studio_dav.pipeline.state import State
from label_studio_dav.store import ProjectStore

USUAL_OVERLAP = 3
"""What a project is compared with if its own overlap is 1."""


def project_ledger(stored: ProjectStore, state: State, census: list[Any] | None = None) -> dict[str, Any]:
    """The ledger in answers by people, where a review counts as one, and under `money` at their prices.

    In both, `spent` + `reviews` = `total`, and `total` + `unfinished` + `saved` = `fixed_total`. `unfinished` is what
    the fixed overlap would yet spend on the tasks that are not settled. So every annotation is paid for, whether or not
    it counts. Under `advise`, `saved` is what steering would save by closing the settled tasks now. `forecast` is what
    settling the rest should take, with today's model.
    """
    census = stored.outcomes.census() if census is None else census
    settings, fixed = state.settings, state.project.overlap if state.project.overlap > 1 else USUAL_OVERLAP
    tasks, votes, confidence = (np.array([getattr(r, n) for r in census]) for n in ("tasks", "votes", "confidence"))
    settled = np.array([row.status == "settled" for row in census], bool)
    least = np.where(settled & ((confidence >= 1) | settings.close_on_model), 0, settings.min_votes - votes).clip(0)
    done = settled & (least == 0)
    fit = FitSummary.load(stored)
    more = np.zeros(len(census))
    more[~done] = _forecast(state, fit.controls, confidence[~done], np.maximum(least, ~settled)[~done], votes[~done])
    annotations = stored.tasks.totals()[2]
    by_experts = min(fit.expert_annotations, annotations)
    decided, audits = stored.reviews.count_decisions()
    in_votes = {
        "spent": annotations - by_experts,
        "unfinished": int((tasks * (fixed - votes).clip(0))[~done].sum()),
        "forecast": round(float((tasks * more).sum())),
        "fixed_total": fixed * int(tasks.sum()),
    }
    in_reviews = {"audits": audits, "decisions": decided - audits + by_experts + fit.expert_corrections}
    money = None
    if (price := settings.price_per_vote) is not None:
        review_price = price if settings.price_per_review is None else settings.price_per_review
        priced = {name: round(count * price, 2) for name, count in in_votes.items()}
        priced |= {name: round(count * review_price, 2) for name, count in in_reviews.items()}
        money = {name: round(amount, 2) for name, amount in _with_sums(priced).items()}
    return {"budget": settings.budget, "fixed_overlap": fixed, **_with_sums(in_votes | in_reviews), "money": money}


def _with_sums(figures: Mapping[str, float]) -> dict[str, float]:
    reviews = figures["audits"] + figures["decisions"]
    total = figures["spent"] + reviews
    return {
        **figures,
        "reviews": reviews,
        "total": total,
        "saved": figures["fixed_total"] - total - figures["unfinished"],
        "saved_at_finish": figures["fixed_total"] - total - figures["forecast"],
    }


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
