"""Label Studio's JSON: an export, or the files of a target storage, each of which holds a task or an annotation."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from label_studio_dav.errors import InputError
from label_studio_dav.files.table import Export


def objects(value: Any) -> list[dict[str, Any]]:
    """The objects in what should be a list of them."""
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def read(path: Path, records: list[dict[str, Any]], *, alone: bool) -> Export | None:
    """The tasks in a file's records, if they are Label Studio's. A file may hold one record `alone`, in no list."""
    if all(isinstance(record.get("data"), dict) for record in records):
        return Export(path, records, piece=alone)
    if all("result" in record and _has_data(record.get("task")) for record in records):
        return Export(path, _gathered([{**record["task"], "annotations": [record]} for record in records]), piece=alone)
    if any("annotations" in record and "data" in record for record in records):
        number = next(n for n, record in enumerate(records, 1) if not _has_data(record))
        raise InputError(f"{path.name}: entry {number} has no `data`, which every task of Label Studio has.")
    return None


def joined(exports: Sequence[Export]) -> list[Export]:
    """The exports, with the pieces of each folder as one."""
    folders: dict[Path, list[Export]] = {}
    for export in exports:
        if export.piece:
            folders.setdefault(export.path.parent, []).append(export)
    whole = [export for export in exports if not export.piece]
    for folder, pieces in folders.items():
        tasks = [piece.tasks[0] for piece in pieces]
        by_annotation = all(_has_data(each.get("task")) for task in tasks for each in objects(task.get("annotations")))
        # Two files that each hold the same whole task are two people's exports.
        is_storage = len(tasks) > 1 and (by_annotation or len({str(task.get("id")) for task in tasks}) == len(tasks))
        whole += [Export(folder.resolve(), _gathered(tasks))] if is_storage else pieces
    return whole


def _has_data(task: Any) -> bool:
    return isinstance(task, dict) and isinstance(task.get("data"), dict)


def _gathered(copies: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each task once, in its latest state, with the annotations of all its copies."""
    tasks: dict[str, dict[str, Any]] = {}
    for copy in sorted(copies, key=lambda task: str(task.get("updated_at"))):
        earlier = tasks.get(name := str(copy.get("id")), {}).get("annotations", [])
        tasks[name] = {**copy, "annotations": [*earlier, *objects(copy.get("annotations"))]}
    return list(tasks.values())
