"""A project's labelling config: the questions it asks and the task data it shows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from label_studio_dav.answers import KINDS
from label_studio_dav.answers.kind import VARIABLE, Condition, Control, Kind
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
_DETAILS = ("choices", "taxonomy", "rating", "number", "textarea", "datetime")
"""The controls whose answers about a region go with it."""


@dataclass(frozen=True)
class Question:
    """A control that we can merge, with the kind of its answers."""

    control: Control
    kind: Kind

    @property
    def name(self) -> str:
        """The control's name."""
        return self.control.name

    @property
    def names(self) -> tuple[str, ...]:
        """The controls whose items make up an answer: this one, and those that ask about its regions."""
        return (self.name, *(detail.name for detail in self.control.details))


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
    elements = {attributes["name"]: element for element, attributes, _ in tags if "name" in attributes}
    controls = []
    fields: dict[str, str] = {}
    for element, attributes, conditions in tags:
        if "name" in attributes and "toname" in attributes:
            sides = tuple(targets.get(name.strip(), {}) for name in attributes["toname"].split(","))
            controls.append(
                Control(
                    name=attributes["name"],
                    tag=_tag(element),
                    to_name=attributes["toname"],
                    attributes=attributes,
                    paths=_buckets(element) if _tag(element) == "ranker" else tuple(_options(element, ())),
                    options_key=next(iter(VARIABLE.findall(attributes.get("value", ""))), None),
                    target=sides[0],
                    conditions=tuple(_with_aliases(condition, elements) for condition in conditions),
                    sides=sides,
                )
            )
        elif _tag(element) in _SHOWS and not _is_link(element, attributes):
            shown = " ".join([attributes.get("value", ""), attributes.get("valuelist", ""), element.text or ""])
            for key in VARIABLE.findall(shown):
                if fields.get(key, "text") == "text":  # a heading may repeat the address of an image
                    fields[key] = _SHOWS[_tag(element)]
    questions = tuple(filter(None, (_question(control, controls) for control in controls)))
    merged = {name for question in questions for name in question.names}
    return Config(questions, tuple(control for control in controls if control.name not in merged), fields)


def _question(control: Control, controls: list[Control]) -> Question | None:
    kind = next((kind for kind in KINDS.values() if kind.handles(control)), None)
    if kind and kind.draws:
        details = (other for other in controls if other.flag("perregion") and other.to_name == control.to_name)
        control = replace(control, details=tuple(detail for detail in details if detail.tag in _DETAILS))
    return Question(control, kind) if kind else None


def _walk(
    element: Element, conditions: tuple[Condition, ...], depth: int
) -> Iterator[tuple[Element, dict[str, str], tuple[Condition, ...]]]:
    if depth > MAX_DEPTH:
        raise InputError(f"The labelling config nests tags more than {MAX_DEPTH} deep.")
    attributes = _attributes(element)
    if condition := _condition(_tag(element), attributes):
        conditions = (*conditions, condition)
    yield element, attributes, conditions
    for child in element:
        yield from _walk(child, conditions, depth + 1)


def _condition(tag: str, attributes: dict[str, str]) -> Condition | None:
    """When a tag is shown, by the editor's own rules."""
    when, control, values = (attributes.get(name) for name in ("visiblewhen", "whentagname", "whenchoicevalue"))
    if when in ("choice-selected", "choice-unselected"):
        values = values if control or tag != "view" else None  # a view that names no control ignores the values
        return Condition(control, tuple(values.split(",")) if values else (), when == "choice-selected")
    return Condition(None, (values,)) if values and not when else None


def _with_aliases(condition: Condition, elements: dict[str, Element]) -> Condition:
    """A condition may name an option by the text that annotators see, where annotations store its alias."""
    controls = [element for name, element in elements.items() if condition.control in (None, name)]
    options = [_attributes(option) for control in controls for option in control.iter()]
    aliases = [option["alias"] for option in options if "alias" in option and option.get("value") in condition.values]
    return replace(condition, values=(*condition.values, *aliases))


def _options(element: Element, above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for child in element:
        attributes = _attributes(child)
        if _tag(child) in ("choice", "label") and (name := attributes.get("alias") or attributes.get("value")):
            yield (*above, name)
            yield from _options(child, (*above, name))
        else:
            yield from _options(child, above)


def _buckets(ranker: Element) -> tuple[tuple[str, ...], ...]:
    """Without a default bucket, the editor keeps the unsorted items in one named `_`."""
    buckets = [_attributes(element) for element in ranker.iter() if _tag(element) == "bucket"]
    unsorted = buckets and not any(bucket.get("default", "").lower() == "true" for bucket in buckets)
    return ((("_",),) if unsorted else ()) + tuple((bucket.get("name", ""),) for bucket in buckets)


def _is_link(element: Element, attributes: dict[str, str]) -> bool:
    """Whether the task holds the address of a text, which says nothing about the text itself."""
    return attributes.get("valuetype", "").lower() == "url" and _SHOWS[_tag(element)] not in ("image", "audio")


def _tag(element: Element) -> str:
    return element.tag.lower()


def _attributes(element: Element) -> dict[str, str]:
    return {name.lower(): value for name, value in element.attrib.items()}
