"""One option out of several: single-choice `Choices`."""

from collections.abc import Mapping
from typing import Any

from label_studio_dav.answers.kind import Answer, Control, Item, Kind
from label_studio_dav.answers.problem import Problem
from label_studio_dav.answers.result import Result
from label_studio_dav.errors import InputError, UnknownLabel


class Choice(Kind):
    """An answer is the option's stored name."""

    name = "choice"
    uses_content = True
    incremental = True

    @property
    def methods(self) -> tuple[str, ...]:
        from label_studio_dav.consensus.methods import METHODS

        return tuple(METHODS)

    def fit(self, problem: Problem) -> Result:
        from label_studio_dav.answers.choice_fit import fit_choice

        return fit_choice(problem)

    def handles(self, control: Control) -> bool:
        several = control.attributes.get("choice") == "multiple" or control.flag("allownested")
        return control.tag == "choices" and control.whole_task and not (several or control.varies)

    def read(self, control: Control, items: list[Item], data: Mapping[str, Any]) -> Answer | None:
        chosen = [label for item in items for label in item["value"]["choices"]]
        if not chosen:
            return None
        if any(label != chosen[0] for label in chosen):
            raise InputError("several answers to a single choice")
        if (chosen[0],) not in control.offered(data):
            raise UnknownLabel(str(chosen[0]))
        return chosen[0]

    def write(self, control: Control, answer: Answer, data: Mapping[str, Any]) -> list[Item]:
        return [control.item({"choices": [answer]})] if (answer,) in control.offered(data) else []

    def options(self, control: Control, data: Mapping[str, Any]) -> tuple[Answer, ...]:
        return tuple(dict.fromkeys(path[0] for path in control.offered(data)))

    def classes(self, control: Control) -> tuple[Any, ...] | None:
        return control.labels
