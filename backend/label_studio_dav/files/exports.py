"""The votes in Label Studio's JSON exports: one, or several merged on a key."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args, get_type_hints

from label_studio_dav.answers.kind import Answer, field_value
from label_studio_dav.errors import InputError
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.reading import Export
from label_studio_dav.files.table import listed
from label_studio_dav.plurals import count
from label_studio_dav.studio.config import Question
from label_studio_dav.studio.results import unclaimed
from label_studio_dav.studio.rules import Rules
from label_studio_dav.studio.tasks import Task, parse_task
from label_studio_dav.studio.votes import Ballots, Vote

_UPLOAD_PREFIX = re.compile(r"^(?:\S*/)?upload/\d+/[0-9a-f]{8}-")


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
    stems = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    return stems if len(set(stems)) == len(stems) else [path.as_posix() for path in paths]


def merge_exports(exports: Sequence[Export], question: Question, options: ReadOptions) -> Merged:
    """One vote a person and task, across all the exports."""
    if options.ground_truth not in (choices := get_args(get_type_hints(Rules)["ground_truth"])):
        raise InputError(f"--ground-truth must be one of {', '.join(choices)}.")
    if len(exports) > 1 and options.key is None:
        raise InputError(
            "Task ids differ from project to project, so name the field that identifies a task with --key: "
            f"one of {listed(key for export in exports[:1] for task in export.tasks[:1] for key in task['data'])}, "
            "or 'id' for exports of one project."
        )
    merged = Merged()
    ballots = Ballots(question, Rules(options.ground_truth))  # type: ignore[arg-type]
    votes: list[list[Vote]] = [[] for _ in exports]
    flags = 0
    strays: Counter[str] = Counter()
    for number, key, raw in _latest_copies(exports, options.key):
        if merged.data.setdefault(key, raw["data"]) is raw["data"]:
            merged.ids[key] = raw.get("id")
        task = _parse(exports[number], key, raw)
        votes[number] += ballots.add(task)
        strays.update(unclaimed([item for each in task["annotations"] for item in each["result"]], question.beside))
        flags += sum(annotation["ground_truth"] and not annotation["imported"] for annotation in task["annotations"])
    merged.gold, merged.notes = ballots.gold, ballots.notes()
    merged.notes += [
        f"The results named {name!r} on {count(tasks, 'task')} belong to no control that is merged, and are left out."
        for name, tasks in strays.most_common(5)
    ]
    if flags and options.ground_truth == "ignore":
        merged.notes.append(
            f"{flags:,} annotations are marked as ground truth and count as plain votes. "
            "Pass --ground-truth marked to make them gold."
        )
    merged.votes = votes[0] if len(exports) == 1 else _across_files(exports, votes, merged.notes)
    if len(merged.data) < sum(len(export.tasks) for export in exports):  # tasks were joined, so people may repeat
        oldest_first = sorted(merged.votes, key=lambda vote: vote.at)
        merged.votes = list({(vote.task, vote.annotator): vote for vote in oldest_first}.values())
    return merged


def keyed_tasks(export: Export, key: str | None) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each task with its key: a field of its data, else its id, else its position."""
    in_data = key is not None and any(field_value(task["data"], key) is not None for task in export.tasks)
    if key not in (None, "id") and export.tasks and not in_data:
        fields = listed(export.tasks[0]["data"])
        raise InputError(f"{export.path.name}: the tasks have no field {key!r}. They have: {fields}.")
    numbered = not in_data and all(task.get("id") is None for task in export.tasks)
    for position, task in enumerate(export.tasks, 1):
        value = field_value(task["data"], key) if key and in_data else position if numbered else task.get("id")
        if value is None or not (name := str(value).strip()):
            raise InputError(f"{export.path.name}: task {task.get('id') or position} has no {key or 'id'!r}.")
        # Label Studio gives each upload of a file a random prefix.
        yield _UPLOAD_PREFIX.sub("", name) if in_data else name, task


def _latest_copies(exports: Sequence[Export], key: str | None) -> list[tuple[int, str, dict[str, Any]]]:
    """Each task with its export's number and its key. Of a task that was exported twice, the later state."""
    copies: dict[Any, tuple[int, str, dict[str, Any]]] = {}
    by_id: dict[str, Any] = {}
    for number, export in enumerate(exports):
        by_key: dict[str, Any] = {}
        for position, (name, raw) in enumerate(keyed_tasks(export, key)):
            if by_key.setdefault(name, raw["data"]) != raw["data"]:
                raise InputError(
                    f"{export.path.name}: two different tasks have the {key or 'id'} {name[:60]!r}. "
                    "Name a field that identifies a task with --key."
                )
            identity = (name, str(raw.get("id")), str(raw["created_at"])) if raw.get("created_at") else None
            if key == "id" and "id" not in raw["data"] and by_id.setdefault(name, raw["data"]) != raw["data"]:
                raise InputError(
                    f"{export.path.name}: task {name} has other data than in an earlier export, so their ids do not "
                    f"match. Name a field that identifies a task with --key: one of {listed(raw['data'])}."
                )
            earlier = copies.get(identity)
            if earlier is None or str(earlier[2].get("updated_at")) <= str(raw.get("updated_at")):
                copies[identity or (number, position)] = (number, name, raw)
    return list(copies.values())


def _parse(export: Export, key: str, raw: dict[str, Any]) -> Task:
    try:
        task = parse_task({**raw, "id": key})
        if all(isinstance(annotation["at"], str) for annotation in task["annotations"]):
            return task
    except (TypeError, AttributeError):
        pass
    raise InputError(f"{export.path.name}: the annotations of task {key[:60]} are not as Label Studio exports them.")


def _across_files(exports: Sequence[Export], votes: list[list[Vote]], notes: list[str]) -> list[Vote]:
    """Everyone is user 1 of their own Label Studio, so where a number votes twice, the files tell people apart."""
    voted = Counter(pair for found in votes for pair in {(vote.task, vote.annotator) for vote in found})
    if not any(times > 1 and "@" not in annotator for (_, annotator), times in voted.items()):
        return [vote for found in votes for vote in found]
    notes.append("One user id voted on the same task in several exports, so each export's users count as other people.")
    renamed = []
    for name, found in zip(file_names([export.path for export in exports]), votes, strict=True):
        alone = len({vote.annotator for vote in found}) == 1
        renamed += [vote._replace(annotator=name if alone else f"{name}:{vote.annotator}") for vote in found]
    return renamed
