"""What operators set in the environment, and what admins set per project."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from label_studio_dav.errors import InputError


class Environment(BaseSettings):
    """Whatever is secret, names a path or downloads something: any annotator can edit project settings."""

    model_config = SettingsConfigDict(env_prefix="DAV_", env_ignore_empty=True, populate_by_name=True, frozen=True)

    studio_url: str = Field(
        "http://localhost:8080", validation_alias="LABEL_STUDIO_URL", description="Address of Label Studio."
    )
    studio_token: SecretStr | None = Field(
        None, validation_alias="LABEL_STUDIO_API_KEY", description="A personal or legacy Label Studio token."
    )
    data_dir: Path = Field(
        default_factory=lambda: Path.home() / ".label-studio-dav",
        description="Folder for the SQLite store and downloaded models. Default: `~/.label-studio-dav`.",
    )
    database_url: SecretStr | None = Field(None, description="PostgreSQL URL, in place of the SQLite store.")
    redis_url: SecretStr | None = Field(None, description="Redis URL. With it, jobs run in `worker` processes.")
    poll_seconds: float = Field(20, gt=0, description="How often to look for changes that no webhook reported.")
    full_read_seconds: float = Field(3600, gt=0, description="How often to read every task again.")
    text_model: str = Field(
        "Xenova/all-MiniLM-L6-v2",
        description="Sentence embedding model: a Hugging Face name, a folder, or `none` for TF-IDF alone.",
    )
    image_model: str | None = Field(
        None, description="Pretrained image encoder, in place of simple descriptors: a Hugging Face name or ONNX file."
    )
    media_allow: str = Field(
        "", description="Private host names or networks that media may be fetched from, separated by commas."
    )


class ProjectSettings(BaseModel):
    """The ML backend's extra parameters in Label Studio."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, strict=True)

    alpha0: Annotated[float, Field(ge=0)] | Literal["auto"] = Field(
        "auto",
        title="α₀",
        description="Weight of the domain vote, in votes. A number selects `dav`, and 0 is majority vote.",
    )


def parse_settings(extra_params: Any) -> ProjectSettings:
    """Validate extra parameters as Label Studio stores them: an object, JSON text or nothing."""
    try:
        return ProjectSettings.model_validate(json.loads(extra_params))
    except ValidationError as error:
        raise InputError(str(error)) from error
