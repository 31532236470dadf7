"""A project's labelling config: the questions it asks and the task data it shows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from label_studio_dav.answers import KINDS
from label_studio_dav.answers.kind import Condition, Control, Kind
from label_studio_dav.errors import InputError

MAX_DEPTH = 100
MAX_CHARACTERS = 5_000_000

_SHOWS = {
    "text": "text",
    "header": "text",
    "markdown": "text",
    "paragraphs": "text",
    "list": "text",
    "hypertext": "html",
    "table": "table",
    "image": "image",
    "audio": "audio",
    "audioplus": "audio",
}
_VARIABLE = re.compile(r"\$(\w+(?:\.\w+|\[\d+\])*)")


@dataclass(frozen=True)
class Question:
    """A control that we can merge, with the kind of its answers."""

    control: Control
    kind: Kind

    @property
    def name(self) -> str:
        """The control's name."""
        return self.control.name


@dataclass(frozen=True)
class Config:
    """A parsed labelling config.

    Attributes:
        questions: In the config's order.
        unsupported: The controls that no answer kind handles.
        fields: The keys of task data that annotators see, each with its content type.
    """

    questions: tuple[Question, ...]
    unsupported: tuple[Control, ...]
    fields: dict[str, str]


@lru_cache(maxsize=64)
def parse_config(xml: str) -> Config:
    """Read a labelling config. Tags and attribute names may be in any letter case, as in the editor."""
    if len(xml) > MAX_CHARACTERS:
        raise InputError(f"The labelling config is longer than {MAX_CHARACTERS:,} characters.")
    try:
        root = ElementTree.fromstring(xml.strip(), forbid_dtd=True)
    except (ParseError, DefusedXmlException, UnicodeError) as error:
        raise InputError(f"The labelling config is not valid XML: {error}") from None
    tags = list(_walk(root, (), 1))
    targets = {attributes["name"]: {**attributes, "tag": _tag(e)} for e, attributes, _ in tags if "name" in attributes}
    questions, unsupported = [], []
    fields: dict[str, str] = {}
    for element, attributes, conditions in tags:
        if "name" in attributes and "toname" in attributes:
            control = Control(
                name=attributes["name"],
                tag=_tag(element),
                to_name=attributes["toname"],
                attributes=attributes,
                paths=tuple(_options(element, ())),
                options_key=next(iter(_VARIABLE.findall(attributes.get("value", ""))), None),
                target=targets.get(attributes["toname"].split(",")[0], {}),
                conditions=conditions,
            )
            if kind := next((kind for kind in KINDS.values() if kind.handles(control)), None):
                questions.append(Question(control, kind))
            else:
                unsupported.append(control)
        elif _tag(element) in _SHOWS and not _is_link(element, attributes):
            shown = " ".join([attributes.get("value", ""), attributes.get("valuelist", ""), element.text or ""])
            for key in _VARIABLE.findall(shown):
                if fields.get(key, "text") == "text":  # a heading may repeat the address of an image
                    fields[key] = _SHOWS[_tag(element)]
    return Config(tuple(questions), tuple(unsupported), fields)


def _walk(
    element: Element, conditions: tuple[Condition, ...], depth: int
) -> Iterator[tuple[Element, dict[str, str], tuple[Condition, ...]]]:
    if depth > MAX_DEPTH:
        raise InputError(f"The labelling config nests tags more than {MAX_DEPTH} deep.")
    attributes = _attributes(element)
    when = attributes.get("visiblewhen", "").lower()
    if when in ("choice-selected", "choice-unselected"):
        values = tuple(filter(None, attributes.get("whenchoicevalue", "").split(",")))
        conditions = (*conditions, Condition(attributes.get("whentagname"), values, when == "choice-selected"))
    yield element, attributes, conditions
    for child in element:
        yield from _walk(child, conditions, depth + 1)


def _options(element: Element, above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for child in element:
        attributes = _attributes(child)
        if _tag(child) in ("choice", "label") and (name := attributes.get("alias") or attributes.get("value")):
            yield (*above, name)
            yield from _options(child, (*above, name))
        else:
            yield from _options(child, above)


def _is_link(element: Element, attributes: dict[str, str]) -> bool:
    """Whether the task holds the address of a text, which says nothing about the text itself."""
    return attributes.get("valuetype", "").lower() == "url" and _SHOWS[_tag(element)] not in ("image", "audio")


def _tag(element: Element) -> str:
    return element.tag.lower()


def _attributes(element: Element) -> dict[str, str]:
    return {name.lower(): value for name, value in element.attrib.items()}
