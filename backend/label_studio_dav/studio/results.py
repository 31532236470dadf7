"""Between the items of an annotation or prediction and the answers to a config's questions."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping
from itertools import groupby
from typing import Any

from label_studio_dav.answers.kind import RELATION, Answer, Condition, Control, Item
from label_studio_dav.errors import InputError
from label_studio_dav.studio.config import Config, Question, link_name
from label_studio_dav.studio.repeater import folded, unfolded

PREFILL = "dav-prefill"
"""The version that `/setup` returns. Label Studio serves a stored prediction of it to everybody who gets the task."""
PREFILL_ONCE = "dav-prefill-once"
"""A prefill of any other version reaches only the annotator for whom Label Studio asked."""
WITHDRAWN = "dav-prefill-withdrawn"
WITHHELD = "dav-withheld"
"""An emptied prefill, and an emptied consensus."""
CONSENSUS = "dav-consensus"
"""Every version that starts with this holds the consensus. The suffix is the task's status."""

_LABEL_KEYS = ("choices", "taxonomy", "labels")


def is_ours(version: str) -> bool:
    """Whether predictions of this version are ours to change."""
    return version.startswith((PREFILL, WITHHELD, CONSENSUS))


def item_name(item: Item) -> str:
    """The control that an item comes from or, as a relation names none, its type."""
    return str(item.get("from_name") or item.get("type") or "unnamed")


def unclaimed(result: list[Item], claimed: Container[str]) -> set[str]:
    """The names of the items that we would otherwise pass over without a word, in a `folded` result.

    A relation is claimed by the control that drew both of its ends.
    """
    names = {name for item in result if (name := item_name(item)) not in claimed}
    if RELATION in names:
        drawn_by: dict[str, set[str]] = defaultdict(set)
        for item in result:
            if link_name(item_name(item)) in claimed:
                drawn_by[str(item.get("id"))].add(item_name(item))
        relations = (item for item in result if item_name(item) == RELATION)
        if all(drawn_by[str(item.get("from_id"))] & drawn_by[str(item.get("to_id"))] for item in relations):
            names.remove(RELATION)
    return names


def labels_in(item: Item) -> Iterator[str]:
    """The labels that an item holds, with those above them."""

    def flat(value: Any) -> Iterator[str]:
        if isinstance(value, str):
            yield value
        for part in value if isinstance(value, list) else ():
            yield from flat(part)

    if isinstance(value := item.get("value"), dict):
        yield from flat([held for key, held in value.items() if key.endswith(_LABEL_KEYS)])


def relabelled(item: Item, rename: Callable[[str], str]) -> Item:
    """The item with each label under another name."""

    def renamed(value: Any) -> Any:
        if isinstance(value, list):
            return [renamed(part) for part in value]
        return rename(value) if isinstance(value, str) else value

    if not isinstance(value := item.get("value"), dict):
        return item
    return {**item, "value": {key: renamed(held) if key.endswith(_LABEL_KEYS) else held for key, held in value.items()}}


def read_answer(question: Question, result: list[Item], data: Mapping[str, Any]) -> Answer | None:
    """The answer to one question in a whole result; None if it was left out or hidden. Raises `InputError`."""
    names = question.names
    result = folded(result, question.repeated)
    items = [item for item in result if item.get("from_name") in names]
    if all(item["from_name"] != question.name for item in items) and not is_visible(question.control, result):
        return None
    if labeller := question.control.labeller:
        shapes = {str(item.get("id")) for item in result if item_name(item) not in names[1:]}
        if any(item["from_name"] == labeller.name and str(item.get("id")) not in shapes for item in items):
            raise InputError(f"a label of {labeller.name!r} with no shape of the same `id`")
    if question.control.linked:
        items += [item for item in result if item_name(item) == RELATION and item.get("type") == RELATION]
    try:
        return question.kind.read(question.control, items, data)
    except InputError:
        raise
    except KeyError, TypeError, ValueError, AttributeError, IndexError, OverflowError:
        raise InputError(f"a result that a <{question.control.tag}> does not produce") from None


