"""What operators set in the environment, and what admins set per project."""

import difflib
import json
import reprlib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from label_studio_dav.alpha0 import takes_alpha0
from label_studio_dav.errors import InputError


class Environment(BaseSettings):
    """Whatever is secret, names a path or downloads something: any annotator can edit project settings."""

    model_config = SettingsConfigDict(env_prefix="DAV_", env_ignore_empty=True, populate_by_name=True, frozen=True)

    studio_url: str = Field(
        default="http://localhost:8080", validation_alias="LABEL_STUDIO_URL", description="Address of Label Studio."
    )
    studio_link: str | None = Field(
        default=None,
        description="Label Studio's address for links in the console. Set it if browsers cannot use "
        "`LABEL_STUDIO_URL`.",
    )
    studio_token: SecretStr | None = Field(
        default=None, validation_alias="LABEL_STUDIO_API_KEY", description="A personal or legacy Label Studio token."
    )
    data_dir: Path = Field(
        default_factory=lambda: Path.home() / ".label-studio-dav",
        description="Folder for the SQLite store. Default: `~/.label-studio-dav`.",
    )
    database_url: SecretStr | None = Field(default=None, description="PostgreSQL URL, to use instead of SQLite.")
    redis_url: SecretStr | None = Field(default=None, description="Redis URL. With it, jobs run in `worker` processes.")
    poll_seconds: float = Field(default=20, gt=0, description="How often to look for changes that no webhook reported.")
    full_read_seconds: float = Field(
        default=3600,
        gt=0,
        description="How often to read every task again. Large projects wait longer, so that this takes at most 5% of "
        "the time.",
    )
    text_model: str = Field(
        default="Xenova/all-MiniLM-L6-v2",
        description="Sentence embedding model: a Hugging Face name, a folder, or `none` for TF-IDF alone.",
    )
    image_model: str | None = Field(
        default=None,
        description="Pretrained image encoder: a Hugging Face name or an ONNX file. Without it, simple image "
        "descriptors are used.",
    )
    media_allow: str = Field(
        default="", description="Private host names or networks that media may be fetched from, separated by commas."
    )
    llm_url: SecretStr | None = Field(
        default=None, description="An OpenAI-compatible endpoint for the LLM, such as `http://localhost:11434/v1`."
    )
    llm_model: str | None = Field(default=None, description="The model's name at that endpoint.")
    llm_api_key: SecretStr | None = Field(default=None, description="The endpoint's API key, if it needs one.")
    llm_token_cap: int = Field(
        default=5_000_000,
        ge=0,
        le=10**15,
        description="Tokens that all projects and commands together may use in a calendar month.",
    )
    llm_price: float | None = Field(
        default=None, ge=0, description="The price of a million tokens, to show estimates and spending in money."
    )
    llm_concurrency: int = Field(default=4, ge=1, le=64, description="Parallel requests to the LLM, per project.")
    llm_reply_tokens: int = Field(
        default=2000, ge=1, le=10**6, description="The maximum tokens in one reply, including the LLM's reasoning."
    )
    llm_timeout_seconds: float = Field(default=120, gt=0, description="How long to wait for one reply.")


