"""Where the images and recordings that a file of tasks names come from."""

import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from label_studio_dav.features.media import is_address, read_local

if TYPE_CHECKING:
    from label_studio_dav.studio.media import MediaFetcher


class FileFetcher:
    """Reads paths from `folder`, and addresses from the web or from the Label Studio that the environment names."""

    def __init__(self, folder: Path, studio_ids: Mapping[str, Any]) -> None:
        self._folder = folder
        self._studio_ids = studio_ids
        self._remote: MediaFetcher | None = None
        self._starting = threading.Lock()

    def __call__(self, task: Any, value: str) -> bytes:
        if is_address(value) and ("//" in value or not os.path.isfile(self._folder / value)):
            return self._fetcher()(self._studio_ids.get(str(task), task), value)
        return read_local(value, self._folder if os.path.isfile(self._folder / value) else Path())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._remote:
            self._remote.close()

    def _fetcher(self) -> MediaFetcher:
        # Imported late: most files name nothing to download.
        from label_studio_dav.settings import load_environment
        from label_studio_dav.studio.client import Studio
        from label_studio_dav.studio.media import MediaFetcher

        with self._starting:
            if self._remote is None:
                environment = load_environment()
                studio = Studio.from_environment(environment) if environment.studio_token else None
                self._remote = MediaFetcher(studio, environment.media_allow)
            return self._remote
