"""Which controls and labels each annotator's editor had.

Label Studio keeps no earlier labelling configs, and an editor goes on with the one that it loaded for as long as it
stays open. So we note when each control and label arrived, and when each editor was opened. What arrived later was
not offered, and leaving it blank says nothing.

Times are ISO text in UTC, on Label Studio's clock.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta

from pydantic import BaseModel

from label_studio_dav.answers.kind import Control, Item
from label_studio_dav.studio.config import Config
from label_studio_dav.studio.results import labels_in
from label_studio_dav.studio.tasks import Annotation

BREAK = timedelta(minutes=2)
"""The stream loads a task as the last one is submitted, so a longer gap between them means a new editor."""
SURPRISE = 7
"""A label arrived late if its rate of use would have had it used this often before it first was."""
WHOLE = ""
"""Stands for the control itself, among its labels."""

Arrivals = dict[str, dict[str, str]]
"""By control and label, when it joined the config. What has no entry was always there."""


class ConfigHistory(BaseModel):
    """What we have seen of a project's labelling config.

    Attributes:
        since: When we first saw it.
        added: What joined it after that.
        renamed: Controls' later names.
        removed: Controls that have left it.
        editors: By user, when their latest editor was opened, and when it last submitted.
    """

    since: str = ""
    added: Arrivals = {}
    renamed: dict[str, str] = {}
    removed: list[str] = []
    editors: dict[str, tuple[str, str]] = {}

    def record_edit(self, old: Config, new: Config, now: datetime) -> None:
        """Note what an edit changed. A control that takes the place of one just like it is that one, renamed."""
        moment = _text(now + timedelta(seconds=1))  # its clock tells whole seconds
        if not self.since:
            self.since = moment
            return
        gone = {name: control for name, control in old.controls.items() if name not in new.controls}
        for name, control in new.controls.items():
            before = old.controls.get(name)
            if before is None and (before := _predecessor(control, gone.values())):
                del gone[before.name]
                self.renamed = {first: name if last == before.name else last for first, last in self.renamed.items()}
                self.renamed[before.name] = name
                self.added[name] = self.added.pop(before.name, {})
            arrived = [WHOLE] if before is None else set(control.labels) - set(before.labels)
            self.added.setdefault(name, {}).update(dict.fromkeys(arrived, moment))
        self.added = {name: arrivals for name, arrivals in self.added.items() if arrivals}
        self.renamed = {first: last for first, last in self.renamed.items() if first not in new.controls}
        self.removed = sorted({*self.removed, *gone} - set(new.controls))

    def date_editors(self, annotations: Iterable[Annotation]) -> None:
        """Move `opened_at` of newly saved annotations back from their submission to the opening of their editor."""
        for annotation in sorted(annotations, key=lambda annotation: annotation["opened_at"]):
            editor = annotation.get("edited_by") or annotation["user"]
            if annotation["imported"] or not annotation["opened_at"]:
                continue
            submitted = datetime.fromisoformat(annotation["opened_at"])
            seconds = min(max(annotation["seconds"] or 0, 0), 1e8)
            started = submitted - timedelta(seconds=seconds)
            opened, last = self.editors.get(editor, ("", ""))
            is_latest = last <= _text(submitted)
            if not (is_latest and _text(started - BREAK) <= last):
                opened = _text(started)
            annotation["opened_at"] = no_earlier_than_used(opened, annotation["result"], self.added)
            if is_latest:
                self.editors[editor] = annotation["opened_at"], _text(submitted)


def no_earlier_than_used(opened_at: str, result: list[Item], arrivals: Mapping[str, Mapping[str, str]]) -> str:
    """An editor that has used a control or a label was opened after that arrived."""
    return max([opened_at, *(arrivals[name].get(label, "") for name, label in _uses(result) if name in arrivals)])


class Usage:
    """When each control and label was first used, and how often, over all of a project's annotations."""

    def __init__(self) -> None:
        self._times: list[str] = []
        self._first: dict[tuple[str, str], str] = {}
        self._counts: Counter[tuple[str, str]] = Counter()

    def add(self, annotation: Annotation, result: list[Item]) -> None:
        """Count an annotation, whose `result` has today's names. An import's time says nothing about its editor."""
        at = "" if annotation["imported"] else annotation["at"]
        self._times.append(at)
        for use in set(_uses(result)):
            self._counts[use] += 1
            self._first[use] = min(at, self._first.get(use, at))

    def arrivals(self, history: ConfigHistory, config: Config) -> Arrivals:
        """What we saw arrive, and what the annotations show to have arrived before we looked.

        That is a control that came into use after another, or a label whose late first use cannot be chance.
        """
        self._times.sort()
        earliest = min(self._first.values(), default=history.since)
        found: Arrivals = {}
        for name, control in config.controls.items():
            for label in (WHOLE, *control.labels):
                seen = history.added.get(name, {}).get(label)
                latest = seen or history.since
                arrived = min(self._first.get((name, label), latest), latest)
                if arrived and (seen or (arrived > earliest and (label == WHOLE or self._came_late(name, label)))):
                    found.setdefault(name, {})[label] = arrived
        return found

    def _came_late(self, name: str, label: str) -> bool:
        if (name, label) not in self._first:
            return False
        before = bisect_left(self._times, self._first[name, label])
        later_rate = (self._counts[name, label] - 1) / (len(self._times) - before)
        return before * later_rate >= SURPRISE


def _uses(result: list[Item]) -> Iterator[tuple[str, str]]:
    for item in result:
        name = str(item.get("from_name"))
        yield name, WHOLE
        for label in labels_in(item):
            yield name, label


def _predecessor(control: Control, gone: Iterable[Control]) -> Control | None:
    alike = [old for old in gone if old.tag == control.tag and set(old.labels) <= set(control.labels)]
    return alike[0] if len(alike) == 1 else None


def _text(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%S.%f}Z"
