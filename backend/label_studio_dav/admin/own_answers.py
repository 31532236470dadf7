"""The fields in which a reviewer gives an answer of their own.

Each makes the result items that Label Studio's editor would, and the control's kind reads and checks them as it does
an annotation. A control without fields here is reviewed by choosing among whole answers.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, cast

from label_studio_dav.answers.kind import Answer, Control, Item, Region
from label_studio_dav.answers.links import attach, resolved
from label_studio_dav.answers.regions import Regions
from label_studio_dav.errors import InputError, UnknownLabel
from label_studio_dav.studio.config import Question
from label_studio_dav.studio.defaults import default_result

Fields = Mapping[str, Sequence[str]]
"""What a form holds for one control: each field's values."""


@dataclass(frozen=True)
class AnswerEntry(ABC):
    """The fields for a question on a task with this `data`.

    Attributes:
        given: The answers that the task has, which may name options that the config does not. Or regions to pick.
    """

    widget: ClassVar[str]
    question: Question
    data: Mapping[str, Any]
    given: Sequence[Answer] = ()

    @property
    def control(self) -> Control:
        """The question's control."""
        return self.question.control

    @abstractmethod
    def filled(self, answer: Answer) -> Fields:
        """The fields as they hold an answer."""

    @abstractmethod
    def items(self, fields: Fields) -> list[Item]:
        """The result that the fields stand for."""

    def read(self, fields: Fields) -> Answer:
        """The answer in the fields. Raises `InputError`, with the rest of a sentence about the control."""
        try:
            answer = self.question.kind.read(self.control, self.items(fields), self.data)
        except UnknownLabel as error:
            raise InputError(f"has no option {str(error)[:80]!r}") from None
        except InputError as error:
            raise InputError(f"cannot take {error}") from None
        except KeyError, TypeError, ValueError, IndexError, OverflowError:
            raise InputError("cannot take what was entered") from None
        if answer is None:
            raise InputError("may not be left empty")
        return answer

    def _values(self, answer: Answer) -> list[Any]:
        return [item["value"] for item in self.question.kind.write(self.control, answer, self.data)]


class TextEntry(AnswerEntry):
    """A text box."""

    widget = "text"

    def filled(self, answer: Answer) -> Fields:
        return {"text": ["\n".join(line for value in self._values(answer) for line in value["text"])]}

    def items(self, fields: Fields) -> list[Item]:
        return [self.control.item({"text": [text.replace("\r\n", "\n") for text in fields.get("text", ())]})]


class NumberEntry(AnswerEntry):
    """A number field."""

    widget = "number"

    def filled(self, answer: Answer) -> Fields:
        return {"number": [str(value[self.control.tag]) for value in self._values(answer)]}

    def items(self, fields: Fields) -> list[Item]:
        typed = [float(text) for text in fields.get("number", ()) if text.strip()]
        return [self.control.item({self.control.tag: number}) for number in typed]

    def read(self, fields: Fields) -> Answer:
        answer = super().read(fields)
        if self._values(answer) != [{self.control.tag: answer}]:
            raise InputError("cannot take a number between its steps")
        return answer


class TickEntry(AnswerEntry):
    """A box to tick for each option, and for a taxonomy a field for labels that it does not list."""

    widget = "ticks"

    @cached_property
    def paths(self) -> list[tuple[str, ...]]:
        """The options, each with its ancestors first."""
        offered = dict.fromkeys(self.control.offered(self.data))
        return [*offered, *sorted({path for answer in self.given for path in self._ticked(answer)} - set(offered))]

    def filled(self, answer: Answer) -> Fields:
        return {"tick": [self.value(path) for path in self._ticked(answer)]}

    def items(self, fields: Fields) -> list[Item]:
        lines = [line for text in fields.get("other", ()) for line in text.splitlines() if line.strip()]
        typed = [[step.strip() for step in line.split(" / ")] for line in lines]
        return [self.control.item({self.control.tag: [*map(json.loads, fields.get("tick", ())), *typed]})]

    @staticmethod
    def value(path: tuple[str, ...]) -> str:
        """What a ticked box sends."""
        return json.dumps(path)

    def _ticked(self, answer: Answer) -> list[tuple[str, ...]]:
        labels = [label for value in self._values(answer) for label in value[self.control.tag]]
        return [tuple(map(str, label)) if isinstance(label, list) else (str(label),) for label in labels]


