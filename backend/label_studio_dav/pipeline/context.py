"""What the pipeline's steps work with."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from label_studio_dav.errors import DavError
from label_studio_dav.pipeline.state import State
from label_studio_dav.settings import Environment, load_environment
from label_studio_dav.started import Started, with_started
from label_studio_dav.store import ProjectStore, Store
from label_studio_dav.store.jobs import CLOCK_SLACK, JobKey
from label_studio_dav.store.lease import Lease, leased
from label_studio_dav.studio.client import Studio

SLICE_SECONDS = 1.5
"""How long a pass spends on one kind of background work before it looks for new votes again."""

_SAME_STORE = "Check that DAV_DATA_DIR and DAV_DATABASE_URL are the same as for `serve`."


class Context:
    """The store and the Label Studio that the environment names, each opened on first use."""

    def __init__(self, environment: Environment | None = None) -> None:
        self.environment = environment or with_started(load_environment())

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

    @property
    def started(self) -> Started | None:
        """What `start` keeps, if this is its data folder."""
        return Started.load(self.environment.data_dir)

    @property
    def studio_link(self) -> str:
        """Label Studio's address in a browser."""
        return (self.environment.studio_link or self.environment.studio_url).rstrip("/")

    def is_ours(self, backend: dict[str, Any]) -> bool:
        """Whether an ML backend or a webhook in Label Studio leads here."""
        return self.secret in backend["url"]

    def used_store(self) -> Store:
        """The store, unless the service has never run on it, which means that it is not the one that was meant."""
        if not (self.store.projects() or self.store.known_secret("backend")):
            raise DavError(f"`serve` has never run on the store at {self.store.database.place}. {_SAME_STORE}")
        return self.store

    def connected(self, project: int) -> tuple[ProjectStore, State]:
        """A project that must be connected."""
        stored = self.used_store().project(project)
        state = State.load(stored)
        if not state.connected:
            raise self.not_connected(project)
        return stored, state

    def not_connected(self, project: int) -> DavError:
        """The error for a project that the store lacks, which may be the wrong store."""
        return DavError(
            f"Project {project} is not connected in the store at {self.store.database.place}. {_SAME_STORE} "
            f"If they are, run `label-studio-dav connect {project}`."
        )


class Run:
    """One worker's hold on one project, under the lease of its pass.

    Attributes:
        touched: The tasks whose evidence has changed since the latest refit of this pass began.
    """

    def __init__(self, context: Context, lease: Lease) -> None:
        self.context = context
        self.id = lease.job.key.project
        self.stored = context.store.project(self.id)
        self.state = State.load(self.stored)
        self.touched: list[int] = []
        self._lease = lease
        self._seen_at = self.stored.get("saved_at") or 0.0
        self._follow_clock()

    @property
    def studio(self) -> Studio:
        """Label Studio."""
        return self.context.studio

    def check(self) -> None:
        """Stop before a write if the lease has gone to another worker."""
        self._lease.check()

    def save(self, **documents: Any) -> None:
        """Store the state, and any other documents with it."""
        self.check()
        self._follow_clock()
        self.stored.put(state=self.state.model_dump(mode="json"), saved_at=self._seen_at, **documents)

    def report_progress(self, progress: str) -> None:
        """Say what is going on, for `status` and the console."""
        self._lease.report_progress(progress)

    def again(self, delay: float = 0) -> None:
        """Ask for another pass within `delay` seconds."""
        self._lease.run_again(delay)

    def _follow_clock(self) -> None:
        """If the clock has been set back, set back with it the state's times (`*_at`, `*_until`) that now lie ahead."""
        now = time.time()
        if (step := self._seen_at - now) > CLOCK_SLACK:
            for part in (part for _, part in self.state if isinstance(part, BaseModel)):
                for name, moment in part:
                    if name.endswith(("_at", "_until")) and isinstance(moment, float) and moment > now:
                        setattr(part, name, moment - step)
        self._seen_at = now


@contextmanager
def holding(context: Context, project: int) -> Iterator[Run | None]:
    """Work on a project in place of its pass, or get None while a worker has it. Its polling ends with that."""
    with leased(context.store.jobs, JobKey(project), only_if_due=False) as lease:
        yield None if lease is None else Run(context, lease)
        if lease:
            lease.succeed(is_last=True)
