"""A project's labelling config: the questions it asks and the task data it shows."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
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
    """A control that we can merge, with the kind of its answers, and the names `beside` it that are accounted for."""

    control: Control
    kind: Kind
    beside: frozenset[str] = frozenset()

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
        controls: Every control, by name.
        remarks: The text boxes whose entries are passed along, and decide nothing.
        left_out: The names in results that are passed over on purpose.
        titles: By control, what annotators see of each option that annotations store by its alias.
    """

    questions: tuple[Question, ...]
    unsupported: tuple[Control, ...]
    fields: dict[str, str]
    controls: dict[str, Control] = field(default_factory=dict)
    remarks: tuple[Question, ...] = ()
    left_out: frozenset[str] = frozenset()
    titles: dict[str, dict[str, str]] = field(default_factory=dict)

    @cached_property
    def claimed(self) -> frozenset[str]:
        """The names in results that we know what to do with."""
        return self.left_out.union(*(question.names for question in (*self.questions, *self.remarks)))

    @property
    def optional_boxes(self) -> tuple[Question, ...]:
        """The text boxes that may be for remarks: nobody has to fill them in, and there is something else to do."""
        boxes = tuple(q for q in self.questions if q.control.tag == "textarea" and not q.control.flag("required"))
        return boxes if len(boxes) < len(self.questions) else ()

    def without(self, left_out: Collection[str], answered: Collection[str]) -> "Config":
        """The config less some controls, with each optional box that is not among the `answered` as a remark."""
        kept = replace(
            self,
            questions=tuple(_leaving_out(q, left_out) for q in self.questions if q.name not in left_out),
            unsupported=tuple(control for control in self.unsupported if control.name not in left_out),
            left_out=frozenset(left_out),
        )
        remarks = tuple(box for box in kept.optional_boxes if box.name not in answered)
        return replace(kept, questions=tuple(q for q in kept.questions if q not in remarks), remarks=remarks)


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
            if _tag(element) == "ranker":
                attributes["defaultbucket"] = _default_bucket(element)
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
    # A repeater's controls have other names, and another number, on each task.
    repeated = {_attributes(e).get("name") for tag, _, _ in tags if _tag(tag) == "repeater" for e in tag.iter()}
    questions = tuple(filter(None, (_question(c, controls) for c in controls if c.name not in repeated)))
    merged = {name for question in questions for name in question.names}
    unsupported = tuple(control for control in controls if control.name not in merged)
    titles = {control.name: _titles(elements[control.name]) for control in controls}
    return Config(questions, unsupported, fields, {control.name: control for control in controls}, titles=titles)


@lru_cache(maxsize=64)
def narrowed_config(xml: str, left_out: frozenset[str], answered: frozenset[str]) -> Config:
    """`parse_config`, then `Config.without`."""
    return parse_config(xml).without(left_out, answered)


def _question(control: Control, controls: list[Control]) -> Question | None:
    kind = next((kind for kind in KINDS.values() if kind.handles(control)), None)
    if kind and kind.draws:
        details = (other for other in controls if other.flag("perregion") and other.to_name == control.to_name)
        control = replace(control, details=tuple(detail for detail in details if detail.tag in _DETAILS))
    return Question(control, kind, frozenset(other.name for other in controls)) if kind else None


def _leaving_out(question: Question, left_out: Collection[str]) -> Question:
    details = tuple(detail for detail in question.control.details if detail.name not in left_out)
    return replace(question, control=replace(question.control, details=details), beside=question.beside.union(left_out))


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


def _titles(control: Element) -> dict[str, str]:
    options = (_attributes(element) for element in control.iter() if _tag(element) in ("choice", "label"))
    return {option["alias"]: option["value"] for option in options if option.get("alias") and option.get("value")}


def _buckets(ranker: Element) -> tuple[tuple[str, ...], ...]:
    names = [_attributes(element).get("name", "") for element in ranker.iter() if _tag(element) == "bucket"]
    unsorted = ["_"] if _default_bucket(ranker) == "_" else []
    return tuple((name,) for name in unsorted + names)


def _default_bucket(ranker: Element) -> str:
    """Where a ranker's items start out. Without a default bucket, the editor keeps them in one named `_`."""
    buckets = [_attributes(element) for element in ranker.iter() if _tag(element) == "bucket"]
    defaults = [bucket.get("name", "") for bucket in buckets if bucket.get("default", "").lower() == "true"]
    return defaults[0] if defaults else "_" if buckets else _attributes(ranker)["name"]


def _is_link(element: Element, attributes: dict[str, str]) -> bool:
    """Whether the task holds the address of a text, which says nothing about the text itself."""
    return attributes.get("valuetype", "").lower() == "url" and _SHOWS[_tag(element)] not in ("image", "audio")


def _tag(element: Element) -> str:
    return element.tag.lower()


def _attributes(element: Element) -> dict[str, str]:
    return {name.lower(): value for name, value in element.attrib.items()}
