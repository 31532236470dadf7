"""Install Label Studio in an environment of its own, and run it on loopback.

It cannot share ours, since it pins older releases of its SDK and of rq.
"""

import os
import secrets
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from uv import find_uv_bin

from label_studio_dav.errors import DavError
from label_studio_dav.local.processes import free_port, is_free, start_python, stop_process, wait_until_up
from label_studio_dav.studio import server_settings

VERSION = "1.23.2"
PYTHONS = ">=3.11,<3.14"
"""Those on which the packages that it pins run. uv takes one that the machine has, or else downloads one."""
LOGIN = "admin@example.com"
_INHERITED = ("PATH", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "TMPDIR", "TEMP", "SYSTEMROOT", "USERPROFILE")

# Label Studio has no setting for two things that it does unasked: joining a Redis on this machine, and fetching tips.
_LAUNCHER = """
import gc, pathlib, sys, types
gc.set_threshold(20_000)  # fewer collections while it imports and migrates
import label_studio
sys.path.insert(0, str(pathlib.Path(label_studio.__file__).parent))
from core.settings import base

def without_tips(respond):
    from django.http import JsonResponse
    return lambda request: JsonResponse({}) if request.path.startswith("/heidi-tips") else respond(request)

sys.modules["quiet"] = types.SimpleNamespace(without_tips=without_tips)
base.MIDDLEWARE.insert(0, "quiet.without_tips")
for queue in base.RQ_QUEUES.values():
    queue["UNIX_SOCKET_PATH"] = str(pathlib.Path(base.BASE_DATA_DIR, "absent.sock"))
from label_studio.server import main
main()
"""


def default_home() -> Path:
    """Where Label Studio is installed unless another folder is named."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "label-studio-dav" / f"label-studio-{VERSION}"


def install(home: Path) -> Path:
    """The Python of an environment in `home` that has Label Studio, which is installed first if need be."""
    python = home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    done = home / "installed"
    if not done.exists():
        for step in (
            ["venv", "--no-project", "--allow-existing", "--python", PYTHONS, str(home)],
            ["pip", "install", "--python", str(python), f"label-studio=={VERSION}"],
        ):
            if subprocess.call([find_uv_bin(), "--quiet", *step]):
                raise DavError(f"Label Studio {VERSION} could not be installed in {home}. The lines above say why.")
        done.touch()
    return python


class LocalStudio:
    """A running Label Studio, as a context manager. Its address guards are off, so that it can reach a local backend.

    Attributes:
        token: The admin's legacy token.
        password: The admin's password, to go with `LOGIN`.
    """

    def __init__(self, python: Path, data: Path, port: int | None = None, env: Mapping[str, str] | None = None) -> None:
        self._python = python
        self._data = data.absolute()
        self._env = env or {}
        self._port = port or free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self.log = self._data / "label-studio.log"
        self._data.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.token = self._secret("token")
        self.password = self._secret("password")

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        stop_process(self.process)

    def start(self) -> None:
        """Start it, or start it again."""
        if not is_free(self._port):  # Label Studio would move to the next port without a word
            raise DavError(f"Port {self._port} is in use.")
        # Label Studio reads hundreds of variables with no prefix, and a user's own may name a database or a bucket.
        env = {name: value for name, value in os.environ.items() if name in _INHERITED} | {
            "HOME": str(self._data),
            "LABEL_STUDIO_BASE_DATA_DIR": str(self._data),
            "LABEL_STUDIO_HOST": self.url,
            "LABEL_STUDIO_USERNAME": LOGIN,
            "LABEL_STUDIO_PASSWORD": self.password,
            "LABEL_STUDIO_USER_TOKEN": self.token,
            "LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN": "true",
            "DJANGO_SETTINGS_MODULE": server_settings.MODULE,
            "ML_BLOCK_LOCAL_IP": "false",
            "SSRF_PROTECTION_ENABLED": "false",
            "COLLECT_ANALYTICS": "false",
            "LATEST_VERSION_CHECK": "false",
            "SENTRY_DSN": "",
            "FRONTEND_SENTRY_DSN": "",
            **self._env,
        }
        (self._data / f"{server_settings.MODULE}.py").write_text(server_settings.SOURCE)
        options = ["start", "--no-browser", "--internal-host", "127.0.0.1", "--port", str(self._port)]
        self.process = start_python(str(self._python), _LAUNCHER, options, env, self.log, cwd=self._data)
        try:
            wait_until_up(self.process, f"{self.url}/health", self.log)
        except BaseException:
            stop_process(self.process)
            raise

    def _secret(self, name: str) -> str:
        file = self._data / name
        if not file.exists():
            file.touch(mode=0o600)
            file.write_text(secrets.token_hex(20))
        return file.read_text().strip()
