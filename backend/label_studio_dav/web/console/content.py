"""A task's content as pages show it: only the fields that annotators see, and markup as its visible text."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from flask import url_for

from label_studio_dav.answers.kind import field_value
from label_studio_dav.features.markup import visible_text
from label_studio_dav.features.media import MAX_FILES_A_TASK
from label_studio_dav.pipeline.state import digest
from label_studio_dav.studio.config import Config
from label_studio_dav.studio.tasks import Task
from label_studio_dav.web.console.pages import Project

MAX_CHARACTERS = 50_000
MAX_ROWS = 200
_GLIMPSE = 110
_MEDIA = ("image", "audio")


class File(NamedTuple):
    """An `image` or an `audio` recording that a task names under `key`."""

    key: str
    medium: str
    reference: str


class Part(NamedTuple):
    """One field: a `text`, `rows` of a name and a value, or the `address` of a file of some `medium`."""

    key: str
    text: str = ""
    rows: Sequence[tuple[str, str]] = ()
    medium: str = ""
    address: str = ""


def media_files(config: Config, data: Mapping[str, Any]) -> list[File]:
    """The files that the task shows."""
    found = []
    for key, medium in config.fields.items():
        value = field_value(data, key) if medium in _MEDIA else None
        listed = value[:MAX_FILES_A_TASK] if isinstance(value, list) else [value]
        found += [File(key, medium, each.strip()) for each in listed if isinstance(each, str) and each.strip()]
    return found


def parts(config: Config, task: Task, limit: int = MAX_CHARACTERS) -> Iterator[Part]:
    """The task's fields in the config's order, each cut to about `limit` characters."""
    files = list(enumerate(media_files(config, task["data"])))
    for key, medium in config.fields.items():
        value = field_value(task["data"], key)
        if medium in _MEDIA:
            for position, file in files:
                if file.key == key:  # the digest keeps a browser from showing a file that has been replaced
                    address = url_for("console.media.file", task=task["id"], position=position, v=digest(file))
                    yield Part(key, medium=medium, address=address)
        elif isinstance(value, dict | list):
            named = list(value.items() if isinstance(value, dict) else enumerate(value, 1))
            rows = [(_cut(str(name), 80), _cut(_words(cell), limit // 10)) for name, cell in named[:MAX_ROWS]]
            yield Part(key, rows=rows + [("…", f"{len(named) - MAX_ROWS:,} more")] * (len(named) > MAX_ROWS))
        elif value is not None:
            yield Part(key, _cut(visible_text(str(value)[: 4 * limit]) if medium == "html" else str(value), limit))


def glimpses(project: Project, tasks: list[int]) -> dict[int, Part]:
    """For lists of tasks: each one's first picture, or else its first few words."""
    found = {}
    for number, task in project.stored.tasks.get(tasks).items():
        shown = list(parts(project.state.config, task, 5 * _GLIMPSE))
        words = " · ".join(filter(None, (p.text or ", ".join(map(" ".join, p.rows[:12])) for p in shown)))
        found[number] = next((part for part in shown if part.medium == "image"), Part("", _cut(words, _GLIMPSE)))
    return found


def _words(cell: Any) -> str:
    if isinstance(cell, dict):
        return "\n".join(f"{name}: {_words(value)}" for name, value in cell.items())
    return cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + "…"
