"""The backend as real processes on loopback, set up by its arguments alone."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any, Self

from label_studio_dav.local.processes import free_port, start_python, stop_process, wait_until_up
from label_studio_dav.pipeline.context import Context
from label_studio_dav.settings import Environment

_MAIN = "from label_studio_dav.cli import main; main()"


class _GivenEnvironment(Environment):
    """Settings that this process's own environment adds nothing to."""

    @classmethod
    def settings_customise_sources(cls, settings_cls: Any, init_settings: Any, *_: Any, **__: Any) -> tuple[Any, ...]:
        return (init_settings,)


class LocalService:
    """`serve` and any rq workers, as a context manager. They never see the user's store, Redis or Label Studio.

    Attributes:
        env: The processes' environment, to which the keyword arguments add.
        context: The same store and Label Studio, for use in this process.
    """

    def __init__(self, studio_url: str, token: str, folder: Path, workers: int = 0, port: int = 0, **env: str) -> None:
        self.folder = folder
        self.port = port or free_port()
        self.worker_count = workers
        self.url = f"http://127.0.0.1:{self.port}"
        ours = {"LABEL_STUDIO_URL": studio_url, "LABEL_STUDIO_API_KEY": token, "DAV_DATA_DIR": str(folder), **env}
        inherited = {k: v for k, v in os.environ.items() if not k.upper().startswith(("DAV_", "LABEL_STUDIO_"))}
        self.env = inherited | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} | ours
        fields: dict[str, Any] = {k[4:].lower() if k.startswith("DAV_") else k: v for k, v in ours.items()}
        self.context = Context(_GivenEnvironment(**fields))
        self.log = folder / "service.log"
        self.workers: list[subprocess.Popen[bytes]] = []
        self._spawned: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            self.workers = [self.spawn("worker") for _ in range(self.worker_count)]
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self._spawned):
            stop_process(process)

    def start(self) -> None:
        """Start `serve`, or start it again."""
        self.server = self.spawn("serve", "--port", str(self.port))
        wait_until_up(self.server, f"{self.url}/health", self.log)

    def spawn(self, *arguments: str) -> subprocess.Popen[bytes]:
        """Start a command, which ends with the others."""
        process = start_python(sys.executable, _MAIN, arguments, self.env, self.log)
        self._spawned.append(process)
        return process
