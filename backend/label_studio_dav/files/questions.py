"""Which question an export answers, given that it does not hold the labelling config."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from label_studio_dav.answers.kind import Item
from label_studio_dav.errors import InputError
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.reading import Export
from label_studio_dav.files.table import listed
from label_studio_dav.studio.config import Config, Question, parse_config

_REGION_KEYS = {"start", "x", "points", "rle"}


def infer_config(exports: Sequence[Export], kind: str | None) -> Config:
    """As much of the labelling config as the annotations reveal.

    A field counts as shown if a control points at a tag of its name, or if the tasks have no other.
    """
    items: dict[str, list[Item]] = {}
    for item in _items(exports):
        items.setdefault(item["from_name"], []).append(item)
    keys = list(dict.fromkeys(key for export in exports for task in export.tasks for key in task["data"]))
    targets = {str(found[0].get("to_name")): found[0] for found in items.values()}
    view = Element("View")
    for name, item in targets.items():
        if name not in items:
            shown = {"value": f"${name if name in keys else keys[0]}"} if name in keys or len(keys) == 1 else {}
            SubElement(view, "Image" if "original_width" in item else "Text", shown, name=name)
    view.extend(_control(name, found, several=kind == "multi") for name, found in items.items())
    try:
        config = parse_config(tostring(view, encoding="unicode"))
    except InputError:
        raise InputError("The controls cannot be told from the annotations. Pass the config with --config.") from None
    # An empty type leaves it to the values: results of a classification do not say what kind of tag showed them.
    fields = [key for key in keys if key in targets or len(keys) == 1]
    return replace(config, fields={key: "image" if config.fields.get(key) == "image" else "" for key in fields})


def choose_question(config: Config, options: ReadOptions) -> Question:
    """The question that `--control` and `--kind` leave."""
    unsupported = [control.name for control in config.unsupported]
    advice = "" if options.config else " without the labelling config: pass it with --config"
    if options.control in unsupported:
        raise InputError(f"Answers to the control {options.control!r} cannot be merged{advice}.")
    fitting = [
        question
        for question in config.questions
        if options.control in (None, question.name) and options.kind in (None, question.kind.name)
    ]
    if len(fitting) == 1:
        return fitting[0]
    choices = ", ".join(f"{question.name!r} ({question.kind.name})" for question in fitting or config.questions)
    if fitting:
        raise InputError(f"There are several controls: {choices}. Choose one with --control.")
    if choices:
        raise InputError(f"No control fits --control and --kind. There are: {choices}.")
    if unsupported:
        raise InputError(f"Answers to {listed(unsupported)} cannot be merged{advice}.")
    raise InputError("The labelling config has no control." if options.config else "There are no annotations.")


def _items(exports: Sequence[Export]) -> Iterator[Item]:
    for export in exports:
        for task in export.tasks:
            for annotation in _objects(task.get("annotations")):
                for item in _objects(annotation.get("result")):
                    if isinstance(item.get("from_name"), str) and isinstance(item.get("value"), dict):
                        yield item


def _objects(value: Any) -> list[dict[str, Any]]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def _control(name: str, items: list[Item], *, several: bool) -> Element:
    first = items[0]
    control = Element(str(first.get("type")), name=name, toName=str(first.get("to_name")))
    chosen = [options for item in items if isinstance(options := item["value"].get(control.tag), list)]
    if (several and control.tag == "choices") or any(len(options) > 1 for options in chosen):
        control.set("choice", "multiple")
    if any(isinstance(option, list) for options in chosen for option in options):
        control.set("allowNested", "true")
    if control.tag in ("choices", "taxonomy", "rating", "number", "textarea") and _REGION_KEYS & first["value"].keys():
        control.set("perRegion", "true")
    if "item_index" in first:
        control.set("perItem", "true")
    paths = {tuple(map(str, option)) if isinstance(option, list) else (str(option),) for c in chosen for option in c}
    nodes: dict[tuple[str, ...], Element] = {(): control}
    for path in sorted({leaf[:depth] for leaf in paths for depth in range(1, min(len(leaf), 50) + 1)}):
        nodes[path] = SubElement(nodes[path[:-1]], "Choice", value=path[-1])
    return control
