"""Votes and reviews spent, saved and still to spend, against a fixed overlap."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from label_studio_dav.consensus.core.forecast import Forecast
from label_studio_dav.pipeline.audit import audit_summary
from label_studio_dav.pipeline.fit_record import FitSummary
from label_studio_dav.pipeline.state import State
from label_studio_dav.plurals import count, percent
from label_studio_dav.store import ProjectStore

_OUTLOOK = ("error_cost", "votes", "capped", "gain", "reviews")


def project_ledger(stored: ProjectStore, state: State, census: list[Any] | None = None) -> dict[str, Any]:
    """The ledger in answers by people, where a review counts as one, and under `money` at their prices.

    In both, `spent` + `reviews` = `total`, and `total` + `unfinished` + `saved` = `fixed_total`. `unfinished` is what
    the fixed overlap would yet spend on the tasks that need a vote. So every annotation is paid for, whether or not
    it counts. Under `advise`, `saved` is what steering would save by closing the other tasks now. `forecast` is what
    the votes that are still worth buying should come to, and `outlook` has the same at other costs of a wrong label.
    """
    census = stored.outcomes.census() if census is None else census
    settings = state.settings
    fixed = state.fixed_overlap
    tasks, votes, confidence = (np.array([getattr(r, n) for r in census]) for n in ("tasks", "votes", "confidence"))
    enough = np.array([row.next in ("none", "review") for row in census], bool)
    least = np.where(enough & ((confidence >= 1) | settings.close_on_model), 0, settings.min_votes - votes).clip(0)
    done = enough & (least == 0)
    fit = FitSummary.load(stored)
    annotations = stored.tasks.totals()[2]
    by_experts = min(fit.expert_annotations, annotations)
    decided, audits = stored.reviews.count_decisions()
    outlook = [_outlook(forecast, max(annotations - fit.annotations, 0)) for forecast in fit.forecasts]
    in_votes = {
        "spent": annotations - by_experts,
        "unfinished": int((tasks * (fixed - votes).clip(0))[~done].sum()),
        "forecast": outlook[0]["votes"] if outlook else 0,
        "fixed_total": fixed * int(tasks.sum()),
    }
    in_reviews = {"audits": audits, "decisions": decided - audits + by_experts + fit.expert_corrections}
    money = None
    if (price := settings.price_per_vote) is not None:
        review_price = price if settings.price_per_review is None else settings.price_per_review
        priced = {name: round(number * price, 2) for name, number in in_votes.items()}
        priced |= {name: round(number * review_price, 2) for name, number in in_reviews.items()}
        money = {name: round(amount, 2) for name, amount in _with_sums(priced).items()}
    figures = _with_sums(in_votes | in_reviews)
    is_backed = audit_summary(stored)["accuracy"] is not None
    has_advice = fit.forecasts and annotations
    return {
        "advice": _advice(fit.forecasts[0], settings.target_accuracy, is_backed) if has_advice else "",
        "outlook": outlook,
        "budget": settings.budget,
        "fixed_overlap": fixed,
        **figures,
        "money": money,
    }


def _advice(own: Forecast, target: float, is_backed: bool) -> str:
    """Whether the votes that are worth buying will reach the target, and what would. Blank where nothing backs that."""
    goal = percent(target, 1).replace(".0%", "%")
    if own.reaches_target:
        return f"By the best estimate, that should reach {goal}." if own.audited and is_backed else ""
    remedy = f"Reviewing about {count(own.reviews, 'task')} would reach it"
    if own.enough_error_cost is not None:
        remedy += f", and so would asking for more votes with `error_cost={own.enough_error_cost:g}`"
    return f"{'These votes' if own.enough_error_cost else 'Votes alone'} are unlikely to reach {goal}. {remedy}."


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


def _outlook(forecast: Forecast, cast_since: int) -> dict[str, Any]:
    return {name: getattr(forecast, name) for name in _OUTLOOK} | {"votes": max(forecast.votes - cast_since, 0)}
