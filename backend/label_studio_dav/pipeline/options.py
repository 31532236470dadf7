"""From a project's settings to the arguments of `aggregate`, for each control."""

from typing import Any

from label_studio_dav.alpha0 import takes_alpha0
from label_studio_dav.consensus.voters.registry import VOTERS
from label_studio_dav.errors import InputError
from label_studio_dav.settings import ProjectSettings, parse_settings
from label_studio_dav.studio.config import Config, Question, parse_config


def fit_options(settings: ProjectSettings, question: Question) -> dict[str, Any]:
    """The arguments for one control. A setting for the whole project reaches the controls whose kind has it."""
    kind = question.kind
    method = settings.methods.get(question.name) or (settings.method if settings.method in kind.methods else "auto")
    has_dav = "dav" in kind.methods
    return {
        "kind": kind.name,
        "method": method,
        "alpha0": settings.alpha0 if has_dav and takes_alpha0(method) else "auto",
        "voter": settings.voter if has_dav else "auto",
        "classes": kind.classes(question.control),
        "target_accuracy": settings.target_accuracy,
        "confidence_floor": settings.confidence_floor,
        "error_cost": settings.error_cost,
    }


def can_replay(question: Question) -> bool:
    """Whether the control is a single choice with fixed options."""
    return question.kind.categorical and bool(question.kind.classes(question.control))


def checked_settings(extra_params: Any, label_config: str) -> ProjectSettings:
    """Settings that are valid and that each apply to some control of the config. Raises `InputError`."""
    settings = parse_settings(extra_params)
    config = parse_config(label_config)
    if settings.voter not in ("auto", *VOTERS):
        raise InputError(f"voter cannot be {settings.voter!r}: choose from {_listed(['auto', *VOTERS])}.")
    _check_controls(settings, config)
    _check_methods(settings, config)
    options = [fit_options(settings, question) for question in config.questions]
    for name in ("alpha0", "voter"):
        if getattr(settings, name) != "auto" and all(option[name] == "auto" for option in options):
            raise InputError(f"{name} cannot apply: no control of this project is merged with a weighted domain vote.")
    return settings


def _check_controls(settings: ProjectSettings, config: Config) -> None:
    if config.questions and all(question.name in settings.leave_out for question in config.questions):
        raise InputError("leave_out names every control that can be merged, so nothing would get a consensus.")
    if strange := sorted(settings.audit_tolerance.keys() - config.controls.keys()):
        raise InputError(
            f"audit_tolerance names {strange[0]!r}, but the controls are {_listed(list(config.controls))}."
        )
    for old, new in settings.renamed_controls.items():
        if new not in config.controls or old in config.controls:
            raise InputError(
                f"renamed_controls cannot map {old!r} to {new!r}. It maps a name that the labelling config no longer "
                f"has to one of {_listed(list(config.controls))}."
            )


def _check_methods(settings: ProjectSettings, config: Config) -> None:
    kinds = {question.name: question.kind for question in config.questions}
    offered = ["auto", *(method for kind in kinds.values() for method in kind.methods)]
    if settings.method not in offered:
        raise InputError(f"method cannot be {settings.method!r}: this project's controls take {_listed(offered)}.")
    for name, method in settings.methods.items():
        if name not in kinds:
            raise InputError(f"methods names {name!r}, but the controls that we merge are {_listed(list(kinds))}.")
        if method not in kinds[name].methods:
            raise InputError(f"methods cannot give {name!r} {method!r}: it takes {_listed(list(kinds[name].methods))}.")


def _listed(names: list[str]) -> str:
    return ", ".join(dict.fromkeys(names)) or "none"
