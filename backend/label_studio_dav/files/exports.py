"""The votes in Label Studio's JSON exports: one, or several merged on a key."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args, get_type_hints

from label_studio_dav.answers.kind import Answer, field_value
from label_studio_dav.errors import InputError
from label_studio_dav.files.cells import KEY_JOINER
from label_studio_dav.files.formats.label_studio import objects
from label_studio_dav.files.formats.label_studio_flat import dated
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.repeats import check_repeats, nth_person
from label_studio_dav.files.table import Export, listed
from label_studio_dav.plurals import count
from label_studio_dav.studio.config import Question
from label_studio_dav.studio.results import unclaimed
from label_studio_dav.studio.rules import Rules
from label_studio_dav.studio.tasks import Task, parse_task
from label_studio_dav.studio.votes import Ballots, Vote

_UPLOAD_PREFIX = re.compile(r"^(?:\S*/)?upload/\d+/[0-9a-f]{8}-")
"""Label Studio gives each upload of a file a random prefix."""
_Keyed = tuple[int, str, dict[str, Any]]
"""A task, after its export's number and its key."""


@dataclass
class Merged:
    """What some exports hold for one question, with tasks keyed by text.

    Attributes:
        data: Each task's data, also for tasks with no vote.
        ids: Each task's id in Label Studio.
    """

    votes: list[Vote] = field(default_factory=list)
    gold: dict[str, Answer] = field(default_factory=dict)
    data: dict[str, dict[str, Any]] = field(default_factory=dict)
    ids: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def file_names(paths: Sequence[Path]) -> list[str]:
    """A short name for each file that no other has."""
    stems = [Path(path.name.removesuffix(".gz")).stem or str(path) for path in paths]
    return stems if len(set(stems)) == len(set(paths)) else [path.as_posix() for path in paths]


def merge_exports(exports: Sequence[Export], question: Question, options: ReadOptions) -> Merged:
    """One vote a person and task, across all the exports."""
    if options.ground_truth not in (choices := get_args(get_type_hints(Rules)["ground_truth"])):
        raise InputError(f"--ground-truth must be one of {', '.join(choices)}.")
    merged = Merged()
    ballots = Ballots(question, Rules(options.ground_truth, repeated=question.repeated))  # type: ignore[arg-type]
    votes: list[list[Vote]] = [[] for _ in exports]
    flags = 0
    strays: Counter[str] = Counter()
    repeated: list[bool] = []
    keyed = _keyed(exports, options)
    copy_notes: list[str] = []
    for number, key, raw in keyed if options.repeats == "separate" else _latest_copies(exports, keyed, copy_notes):
        if merged.data.setdefault(key, raw["data"]) is raw["data"]:
            merged.ids[key] = raw.get("id")
        task = _parse(exports[number], key, raw)
        repeated += _repeats(task, separate=options.repeats == "separate")
        votes[number] += ballots.add(task)
        results = (ballots.rules.today(each["result"]) for each in task["annotations"])
        strays.update({name for result in results for name in unclaimed(result, question.beside)})
        flags += sum(annotation["ground_truth"] and not annotation["imported"] for annotation in task["annotations"])
    if options.config and ballots.unknown_labels.total() > len(ballots.votes):
        raise InputError(
            f"Most annotations use labels that {options.config.name} does not have, such as "
            f"{listed(ballots.unknown_labels, 5)}. Add them to it, or leave out --config."
        )
    merged.gold = ballots.gold
    merged.notes = [*dict.fromkeys(note for export in exports for note in export.notes), *ballots.notes(), *copy_notes]
    merged.notes += [
        f"The results named {name!r} on {count(tasks, 'task')} belong to no control that is merged, and are left out."
        for name, tasks in strays.most_common(5)
    ]
    if flags and options.ground_truth == "ignore":
        merged.notes.append(
            f"{flags:,} annotations are marked as ground truth and count as plain votes. "
            "Pass --ground-truth marked to make them gold."
        )
    merged.votes = votes[0] if len(exports) == 1 else _across_files(exports, votes, options, merged.notes)
    if len(merged.data) < len(keyed):  # tasks were joined, so people may repeat
        merged.votes = _one_each(merged.votes, repeated, separate=options.repeats == "separate")
    check_repeats(len(repeated), len(merged.votes) + len(repeated), any(repeated), options, merged.notes)
    return merged


def keyed_tasks(export: Export, options: ReadOptions) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each task with its key: fields of its data, else its id, else its position."""

    def is_field(name: str) -> bool:
        return any(field_value(task["data"], name) is not None for task in export.tasks)

    key = options.key
    fields = [key] if key and is_field(key) else options.key_parts if key != "id" else []
    if export.tasks and (absent := [name for name in fields if not is_field(name)]):
        present = listed(export.tasks[0]["data"])
        raise InputError(f"{export.path.name}: the tasks have no field {absent[0]!r}. They have: {present}.")
    numbered = all(task.get("id") is None for task in export.tasks)
    for position, task in enumerate(export.tasks, 1):
        values = [field_value(task["data"], name) for name in fields] or [position if numbered else task.get("id")]
        parts = ["" if value is None else _UPLOAD_PREFIX.sub("", str(value).strip()) for value in values]
        if not all(parts):
            raise InputError(f"{export.path.name}: task {task.get('id') or position} has no {key or 'id'!r}.")
        yield KEY_JOINER.join(parts), task


def _keyed(exports: Sequence[Export], options: ReadOptions) -> list[_Keyed]:
    """Every task, once it is clear that equal keys are equal tasks."""
    keyed = []
    by_id: dict[str, Any] = {}
    id_of: dict[str, tuple[int, str]] = {}
    for number, export in enumerate(exports):
        by_key: dict[str, Any] = {}
        for name, raw in keyed_tasks(export, options):
            data = raw["data"]
            if _differ(by_key.setdefault(name, data), data):
                raise InputError(
                    f"{export.path.name}: two different tasks have the {options.key or 'id'} {name[:60]!r}. "
                    f"Name the fields that identify a task with --key. They have: {listed(data)}."
                )
            if len(exports) > 1 and (options.key is None or (options.key == "id" and "id" not in data)):
                first, known_as = id_of.setdefault(_content(data), (number, name))
                moved = options.key is None and first != number and known_as != name and name not in by_id
                if moved or _differ(by_id.setdefault(name, data), data):
                    raise InputError(
                        f"{export.path.name}: the ids of its tasks do not match those of an earlier export. "
                        f"Name a field that identifies a task with --key: one of {listed(data)}."
                    )
            keyed.append((number, name, raw))
    return keyed


def _content(data: dict[str, Any]) -> str:
    """A task's data, in a form that is the same in every kind of export and for each upload of a file."""
    return json.dumps({name: _UPLOAD_PREFIX.sub("", str(value)) for name, value in data.items()}, sort_keys=True)


