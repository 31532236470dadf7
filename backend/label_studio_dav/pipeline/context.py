"""What the pipeline's steps work with."""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from label_studio_dav.errors import DavError
from label_studio_dav.pipeline.state import State
from label_studio_dav.settings import Environment, load_environment
from label_studio_dav.store import ProjectStore, Store
from label_studio_dav.studio.client import Studio

LEASE_SECONDS = 15.0
SLICE_SECONDS = 1.5
"""How long a pass spends on one kind of background work before it looks for new votes again."""

log = logging.getLogger(__name__)


class Context:
    """The store and the Label Studio that the environment names, each opened on first use."""

    def __init__(self, environment: Environment | None = None) -> None:
        self.environment = environment or load_environment()

    @cached_property
    def store(self) -> Store:
        """Our store."""
        return Store.from_environment(self.environment)

    @cached_property
    def studio(self) -> Studio:
        """Label Studio."""
        return Studio.from_environment(self.environment)

    @cached_property
    def secret(self) -> str:
        """The last step of the backend's URL, without which it does not answer."""
        return self.store.secret("backend")

    def is_ours(self, backend: dict[str, Any]) -> bool:
        """Whether an ML backend or a webhook in Label Studio leads here."""
        return self.secret in backend["url"]

    def connected(self, project: int) -> tuple[ProjectStore, State]:
        """A project that must be connected."""
        stored = self.store.project(project)
        state = State.load(stored)
        if not state.connected:
            raise DavError(f"Project {project} is not connected. Run `label-studio-dav connect {project}` first.")
        return stored, state


class LeaseLost(DavError):
    """Another worker has taken the project over."""


class Run:
    """One worker's hold on one project.

    Attributes:
        due_at: When the project should have its next pass, unless something asks for one sooner.
        touched: The tasks whose evidence has changed since the latest refit of this pass began.
    """

    def __init__(self, context: Context, stored: ProjectStore, owner: str) -> None:
        self.context = context
        self.stored = stored
        self.id = stored.id
        self.state = State.load(stored)
        self.due_at: float | None = time.time()
        self.touched: list[int] = []
        self._owner = owner
        self._renewed_at = time.time()
        self._lost = False
        self._told_at = 0.0

    @property
    def studio(self) -> Studio:
        """Label Studio."""
        return self.context.studio

    def check(self) -> None:
        """Stop before a write if the lease has gone to another worker, as after a long pause of this process."""
        if time.time() - self._renewed_at > LEASE_SECONDS / 2:
            self.renew()
        if self._lost:
            raise LeaseLost(f"Another worker has taken over project {self.id}.")

    def renew(self) -> None:
        """Extend the lease."""
        started = time.time()
        if self.stored.lease(self._owner, LEASE_SECONDS, renew=True):
            self._renewed_at = started
        else:
            self._lost = True

    def save(self, **documents: Any) -> None:
        """Store the state, and any other documents with it."""
        self.check()
        self.stored.put(state=self.state.model_dump(mode="json"), **documents)

    def tell(self, progress: str) -> None:
        """Say what is going on, for `status` and the console."""
        if time.time() - self._told_at > 0.5:
            self._told_at = time.time()
            self.stored.put(progress=progress)

    def again(self, delay: float = 0) -> None:
        """Ask for another pass within `delay` seconds."""
        moment = time.time() + delay
        self.due_at = moment if self.due_at is None else min(self.due_at, moment)


@contextmanager
def holding(context: Context, project: int) -> Iterator[Run | None]:
    """Work on a project under its lease, or get None while another worker has it.

    A thread renews the lease, so that a killed worker's runs out within seconds however long a fit may take.
    """
    stored, owner = context.store.project(project), uuid.uuid4().hex
    if not stored.lease(owner, LEASE_SECONDS):
        yield None
        return
    run, done = Run(context, stored, owner), threading.Event()

    def keep() -> None:
        while not done.wait(LEASE_SECONDS / 5):
            try:
                run.renew()
            except DavError as error:
                log.warning("Project %s: the lease could not be renewed. %s", project, error)

    keeper = threading.Thread(target=keep, name=f"lease-{project}", daemon=True)
    keeper.start()
    try:
        yield run
    finally:
        done.set()
        keeper.join()
        stored.release(owner, run.due_at)
