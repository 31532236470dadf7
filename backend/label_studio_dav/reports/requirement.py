"""Whether the audit proves a required accuracy and, if not, the least work that should."""

from bisect import bisect_left
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from label_studio_dav.consensus.metrics.certificate import Accuracy, AuditedLabels
from label_studio_dav.pipeline.audit import Audit
from label_studio_dav.plurals import count, lower_bound, percent

_MORE_AUDITS = (0, 25, 50, 100, 150, 250, 400, 700, 1000, 2000, 4000, 10_000)
_STEPS = 64
_REACH = 4
"""A plan for over so many times the audit's size is little more than a guess."""
_MARGIN = 0.2
"""Of the errors that are allowed. The best of many plans tends to fall short, so the advice aims that much higher."""


class _Plan(NamedTuple):
    """The random reviews to do next, and the decisions after them, which may be little more than a guess."""

    audits: int
    decisions: int
    is_guess: bool


def audit_top_up(audit: Audit, tasks: int, share: float) -> int:
    """How many more tasks to audit, as the gate advises. 0 if there is no estimate, or no call for a larger sample."""
    found = audit.accuracy(audit.table["has_label"])
    if found.estimate is None or _proves(found, tasks, share):
        return 0
    return _plan(audit, found, share).audits


def check_requirement(audit: Audit, project: int, tasks: int, share: float) -> dict[str, Any]:
    """The gate. Its bound is on the share of all tasks that have a right label, so one without a label is wrong."""
    found = audit.accuracy(audit.table["has_label"])
    at_least = None if found.estimate is None else found.at_least * found.labels / tasks
    required = percent(share, 1).replace(".0%", "%")
    met = _proves(found, tasks, share)
    if at_least is None:
        verdict = f"No audit has measured the accuracy yet, and {required} is required."
    elif met and not found.audited:
        verdict = f"Labels by experts count as right, so the required {required} is met."
    else:
        verdict = f"At least {lower_bound(at_least)} of the tasks have a right label, and {required} is required."
    advice = [] if met else _advice(audit, found, project, tasks, share)
    return {"share": share, "at_least": at_least, "met": met, "verdict": verdict, "advice": advice}


def _proves(found: Accuracy, tasks: int, share: float) -> bool:
    return found.estimate is not None and found.at_least * found.labels / tasks >= share - 1e-9


def _advice(audit: Audit, found: Accuracy, project: int, tasks: int, share: float) -> list[str]:
    labels = audit.labels
    steps = []
    if found.labels < tasks:
        steps.append(f"Get a label for the {count(tasks - found.labels, 'task')} without one. They count as wrong.")
    if waiting := int((labels.drawn & ~labels.reviewed).sum()):
        steps.append(f"Review the {count(waiting, 'task')} that the audit has drawn, under Audit in the console.")
    if found.estimate is None:
        draw = f"Draw an audit with `label-studio-dav audit {project}`, and review it under Audit in the console."
        return steps if waiting else [*steps, draw]
    audits, decisions, is_guess = _plan(audit, found, share)
    if audits:
        command = f"label-studio-dav audit {project} --size {audits}"
        steps.append(f"Audit about {count(audits, 'more task')}: `{command}`.")
    if is_guess:
        steps.append(
            f"Then make the report again, because this advice is based on only {count(found.audited, 'random review')}."
        )
    if decisions:
        steps.append(
            f"Have an expert decide roughly the {count(decisions, 'label')} of lowest confidence, under Review in the "
            f"console or in a file for `label-studio-dav gold {project}`."
        )
    return steps


def _plan(audit: Audit, found: Accuracy, share: float) -> _Plan:
    labels = audit.labels
    frame = audit.table["source"].notna().to_numpy()
    aim = share + _MARGIN * (1 - share)
    audits, decisions = _least_work(labels, frame, audit.table["has_label"].to_numpy(), aim)
    reach = _REACH * found.audited
    if audits + decisions <= reach:
        return _Plan(audits, decisions, is_guess=False)
    undrawn = int((frame & ~labels.drawn & ~labels.reviewed).sum())
    audits = min(reach, undrawn, _MORE_AUDITS[-1])
    return _Plan(audits, min(decisions, undrawn - audits), is_guess=True)


def _least_work(labels: AuditedLabels, frame: np.ndarray, labelled: np.ndarray, share: float) -> tuple[int, int]:
    """How many more random reviews, and how many of the least confident labels, if errors go on as they have."""
    by_doubt = np.argsort(labels.confidence, kind="stable")
    wrong = labels.wrong.copy()
    wrong[~labels.reviewed] = _spread(
        labels.error_chances(np.flatnonzero(labels.drawn & labels.reviewed))[~labels.reviewed]
    )
    undrawn = np.flatnonzero(frame & ~labels.drawn & ~labels.reviewed)
    best = (0, len(undrawn))
    for audits in _MORE_AUDITS:
        if audits >= sum(best):
            break
        drawn = labels.drawn | (frame & (labels.key <= labels.key[undrawn[audits - 1]])) if audits else labels.drawn
        audited = replace(labels, drawn=drawn, reviewed=labels.reviewed | drawn, wrong=wrong)
        queue = by_doubt[(labelled & ~audited.reviewed)[by_doubt]]
        sizes = np.unique(np.linspace(0, min(len(queue), sum(best) - audits), _STEPS).round()).astype(int).tolist()

        def proves(size: int, audited: AuditedLabels = audited, queue: np.ndarray = queue) -> bool:
            reviewed = audited.reviewed.copy()
            reviewed[queue[:size]] = True
            return replace(audited, reviewed=reviewed).accuracy(labelled, frame).at_least >= share

        if (enough := bisect_left(sizes, True, key=proves)) < len(sizes):
            best = min(best, (audits, sizes[enough]), key=sum)
    return best


def _spread(chances: np.ndarray) -> np.ndarray:
    """Errors laid out evenly, so that any run of tasks has as many as it should on average."""
    return np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0) > 0
