"""What a set of files holds, once it is read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from label_studio_dav.answers.kind import Kind
from label_studio_dav.features import Cache, Content, read_content
from label_studio_dav.files import task_data
from label_studio_dav.files.media import FileFetcher
from label_studio_dav.studio.config import Question


@dataclass
class Inputs:
    """What the files hold. Tasks, annotators and labels have the same type and spelling in every table.

    Attributes:
        votes, gold, domain_votes, models, classes: As `aggregate` takes them.
        data: Everything known about the tasks, indexed by task. It may hold hidden answers.
        fields: The columns of `data` that are content, each with its type where the labelling config fixes one.
        question: The control, where there is an export or a labelling config.
        paths: Every file that was read.
        folder: Where relative paths to images and recordings start.
        studio_ids: The tasks' ids in Label Studio, by their keys as text.
        by_row: Whether the tasks are numbered by their rows, so that only their data says which is which.
        notes: What a person should know about how the files were read, in sentences.
    """

    kind: Kind
    votes: pd.DataFrame
    paths: list[Path]
    folder: Path
    gold: pd.DataFrame | None = None
    domain_votes: pd.DataFrame | None = None
    models: pd.DataFrame | None = None
    classes: tuple[Any, ...] | None = None
    data: pd.DataFrame | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    question: Question | None = None
    studio_ids: dict[str, Any] = field(default_factory=dict)
    by_row: bool = False
    notes: list[str] = field(default_factory=list)

    def content(self, progress: Callable[[str], None] | None = None, cache: Cache | None = None) -> Content | None:
        """The `tasks` argument of `aggregate`. This is the slow part: it embeds text and fetches files."""
        if self.data is None:
            return None
        tasks = task_data.select_fields(self.data, self.fields if self.kind.uses_content else {})
        types = {name: declared for name, declared in self.fields.items() if declared and name in tasks}
        with FileFetcher(self.folder, self.studio_ids) as fetch:
            return read_content(tasks, types=types, fetch=fetch, cache=cache, progress=progress)
