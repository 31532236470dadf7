"""What a review makes of a task's outcome, beside the gold that it gives."""

import math
from typing import Any

from label_studio_dav.pipeline.evidence import Evidence
from label_studio_dav.store.outcomes import Outcome
from label_studio_dav.studio.config import Question
from label_studio_dav.studio.results import visible_questions


def with_review(evidence: Evidence, outcome: Outcome) -> Outcome:
    """Say how far an expert has covered the task, and withhold each answer that they rejected.

    A rejected verdict keeps its answer, since the audit counts that as wrong. The task goes on with its other answers
    only where an annotation without this one says what the reviewer meant: that no option applies.
    """
    task = outcome["task"]
    verdicts = outcome["answers"]
    refused = evidence.refused(task)
    outcome["decided_at"] = evidence.decided_at(task)
    if not refused and all(verdict["source"] != "gold" for verdict in verdicts.values()):
        return outcome
    brief = evidence.briefs[task]
    standing = {name: verdict["answer"] for name, verdict in verdicts.items() if name not in refused}
    visible = {question.name: question for question in visible_questions(evidence.config, standing, brief.data)}
    kept = {name: verdicts[name] for name in standing if name in visible}
    left_blank = visible.keys() - verdicts.keys() if task in evidence.gold_annotations else set()
    golden = {name for name, verdict in kept.items() if verdict["source"] == "gold"}
    if visible.keys() <= golden | refused | left_blank:
        outcome["review"] = "answered"
    if not refused & visible.keys():
        return outcome

    for name in verdicts.keys() - kept.keys():
        verdicts[name]["rejected"] = True
    statuses = {verdict["status"] for verdict in kept.values()}
    blank = [question for name, question in visible.items() if name not in kept]
    is_rejected = not kept or any(q.name in refused and not may_be_blank(q, brief.data) for q in blank)
    is_open = is_rejected or "open" in statuses or brief.unclaimed or any(q.control.flag("required") for q in blank)
    outcome["status"] = "disputed" if "disputed" in statuses else "open" if is_open else "settled"
    outcome["confidence"] = 0.0 if is_rejected else math.prod(verdict["confidence"] for verdict in kept.values())
    outcome["priority"] = 0.0 if is_rejected else sum(verdict["priority"] for verdict in kept.values())
    outcome["prefill"] = None
    if is_rejected:
        outcome["review"] = "rejected"
    if outcome["review"]:
        outcome["source"] = "gold"
    return outcome


def as_exported(outcome: Outcome) -> dict[str, Any]:
    """The outcome without the answers that were rejected. A task that is left without a label has no source."""
    answers = {name: verdict for name, verdict in outcome["answers"].items() if not verdict.get("rejected")}
    return {**outcome, "answers": answers, "source": None if outcome["review"] == "rejected" else outcome["source"]}


def delivered(outcome: Outcome) -> dict[str, Any] | None:
    """The answers by control that make up the task's label as one annotation. None unless people stand behind one."""
    exported = as_exported(outcome)
    if exported["source"] in (None, "model"):
        return None
    return {name: verdict["answer"] for name, verdict in exported["answers"].items()}


def may_be_blank(question: Question, data: dict[str, Any]) -> bool:
    """Whether an annotation can leave the control unanswered. Without a set or regions, it says there are none."""
    return not question.control.flag("required") and question.kind.read(question.control, [], data) is None
