"""A project's labelling config: the questions it asks and the task data it shows."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from label_studio_dav.answers import KINDS
from label_studio_dav.answers.kind import RELATION, VARIABLE, Condition, Control, Kind, first_key
from label_studio_dav.errors import InputError
from label_studio_dav.studio.repeater import Repeated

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
    "timeseries": "series",
}
_DETAILS = ("choices", "taxonomy", "rating", "number", "textarea", "datetime")
"""The controls whose answers about a region go with it."""
_SHAPES = ("rectangle", "polygon", "ellipse", "keypoint", "brush")
_OBJECTS = {*_SHOWS, "video", "pdf", "chat", "pairwise", "ranker"} - {"header", "markdown"}


@dataclass(frozen=True)
class Question:
    """A control that we can merge, with the kind of its answers.

    Attributes:
        beside: The names in results that are accounted for.
        repeated: The config's controls that are inside a repeater.
    """

    control: Control
    kind: Kind
    beside: frozenset[str] = frozenset()
    repeated: Repeated = ()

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
        links = (link_name(question.name) for question in self.questions if question.control.linked)
        return self.left_out.union(links, *(question.names for question in (*self.questions, *self.remarks)))

    @property
    def repeated(self) -> Repeated:
        """The controls that are inside a repeater."""
        return _repeated(self.controls.values())

    @property
    def optional_boxes(self) -> tuple[Question, ...]:
        """The text boxes that may be for remarks: nobody has to fill them in, and there is something else to do."""
        boxes = tuple(q for q in self.questions if q.control.tag == "textarea" and not q.control.flag("required"))
        return boxes if len(boxes) < len(self.questions) else ()

    def without(self, left_out: Collection[str], answered: Collection[str]) -> Config:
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
    objects = []
    for element, attributes, conditions in tags:
        if _tag(element) in _OBJECTS:
            objects.append(attributes.get("name", ""))
        elif len(objects) == 1 and _tag(element).endswith((*_DETAILS, *_SHAPES, "labels")):
            attributes.setdefault("toname", objects[0])  # as the editor does
        if "name" in attributes and "toname" in attributes:
            sides = tuple(targets.get(name.strip(), {}) for name in attributes["toname"].split(","))
            if _tag(element) == "ranker":
                attributes["defaultbucket"] = _default_bucket(element)
            elif listed := VARIABLE.search(sides[0].get("valuelist", "")):
                attributes["items"] = listed[1]
            controls.append(
                Control(
                    name=attributes["name"],
                    tag=_tag(element),
                    to_name=attributes["toname"],
                    attributes=attributes,
                    paths=_buckets(element) if _tag(element) == "ranker" else tuple(_options(element, ())),
                    options_key=first_key(attributes.get("value", "")),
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
    controls, irregular = _with_repeaters(controls, [element for element, _, _ in tags if _tag(element) == "repeater"])
    questions = _questions([control for control in controls if control.name not in irregular], controls)
    merged = {name for question in questions for name in question.names}
    unsupported = tuple(control for control in controls if control.name not in merged)
    titles = {control.name: _titles(elements[control.name]) for control in controls}
    return Config(questions, unsupported, fields, {control.name: control for control in controls}, titles=titles)


@lru_cache(maxsize=64)
def narrowed_config(xml: str, left_out: frozenset[str], answered: frozenset[str]) -> Config:
    """`parse_config`, then `Config.without`."""
    return parse_config(xml).without(left_out, answered)


def link_name(control: str) -> str:
    """What stands for the relations between a control's regions, among the names that are claimed."""
    return f"{RELATION} within {control}"


def _with_repeaters(controls: list[Control], repeaters: list[Element]) -> tuple[list[Control], set[str]]:
    """The controls, each with its repeater's flag and list, and the names of those that one number does not tell."""
    around: dict[str | None, list[dict[str, str]]] = {}
    for outer in repeaters:
        for element in outer.iter():
            around.setdefault(_attributes(element).get("name"), []).append(_attributes(outer))
    found = []
    irregular = set()
    for control in controls:
        for repeater in around.get(control.name, ()):
            flag = repeater.get("indexflag") or "{{idx}}"
            if control.by_item or control.name.count(flag) != 1:
                irregular.add(control.name)
            listed = {"items": repeater.get("on", "").removeprefix("$")}
            control = replace(control, index_flag=flag, attributes={**control.attributes, **listed})
        found.append(control)
    return [replace(c, index_flag=None) if c.name in irregular else c for c in found], irregular


def _repeated(controls: Iterable[Control]) -> Repeated:
    return tuple((control.name, control.index_flag) for control in controls if control.index_flag)


def _questions(regular: list[Control], controls: list[Control]) -> tuple[Question, ...]:
    """A control that is shown or hidden item by item is none, since we know only what a whole task shows."""
    by_item = {control.name for control in controls if control.index_flag or control.flag("peritem")}
    found = []
    for control in regular:
        kind = next((kind for kind in KINDS.values() if kind.handles(control)), None)
        if kind is None or any(condition.control in by_item for condition in control.conditions):
            continue
        others = [other for other in regular if other.to_name == control.to_name and other is not control]
        if not kind.draws:
            found.append((control, kind))
        elif all(other.tag != f"{control.tag}labels" for other in others):  # the two would claim one shape
            found.append((replace(_with_details(control, others), linked=kind.links(control)), kind))
    names = {control.name for control in controls} | {link_name(control.name) for control, _ in found if control.linked}
    return tuple(Question(control, kind, frozenset(names), _repeated(controls)) for control, kind in found)


def _with_details(control: Control, others: list[Control]) -> Control:
    """On an image or a video, `Labels` draws nothing, but labels what other controls draw."""
    labels = ["labels"] if control.target.get("tag") in ("image", "video") else []
    details = (other for other in others if other.tag in (_DETAILS if other.flag("perregion") else labels))
    control = replace(control, details=tuple(d for d in details if d.index_flag == control.index_flag))
    if labeller := control.labeller:
        return replace(control, paths=labeller.paths, options_key=labeller.options_key)
    return control


def _leaving_out(question: Question, left_out: Collection[str]) -> Question:
    details = tuple(detail for detail in question.control.details if detail.name not in left_out)
    control = replace(question.control, details=details, linked=question.control.linked and RELATION not in left_out)
    return replace(question, control=control, beside=question.beside.union(left_out))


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
    return attributes.get("valuetype", "").lower() == "url" and _SHOWS[_tag(element)] in ("text", "html", "table")


def _tag(element: Element) -> str:
    return element.tag.lower()


def _attributes(element: Element) -> dict[str, str]:
    return {name.lower(): value for name, value in element.attrib.items()}
