"""The pipeline as a `LabelStudioMLBase`, for teams that build on label-studio-ml.

That package's own routes cannot carry it: they answer without a secret, hide the project and its extra parameters
from the model, make up versions, and save every webhook's payload to disk. So our routes call the model instead.
"""

from typing import Any, ClassVar

from label_studio_ml.model import LabelStudioMLBase

from label_studio_dav.jobs.scheduler import Scheduler
from label_studio_dav.pipeline.context import Context
from label_studio_dav.web.backend import EVENTS, TRAIN_ACTION, Backend, project_id


class DavModel(LabelStudioMLBase):
    """One project's model. Label Studio holds an annotator during each call, so the work is left to the workers."""

    TRAIN_EVENTS = EVENTS

    def __init__(self, backend: Backend, project: int) -> None:
        super().__init__(project_id=str(project))
        self.backend = backend
        self.project = project

    def predict(self, tasks: list[dict[str, Any]], context: Any = None, **kwargs: Any) -> list[Any]:
        """One entry a task: its prefill, or an empty list."""
        return self.backend.predict(self.project, tasks)

    def fit(self, *args: Any, **kwargs: Any) -> None:
        """Have the whole project read and fitted again."""
        self.backend.event(TRAIN_ACTION, self.project)

    def process_event(self, event: Any, data: Any, job_id: Any = None, additional_params: Any = None) -> None:
        """Take a webhook as a hint to read what has changed, and the Start Training button as a call of `fit`."""
        if event == TRAIN_ACTION:
            self.fit()
        else:
            self.backend.event(event, self.project)


class ModelBackend(Backend):
    """Answers Label Studio through `model`, which may be a subclass of your own."""

    model: ClassVar[type[DavModel]] = DavModel

    def __init__(self, context: Context, scheduler: Scheduler) -> None:
        super().__init__(context, scheduler)
        self._pipeline = Backend(context, scheduler)

    def predict(self, project: Any, tasks: Any) -> list[Any]:
        return self.model(self._pipeline, project_id(project)).predict(tasks)

    def event(self, action: Any, project: Any) -> None:
        if project is None:
            super().event(action, project)
        else:
            self.model(self._pipeline, project_id(project)).process_event(action, {"project": project})
