"""How accurate the delivered labels are, from reviews of a random sample."""

from typing import Any

from label_studio_dav.consensus.metrics.intervals import share_interval
from label_studio_dav.pipeline.rules import load_rules
from label_studio_dav.pipeline.state import State
from label_studio_dav.store import ProjectStore
from label_studio_dav.studio.votes import Ballots

LEAST_FOR_MODEL = 30
"""Audited tasks on which the domain vote was sure, before it may close tasks alone."""


def audit_summary(stored: ProjectStore, state: State) -> dict[str, Any]:
    """The audit so far.

    A review is set against the answers that the task would have without it, or, for kinds that cannot say, those that
    it had when reviewed. A task is right if all its reviewed controls are, each within its kind's tolerance. The
    sample is drawn from tasks without gold, so the figure leaves out the gain from decided disputes.

    `backs_model` holds once the domain vote alone has reached the target accuracy on enough audited tasks on which it
    was that sure, and the interval stays above the confidence floor.
    """
    settings, sample, decisions = state.settings, stored.reviews.sample(), stored.reviews.decisions()
    reviewed = [task for task in sample if task in decisions]
    outcomes, rules = stored.outcomes.get(reviewed), load_rules(stored, state)
    tasks = stored.tasks.get(reviewed) if rules.renames else {}
    readers = {question.name: Ballots(question, rules) for question in state.config.questions}

    def today(task: int, answers: dict[str, Any]) -> dict[str, Any]:
        known = {name: answer for name, answer in state.by_control(answers).items() if name in readers}
        if task not in tasks:
            return known
        return {name: readers[name].current(answer, tasks[task]["data"]) for name, answer in known.items()}

    def is_right(name: str, answer: Any, truth: Any) -> bool:
        if answer is None or truth is None or answer == truth:
            return bool(answer == truth)
        return readers[name].question.kind.distance(answer, truth) <= controls.get(name, {}).get("tolerance", 0)

    controls = (stored.get("fit") or {}).get("controls", {}) if reviewed else {}
    right, model_right = [], []
    for task in reviewed:
        truth, delivered = today(task, decisions[task].answers), today(task, decisions[task].delivered)
        verdicts: dict[str, Any] = outcomes[task]["answers"] if task in outcomes else {}
        delivered |= {name: verdict["unreviewed"] for name, verdict in verdicts.items() if "unreviewed" in verdict}
        right.append(all(is_right(name, delivered.get(name), answer) for name, answer in truth.items()))
        guesses = {name: verdicts.get(name, {}).get("model", (None, 0)) for name in truth}
        if guesses and all(confidence >= settings.target_accuracy for _, confidence in guesses.values()):
            model_right.append(all(is_right(name, guesses[name][0], answer) for name, answer in truth.items()))
    backs_model = (
        len(model_right) >= LEAST_FOR_MODEL
        and sum(model_right) >= settings.target_accuracy * len(model_right)
        and share_interval(sum(model_right), len(model_right))[0] >= settings.confidence_floor
    )
    return {
        "drawn": len(sample),
        "reviewed": len(right),
        "right": sum(right),
        "accuracy": sum(right) / len(right) if right else None,
        "interval": share_interval(sum(right), len(right)) if right else None,
        "model_reviewed": len(model_right),
        "model_right": sum(model_right),
        "backs_model": backs_model,
    }
