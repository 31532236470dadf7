"""The settings as a form: their groups, the input that each gets, and the values that come back.

Whatever its input, a setting travels as the list of texts that the browser sends under its name: its `entries`.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from werkzeug.datastructures import MultiDict

from label_studio_dav.consensus.voters.registry import VOTERS
from label_studio_dav.errors import InputError
from label_studio_dav.settings import ProjectSettings
from label_studio_dav.studio.config import Config, parse_config

GROUPS = {
    "Quality": ("target_accuracy", "audit_size"),
    "Labelling": ("budget", "on_disagreement", "known_tasks", "prefill"),
    "Cost": ("total_votes", "price_per_vote", "price_per_review"),
}
ADVANCED = {
    "Methods": ("method", "methods", "voter", "fields", "model_version"),
    "Steering in detail": ("min_votes", "max_votes", "error_cost", "close_on_model"),
    "Quality in detail": ("confidence_floor", "audit_tolerance"),
    "Prefill in detail": ("prefill_confidence", "blind_share"),
    "What counts": ("ground_truth", "leave_out", "renamed_controls"),
}
"""A setting that no group names comes last, under Advanced."""
PERCENTAGES = ("target_accuracy", "confidence_floor", "prefill_confidence", "blind_share")
_WORDS = {
    "budget": {"advise": "Fixed overlap", "steer": "Steering"},
    "on_disagreement": {"vote": "Ask another annotator", "review": "Ask the expert"},
    "ground_truth": {"ignore": "None", "marked": "Marked by a person", "all": "All"},
}
_ABOUT = {
    "budget": "Steering closes a task once its label is settled, and sends a doubtful one to another person.",
    "on_disagreement": "Another annotator is asked only if that is worth the cost. The expert answers under Review.",
    "methods": "Exceptions to the method above.",
    "model_version": "Other models that have predictions in this project. Each votes and prefills, and its weight is "
    "learned.",
    "audit_tolerance": "How far an answer may differ from the expert's and still be right. For a number, use its "
    "units. For other answers, give a share of the words, labels or regions, from 0 to 1.",
    "ground_truth": "Which annotations with a ground-truth flag count as gold. Label Studio flags imported "
    "annotations automatically.",
    "renamed_controls": "A control's old name in annotations, and its current name.",
}
"""In place of the descriptions that show how to write a value in JSON."""
_SCHEMA = ProjectSettings.model_json_schema()["properties"]


@dataclass
class Input:
    """A line of text. The subclasses are the other inputs, each with a `shape` that the template knows."""

    name: str
    options: dict[str, Any] = field(default_factory=dict)
    shape = "text"

    @property
    def title(self) -> str:
        """What the form calls the setting."""
        return str(_SCHEMA[self.name]["title"])

    @property
    def description(self) -> str:
        """What it does."""
        return _ABOUT.get(self.name) or _SCHEMA[self.name]["description"]

    def entries(self, value: Any) -> list[str]:
        """A value as the form holds it."""
        return [] if value is None else [str(value)]

    def sent(self, form: MultiDict[str, str]) -> list[str]:
        """The entries that a browser has sent."""
        return [text.strip() for text in form.getlist(self.name) if text.strip()]

    def value(self, entries: Sequence[str]) -> Any:
        """The value of some entries, or None for the default. Raises `InputError`."""
        return entries[0] if entries else None


class SelectInput(Input):
    """One of the `options`, which have their words."""

    shape = "select"


class SwitchInput(Input):
    """On or off."""

    shape = "switch"

    def entries(self, value: Any) -> list[str]:
        return ["on"] if value else []

    def value(self, entries: Sequence[str]) -> Any:
        return bool(entries)


class NumberInput(Input):
    """A number."""

    shape = "number"

    def entries(self, value: Any) -> list[str]:
        return [] if value is None else [f"{value:.12g}"]

    def value(self, entries: Sequence[str]) -> Any:
        return _number(self.name, entries[0]) if entries else None


class PercentInput(NumberInput):
    """A share, written from 0 to 100."""

    shape = "percent"

    def entries(self, value: Any) -> list[str]:
        return super().entries(100 * value)

    def value(self, entries: Sequence[str]) -> Any:
        if not entries:
            return None
        number = _number(self.name, entries[0].removesuffix("%"))
        schema = _SCHEMA[self.name]
        excluded = [schema[bound] * 100 for bound in ("exclusiveMinimum", "exclusiveMaximum") if bound in schema]
        if 0 < number < 1:
            raise InputError(f"{self.name} is a percentage: for {100 * number:g}%, write {100 * number:g}.")
        if not 0 <= number <= 100 or number in excluded:
            raise InputError(f"{self.name} cannot be {number:g}%: it must lie between 0% and 100%.")
        return round(number / 100, 10)


class ListInput(Input):
    """Any of the `options`, and further names, separated by commas."""

    shape = "list"

    def entries(self, value: Any) -> list[str]:
        return [value] if isinstance(value, str) else sorted(value or ())

    def sent(self, form: MultiDict[str, str]) -> list[str]:
        typed = form.get(f"{self.name}.more", "").split(",")
        return sorted({*form.getlist(self.name), *map(str.strip, typed)} - {""})

    def value(self, entries: Sequence[str]) -> Any:
        return list(entries) or None


class ControlsInput(Input):
    """A value for any of the controls in `options`: one of its choices, or a number if it has none."""

    shape = "controls"

    def entries(self, value: Any) -> list[str]:
        pairs = [(key, each if isinstance(each, str) else f"{each:.12g}") for key, each in value.items()]
        return [text for pair in sorted(pairs) for text in pair]

    def sent(self, form: MultiDict[str, str]) -> list[str]:
        pairs = self.pairs([text.strip() for text in form.getlist(self.name)])
        return self.entries({key: text for key, text in pairs.items() if key and text})

    def value(self, entries: Sequence[str]) -> Any:
        pairs = self.pairs(entries)
        is_numeric = _SCHEMA[self.name]["additionalProperties"].get("type") == "number"
        return {key: _number(self.name, text) if is_numeric else text for key, text in pairs.items()} or None

    @staticmethod
    def pairs(entries: Sequence[str]) -> dict[str, str]:
        """Entries, which are keys and values in turn, by key."""
        return dict(zip(entries[::2], entries[1::2], strict=False))


class RenamesInput(ControlsInput):
    """Old names, each with one of the `options` that it means now."""

    shape = "renames"


def form_inputs(
    label_config: str, config: Config, data_keys: Sequence[str], versions: Sequence[str]
) -> dict[str, Input]:
    """The input of each setting but α₀, for a project with these controls, keys of task data and model versions."""
    methods = {question.name: list(question.kind.methods) for question in config.questions}
    controls = list(parse_config(label_config).controls)
    special: list[Input] = [
        SelectInput("method", _named(["auto", *(method for each in methods.values() for method in each)])),
        SelectInput("voter", _named(["auto", *VOTERS])),
        ListInput("model_version", _named(versions)),
        ListInput("fields", _named(data_keys)),
        ListInput("leave_out", _named(controls)),
        ControlsInput("methods", methods),
        ControlsInput("audit_tolerance", dict.fromkeys(methods)),
        RenamesInput("renamed_controls", _named(controls)),
        *map(PercentInput, PERCENTAGES),
    ]
    by_name = {each.name: each for each in special}
    return {name: by_name.get(name) or _plain_input(name) for name in _SCHEMA if name != "alpha0"}


def grouped(inputs: dict[str, Input]) -> tuple[dict[str, list[Input]], dict[str, list[Input]]]:
    """The inputs by heading: those that most teams need, and the advanced ones."""
    placed = {name for names in (GROUPS | ADVANCED).values() for name in names}
    rest = {"Other": tuple(name for name in inputs if name not in placed)}

    def fill(groups: dict[str, Any]) -> dict[str, list[Input]]:
        found = {heading: [inputs[name] for name in names if name in inputs] for heading, names in groups.items()}
        return {heading: members for heading, members in found.items() if members}

    return fill(GROUPS), fill(ADVANCED | rest)


def edited_values(inputs: dict[str, Input], form: MultiDict[str, str]) -> dict[str, Any]:
    """The settings that were sent, but for those whose entries are what the form was served with, in `was.NAME`."""
    return {
        name: each.value(each.sent(form))
        for name, each in inputs.items()
        if (name in form or f"was.{name}" in form) and form.get(f"was.{name}") != fingerprint(each.sent(form))
    }


def fingerprint(entries: Sequence[str]) -> str:
    """Entries as one text."""
    return json.dumps(list(entries))


def _plain_input(name: str) -> Input:
    schema = _SCHEMA[name]
    types = {option.get("type") for option in schema.get("anyOf", [schema])}
    if "enum" in schema:
        return SelectInput(name, _named(schema["enum"]) | _WORDS.get(name, {}))
    shapes = {"boolean": SwitchInput, "number": NumberInput, "integer": NumberInput, "array": ListInput}
    return next((shape for kind, shape in shapes.items() if kind in types), Input)(name)


def _named(names: Sequence[str]) -> dict[str, str]:
    return {name: name for name in names}


def _number(name: str, text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{name} cannot be {text[:60]!r}: it must be a number.")
    return int(number) if number.is_integer() else number
