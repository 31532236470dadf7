"""Excluding annotators, naming experts and renaming labels."""

from collections.abc import Collection
from datetime import date
from typing import Any

from label_studio_dav.errors import InputError
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.rules import stored_rules
from label_studio_dav.studio.rules import name_chain


def exclude(context: Context, project: int, annotator: str, start: str = "", end: str = "") -> None:
    """Leave out a person's work, or that from `start` to `end`: inclusive ISO dates in UTC, each of them optional."""
    rules = _editable(context, project)
    rule = _exclusion(annotator, start, end)
    if start and end and str(rule["start"]) > str(rule["end"]):
        raise InputError(f"The period ends on {end}, before it starts on {start}.")
    if rule not in rules["exclusions"]:
        _save(context, project, rules | {"exclusions": [*rules["exclusions"], rule]})


def include(context: Context, project: int, annotator: str, start: str = "", end: str = "") -> None:
    """Take back what `exclude` did with the same arguments."""
    rules = _editable(context, project)
    rule = _exclusion(annotator, start, end)
    _save(context, project, rules | {"exclusions": [other for other in rules["exclusions"] if other != rule]})


def set_experts(context: Context, project: int, users: Collection[str]) -> None:
    """Name the Label Studio users, by id, whose annotations and corrections are decisions. Earlier ones count too."""
    rules = _editable(context, project)
    known = context.connected(project)[1].project.users
    if strange := sorted(set(users) - set(known) - set(rules["experts"])):
        raise InputError(f"Label Studio has no user with the id {strange[0][:40]!r}.")
    _save(context, project, rules | {"experts": sorted(set(users))})


def rename(context: Context, project: int, control: str, old: str, new: str | None) -> None:
    """Count a control's `old` label as `new`, along with whatever counts as `old`. None takes that back."""
    rules = _editable(context, project)
    names = {before: after for before, after in rules["renames"].get(control, {}).items() if before != old}
    if new is not None:
        offered = {q.name: q.control.labels for q in context.connected(project)[1].config.questions}
        if new not in offered.get(control, ()):
            raise InputError(f"The control {control!r} has no label {new!r}.")
        if not old or old == new:
            raise InputError("Name the old label, which must differ from the new one.")
        if old in name_chain(names, new):  # it turns an earlier mapping round
            del names[new]
        names[old] = new
    renames = {name: mapping for name, mapping in {**rules["renames"], control: names}.items() if mapping}
    _save(context, project, rules | {"renames": renames})


def _editable(context: Context, project: int) -> dict[str, Any]:
    return stored_rules(*context.connected(project))


def _save(context: Context, project: int, rules: dict[str, Any]) -> None:
    context.store.project(project).put(rules=rules)
    context.store.request([(project, "rules")])


def _exclusion(annotator: str, start: str, end: str) -> dict[str, str | None]:
    return {"annotator": annotator, "start": _day(start), "end": _day(end)}


def _day(text: str) -> str | None:
    try:
        return date.fromisoformat(text).isoformat() if text else None
    except ValueError:
        raise InputError(f"{text[:40]!r} is not a date such as 2026-03-31.") from None
