"""What finishing a project will cost and gain, at its own cost of a wrong label and at others."""

from dataclasses import replace

import numpy as np
import pandas as pd

from label_studio_dav.answers.result import Result
from label_studio_dav.consensus.core.forecast import Forecast, Outlook
from label_studio_dav.pipeline.state import State

OTHER_COSTS = (4, 9, 18, 35, 100)


def forecasts(results: dict[str, Result], state: State, tasks: int) -> list[Forecast]:
    """The project's own comes first. The control that needs the most votes stands for the task."""
    settings = state.settings
    limits = {
        "min_votes": settings.min_votes,
        "max_votes": settings.max_votes,
        "budget": settings.vote_cap(tasks, state.fixed_overlap),
    }
    found = [(outlook.forecast(**limits), outlook) for outlook in _outlooks(results, state)]
    if not found:
        return []
    own, outlook = max(found, key=lambda pair: (pair[0].votes, -pair[0].accuracy))
    return [own, *(outlook.forecast(cost, **limits) for cost in OTHER_COSTS if cost != own.error_cost)]


def _outlooks(results: dict[str, Result], state: State) -> list[Outlook]:
    """Each control's outlook, given what people have done on the other controls.

    A control that everybody left blank brings no task back, unless it is required. See `outcomes.outcome`.
    """
    votes = pd.DataFrame({name: result.labels["votes"] for name, result in results.items()})
    is_gold = pd.DataFrame({name: result.labels["source"] == "gold" for name, result in results.items()})
    voters = votes.max(axis=1)
    is_full = voters >= state.settings.max_votes
    is_confirmed = (voters > 1) | is_gold.any(axis=1)
    controls = {question.name: question.control for question in state.config.questions}
    outlooks = []
    for name, result in results.items():
        if result.outlook is None:
            continue
        control = controls[name]
        is_required = control.flag("required") and not control.conditions
        is_blank = (votes[name] == 0) & ~is_gold[name]
        stays_blank = is_blank & (is_full if is_required else is_full | is_confirmed)
        outlook = _without_unvoted(result.outlook, int(stays_blank.sum()), int(is_blank.sum()))
        outlooks.append(replace(outlook, spent=max(outlook.spent, int(voters.sum()))))
    return outlooks


def _without_unvoted(outlook: Outlook, dropped: int, unvoted: int) -> Outlook:
    """Leave out so many of the tasks without a vote, and the same share of those in the sample."""
    if not dropped:
        return outlook
    rows = np.flatnonzero(outlook.votes == 0)
    kept = np.delete(np.arange(len(outlook.votes)), rows[: round(len(rows) * dropped / unvoted)])
    return replace(
        outlook,
        posterior=outlook.posterior[kept],
        votes=outlook.votes[kept],
        confidence=outlook.confidence[kept],
        priority=outlook.priority[kept],
        needs_vote=outlook.needs_vote[kept],
        n_open=outlook.n_open - dropped,
    )