def write_result(config: Config, answers: Mapping[str, Answer], data: Mapping[str, Any], version: str) -> list[Item]:
    """One result for all questions, without the answers that the others would hide.

    The editor keeps an item's id in the annotation that begins from it, so the ids say what was offered.
    """
    visible = [q for q in (*visible_questions(config, answers, data), *config.remarks) if q.name in answers]
    written = [question.kind.write(question.control, answers[question.name], data) for question in visible]
    about_task = [item for q, items in zip(visible, written, strict=True) if not q.kind.draws for item in items]
    result: list[Item] = []
    ids: dict[Any, str] = {}
    for question, items in zip(visible, written, strict=True):
        items = _without_hidden_details(question.control, items, about_task)
        # What comes back is the answer as the control holds it: rounded to its step, for one.
        offered = mark(version, question.kind.read(question.control, items, data))
        for n, item in enumerate(items):
            if item["type"] == RELATION:
                result.append(item | {end: ids[question.name, item[end]] for end in ("from_id", "to_id")})
            else:
                name = ids.setdefault((question.name, item.get("id", n)), f"{offered}-{len(ids)}")
                result.append({**unfolded(item, question.control), "id": name})
    return result


def _without_hidden_details(control: Control, items: list[Item], about_task: list[Item]) -> list[Item]:
    """The items, less the answers about a region that its other answers, or the task's, would hide."""
    details = {detail.name: detail for detail in control.details if detail.conditions}
    if not details:
        return items
    kept = []
    for _, group in groupby(items, lambda item: item.get("id")):
        region = list(group)
        for _ in details:
            context = [*about_task, *region]
            region = [i for i in region if item_name(i) not in details or is_visible(details[i["from_name"]], context)]
        kept += region
    return kept


def visible_questions(config: Config, answers: Mapping[str, Answer], data: Mapping[str, Any]) -> list[Question]:
    """The questions that the editor shows given these answers, of which hidden ones reveal nothing further."""
    if not any(question.control.conditions for question in config.questions):
        return list(config.questions)
    written = {q.name: q.kind.write(q.control, answers[q.name], data) for q in config.questions if q.name in answers}
    dropped: set[str] = set()
    while True:
        result = [item for name, items in written.items() if name not in dropped for item in items]
        visible = [q for q in config.questions if q.name not in dropped and is_visible(q.control, result)]
        shown = dropped | {question.name for question in visible}
        if (hidden := next((name for name in written if name not in shown), None)) is None:
            return visible
        dropped.add(hidden)


def mark(version: str, answer: Answer) -> str:
    """How the ids of the items start that offer this answer under `PREFILL` or `CONSENSUS`."""
    return f"{version}-{hashlib.sha256(json.dumps(answer, sort_keys=True).encode()).hexdigest()[:8]}"


def is_visible(control: Control, result: list[Item]) -> bool:
    """Whether the editor shows the control, given the choices of the other controls in `result`."""
    others = [item for item in result if item.get("from_name") != control.name] if control.conditions else []
    return all(_holds(condition, others) for condition in control.conditions)


def chosen_options(result: list[Item], control: str | None = None) -> list[Any]:
    """What is chosen in one control, or in any, as a `Condition` names it."""
    return [
        choice[-1] if isinstance(choice, list) and choice else choice
        for item in result
        if control in (None, item.get("from_name")) and isinstance(item.get("value"), dict)
        for choice in item["value"].get("choices") or item["value"].get("taxonomy") or ()
    ]


def _holds(condition: Condition, result: list[Item]) -> bool:
    chosen = chosen_options(result, condition.control)
    found = any(value in chosen for value in condition.values) if condition.values else bool(chosen)
    return found == condition.selected
