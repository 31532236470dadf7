"""What the worker remembers about a project between passes, in one part for each step.

Times are seconds since 1970 on our clock, except `SyncState.cursor`. Those named `*_at` or `*_until` follow that clock
when it is set back.
"""

import hashlib
import json
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from label_studio_dav.settings import ProjectSettings, parse_settings
from label_studio_dav.store import ProjectStore
from label_studio_dav.studio.config import Config, narrowed_config
from label_studio_dav.studio.history import Arrivals, ConfigHistory

USUAL_OVERLAP = 3


class Stream(BaseModel):
    """The settings by which a project's labelling stream serves tasks."""

    maximum_annotations: int = 1
    overlap_cohort_percentage: int = 100
    skip_queue: str | None = None
    sampling: str | None = None
    show_overlap_first: bool = False

    @property
    def skips_count(self) -> bool:
        """Whether one person's skip takes up a place in the task's overlap, as far as the others are concerned."""
        return self.skip_queue in ("REQUEUE_FOR_ME", "IGNORE_SKIPPED")

    @property
    def is_in_order(self) -> bool:
        """Whether untouched tasks are served in order of id."""
        return self.sampling == "Sequential sampling" and not self.show_overlap_first


class ProjectState(BaseModel):
    """The project, as Label Studio last showed it."""

    title: str = ""
    created_at: str = ""
    label_config: str = "<View/>"
    instructions: str = ""
    overlap: int = 1
    stream: Stream = Stream()
    model_version: str | None = None
    shows_predictions: bool = True
    users: dict[str, str] = {}
    versions: list[str] | None = None
    """The model versions that its predictions have."""
    missing: bool = False
    """Whether Label Studio now says that it has no such project."""


class BackendState(BaseModel):
    """Our ML backend in the project, as Label Studio last showed it."""

    id: int | None = None
    title: str = ""
    extra_params: dict[str, Any] = {}
    seen_params: list[str] = []
    """A digest of the extra parameters of each backend of ours, by which `/setup` knows that nothing has changed."""
    read_at: float = 0
    seen_save: str = ""
    """The key of the latest `pipeline.backend.Save` that has been read back."""
    watch_until: float = 0
    """Until when Label Studio may yet undo that."""


class SyncState(BaseModel):
    """How far the mirror has been read."""

    cursor: datetime | None = None
    scan_after: int | None = 0
    """The last id of a full read in progress."""
    scanned_at: float = 0
    mirrored: bool = False
    """Whether the mirror has been complete since it was last emptied."""
    count_offset: tuple[int, int] = (0, 0)
    """By how much Label Studio's own counters are off, as found by reading the tasks behind them."""
    resting_until: float = 0
    """Until when the counts are not compared again. See `sync.REST_PER_TASK`."""
    synced_at: float | None = None
    tasks_a_second: float = 400
    """How fast Label Studio listed the latest page."""
    far_to_go: bool = False
    """Whether over `sync.WINDOW` tasks followed the latest page that was listed without a window."""
    dropped: list[int] = []
    """Tasks that arrived without the annotations or predictions that their file has."""
    importing_until: float = 0
    """Until when more of an import may be on its way. See `sync.IMPORT_PAUSE`."""


class Survey(BaseModel):
    """What `survey.update_survey` last found."""

    inputs: str = ""
    arrivals: Arrivals = {}
    answered: list[str] = []
    """The optional text boxes that hold answers, and not remarks."""


class FitState(BaseModel):
    """The latest fit, and how many tasks have changed since."""

    inputs: str = ""
    """A digest of its config, settings and rules."""
    finished_at: float | None = None
    seconds: float = 0
    tasks: int = 0
    """How many tasks had votes."""
    count: int = 0
    """How many fits there have been."""
    awaits_content: bool = False
    """Whether it was made from the votes alone, since the content took long to read."""
    changed: int = 0
    changed_at: float = 0


class Costs(BaseModel):
    """Seconds that Label Studio takes for our writes, as a moving average of what was measured.

    A bulk import is dear even for a few rows, since by default Label Studio recounts every task of the project.
    """

    single: float = 0.05
    bulk_per_task: float = 0.0007
    bulk_per_row: float = 0.0006