class ProjectSettings(BaseModel):
    """The ML backend's extra parameters in Label Studio."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, strict=True)

    alpha0: Annotated[float, Field(ge=0, le=1e6)] | Literal["auto"] = Field(
        "auto",
        title="α₀",
        description="How many annotators' votes the content model's vote is worth. A number selects the method `dav`, "
        "and 0 gives majority vote.",
    )
    method: str = Field("auto", title="Method", description="How votes are merged, for every control.")
    methods: dict[str, str] = Field(
        {}, title="Methods by control", description='Exceptions to `method`, such as `{"transcript": "rover"}`.'
    )
    leave_out: list[str] = Field(
        [],
        title="Controls to leave out",
        description="These controls get no consensus, and do not stop a task from being settled. To leave out "
        "relations, write `relation`.",
    )
    renamed_controls: dict[str, str] = Field(
        {},
        title="Renamed controls",
        description='Maps old control names in annotations to current ones, such as `{"tone": "sentiment"}`.',
    )
    voter: str = Field("auto", title="Kind of model", description="Which kind of content model to train.")
    fields: list[str] | None = Field(
        None,
        title="Content fields",
        description="Keys of the task data to learn from. By default, those that annotators are shown.",
    )
    model_version: str | Annotated[list[str], Field(max_length=16)] | None = Field(
        None,
        title="Your own models",
        description="The version of your own model's predictions in the project. The model then votes and prefills, "
        'and its weight is learned. For several models, give a list such as `["detector", "gpt"]`.',
    )
    ground_truth: Literal["ignore", "marked", "all"] = Field(
        "ignore",
        title="Ground-truth flags",
        description="Which annotations with a ground-truth flag count as gold: none, those that a person `marked`, or "
        "`all`. `all` includes imported annotations, which Label Studio flags automatically.",
    )
    target_accuracy: float = Field(
        0.95, gt=0, lt=1, title="Target accuracy", description="The share of the settled labels that must be right."
    )
    confidence_floor: float = Field(
        0.8, ge=0, lt=1, title="Confidence floor", description="No label is settled below this confidence."
    )
    audit_size: int = Field(
        100,
        ge=0,
        le=10_000,
        title="Audit size",
        description="How many tasks are drawn for the audit during labelling. At most a fifth of the project is drawn.",
    )
    audit_tolerance: dict[str, Annotated[float, Field(ge=0)]] = Field(
        {},
        title="Audit tolerance",
        description="How far an answer may differ from the expert's and still be right, per control, such as "
        '`{"weight": 0.5}`. For a number, use its units. For other answers, give a share of the words, labels or '
        "regions.",
    )
    prefill: bool = Field(True, title="Prefill", description="Fill in the model's answer on tasks that have no votes.")
    prefill_confidence: float = Field(
        0.8,
        ge=0,
        le=1,
        title="Prefill confidence",
        description="A task is prefilled only if the model is at least this sure.",
    )
    blind_share: float = Field(
        0.2,
        ge=0,
        le=1,
        title="Blind share",
        description="The share of tasks, chosen at random, that are never prefilled. Their votes give a fair test of "
        "the model.",
    )
    budget: Literal["advise", "steer"] = Field(
        "advise",
        title="Budget",
        description="`advise` reports what could be saved. `steer` closes settled tasks and reopens doubtful ones.",
    )
    error_cost: float = Field(
        18,
        ge=0,
        le=10_000,
        title="Cost of a wrong label",
        description="How many votes you would pay to fix one wrong label. A higher number asks for more votes.",
    )
    min_votes: int = Field(
        1, ge=1, le=100, title="Fewest votes", description="With steering, the minimum number of votes per task."
    )
    max_votes: int = Field(
        5, ge=1, le=100, title="Most votes", description="With steering, the maximum number of votes per task."
    )
    on_disagreement: Literal["vote", "review"] = Field(
        "vote",
        title="When two disagree",
        description="`vote` asks another annotator, if that is worth the cost. `review` sends the task straight to "
        "Review.",
    )
    known_tasks: int = Field(
        10,
        ge=0,
        le=100,
        title="Known tasks",
        description="With steering, how many reviewed tasks each annotator gets as a test. A few more follow later.",
    )
    total_votes: int | None = Field(
        None,
        ge=0,
        title="Total budget",
        description="With steering, the maximum number of annotations in the whole project. By default, as many as "
        "its fixed overlap would need.",
    )
    close_on_model: bool = Field(
        False,
        title="Close on the model's vote",
        description="With steering, close tasks on the model's answer alone. This works only while the audit proves "
        "that the model is accurate enough.",
    )
    price_per_vote: float | None = Field(
        None,
        ge=0,
        title="Price per vote",
        description="Set this to see costs and savings in money. Any currency works.",
    )
    price_per_review: float | None = Field(
        None,
        ge=0,
        title="Price per review",
        description="The price of an expert's answer. By default, the same as a vote.",
    )

    def vote_cap(self, tasks: int, fixed_overlap: int) -> int:
        """The most annotations that steering lets a project have."""
        return max(fixed_overlap, self.min_votes) * tasks if self.total_votes is None else self.total_votes

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.min_votes > self.max_votes:
            raise ValueError(f"min_votes ({self.min_votes}) is above max_votes ({self.max_votes})")
        if self.price_per_review is not None and self.price_per_vote is None:
            raise ValueError("price_per_review needs price_per_vote, to put the ledger in money")
        if self.alpha0 != "auto" and not takes_alpha0(self.method):
            raise ValueError(f"alpha0 is the weight in method dav and cannot apply to {self.method}")
        if any(version.startswith("dav-") for version in named_versions(self.model_version)):
            raise ValueError("model_version names our own predictions, which cannot vote for themselves")
        return self


def named_versions(model_version: str | list[str] | None) -> list[str]:
    """The versions that a value of the setting `model_version` names."""
    return [model_version] if model_version and isinstance(model_version, str) else list(model_version or ())


def extra_parameters(stored: Any) -> dict[str, Any]:
    """Extra parameters as Label Studio stores them (an object, JSON text or nothing), as an object."""
    if isinstance(stored, str):
        try:
            stored = json.loads(stored.strip() or "null")
        except (ValueError, RecursionError) as error:
            raise InputError(f'The extra parameters are not JSON, such as {{"alpha0": 2}}: {error}.') from None
    if not isinstance(stored, dict | None):
        raise InputError('The extra parameters must be a JSON object, such as {"alpha0": 2}.')
    return stored or {}


def parse_settings(stored: Any) -> ProjectSettings:
    """Validate extra parameters. The error names each setting that is wrong, and its value."""
    try:
        return ProjectSettings.model_validate(extra_parameters(stored))
    except ValidationError as error:
        raise InputError(_explain(error)) from None


def parse_assignments(assignments: list[str]) -> dict[str, Any]:
    """Settings from `NAME=VALUE` texts. An empty value gives None, which restores the default."""
    changes: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"{assignment!r} is not NAME=VALUE, such as alpha0=2.")
        try:
            value = json.loads(text or "null")
        except ValueError:
            value = text
        if name in ("fields", "leave_out") and isinstance(value, str):
            value = [key.strip() for key in value.split(",")]
        elif name == "model_version" and not isinstance(value, str | list | None):
            value = text
        changes[name] = value
    return changes


def load_environment() -> Environment:
    """The environment's settings, or an error that names the variable."""
    try:
        return Environment()
    except ValidationError as error:
        causes = [f"DAV_{str(problem['loc'][0]).upper()}: {problem['msg']}." for problem in error.errors()]
        raise InputError(" ".join(causes)) from None


def _explain(error: ValidationError) -> str:
    causes: dict[str, str] = {}
    for problem in error.errors():
        name = str(problem["loc"][0])[:60] if problem["loc"] else ""
        if not name:
            cause = str(problem["ctx"]["error"])
        elif problem["type"] == "extra_forbidden":
            close = difflib.get_close_matches(name.lower(), ProjectSettings.model_fields, n=1)
            cause = f"{name!r} is not a setting" + (f"; the closest is {close[0]}" if close else "")
        else:
            rule = 'it must be "auto" or a number from 0 to a million' if name == "alpha0" else problem["msg"]
            cause = f"{name} cannot be {reprlib.repr(problem['input'])}: {rule[0].lower()}{rule[1:]}"
        causes.setdefault(name, f"{cause}.")
    return " ".join(causes.values())