class OrderEntry(AnswerEntry):
    """A place for each item of a list, and a bucket where the ranker has any."""

    widget = "order"

    @property
    def untouched(self) -> Fields:
        """The items in the order of the task's data, as annotators first see them."""
        return self._fields([item["value"] for item in default_result(self.control, self.data)])

    def filled(self, answer: Answer) -> Fields:
        return self._fields(self._values(answer))

    def items(self, fields: Fields) -> list[Item]:
        rows = zip(map(float, fields.get("place", ())), fields.get("item", ()), fields.get("bucket", ()), strict=True)
        lists: dict[str, list[str]] = {}
        for _, name, bucket in sorted(rows, key=lambda row: row[0]):
            lists.setdefault(bucket, []).append(name)
        return [self.control.item({"ranker": lists})]

    def _fields(self, values: list[Any]) -> Fields:
        rows = [(name, bucket) for value in values for bucket, names in value["ranker"].items() for name in names]
        return {
            "item": [name for name, _ in rows],
            "bucket": [bucket for _, bucket in rows],
            "place": [str(place) for place, _ in enumerate(rows, 1)],
        }


class RegionPicks(AnswerEntry):
    """Keep or drop, for each of the `given` regions."""

    widget = "regions"

    def filled(self, answer: Answer) -> Fields:
        return {f"region{n}": ["keep" if region in answer else "drop"] for n, region in enumerate(self.given)}

    def items(self, fields: Fields) -> list[Item]:
        picks = [list(fields.get(f"region{n}", ())) for n in range(len(self.given))]
        if any(pick not in (["keep"], ["drop"]) for pick in picks):
            raise InputError("a region that is neither kept nor dropped")
        kept = [region for region, pick in zip(self.given, picks, strict=True) if pick == ["keep"]]
        kind = cast("Regions", self.question.kind)
        kept = _joined(kind, kept)
        if any(target is None for _, target, _ in resolved(kind, kept)):
            raise InputError("a kept relation to a region that is dropped")
        return kind.write(self.control, kept, self.data)


def _joined(kind: Regions, regions: list[Region]) -> list[Region]:
    """A region is listed once for each set of relations that it was given. Kept twice, it is one, with them all."""
    joined: list[Region] = []
    bare: list[Region] = []
    for region in regions:
        own = {name: value for name, value in region.items() if name != "links"}
        is_twin = [other.get("links") != region.get("links") for other in joined]
        twins = (n for n, other in enumerate(bare) if is_twin[n] and not kind.distance([own], [other]))
        if (place := next(twins, len(joined))) == len(joined):
            joined.append(dict(own))
            bare.append(own)
        for link in region.get("links", ()):
            attach(kind, joined[place], link["to"], link["labels"])
    return joined


_BY_TAG: dict[str, type[AnswerEntry]] = {
    "textarea": TextEntry,
    "number": NumberEntry,
    "choices": TickEntry,
    "taxonomy": TickEntry,
    "ranker": OrderEntry,
}


def entry_for(question: Question, data: Mapping[str, Any], given: Sequence[Answer] = ()) -> AnswerEntry | None:
    """The fields for a question that draws no regions, unless every answer that it can have is listed anyway."""
    kind = question.kind
    if kind.options(question.control, data) or question.control.tag not in _BY_TAG or not kind.one_row:
        return None
    entry = _BY_TAG[question.control.tag](question, data, given)
    return None if isinstance(entry, OrderEntry) and not entry.untouched["item"] else entry
