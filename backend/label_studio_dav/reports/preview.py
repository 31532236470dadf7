"""Which labels each value of α₀ would change, found by running the fit that saving it would run."""

from collections.abc import Callable, Sequence
from typing import Any

from label_studio_dav.aggregation import aggregate
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.evidence import Evidence
from label_studio_dav.pipeline.options import fit_options
from label_studio_dav.pipeline.state import State
from label_studio_dav.reports.overview import brief, delivered_answers
from label_studio_dav.settings import ProjectSettings
from label_studio_dav.studio.config import Question

GRID = (0, 0.5, 1, 1.5, 2, 3, 5, 10)
LISTED = 200
"""Changes that are listed for each value. All are counted."""


def with_alpha0(settings: ProjectSettings, alpha0: float | str) -> ProjectSettings:
    """The settings with this α₀. A number takes the place of any method that has no such weight."""
    keep = alpha0 == "auto" or settings.method == "dav"
    return settings.model_copy(update={"alpha0": alpha0, "method": settings.method if keep else "auto"})


def weighted_questions(state: State) -> list[Question]:
    """The controls on which a number for α₀ has an effect."""
    settings = with_alpha0(state.settings, 1)
    return [question for question in state.config.questions if fit_options(settings, question)["alpha0"] != "auto"]


def preview_alpha0(
    context: Context, project: int, further: Sequence[float], report_progress: Callable[[str], None]
) -> dict[str, Any]:
    """For `auto`, the grid and any `further` values: how many voted tasks would get another label, and which."""
    stored, state = context.connected(project)
    report_progress("Reading the votes")
    evidence = Evidence(stored, state, stored.tasks.pages())
    settings = state.settings
    now = delivered_answers(stored, list(evidence.briefs))[0]
    content = evidence.content(context, report_progress)
    numbers = sorted({*GRID, *further, *([] if settings.alpha0 == "auto" else [settings.alpha0])})
    changes: dict[Any, list[tuple[int, str, str, str]]] = {value: [] for value in ("auto", *numbers)}
    compared: set[int] = set()
    for question in weighted_questions(state):
        kind = question.kind
        arguments = evidence.arguments(question)
        before = now.get(question.name, {})
        voted = sorted({vote.task for vote in evidence.ballots[question.name].votes} & set(before))
        compared.update(voted)
        shortcut: dict[str, Any] = {}
        for value in changes:
            if value == settings.alpha0 or not voted:
                continue
            report_progress(f"Trying α₀ = {value} on {question.name}")
            options = fit_options(with_alpha0(settings, value), question)
            result = aggregate(**{"tasks": content, **arguments, **options, **shortcut})
            if value != "auto" and result.domain_votes is not None:  # which is the same at every weight
                shortcut = {"tasks": evidence.ids(), "domain_votes": result.domain_votes}
            after = kind.answers(result)
            changes[value] += [
                (task, question.name, brief(kind, before[task]), brief(kind, after[task]))
                for task in voted
                if task in after and after[task] != before[task]
            ]
    rows = [
        {"alpha0": value, "tasks": len({change[0] for change in found}), "changes": sorted(found)[:LISTED]}
        for value, found in changes.items()
    ]
    return {"rows": rows, "tasks": len(compared), "from": settings.alpha0}
