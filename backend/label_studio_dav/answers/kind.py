"""The seam between answer kinds and everything else: a new kind subclasses `Kind` and joins `KINDS`.

An answer is a plain JSON value in a form of the kind's own choosing. Equal answers compare equal.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import pandas as pd

from label_studio_dav.answers.fitting import MergedAnswers
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.model_fit import fit_with_models
from label_studio_dav.answers.result import Result
from label_studio_dav.answers.vote_table import VoteTable
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.errors import InputError

VARIABLE = re.compile(r"\$(\w+(?:\.\w+|\[\d+\])*)")
"""Where a config refers to task data."""

Answer = Any
Item = dict[str, Any]
"""One entry of an annotation's or a prediction's `result`."""
Region = dict[str, Any]

ITEM = "item_index"
"""Which page of a list of images, or which turn of a `Repeater`, an item or a region is about. It counts from 0."""
MAX_ITEMS = 100_000
RELATION = "relation"
"""The `type` of the items that join two regions. They name no control."""


@dataclass(frozen=True)
class Condition:
    """A control is shown only while one of `values` is chosen in `control`, or, if not `selected`, while none is.

    No `control` stands for any control, and no `values` for any value.
    """

    control: str | None
    values: tuple[str, ...]
    selected: bool = True


@dataclass(frozen=True)
class Control:
    """A question in a labelling config.

    Attributes:
        tag: In lower case, as in the `type` of its result items.
        attributes: The tag's attributes, by their names in lower case.
        paths: The options as annotations store them, aliases applied, each with its ancestors first.
            For a ranker, its buckets.
        options_key: The key of the task data that holds further options.
        target: The attributes of the object tag that `to_name` names, and its `tag`.
        conditions: All of these must hold for the control to be shown.
        details: The controls that ask about each region that this one draws.
        sides: The `target` of each object, where `to_name` names several.
        index_flag: Inside a `Repeater`, what stands for the turn's number in names and attributes.
        linked: Whether relations between its regions are part of its answer.
    """

    name: str
    tag: str
    to_name: str
    attributes: Mapping[str, str] = field(default_factory=dict)
    paths: tuple[tuple[str, ...], ...] = ()
    options_key: str | None = None
    target: Mapping[str, str] = field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()
    details: tuple[Control, ...] = ()
    sides: tuple[Mapping[str, str], ...] = ()
    index_flag: str | None = None
    linked: bool = False

    @property
    def labels(self) -> tuple[str, ...]:
        """Each option's own name, in the config's order."""
        return tuple(dict.fromkeys(path[-1] for path in self.paths))

    @property
    def whole_task(self) -> bool:
        """Whether the control asks about the task, and not about each region or each item of it."""
        return not (self.flag("perregion") or self.flag("peritem") or self.index_flag)

    @property
    def by_item(self) -> bool:
        """Whether its answers each have an `ITEM`."""
        return bool(self.index_flag) or "valuelist" in self.target

    @cached_property
    def labeller(self) -> Control | None:
        """For a bare shape, such as `Rectangle`, the one of its `details` that gives its regions their labels."""
        return None if self.tag.endswith("labels") else next((d for d in self.details if d.tag == "labels"), None)

    def at(self, index: int | None) -> Control:
        """With the options and the target that it has in one turn of its `Repeater`, under the same name."""
        if index is None or (flag := self.index_flag) is None:
            return self

        def filled(text: str) -> str:
            return text.replace(flag, str(int(index)))

        listing = (self.labeller or self).attributes.get("value", "")
        return replace(
            self,
            paths=tuple(tuple(map(filled, path)) for path in self.paths),
            options_key=first_key(filled(listing)),
            target={name: filled(value) for name, value in self.target.items()},
        )

    @cached_property
    def varies(self) -> bool:
        """Whether the options depend on the task."""
        return bool(self.options_key) or any(VARIABLE.search(path[-1]) for path in self.paths)

    def offered(self, data: Mapping[str, Any]) -> tuple[tuple[str, ...], ...]:
        """`paths`, as a task with this `data` fills them in and adds to them."""
        if not self.varies:
            return self.paths
        own = tuple(tuple(filled_in(name, data) for name in path) for path in self.paths)
        return own + tuple(_listed(field_value(data, self.options_key), ())) if self.options_key else own

    def flag(self, name: str) -> bool:
        """Whether a boolean attribute is on."""
        return self.attributes.get(name, "").lower() == "true"

    def item(self, value: dict[str, Any], **extra: Any) -> Item:
        """A result item of this control."""
        return {"from_name": self.name, "to_name": self.to_name, "type": self.tag, "value": value, **extra}


class Kind(ABC):
    """One kind of answer: how Label Studio stores it, how it lies in a table, and how votes are merged."""

    name: ClassVar[str]
    columns: ClassVar[tuple[str, ...]] = ("label",)
    """What a table of votes must have beside `task` and `annotator`."""
    needs_task: ClassVar[bool] = True
    """False where votes compare items and may come without a `task` column."""
    uses_content: ClassVar[bool] = False
    """Whether task content gives a domain vote."""
    draws: ClassVar[bool] = False
    """Whether an answer is a set of regions, which can carry the answers of `Control.details`."""
    categorical: ClassVar[bool] = False
    """Whether an answer is one of a fixed list of classes, each with a probability in `Result.probabilities`."""
    one_row: ClassVar[bool] = True
    """Whether an answer is one row of the tidy table."""

    @property
    def methods(self) -> tuple[str, ...]:
        """The names that `method` accepts, `auto` among them."""
        return ("auto",)

    def fit(self, inputs: FitInputs) -> Result:
        """Tidy the tables, and merge them."""
        votes = self.tidy(inputs.votes, "votes")
        gold = None if inputs.gold is None else self.tidy(inputs.gold, "gold")
        models = None if inputs.model_table is None else self.tidy(inputs.model_table, "models")
        return fit_with_models(self, replace(inputs, votes=votes, gold=gold), models)

    def models_vote(self, inputs: FitInputs) -> bool:
        """Whether outside models join the votes, as annotators. If not, `merge` finds them in `inputs.models`."""
        return inputs.method == "auto"

    def tidy(self, frame: pd.DataFrame, table: str) -> pd.DataFrame:
        """The rows of votes or gold that hold an answer, checked and in one form. `table` names it in errors."""
        return frame[frame["label"].notna()] if frame["label"].hasnans else frame

    @abstractmethod
    def merge(self, table: VoteTable, inputs: FitInputs, state: LearnedState) -> MergedAnswers:
        """Code the answers, hand them to a model in `consensus`, and decode what it finds. There may be no votes."""

    @abstractmethod
    def handles(self, control: Control) -> bool:
        """Whether the control's answers are of this kind."""

    @abstractmethod
    def read(self, control: Control, items: list[Item], data: Mapping[str, Any]) -> Answer | None:
        """The answer in one annotation's items for the control, on a task with this `data`; None for no answer.

        `items` is empty where the control was shown and left untouched. Raises `InputError` for items that the
        control could not have produced, and `UnknownLabel` for an option that it does not have.
        """

    @abstractmethod
    def write(self, control: Control, answer: Answer, data: Mapping[str, Any]) -> list[Item]:
        """The items that make Label Studio's editor show the answer."""

    def links(self, control: Control) -> bool:
        """Whether relations between the control's regions can be merged."""
        return False

    def classes(self, control: Control) -> tuple[Any, ...] | None:
        """`FitInputs.classes` for the control."""
        return None

    def options(self, control: Control, data: Mapping[str, Any]) -> tuple[Answer, ...]:
        """Every answer that a task with this `data` can have, where they are few enough to choose from a list."""
        return ()

    def rows(self, answer: Answer) -> Iterable[dict[str, Any]]:
        """An answer as rows of a table of votes, without `task` and `annotator`."""
        return [{"label": answer}]

    def answer_in(self, rows: list[dict[str, Any]]) -> Any:
        """The `label` of a result that one vote's tidy rows amount to. Their gaps are None."""
        return rows[-1]["label"]

    def answers(self, result: Result) -> dict[Any, Answer]:
        """The consensus by task, for the tasks that have one."""
        return _labelled(result.labels)

    def prefills(self, result: Result) -> dict[Any, Answer]:
        """The domain vote's own answer by task, for the tasks in `result.prefills`."""
        return {} if result.prefills is None else _labelled(result.prefills)

    def describe(self, answer: Answer) -> str:
        """An answer in a few words, for pages and spreadsheets."""
        return str(answer)

    def distance(self, first: Answer, second: Answer) -> float:
        """How far apart two answers are: 0 if they are the same, and at most 1 unless the kind has units."""
        return float(first != second)


