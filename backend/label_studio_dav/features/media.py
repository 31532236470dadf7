"""From references to images or recordings to one vector a task, with each file fetched and encoded once."""

import hashlib
import os
import re
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.consensus.core.features import Block
from label_studio_dav.errors import DavError, InputError
from label_studio_dav.features.cache import Cache, cached_vectors
from label_studio_dav.features.columns import Column

Fetch = Callable[[Any, str], bytes]

MAX_BYTES = 64 * 2**20
MAX_FILES_A_TASK = 32
_ADDRESS = re.compile(r"(?:[\w+-]+:)?//|upload/|(?:/[\w.-]+)*/(?:data/upload/|data/local-files/?\?|storage-data/)")
_BATCH = 16  # files held in memory at once
_DOWNLOADS = 8
_DECODERS = min(4, os.cpu_count() or 1)


@dataclass(frozen=True)
class Encoder:
    """Turns a file into numbers.

    Attributes:
        name: Changes whenever the numbers would, since it keys the cache.
        encode: `width` numbers for a file's bytes. Raises `InputError` for a file that it cannot use.
        to_block: The block for a column's name and its rows, which are NaN where a task has no file.
        notes: What a person should know about this encoder, in sentences.
    """

    name: str
    width: int
    encode: Callable[[bytes], np.ndarray]
    to_block: Callable[[str, np.ndarray], Block | None]
    notes: tuple[str, ...] = ()


def is_address(reference: str) -> bool:
    """Whether a reference names a file on the web, in cloud storage or in Label Studio."""
    return bool(_ADDRESS.match(reference))


def check_size(size: int) -> None:
    """Refuse a file of this many bytes if that is too many."""
    if size > MAX_BYTES:
        raise InputError(f"the file is over the limit of {MAX_BYTES // 2**20} MiB")


def read_local(reference: str, folder: Path = Path()) -> bytes:
    """The bytes of a `data:` URI, or of the file at a path, which may be relative to `folder`."""
    if reference[:5].lower() == "data:":
        check_size(len(reference) * 3 // 4)
        try:
            with urllib.request.urlopen(reference) as inline:
                return inline.read()
        except ValueError:
            raise InputError("not a valid data: URI") from None
    if "://" in reference:
        raise InputError("the value is an address, and only local files are read here")
    path = folder / reference
    if not os.path.isfile(path):
        raise InputError("no such file")
    check_size(path.stat().st_size)
    return path.read_bytes()


def describe_files(
    column: Column,
    index: pd.Index,
    encoder: Encoder,
    fetch: Fetch | None,
    cache: Cache | None,
    report: Callable[[str], None],
) -> tuple[np.ndarray, dict[int, str]]:
    """Tasks by numbers, NaN where a task has no file or an unusable one, and what is wrong with those, by row.

    A task with several files gets their mean.
    """
    failures = {
        row: f"more than {MAX_FILES_A_TASK} files"
        for row, references in enumerate(column.values)
        if len(references) > MAX_FILES_A_TASK
    }
    wanted = {row: references for row, references in enumerate(column.values) if references and row not in failures}
    owners = {reference: task for row, task in enumerate(index.tolist()) for reference in wanted.get(row, ())}
    with ThreadPoolExecutor(_DOWNLOADS if fetch else 1) as downloads, ThreadPoolExecutor(_DECODERS) as decoders:
        loader = _Loader(encoder, fetch, cache, owners, downloads, decoders)
        vectors = loader.load(lambda done: report(f"Reading {column.name!r}: {done:,} of {len(owners):,} files"))

    matrix = np.full((len(index), encoder.width), np.nan, np.float32)
    for row, references in wanted.items():
        if problems := [loader.problems[reference] for reference in references if reference in loader.problems]:
            failures[row] = problems[0]
        else:
            matrix[row] = sum(vectors[reference] for reference in references) / len(references)
    return matrix, failures


class _Loader:
    def __init__(
        self,
        encoder: Encoder,
        fetch: Fetch | None,
        cache: Cache | None,
        owners: dict[str, Any],
        downloads: ThreadPoolExecutor,
        decoders: ThreadPoolExecutor,
    ) -> None:
        self._encoder = encoder
        self._fetch = fetch
        self._cache = cache
        self._owners = owners
        self._downloads = downloads
        self._decoders = decoders
        self._failed = np.full(encoder.width, np.nan, np.float32)
        self.problems: dict[str, str] = {}

    def load(self, report: Callable[[int], None]) -> dict[str, np.ndarray]:
        """The vector of each reference. Those that fail are NaN, and listed in `problems`."""
        done = 0

        def batch(part: list[str]) -> np.ndarray:
            nonlocal done
            report(done)
            done += len(part)
            return self._batch(part)

        # Remembering addresses spares the downloads at every fit. An address stands for its file only within one
        # source of files, so only the caller's own cache may do so. Local files are cheap to look at again.
        remembers = self._fetch is not None and self._cache is not None
        addresses = [reference for reference in self._owners if remembers and is_address(reference)]
        rows = cached_vectors(self._cache, f"{self._encoder.name} at", addresses, batch, batch=_BATCH)
        vectors = dict(zip(addresses, rows, strict=True))
        others = [reference for reference in self._owners if reference not in vectors]
        done = len(vectors)
        for part in (others[start : start + _BATCH] for start in range(0, len(others), _BATCH)):
            vectors.update(zip(part, batch(part), strict=True))
        return vectors

    def _batch(self, references: list[str]) -> np.ndarray:
        fetched = zip(references, self._downloads.map(self._download, references), strict=True)
        files = {reference: file for reference, file in fetched if file is not None}
        digests = {reference: hashlib.sha256(file).hexdigest() for reference, file in files.items()}
        contents = {digests[reference]: file for reference, file in files.items()}
        refusals: dict[str, str] = {}

        def encode(digest: str) -> np.ndarray:
            try:
                vector = self._encoder.encode(contents[digest])
                if not np.isfinite(vector).all():
                    raise InputError("the file holds values that are not finite")
            except InputError as error:
                refusals[digest] = str(error)
                return self._failed
            return vector

        rows = cached_vectors(
            self._cache, self._encoder.name, list(contents), lambda part: np.array([*self._decoders.map(encode, part)])
        )
        vectors = dict(zip(contents, rows, strict=True))
        self.problems.update({ref: refusals[digest] for ref, digest in digests.items() if digest in refusals})
        return np.array([vectors[digests[ref]] if ref in digests else self._failed for ref in references])

    def _download(self, reference: str) -> bytes | None:
        try:
            file = self._fetch(self._owners[reference], reference) if self._fetch else read_local(reference)
            check_size(len(file))
        except (DavError, OSError) as error:
            self.problems[reference] = getattr(error, "strerror", None) or str(error)
            return None
        return file