class PublishingState(BaseModel):
    """Our writes of predictions and tabs."""

    costs: Costs = Costs()
    unsure: bool = False
    """Whether a write may have been applied without our hearing of it."""
    weigh_bulk: bool = False
    """Whether so many writes have come up that the bulk routes may pay."""
    bulk_refused: str | None = None
    """A labelling config for which the bulk route has dropped predictions."""
    writes: int = 0
    allowance: int = 0
    """How many more calls the latest votes have earned. Scores that have drifted wait for one, or for a lull."""
    withdrawn_at: float | None = None
    """When `disconnect` began to delete our predictions."""
    tabs: dict[str, int] | None = None
    """Our Data Manager tabs by status, once they have been created."""


class QueueState(BaseModel):
    """Our changes to Label Studio's queue."""

    steering: bool = False
    """Whether the planned moves steer the queue, or hand it back."""
    steered: bool = False
    """Whether any task's overlap may differ from its own because of us."""
    stale: bool = True
    """Whether a task or an outcome has changed since the queue was last planned."""
    stream: Stream | None = None
    """The project's settings when the queue was last planned."""
    rereading: bool = False
    """Whether no task may be moved until the full read ends, since it brings each one's own overlap."""
    low: bool = False
    """Whether somebody who is at work will soon have no open task."""
    next_plan_at: float = 0
    planned_for: tuple[int, int, int] = (0, 0, 0)
    """`FitState.count` and `changed` at the latest plan, and how many more votes that plan can absorb."""
    lasts_until: float = 0
    """Until when it is left to absorb them."""
    moves: int = 0
    """How many tasks wait to be opened or closed."""
    exhausted: bool = False
    """Whether steering has no vote left to ask this team for."""
    stranded: int = 0
    """How many tasks are open, if the stream has none of them for anyone on the team."""


class State(BaseModel):
    """Written by the holder of the lease alone."""

    connected: bool = False
    project: ProjectState = ProjectState()
    backend: BackendState = BackendState()
    history: ConfigHistory = ConfigHistory()
    sync: SyncState = SyncState()
    survey: Survey = Survey()
    fit: FitState = FitState()
    publishing: PublishingState = PublishingState()
    queue: QueueState = QueueState()

    @classmethod
    def load(cls, stored: ProjectStore) -> State:
        """The project's state, which starts out disconnected."""
        return cls.model_validate(stored.get("state") or {})

    @property
    def detached(self) -> bool:
        """Whether it lost its backend, or went missing, without `disconnect` having cleaned up."""
        return not self.connected and (self.sync.cursor is not None or self.queue.steered)

    @property
    def settings(self) -> ProjectSettings:
        """The latest valid settings."""
        return parse_settings(self.backend.extra_params)

    @property
    def config(self) -> Config:
        """The labelling config, less what is left out, and with remarks set apart."""
        settings = self.settings
        left_out = frozenset([*settings.leave_out, *self.history.removed])
        return narrowed_config(
            self.project.label_config, left_out, frozenset([*self.survey.answered, *settings.methods])
        )

    @property
    def fixed_overlap(self) -> int:
        """What steering is set against: the project's own overlap or, if that is 1, the usual one."""
        return self.project.overlap if self.project.overlap > 1 else USUAL_OVERLAP

    @property
    def renamed_controls(self) -> dict[str, str]:
        """Controls' names today, by their earlier ones."""
        return self.history.renamed | self.backend.extra_params.get("renamed_controls", {})

    def by_control(self, earlier: dict[str, Any]) -> dict[str, Any]:
        """Something that was stored by control, under the controls' names today."""
        renamed = self.renamed_controls
        return {renamed.get(name, name): value for name, value in earlier.items()}

    def name(self, annotator: str) -> str:
        """What people call an annotator."""
        user, _, number = annotator.partition("#")
        name = self.project.users.get(user, f"user {user}")
        return f"{name} (import {number})" if number else name


def digest(value: Any) -> str:
    """A short fingerprint of a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
