"""`aggregate --llm`: put the tasks in the files to the LLM."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from label_studio_dav.answers.cells import structure
from label_studio_dav.errors import InputError
from label_studio_dav.files import Inputs, ReadOptions, task_data
from label_studio_dav.files.media import FileFetcher
from label_studio_dav.files.reading import read_text
from label_studio_dav.models.tables import TableRequest


def add_llm(
    inputs: Inputs,
    options: ReadOptions,
    instructions: Path | None,
    progress: Callable[[str], None],
    *,
    say: Callable[[str], None] | None,
    send: bool,
) -> None:
    """`say` the estimate, and add the LLM's answers to `inputs.models`."""
    with FileFetcher(inputs.folder, inputs.studio_ids) as fetch:
        request = _request(inputs, options, instructions, fetch)
        if say:
            say(request.estimate())
        if not send:
            return
        table, notes = request.run(progress)
    if table.empty:
        raise InputError(" ".join([*notes, "The LLM answered no task. To merge without it, leave out --llm."]))
    inputs.models = table if inputs.models is None else pd.concat([inputs.models, table], ignore_index=True)
    inputs.notes += notes


def _request(inputs: Inputs, options: ReadOptions, instructions: Path | None, fetch: FileFetcher) -> TableRequest:
    """It sends the fields that the config shows, or else those that are content."""
    if inputs.data is None or not inputs.fields:
        raise InputError("--llm needs the tasks' content. Give it with --tasks, --fields or --config.")
    config = read_text(options.config) if options.config and options.fields is None else None
    return TableRequest.of(
        inputs.data if config else task_data.select_fields(inputs.data, inputs.fields).set_index("task"),
        read_text(instructions) if instructions else "",
        kind=inputs.kind.name,
        classes=inputs.classes or _options(inputs),
        config=config,
        control=inputs.question.name if inputs.question else None,
        fetch=fetch,
    )


def _options(inputs: Inputs) -> list[Any]:
    """Without a config, an answer that has options may take those that people used."""
    if not inputs.kind.uses_content or inputs.votes["label"].dtype.kind == "f":
        return []
    cells = [cell for frame in (inputs.votes, inputs.gold) if frame is not None for cell in frame["label"].dropna()]
    labels = [label for cell in map(structure, cells) for label in (cell if isinstance(cell, list) else [cell])]
    return sorted({tuple(label) if isinstance(label, list) else label for label in labels}, key=str)
