"""Between the items of an annotation or prediction and the answers to a config's questions."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from label_studio_dav.answers.kind import Answer, Condition, Item
from label_studio_dav.errors import InputError
from label_studio_dav.studio.config import Config, Question

PREFILL = "dav-prefill"
CONSENSUS = "dav-consensus"
"""Every version that starts with this holds the consensus. The suffix is the task's status."""


def is_ours(version: str) -> bool:
    """Whether predictions of this version are ours to change."""
    return version == PREFILL or version.startswith(CONSENSUS)


def read_answer(question: Question, result: list[Item], data: Mapping[str, Any]) -> Answer | None:
    """The answer to one question in a whole result; None if it was left out or hidden. Raises `InputError`."""
    items = [item for item in result if item.get("from_name") == question.name]
    if not items and not is_visible(question, result):
        return None
    try:
        return question.kind.read(question.control, items, data)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, IndexError):
        raise InputError(f"a result that a <{question.control.tag}> does not produce") from None


def write_result(config: Config, answers: Mapping[str, Answer], data: Mapping[str, Any], version: str) -> list[Item]:
    """One result for all questions, without the answers that the others would hide.

    The editor keeps an item's id in the annotation that begins from it, so the ids say what was offered.
    """
    visible = visible_questions(config, answers, data)
    written = {q.name: q.kind.write(q.control, answers[q.name], data) for q in visible if q.name in answers}
    ids: dict[Any, str] = {}
    return [
        {**item, "id": ids.setdefault((name, item.get("id", n)), f"{mark(version, answers[name])}-{len(ids)}")}
        for name, items in written.items()
        for n, item in enumerate(items)
    ]


def visible_questions(config: Config, answers: Mapping[str, Answer], data: Mapping[str, Any]) -> list[Question]:
    """The questions that the editor shows given these answers, of which hidden ones reveal nothing further."""
    if not any(question.control.conditions for question in config.questions):
        return list(config.questions)
    written = {q.name: q.kind.write(q.control, answers[q.name], data) for q in config.questions if q.name in answers}
    dropped: set[str] = set()
    while True:
        result = [item for name, items in written.items() if name not in dropped for item in items]
        visible = [q for q in config.questions if q.name not in dropped and is_visible(q, result)]
        shown = dropped | {question.name for question in visible}
        if (hidden := next((name for name in written if name not in shown), None)) is None:
            return visible
        dropped.add(hidden)


def mark(version: str, answer: Answer) -> str:
    """How the ids of the items start that offer this answer under `PREFILL` or `CONSENSUS`."""
    return f"{version}-{hashlib.sha256(json.dumps(answer, sort_keys=True).encode()).hexdigest()[:8]}"


def is_visible(question: Question, result: list[Item]) -> bool:
    """Whether the editor shows the question's control, given the choices in `result`."""
    return all(_holds(condition, result) for condition in question.control.conditions)


def _holds(condition: Condition, result: list[Item]) -> bool:
    chosen = [
        name
        for item in result
        if condition.control in (None, item.get("from_name")) and isinstance(item.get("value"), dict)
        for choice in item["value"].get("choices") or item["value"].get("taxonomy") or ()
        for name in (choice if isinstance(choice, list) else [choice])
    ]
    found = any(value in chosen for value in condition.values) if condition.values else bool(chosen)
    return found == condition.selected