def _differ(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return first != second and _content(first) != _content(second)


def _latest_copies(exports: Sequence[Export], keyed: list[_Keyed], notes: list[str]) -> list[_Keyed]:
    """Of a task that was exported twice, the later state."""
    if len({export.flat for export in exports}) > 1:  # JSON comes last, to win a tie, as it holds the most
        keyed = sorted(
            ((number, name, dated(raw)) for number, name, raw in keyed), key=lambda task: not exports[task[0]].flat
        )
    copies: dict[Any, _Keyed] = {}
    changed = set()
    for position, (_, name, raw) in enumerate(keyed):
        identity = (name, str(raw.get("id")), str(raw["created_at"])) if raw.get("created_at") else position
        if (known := copies.setdefault(identity, keyed[position])[2]) is raw:
            continue
        earlier, later = sorted([known, raw], key=lambda task: str(task.get("updated_at")))
        if later is raw:
            copies[identity] = keyed[position]
        kept = _answers(later)
        if any(answer not in kept for answer in _answers(earlier)):
            if any(export.flat for export in exports) and earlier["updated_at"] == later["updated_at"]:
                return keyed  # one save cannot have two results, so these are no copies
            changed.add(name)
    if changed:
        notes.append(
            f"{count(len(keyed) - len(copies), 'task')} gave way to later copies in another export, and on "
            f"{len(changed):,} of them an answer differs. If each export is another person's work, "
            "pass --repeats separate to count both."
        )
    return list(copies.values())


def _answers(raw: dict[str, Any]) -> list[Any]:
    return [(str(each.get("completed_by")), _values(each)) for each in objects(raw.get("annotations"))]


def _values(annotation: Any) -> list[Any]:
    return [item.get("value") for item in objects(annotation.get("result"))]


def _repeats(task: Task, *, separate: bool) -> list[bool]:
    """For each annotation that its author followed with another, whether the two differ. `separate` renames them."""
    made = [each for each in task["annotations"] if not (each["skipped"] or each["imported"])]
    if len({each["user"] for each in made}) == len(made):
        return []
    differ = []
    earlier: dict[str, list[Any]] = {}
    for each in made:
        own = earlier.setdefault(each["user"], [])
        own.append(_values(each))
        if separate:
            each["user"] = nth_person(each["user"], len(own))
        elif len(own) > 1:
            differ.append(own[-1] != own[-2])
    return differ


def _one_each(votes: list[Vote], repeated: list[bool], *, separate: bool) -> list[Vote]:
    """One vote a person and task. Adds to `repeated`, as `_repeats` does."""
    latest: dict[tuple[str, str], Vote] = {}
    times: Counter[tuple[str, str]] = Counter()
    for vote in sorted(votes, key=lambda vote: vote.at):
        times[pair := (vote.task, vote.annotator)] += 1
        if separate:
            vote = vote._replace(annotator=nth_person(vote.annotator, times[pair]))
        elif pair in latest:
            repeated.append(latest[pair].answer != vote.answer)
        latest[vote.task, vote.annotator] = vote
    return list(latest.values())


def _parse(export: Export, key: str, raw: dict[str, Any]) -> Task:
    try:
        task = parse_task({**raw, "id": key})
        if all(isinstance(annotation["at"], str) for annotation in task["annotations"]):
            return task
    except TypeError, AttributeError:
        pass
    raise InputError(f"{export.path.name}: the annotations of task {key[:60]} are not as Label Studio exports them.")


def _across_files(
    exports: Sequence[Export], votes: list[list[Vote]], options: ReadOptions, notes: list[str]
) -> list[Vote]:
    """Everyone is user 1 of their own Label Studio, so where a number votes twice, the files tell people apart."""
    voted = Counter(pair for found in votes for pair in {(vote.task, vote.annotator) for vote in found})
    twice = {annotator for (_, annotator), times in voted.items() if times > 1}
    if options.repeats == "last" or not any(options.repeats or "@" not in annotator for annotator in twice):
        return [vote for found in votes for vote in found]
    notes.append("One user id voted on the same task in several exports, so each export's users count as other people.")
    renamed = []
    for name, found in zip(file_names([export.path for export in exports]), votes, strict=True):
        alone = len({vote.annotator for vote in found}) == 1
        renamed += [vote._replace(annotator=name if alone else f"{name}:{vote.annotator}") for vote in found]
    return renamed
