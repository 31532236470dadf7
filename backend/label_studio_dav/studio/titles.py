"""Answers in the words that annotators see, where annotations store an option's alias or an item's id."""

from collections.abc import Iterator, Mapping
from typing import Any

from label_studio_dav.answers.kind import VARIABLE, Answer, field_value, filled_in
from label_studio_dav.studio.config import Config, Question


class Titles:
    """For one question, on a task with this `data`."""

    def __init__(self, config: Config, question: Question, data: Mapping[str, Any]) -> None:
        self._kind = question.kind
        self._titles: dict[str, str] = {}
        for control in (*question.control.details, question.control):
            self._titles |= {alias: filled_in(title, data) for alias, title in config.titles[control.name].items()}
            if control.options_key:
                self._titles |= _aliased(field_value(data, control.options_key))
            if control.target.get("tag") == "list" and (key := VARIABLE.search(control.target.get("value", ""))):
                self._titles |= _listed(field_value(data, key[1]))

    def __call__(self, value: Any) -> Any:
        """A label, or an answer, with titles in place of stored names."""
        if isinstance(value, list | tuple):
            return [self(part) for part in value]
        if isinstance(value, dict):
            return {key: self(part) for key, part in value.items()}
        return self._titles.get(value, value) if isinstance(value, str) else value

    def describe(self, answer: Answer) -> str:
        """`Kind.describe`, with titles."""
        return self._kind.describe(self(answer) if self._titles else answer)


def _aliased(options: Any) -> Iterator[tuple[str, str]]:
    for option in options if isinstance(options, list) else ():
        if isinstance(option, dict):
            if isinstance(option.get("alias"), str) and option.get("value"):
                yield option["alias"], str(option["value"])
            yield from _aliased(option.get("children"))


def _listed(items: Any) -> Iterator[tuple[str, str]]:
    for item in items if isinstance(items, list) else ():
        if isinstance(item, dict) and (title := item.get("title") or item.get("body")):
            yield str(item.get("id")), f"{str(title)[:200]} ({item.get('id')})"
