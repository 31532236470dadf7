"""A Label Studio and the backend that keep their data, their ports and their secrets from one start to the next."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from label_studio_dav.admin import connection
from label_studio_dav.errors import DavError, InputError
from label_studio_dav.local.label_studio import VERSION, LocalStudio, default_home, install
from label_studio_dav.local.processes import is_free
from label_studio_dav.local.service import LocalService
from label_studio_dav.pipeline.backend import read_models
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.state import State
from label_studio_dav.settings import Environment
from label_studio_dav.started import Started
from label_studio_dav.web.console import PATH
from label_studio_dav.web.console.access import console_password

STUDIO_FOLDER = "label-studio"
RESTARTS = 3
"""A server that has been started again this often within `RESTART_SECONDS` is given up on."""
RESTART_SECONDS = 600

_PRIVATE = (
    *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24", "192.168.0.0/16"),
    *("198.18.0.0/15", "::/128", "::ffff:0:0/96", "64:ff9b::/96", "fc00::/7", "fe80::/10"),
)
_ONLY_LOOPBACK = {
    "ML_BLOCK_LOCAL_IP": "true",
    "SSRF_PROTECTION_ENABLED": "true",
    "USE_DEFAULT_BANNED_SUBNETS": "false",
    "USER_ADDITIONAL_BANNED_SUBNETS": ",".join(_PRIVATE),
}
"""Label Studio's guards, narrowed so that it can call the backend, and members cannot point it at the network."""

Say = Callable[[str], None]


class Installation:
    """Both servers, running."""

    def __init__(self, started: Started, studio: LocalStudio, service: LocalService) -> None:
        self.studio = studio
        self.service = service
        self.studio_link = started.public_url or studio.url
        self.console_link = f"{service.url}{PATH}/"

    def is_new(self) -> bool:
        """Whether its passwords have yet to be shown. True only once."""
        shown = self.studio.log.with_name("passwords-shown")
        is_new = not shown.exists()
        shown.touch()
        return is_new

    def watch(self, say: Say) -> None:
        """Start again whatever ends, until something does so too often."""
        studio = self.studio
        service = self.service
        children = {
            "Label Studio": (lambda: studio.process, studio.start, studio.log),
            "The backend": (lambda: service.server, service.start, service.log),
        }
        if service.workers:
            children["The worker"] = (lambda: service.workers[0], self._start_worker, service.log)
        ended: dict[str, list[float]] = {name: [] for name in children}
        while True:
            for name, (process, start, log) in children.items():
                if process().poll() is None:
                    continue
                ended[name].append(now := time.monotonic())
                if sum(now - moment < RESTART_SECONDS for moment in ended[name]) > RESTARTS:
                    raise DavError(f"{name} keeps stopping, so all is shut down. Your data is kept. See {log}")
                say(f"{name} has stopped, and is being started again. Its log is {log}")
                start()
                say(f"{name} is back.")
            time.sleep(0.5)

    def _start_worker(self) -> None:
        self.service.workers = [self.service.spawn("worker")]


@contextmanager
def running(
    environment: Environment, changes: dict[str, object], say: Say, new_password: bool
) -> Iterator[Installation]:
    """Start both in the environment's data folder, as last time but for some `changes` to `Started`."""
    folder = environment.data_dir.expanduser().absolute()
    store = Context(environment).store
    earlier = Started.load(folder)
    if earlier is None and store.projects():
        raise InputError(
            f"The store in {folder} belongs to another Label Studio. For that one, run `label-studio-dav serve`. "
            "For a new one beside it, set DAV_DATA_DIR to another folder."
        )
    started = (earlier or Started()).model_copy(update=changes)
    data = folder / STUDIO_FOLDER
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        stack.enter_context(_alone(folder))
        _check_ports(started)
        variables = _studio_variables(started)
        if not (default_home() / "installed").exists():
            say(f"Installing Label Studio {VERSION} in {default_home()}. That is done once.")
        studio = LocalStudio(install(default_home()), data, started.studio_port, variables)
        for log in (studio.log, folder / "service.log"):
            if log.exists():
                log.replace(log.with_suffix(".previous.log"))
        started.studio_token = studio.token
        started.save(folder)
        say("Starting Label Studio." + (" Making its database takes about a minute." if earlier is None else ""))
        stack.enter_context(studio)
        started.studio_token = _current_token(data)
        started.save(folder)
        console_password(store, renew=new_password)  # before `serve` does, which would write it to its log
        own = {name.upper(): value for name, value in os.environ.items() if name.upper().startswith("DAV_") and value}
        own["DAV_DATA_DIR"] = str(folder)
        workers = int(environment.redis_url is not None)
        service = LocalService(studio.url, started.studio_token, folder, workers, started.port, **own)
        stack.enter_context(service)
        _follow_port(service, say)
        yield Installation(started, studio, service)


def studio_password(folder: Path) -> str:
    """The password that the admin of a data folder's Label Studio was given."""
    return (folder.expanduser() / STUDIO_FOLDER / "password").read_text().strip()


@contextmanager
def _alone(folder: Path) -> Iterator[None]:
    """Hold a lock that ends with this process, on any operating system."""
    with closing(sqlite3.connect(folder / "start.lock", timeout=0)) as lock:
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            now = Started.load(folder) or Started()
            raise DavError(
                f"`start` is running already for {folder}. "
                f"Label Studio is at {now.public_url or now.studio_url} and the console at {now.backend_url}{PATH}/"
            ) from None
        yield


def _check_ports(started: Started) -> None:
    if started.port == started.studio_port:
        raise InputError(f"Label Studio and the backend cannot both have port {started.port}.")
    for port, option in ((started.studio_port, "--studio-port"), (started.port, "--port")):
        if not is_free(port):
            raise DavError(f"Port {port} is in use. Stop the program that has it, or choose another with {option}.")


def _studio_variables(started: Started) -> dict[str, str]:
    address = urlsplit(started.public_url)
    if started.public_url and not (address.scheme in ("http", "https") and address.netloc and not address.path):
        raise InputError("--public-url must be an address without a path, such as https://label.example.com.")
    return {
        "DISABLE_SIGNUP_WITHOUT_LINK": "true",
        "LABEL_STUDIO_HOST": started.public_url,  # with none, it answers under any name, as through an SSH tunnel
        "CSRF_TRUSTED_ORIGINS": started.public_url,
        **({} if started.allow_private else _ONLY_LOOPBACK),
    }


def _current_token(data: Path) -> str:
    """The first user's legacy token, which they may have reset on their account's page."""
    with closing(sqlite3.connect(data / "label_studio.sqlite3", timeout=60)) as database:
        return str(database.execute("SELECT key FROM authtoken_token ORDER BY user_id").fetchone()[0])


def _follow_port(service: LocalService, say: Say) -> None:
    """Give connected projects the backend's address, if it has moved."""
    context = service.context
    for project in context.store.projects():
        if not State.load(context.store.project(project)).connected:
            continue
        try:
            ours = filter(context.is_ours, read_models(context.studio, project).backends)
            if any(urlsplit(backend["url"]).port != service.port for backend in ours):
                connection.connect(context, project, service.url, {})
        except DavError as error:
            say(f"Project {project}: {error}")
