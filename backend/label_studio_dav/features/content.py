"""From a frame of tasks to the blocks that the domain voters learn from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd

from label_studio_dav.consensus.core.features import Block, Features
from label_studio_dav.errors import InputError
from label_studio_dav.features.cache import Cache
from label_studio_dav.features.columns import Column, ContentType, split_column
from label_studio_dav.features.media import Encoder, Fetch, describe_files
from label_studio_dav.features.series import series_encoder
from label_studio_dav.features.table import table_block
from label_studio_dav.features.vectors import stack_vectors, vector_block


@dataclass(frozen=True)
class Content:
    """The tasks' content, ready to learn from.

    Attributes:
        index: The tasks, in the order of the rows of `features`.
        features: The blocks, of which there may be none.
        notes: What a person should know about the content, in sentences.
        unreadable: Why a file or vector could not be used, for each task that has no domain vote because of it.
    """

    index: pd.Index
    features: Features
    notes: tuple[str, ...]
    unreadable: dict[Any, str]


def read_content(
    tasks: pd.DataFrame,
    *,
    types: Mapping[str, ContentType] | None = None,
    fetch: Fetch | None = None,
    cache: Cache | None = None,
    progress: Callable[[str], None] | None = None,
) -> Content:
    """Describe every column of `tasks` but `task`.

    Args:
        tasks: One row a task.
        types: What columns hold. The others are inferred from their values.
        fetch: Returns the bytes of an image or a recording, given the task and the value that names the file,
            or raises `DavError` or `OSError`. Called from several threads. Without it, values are local paths.
        cache: Where embeddings and descriptors are kept between calls. By default, in this process. Given
            both `cache` and `fetch`, an address that was read once is not fetched again.
        progress: Called with a short sentence as slow work goes on.
    """
    types = types or {}
    index = _task_index(tasks, types)
    report = progress or (lambda _: None)
    columns = [
        column
        for name, values in tasks.reset_index(drop=True).items()
        if name != "task"
        for column in split_column(str(name), values, types.get(name))
    ]
    blocks: list[Block | None] = [table_block([column.values for column in columns if column.type == "table"])]
    notes = [
        f"{c.name!r} looks like an identifier and is not used as content." for c in columns if c.type == "identifier"
    ]
    has_content = np.zeros(len(index), bool)
    for column in columns:
        if column.type in ("table", "text") and not has_content.all():
            has_content |= _is_present(column.values)

    if texts := {column.name: column.values.tolist() for column in columns if column.type == "text"}:
        from label_studio_dav.features.text import text_blocks

        report(f"Reading the text of {len(index):,} tasks")
        found, remarks = text_blocks(texts, cache)
        blocks += found
        notes += remarks

    failures: dict[int, str] = {}
    lost: dict[int, str] = {}
    for column in columns:
        if column.type not in ("image", "audio", "series", "vector"):
            continue
        block, present, failed = _describe(column, index, fetch, cache, report, notes)
        blocks.append(block)
        has_content |= present
        if failed:
            notes.append(_failure_note(column.name, index, failed, everything=not present.any()))
            # A column that gave nothing at all is left out, so that the other columns still count.
            (failures if present.any() else lost).update({r: f"{column.name}: {why}" for r, why in failed.items()})

    used = tuple(block for block in blocks if block is not None)
    readable = has_content & bool(used)
    readable[list(failures)] = False
    unreadable = {index[row]: why for row, why in (lost | failures).items() if not readable[row]}
    return Content(index, Features(used, readable), tuple(notes), unreadable)


def _describe(
    column: Column,
    index: pd.Index,
    fetch: Fetch | None,
    cache: Cache | None,
    report: Callable[[str], None],
    notes: list[str],
) -> tuple[Block | None, np.ndarray, dict[int, str]]:
    """The block for a column of vectors or files, which rows are in it, and why others failed. Adds to `notes`."""
    if column.type == "vector":
        matrix, failed = stack_vectors(column.values)
        to_block: Callable[[str, np.ndarray], Block | None] = vector_block
    else:
        encoder = _encoder(column.type)
        notes += [note for note in encoder.notes if note not in notes]
        matrix, failed = describe_files(column, index, encoder, fetch, cache, report)
        to_block = encoder.to_block
    present = np.isfinite(matrix).all(axis=1)
    return to_block(column.name, matrix) if present.any() else None, present, failed


def _encoder(kind: str) -> Encoder:
    # Imported late, so that tables and text need neither Pillow nor libsndfile.
    if kind == "image":
        from label_studio_dav.features.image import image_encoder

        return image_encoder()
    if kind == "series":
        return series_encoder()
    from label_studio_dav.features.audio import audio_encoder

    return audio_encoder()


def _failure_note(name: str, index: pd.Index, failed: dict[int, str], *, everything: bool) -> str:
    row = min(failed, key=lambda row: str(index[row]))
    example = f"Task {index[row]}: {failed[row].rstrip('.')}."
    if everything:
        return f"Nothing in {name!r} could be read, so it is not used as content. {example}"
    return (
        f"{name!r} could not be read for {len(failed):,} of {len(index):,} tasks, which get no domain vote. {example}"
    )


def _is_present(values: pd.Series) -> np.ndarray:
    return (values != "" if isinstance(values.dtype, pd.StringDtype) else values.notna()).to_numpy(bool)


def _task_index(tasks: pd.DataFrame, types: Mapping[str, ContentType]) -> pd.Index:
    if tasks.columns.has_duplicates:
        raise InputError(f"The tasks have two columns named {tasks.columns[tasks.columns.duplicated()][0]!r}.")
    if "task" not in tasks.columns:
        raise InputError(f"The tasks need a `task` column. They have: {', '.join(map(str, tasks.columns))}.")
    for name, declared in types.items():
        if declared not in get_args(ContentType):
            raise InputError(f"{declared!r}, given for {name!r}, is not one of {', '.join(get_args(ContentType))}.")
    index = pd.Index(tasks["task"], name="task")
    if index.hasnans:
        raise InputError("A row of the tasks has no `task`.")
    if index.has_duplicates:
        raise InputError(f"Task {index[index.duplicated()][0]} is in the tasks more than once.")
    return index