def item_index(item: Item) -> int:
    """An item's `ITEM`, which the editor always saves."""
    index = item.get(ITEM)
    if not (isinstance(index, int) and 0 <= index < MAX_ITEMS):
        raise InputError(f"they have no `{ITEM}` to say which of the pages they are about, as a JSON export has")
    return index


def first_key(attribute: str) -> str | None:
    """The first field of the task's data that a tag's attribute names, as `$key`."""
    return next(iter(VARIABLE.findall(attribute)), None)


def field_value(data: Mapping[str, Any], key: str) -> Any:
    """What `$key` means in a labelling config, where `a.b` and `a[0]` reach into nested data; None if absent."""
    if key in data:
        return data[key]
    value: Any = data
    for step in key.replace("[", ".").replace("]", "").split("."):
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        elif isinstance(value, Mapping):
            value = value.get(step)
        else:
            return None
    return value


def filled_in(text: str, data: Mapping[str, Any]) -> str:
    """A config's text with its variables replaced by the task's values."""

    def value(variable: re.Match[str]) -> str:
        found = field_value(data, variable[1])
        return found if isinstance(found, str) else "" if found is None else json.dumps(found, sort_keys=True)

    return VARIABLE.sub(value, text)


def _listed(options: Any, above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for option in options if isinstance(options, list) else ():
        if isinstance(option, dict) and isinstance(name := option.get("alias") or option.get("value"), str):
            yield (*above, name)
            yield from _listed(option.get("children"), (*above, name))


def _labelled(frame: pd.DataFrame) -> dict[Any, Answer]:
    labels = frame["label"].dropna()
    return dict(zip(labels.index.tolist(), labels.tolist(), strict=True))
