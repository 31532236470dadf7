"""Vectors remembered by the content they describe, so that each text or file is encoded once."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable
from itertools import chain
from typing import Protocol

import numpy as np

BATCH = 256
_STORED = np.dtype("<f4")


class Cache(Protocol):
    """Bytes by key. Keys are hex digests of at most 64 characters, and any entry may be forgotten."""

    def get(self, keys: list[str]) -> dict[str, bytes]:
        """The entries that exist among `keys`."""

    def put(self, entries: dict[str, bytes]) -> None:
        """Keep the entries, some of which may exist already."""


class MemoryCache:
    """A cache in this process that forgets the least recently used entries beyond `max_bytes`."""

    def __init__(self, max_bytes: int = 128 * 2**20) -> None:
        self._entries: OrderedDict[str, bytes] = OrderedDict()
        self._room = max_bytes
        self._lock = threading.Lock()

    def get(self, keys: list[str]) -> dict[str, bytes]:
        with self._lock:
            found = {key: self._entries[key] for key in keys if key in self._entries}
            for key in found:
                self._entries.move_to_end(key)
            return found

    def put(self, entries: dict[str, bytes]) -> None:
        with self._lock:
            for key, value in entries.items():
                self._room += len(self._entries.pop(key, b"")) - len(value)
                self._entries[key] = value
            while self._room < 0:
                self._room += len(self._entries.popitem(last=False)[1])


DEFAULT_CACHE = MemoryCache()


def cached_vectors(
    cache: Cache | None,
    namespace: str,
    contents: list[str],
    compute: Callable[[list[str]], np.ndarray],
    *,
    batch: int = BATCH,
) -> np.ndarray:
    """A float32 row for each of `contents`, computing each distinct content that the cache lacks once.

    `namespace` names the encoder and its version. `compute` gets batches, shortest contents first whatever the
    order of `contents`, and each batch is saved as it finishes. A row that is not finite marks a failure: it is
    returned but not saved, so the next call tries again.
    """
    cache = DEFAULT_CACHE if cache is None else cache
    distinct = sorted(set(contents), key=lambda content: (len(content), content))
    keys = {content: _key(namespace, content) for content in distinct}
    stored = dict(chain.from_iterable(cache.get(part).items() for part in _batches(list(keys.values()), 2000)))
    rows = {content: np.frombuffer(stored[key], _STORED) for content, key in keys.items() if key in stored}
    for part in _batches([content for content in distinct if content not in rows], batch):
        computed = dict(zip(part, np.asarray(compute(part), _STORED), strict=True))
        if good := {keys[content]: row.tobytes() for content, row in computed.items() if np.isfinite(row).all()}:
            cache.put(good)
        rows.update(computed)
    return np.array([rows[content] for content in contents], np.float32) if contents else np.empty((0, 0), np.float32)


def _key(namespace: str, content: str) -> str:
    return hashlib.sha256(f"{namespace}\0{content}".encode(errors="surrogatepass")).hexdigest()


def _batches(items: list[str], size: int) -> list[list[str]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
