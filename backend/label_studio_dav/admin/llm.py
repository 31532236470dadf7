"""Trying the LLM on a project, and turning it on and off."""

from label_studio_dav.errors import InputError
from label_studio_dav.models.endpoint import require_endpoint
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.llm_setup import ASKING, TRIAL, LlmSetup
from label_studio_dav.pipeline.state import State, digest
from label_studio_dav.store import ProjectStore
from label_studio_dav.store.jobs import JobKey

LONGEST_PROMPT = 50_000


def terms(setup: LlmSetup) -> str:
    """A digest of what would be sent and where, by which a form shows what the lead was looking at."""
    return digest([setup.model, setup.host, setup.interview.questionnaire.fingerprint])


def asks_alike(first: LlmSetup, second: LlmSetup) -> bool:
    """Whether both put the same request to the same model."""
    return first.prompt == second.prompt and terms(first) == terms(second)


def draft(stored: ProjectStore, state: State) -> str | None:
    """The prompt that the lead last wrote, whether or not it is in use."""
    saved = stored.get("llm_prompt")
    return saved["prompt"] if saved and saved["created_at"] == state.project.created_at else None


def save_draft(context: Context, project: int, prompt: str) -> str:
    """Keep a prompt, and return it tidied. The default one is kept as empty, so that it follows the config."""
    prompt = prompt.replace("\r\n", "\n").strip()
    if len(prompt) > LONGEST_PROMPT:
        raise InputError(f"The prompt has {len(prompt):,} characters, and the limit is {LONGEST_PROMPT:,}.")
    stored, state = context.connected(project)
    default = LlmSetup.proposed(state, context.environment)
    own = "" if default and prompt == default.prompt else prompt
    stored.put(llm_prompt={"created_at": state.project.created_at, "prompt": own})
    return prompt


def try_prompt(context: Context, project: int, prompt: str, seen: str) -> None:
    """Have a few tasks answered under a prompt. `seen` is the `terms` that the lead agreed to."""
    context.store.jobs.ask(JobKey(project, TRIAL), _checked(context, project, prompt, seen).model_dump())


def turn_on(context: Context, project: int, prompt: str, seen: str) -> None:
    """Have every task answered under a prompt, now and as tasks are added."""
    context.store.project(project).put(llm=_checked(context, project, prompt, seen).model_dump())
    context.store.jobs.ask(JobKey(project, ASKING))
    context.store.request([(project, "rules")])


def turn_off(context: Context, project: int) -> None:
    """Stop sending tasks and counting the answers. They stay stored, and cost nothing if it is turned on again."""
    context.store.project(project).put(llm=None)
    context.store.request([(project, "rules")])


def ask_again(context: Context, project: int) -> None:
    """Send the tasks that have no answer once more, whatever the fault was."""
    context.store.jobs.ask(JobKey(project, ASKING), "again")


def _checked(context: Context, project: int, prompt: str, seen: str) -> LlmSetup:
    require_endpoint(context.environment)
    prompt = save_draft(context, project, prompt)
    setup = LlmSetup.proposed(context.connected(project)[1], context.environment, prompt)
    if not (setup and setup.controls):
        raise InputError("The labelling config has no control that an LLM can answer.")
    if terms(setup) != seen:
        raise InputError("The labelling config or the endpoint has just changed. Check what would be sent, and where.")
    return setup
