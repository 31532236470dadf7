"""Notice an import whose annotations and predictions Label Studio has dropped. See `studio.server_settings`.

That can be seen only for an uploaded JSON file, which Label Studio keeps.
"""

import json
from contextlib import closing
from typing import Any

from label_studio_dav.errors import InputError
from label_studio_dav.pipeline.context import Run
from label_studio_dav.pipeline.state import digest
from label_studio_dav.studio.media import MediaFetcher
from label_studio_dav.studio.tasks import Task

REMEMBERED = 1000
"""The warning stays while any of this many of the tasks is still there and bare."""


def is_bare(task: Task) -> bool:
    """Whether the task has neither annotations nor predictions."""
    return not (task["annotations"] or task["predictions"])


def dropped(run: Run, after: int) -> list[int]:
    """The tasks beyond this id that are bare although their file gave them annotations or predictions."""
    pages = run.stored.tasks.pages(after=after)
    bare = {task["id"]: digest(task["data"]) for page in pages for task in page if is_bare(task)}
    if not bare:
        return []
    # An import loses all or nothing, so a sample of its tasks is enough to find a file that shows it.
    names = run.studio.upload_names(run.id, list(bare)[:: len(bare) // 100 + 1])
    annotated = {data for name in names if name.lower().endswith(".json") for data in _annotated_data(run, name)}
    return [task for task, data in bare.items() if data in annotated]


def _annotated_data(run: Run, name: str) -> set[str]:
    """Digests of the task data that the file never gives bare."""
    try:
        with closing(MediaFetcher(run.studio)) as fetch:
            content: Any = json.loads(fetch(None, f"/data/upload/{run.id}/{name}"))
    except InputError, ValueError:  # too large, or since deleted
        return set()
    found: dict[bool, set[str]] = {True: set(), False: set()}
    for row in content if isinstance(content, list) else [content]:
        if isinstance(row, dict) and "data" in row:
            found[bool(row.get("annotations") or row.get("predictions"))].add(digest(row["data"]))
    return found[True] - found[False]
