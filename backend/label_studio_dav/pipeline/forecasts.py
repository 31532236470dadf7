"""What finishing a project will cost and gain, at its own cost of a wrong label and at others."""

from collections.abc import Iterable

from label_studio_dav.answers.result import Result
from label_studio_dav.consensus.core.forecast import Forecast
from label_studio_dav.pipeline.state import State

OTHER_COSTS = (4, 9, 18, 35, 100)


def forecasts(results: Iterable[Result], state: State, tasks: int) -> list[Forecast]:
    """The project's own comes first. The control that needs the most votes stands for the task."""
    settings = state.settings
    limits = {
        "min_votes": settings.min_votes,
        "max_votes": settings.max_votes,
        "budget": settings.vote_cap(tasks, state.fixed_overlap),
    }
    found = [(result.outlook.forecast(**limits), result.outlook) for result in results if result.outlook]
    if not found:
        return []
    own, outlook = max(found, key=lambda pair: (pair[0].votes, -pair[0].accuracy))
    return [own, *(outlook.forecast(cost, **limits) for cost in OTHER_COSTS if cost != own.error_cost)]
