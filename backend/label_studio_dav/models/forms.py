"""How an LLM is asked each kind of question. To add a kind, write a function that makes its `Form` and list it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from label_studio_dav.answers.kind import Answer, Control
from label_studio_dav.errors import InputError
from label_studio_dav.studio.config import Question

PATH_SEPARATOR = " > "
LONGEST_TEXT = 20_000


@dataclass(frozen=True)
class Form:
    """One question, as it is put on one task.

    Attributes:
        request: What to do, in words.
        schema: The JSON Schema of the answer.
        value: Turns the LLM's JSON value into the `value` of a result item. Raises for one outside the schema.
        options: The names that the answer is made of, each with the path that annotations store.
        scored: Whether the probability of the answer's tokens says how sure the LLM is. A text has many wordings.
    """

    request: str
    schema: dict[str, Any]
    value: Callable[[Any], dict[str, Any]]
    options: Mapping[str, tuple[str, ...]]
    scored: bool = True


def form_of(question: Question, data: Mapping[str, Any]) -> Form:
    """The form for a task with this `data`."""
    return FORMS[question.kind.name](question, data)


def checked_answer(question: Question, form: Form, said: Any, data: Mapping[str, Any]) -> Answer | None:
    """The answer, read as an annotation's would be; None for anything that the editor could not have produced."""
    try:
        return question.kind.read(question.control, [question.control.item(form.value(said))], data)
    except InputError, KeyError, TypeError, ValueError, OverflowError:
        return None


def _options(control: Control, data: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    return {PATH_SEPARATOR.join(path): path for path in control.offered(data)}


def _typed(value: Any, *types: type) -> Any:
    if type(value) not in types:
        raise TypeError
    return value


def _one_option(question: Question, data: Mapping[str, Any]) -> Form:
    options = _options(question.control, data)
    schema = {"type": "string", "enum": list(options)}
    return Form("Choose exactly one option.", schema, lambda said: {"choices": list(options[said])}, options)


def _several_options(question: Question, data: Mapping[str, Any]) -> Form:
    control = question.control
    offered = _options(control, data)
    parents = {path[:-1] for path in offered.values()} if control.flag("leafsonly") else ()
    options = {name: path for name, path in offered.items() if path not in parents}
    single = control.tag == "choices" and control.attributes.get("choice") != "multiple"
    most = 1 if single else _number(control, "maxusages")
    schema: dict[str, Any] = {"type": "array", "items": {"type": "string", "enum": list(options)}}
    request = "List every option that applies"
    if most:
        schema["maxItems"] = int(most)
        request += f", at most {most:g}"
    if control.flag("required"):
        schema["minItems"] = 1

    def value(said: Any) -> dict[str, Any]:
        if len(set(_typed(said, list))) > (most or math.inf):
            raise ValueError
        return {control.tag: [list(options[name]) for name in said]}

    return Form(request + ("." if control.flag("required") else ". The list may be empty."), schema, value, options)


def _a_number(question: Question, data: Mapping[str, Any]) -> Form:
    control = question.control
    if stars := question.kind.classes(control):
        request = f"Give a rating from {stars[0]} to {stars[-1]}."
        schema: dict[str, Any] = {"type": "integer", "enum": list(stars)}
    else:
        limits = {"minimum": _number(control, "min"), "maximum": _number(control, "max")}
        limits = {name: limit for name, limit in limits.items() if limit is not None}
        request = "Give a number" + "".join(f", {name} {limit:.10g}" for name, limit in limits.items()) + "."
        schema = {"type": "number", **limits}
    return Form(request, schema, lambda said: {control.tag: _typed(said, int, float)}, {})


def _a_text(question: Question, data: Mapping[str, Any]) -> Form:
    def value(said: Any) -> dict[str, Any]:
        if len(_typed(said, str).encode()) > LONGEST_TEXT:  # half of a surrogate pair cannot be encoded, nor stored
            raise ValueError
        return {"text": [said]}

    hint = question.control.attributes.get("placeholder", "")
    return Form(f"Write the text. {hint}".strip(), {"type": "string"}, value, {}, scored=False)


def _number(control: Control, attribute: str) -> float | None:
    try:
        value = float(control.attributes[attribute])
    except KeyError, ValueError:
        return None
    return value if math.isfinite(value) else None


FORMS: dict[str, Callable[[Question, Mapping[str, Any]], Form]] = {
    "choice": _one_option,
    "option": _one_option,
    "multi": _several_options,
    "number": _a_number,
    "text": _a_text,
}
