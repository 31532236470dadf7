"""The answers of a project's outside models: the prediction versions that the settings name, and the LLM."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from label_studio_dav.answers.kind import Answer
from label_studio_dav.pipeline.llm_setup import ASKING, LlmSetup
from label_studio_dav.pipeline.state import State
from label_studio_dav.settings import named_versions
from label_studio_dav.store import ProjectStore, Store
from label_studio_dav.store.jobs import JobKey
from label_studio_dav.studio.tasks import Prediction, Task
from label_studio_dav.studio.votes import Ballots

Guess = tuple[Answer, float | None]
"""An answer, and the model's own confidence in it."""


class ModelVotes:
    """Gathered a page of tasks at a time.

    Attributes:
        guesses: By model, task and control.
        unasked: Whether the LLM is on and has yet to be asked about one of the tasks.
    """

    def __init__(self, stored: ProjectStore, state: State, ballots: Mapping[str, Ballots]) -> None:
        self._stored = stored
        self._state = state
        self._ballots = ballots
        self._versions = named_versions(state.settings.model_version)
        self._llm = LlmSetup.load(stored, state)
        self.guesses: dict[str, dict[int, dict[str, Guess]]] = {}
        self.unasked = False

    def add(self, tasks: list[Task]) -> None:
        """Of several predictions of one version, the newest counts."""
        for task in tasks if self._versions else ():
            for prediction in task["predictions"]:
                if prediction["version"] in self._versions:
                    self.guesses.setdefault(prediction["version"], {})[task["id"]] = self._read(prediction, task)
        if self._llm is None:
            return
        interview = self._llm.interview
        asks = [interview.ask(task["id"], task["data"]) for task in tasks]
        replies = self._stored.llm.replies([ask.key for ask in asks])
        for ask in asks:
            self.unasked |= ask.key not in replies
            said = self._state.by_control(replies[ask.key]["answers"]) if ask.key in replies else {}
            self.guesses.setdefault(self._llm.name, {})[ask.task] = {
                name: (today, confidence)
                for name, (answer, confidence) in said.items()
                if name in self._ballots and (today := self._ballots[name].current(answer, ask.data)) is not None
            }

    def table(self, control: str) -> pd.DataFrame | None:
        """`models`, as `aggregate` takes it."""
        kind = self._ballots[control].question.kind
        rows = [
            {"task": task, "model": model, **row, "confidence": said[control][1]}
            for model, by_task in self.guesses.items()
            for task, said in by_task.items()
            if control in said
            for row in kind.rows(said[control][0])
        ]
        return pd.DataFrame(rows) if rows else None

    def wake_llm(self, store: Store) -> None:
        """Have any unasked tasks sent, unless the job has halted and is waiting to try again."""
        if self.unasked and not ((job := self._stored.job(ASKING)).pending and job.result and job.result["halted"]):
            store.jobs.ask(JobKey(self._stored.id, ASKING))

    def _read(self, prediction: Prediction, task: Task) -> dict[str, Guess]:
        """Among several controls, one that a prediction leaves out is not answered, rather than answered "nothing"."""
        score: Any = prediction["score"]
        score = score if isinstance(score, int | float) and 0 < score <= 1 else None
        named = {str(item.get("from_name")) for item in prediction["result"]}
        named = {self._state.renamed_controls.get(name, name) for name in named}
        return {
            name: (answer, score)
            for name, ballots in self._ballots.items()
            if name in named or (not named and len(self._ballots) == 1)
            if (answer := ballots.read(prediction["result"], task["data"])) is not None
        }
