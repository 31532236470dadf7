"""Which question an export answers, given that it does not hold the labelling config."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from pandas.tseries.api import guess_datetime_format

from label_studio_dav.answers.kind import Control, Item, Kind
from label_studio_dav.answers.spans import Spans
from label_studio_dav.errors import InputError
from label_studio_dav.files.formats.label_studio import objects
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.table import Export
from label_studio_dav.studio.config import Config, Question, parse_config

_REGION_KEYS = {"start", "x", "points", "rle", "sequence", "ranges"}
_SAMPLE = 1000


def infer_config(exports: Sequence[Export], kind: str | None) -> Config:
    """As much of the labelling config as the annotations reveal.

    A field counts as shown if a control points at a tag of its name, or if the tasks have no other.
    """
    items: dict[str, list[Item]] = {}
    targets: dict[str, list[tuple[Item, dict[str, Any]]]] = {}
    for item, data in _items(exports):
        items.setdefault(item["from_name"], []).append(item)
        if len(about := targets.setdefault(str(item.get("to_name")), [])) < _SAMPLE or "item_index" in item:
            about.append((item, data))
    keys = list(dict.fromkeys(key for export in exports for task in export.tasks for key in task["data"]))
    view = Element("View")
    view.extend(_object(name, about, keys) for name, about in targets.items() if name not in items)
    view.extend(_control(name, found, kind) for name, found in items.items())
    for name, found in items.items():
        if found[0].get("type") == "videorectangle":  # its items hold the labels of a control that they do not name
            view.append(_control(f"{name} labels", [item | {"type": "labels"} for item in found], None))
    try:
        config = parse_config(tostring(view, encoding="unicode"))
    except InputError:
        raise InputError("The controls cannot be told from the annotations. Pass the config with --config.") from None
    # An empty type leaves it to the values: results of a classification do not say what kind of tag showed them.
    fields = [key for key in keys if key in targets or len(keys) == 1]
    media = {key: shown for key, shown in config.fields.items() if shown in ("image", "audio", "series")}
    return replace(config, fields={key: media.get(key, "") for key in fields})


def choose_question(config: Config, options: ReadOptions) -> Question:
    """The question that `--control` and `--kind` leave."""
    unsupported = {control.name: control for control in config.unsupported}
    if options.control in unsupported:
        raise InputError(why_not_merged(unsupported[options.control], options))
    fitting = [
        question
        for question in config.questions
        if options.control in (None, question.name) and _is_of(question.kind, options.kind)
    ]
    if len(fitting) == 1:
        return fitting[0]
    choices = ", ".join(f"{question.name!r} ({question.kind.name})" for question in fitting or config.questions)
    if fitting:
        raise InputError(f"There are several controls: {choices}. Choose one with --control.")
    if choices:
        raise InputError(f"No control fits --control and --kind. There are: {choices}.")
    if unsupported:
        raise InputError(" ".join(why_not_merged(control, options) for control in config.unsupported[:5]))
    raise InputError("The labelling config has no control." if options.config else "There are no annotations.")


def _is_of(kind: Kind, name: str | None) -> bool:
    """Whether a kind is the named one or a form of it, as stretches of audio are `spans`."""
    return name in (None, kind.name) or (name == "spans" and isinstance(kind, Spans))


def why_not_merged(control: Control, options: ReadOptions) -> str:
    """A sentence on a control that no kind of answer handles."""
    if "{{" in control.name and not control.index_flag:
        cause = ", since it is inside nested <Repeater> tags, or repeats a list of images"
    elif control.conditions and not control.whole_task and not control.flag("perregion"):
        cause = ", since it is shown or hidden item by item"
    elif control.flag("perregion"):
        cause = " alone, since they are about regions (perRegion)"
    elif control.tag == "pairwise" and not options.config:
        cause = " without the labelling config: pass it with --config"
    else:
        cause = f", since it is a <{control.tag}> on a <{control.target.get('tag', 'view')}>"
    return f"Answers to {control.name!r} cannot be merged{cause}."


def _items(exports: Sequence[Export]) -> Iterator[tuple[Item, dict[str, Any]]]:
    for export in exports:
        for task in export.tasks:
            for annotation in objects(task.get("annotations")):
                for item in objects(annotation.get("result")):
                    if isinstance(item.get("from_name"), str) and isinstance(item.get("value"), dict):
                        yield item, task["data"]


def _object(name: str, about: list[tuple[Item, dict[str, Any]]], keys: list[str]) -> Element:
    """The tag that showed the data, from the items that point at it, each with its task's data."""
    seen = {key for item, _ in about for key in (*item, *item["value"])}
    key = name if name in keys else keys[0] if len(keys) == 1 else None
    held = about[0][1].get(key or "")
    shown = f"${key}" if key else ""
    if "item_index" in seen or ("original_width" in seen and isinstance(held, list)):
        return Element("Image", name=name, valueList=shown)
    if seen & {"sequence", "ranges"}:
        return Element("Video", name=name, value=shown)
    if seen & {"original_width", "x", "points", "rle"}:
        return Element("Image", name=name, value=shown)
    if seen & {"instant", "timeserieslabels"}:
        time = about[0][0]["value"].get("start")
        pattern = guess_datetime_format(time) if isinstance(time, str) else None
        return Element("TimeSeries", name=name, value=shown, timeFormat=pattern or "")
    if "startOffset" in seen and str(about[0][0]["value"].get("start")).isdecimal():
        return Element("Paragraphs", name=name, value=shown)
    if "startOffset" in seen:
        return Element("HyperText", name=name, value=shown)
    in_seconds = any(isinstance(start := item["value"].get("start"), float) and start % 1 for item, _ in about)
    if in_seconds or seen & {"original_length", "channel"}:
        return Element("Audio", name=name, value=shown)
    if "start" not in seen:
        return Element("Text", name=name, value=shown)
    # A span's text is cut from the field that is seen to hold it. With no such field, none is written.
    spans = [(item["value"], data) for item, data in about if isinstance(item["value"].get("text"), str)]
    for field in dict.fromkeys(filter(None, [key, *keys])):
        if any(isinstance(text := data.get(field), str) and span["text"] in text for span, data in spans):
            return Element("Text", name=name, value=f"${field}")
    return Element("Text", name=name, valueType="url")


def _control(name: str, items: list[Item], kind: str | None) -> Element:
    first = items[0]
    control = Element(str(first.get("type")), name=name, toName=str(first.get("to_name")))
    chosen = [options for item in items if isinstance(options := item["value"].get(control.tag), list)]
    if (kind == "multi" and control.tag == "choices") or any(len(options) > 1 for options in chosen):
        control.set("choice", "multiple")
    if any(isinstance(option, list) for options in chosen for option in options):
        control.set("allowNested", "true")
    if control.tag in ("choices", "taxonomy", "rating", "number", "textarea") and _REGION_KEYS & first["value"].keys():
        control.set("perRegion", "true")
    if kind == "option" and control.tag == "choices":
        control.set("value", "$options")
    if stars := [star for item in items if type(star := item["value"].get("rating")) is int and star > 0]:
        control.set("maxRating", str(max(stars)))
    if "item_index" in first:
        control.set("perItem", "true")
    paths = {tuple(map(str, option)) if isinstance(option, list) else (str(option),) for c in chosen for option in c}
    nodes: dict[tuple[str, ...], Element] = {(): control}
    for path in sorted({leaf[:depth] for leaf in paths for depth in range(1, min(len(leaf), 50) + 1)}):
        nodes[path] = SubElement(nodes[path[:-1]], "Choice", value=path[-1])
    return control
