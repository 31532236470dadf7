"""What the lead has allowed the LLM to do in a project.

It lives in the store, not in the settings, which any annotator can edit. So can they the labelling config, and the
lead's consent is therefore to one config, one model and one endpoint: when any of them changes, nothing more is sent.
"""

from dataclasses import replace
from functools import lru_cache

from pydantic import BaseModel

from label_studio_dav.models.endpoint import endpoint_host
from label_studio_dav.models.questionnaire import Questionnaire
from label_studio_dav.models.voter import Interview
from label_studio_dav.pipeline.state import State
from label_studio_dav.settings import Environment
from label_studio_dav.store import ProjectStore
from label_studio_dav.studio.config import parse_config

ASKING = "llm"
TRIAL = "llm_trial"
"""The names of the jobs."""


class LlmSetup(BaseModel):
    """A model at a host, with its prompt, and the controls of a labelling config that it is asked."""

    created_at: str
    model: str
    host: str
    prompt: str
    label_config: str
    controls: list[str]

    @classmethod
    def load(cls, stored: ProjectStore, state: State) -> LlmSetup | None:
        """None while the LLM is off, as it is in a new project that has the id of an earlier one."""
        saved = stored.get("llm")
        return cls.model_validate(saved) if saved and saved["created_at"] == state.project.created_at else None

    @classmethod
    def proposed(cls, state: State, environment: Environment, prompt: str | None = None) -> LlmSetup | None:
        """For today's config and endpoint, by default with the prompt that they give. None without an endpoint."""
        if not (host := endpoint_host(environment)):
            return None
        questionnaire = Questionnaire.of(state.config, state.project.label_config)
        return cls(
            created_at=state.project.created_at,
            model=str(environment.llm_model),
            host=host,
            prompt=prompt or questionnaire.prompt(state.project.instructions),
            label_config=state.project.label_config,
            controls=[question.name for question in questionnaire.questions],
        )

    @property
    def name(self) -> str:
        """Its name among the project's models."""
        return f"LLM {self.model}"

    @property
    def interview(self) -> Interview:
        """How tasks are put to it."""
        return Interview(self.model, self.prompt, _questionnaire(self.label_config, tuple(self.controls)))

    def outdated(self, state: State, environment: Environment) -> str | None:
        """Why no more tasks may be sent."""
        if (endpoint_host(environment), environment.llm_model) != (self.host, self.model):
            return "DAV_LLM_URL or DAV_LLM_MODEL is no longer what it was turned on with"
        today = _questionnaire(state.project.label_config, tuple(self.controls))
        return None if today.fingerprint == self.interview.questionnaire.fingerprint else "the labelling config changed"


def token_account(stored: ProjectStore, state: State) -> str:
    """Where a project's tokens are counted."""
    return f"project {stored.id} of {state.project.created_at}"


@lru_cache(maxsize=16)
def _questionnaire(xml: str, controls: tuple[str, ...]) -> Questionnaire:
    whole = Questionnaire.of(parse_config(xml), xml)
    return replace(whole, questions=tuple(question for question in whole.questions if question.name in controls))
