"""Find what keeps Label Studio and the backend from working together, and say how to fix it. Changes nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlsplit

from label_studio_dav.errors import DavError
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.options import checked_settings
from label_studio_dav.pipeline.state import State
from label_studio_dav.reports.health import condition
from label_studio_dav.reports.status import config_warnings, selection_warning
from label_studio_dav.studio import server_settings
from label_studio_dav.studio.client import StudioError
from label_studio_dav.studio.config import parse_config


@dataclass(frozen=True)
class Finding:
    """An `error` stops the consensus or needlessly slows it. With a `warning`, the rest works."""

    level: Literal["error", "warning"]
    problem: str
    fix: str = ""
    project: int | None = None

    def __str__(self) -> str:
        return f"{self.problem} {self.fix}".strip()


UNREACHABLE = Finding(
    "error",
    "Label Studio cannot reach the backend.",
    "Check that `label-studio-dav serve` runs with the same DAV_DATA_DIR or DAV_DATABASE_URL as this command, and that "
    "the backend URL is its address as Label Studio sees it. In a container, localhost is the container itself: "
    "start `serve` with --host 0.0.0.0 and use a dotted network alias or host.docker.internal.",
)
NO_WEBHOOKS = Finding(
    "warning",
    "Label Studio's guard lets it send no webhooks to the backend, a private address, so votes are found by polling.",
    "That works, a few seconds later. For webhooks, close its sign-up, start it with SSRF_PROTECTION_ENABLED=false, "
    "and run `connect` again.",
)
UNSAFE_SQLITE = Finding(
    "warning",
    "Label Studio runs on SQLite without waiting for its lock. When two requests write at once, one of them can fail, "
    "and an import then loses its annotations.",
    server_settings.ADVICE,
)
_GUARDS = {
    "ml/": Finding(
        "error",
        "Label Studio's ML_BLOCK_LOCAL_IP guard refuses the backend, a private address.",
        "Start Label Studio with ML_BLOCK_LOCAL_IP=false.",
    ),
    "webhooks/": NO_WEBHOOKS,
}


def diagnose(context: Context, project: int | None = None, backend_url: str | None = None) -> list[Finding]:
    """Check the store, the token, an address that is yet to be connected, and one project or all listed ones."""
    if fault := context.store.database.fault(try_writing=True):
        return [Finding("error", fault)]
    try:
        context.studio.call("GET", "current-user/whoami")
        findings = [UNSAFE_SQLITE] if not context.studio.has_our_settings and context.studio.is_on_sqlite() else []
    except DavError as error:
        return [Finding("error", str(error))]
    findings += address_findings(context, backend_url) if backend_url else []
    for each in context.store.projects() if project is None else [project]:
        stored = context.store.project(each)
        state = State.load(stored)
        now = condition(stored, state, behind=False)
        found = [Finding("error", now.error)] if now.error else []
        if not state.detached and (state.connected or project is not None):
            found += [f for f in setup_findings(context, each) if f.problem not in (now.error or "")]
        findings += [Finding(f.level, f.problem, f.fix, each) for f in found if f not in findings]
    return findings


def setup_findings(context: Context, project: int) -> list[Finding]:
    """What is wrong with one project in Label Studio, whatever the worker has made of it so far."""
    try:
        return list(_project_findings(context, project))
    except DavError as error:
        return [Finding("error", str(error))]


def address_findings(context: Context, backend_url: str) -> list[Finding]:
    """Why Label Studio would refuse this address, or accept it and then send it no webhooks."""
    try:
        parts = urlsplit(backend_url)
        _ = parts.port  # raises unless it is a port's number
        host = parts.hostname if parts.scheme in ("http", "https") else None
    except ValueError:
        host = None
    if not host:
        return [Finding("error", "The backend URL is not an address such as http://localhost:9090.")]
    if "." not in host and ":" not in host and host != "localhost":
        fix = f"Give it a name with a dot, such as the network alias {host}.internal, or use its IP address."
        return [Finding("error", f"Label Studio sends no webhooks to {host!r}, a host without a dot.", fix)]
    origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    findings = []
    for path, refused in _GUARDS.items():
        # Label Studio checks the address and then the project. As there is no project 0, nothing is ever saved.
        try:
            context.studio.call("POST", path, {"url": origin, "project": 0})
        except StudioError as error:
            if error.status == 403:
                findings.append(refused)
            elif error.status == 500:
                return [Finding("error", f"Label Studio cannot resolve the name {host!r}.", UNREACHABLE.fix)]
            elif error.status not in (400, 404):
                raise
    return findings


def _project_findings(context: Context, project: int) -> Iterator[Finding]:
    settings = context.studio.project(project)
    backends = context.studio.backends(project)
    left_out = State.load(context.store.project(project)).settings.leave_out
    config = parse_config(settings["label_config"]).without(left_out, answered=())
    yield from (Finding("warning", warning) for warning in config_warnings(config))
    ours = next(filter(context.is_ours, backends), None)
    if ours is None:
        fix = f"Run `label-studio-dav connect {project} --backend-url URL`."
        yield Finding("error", "The project has no ML backend with this installation's secret.", fix)
        return
    yield from (guards := address_findings(context, ours["url"]))
    if ours["state"] != "CO":
        yield UNREACHABLE
    hooks = filter(context.is_ours, context.studio.webhooks(project))
    if NO_WEBHOOKS not in guards and not any(map(_hears_votes, hooks)):
        fix = "Run `connect` again to create it. Until then, votes are found only by polling."
        yield Finding("error", "The project has no active webhook that sends us its annotations.", fix)
    if backends[0] is not ours:
        problem = f"The ML backend {backends[0]['title']!r} is ahead of ours, and Label Studio asks only the first."
        yield Finding("warning", problem, "For our prefills, delete it on the Model page and add it again afterwards.")
    prefill = checked_settings(ours["extra_params"], settings["label_config"]).prefill
    selected = settings["model_version"], settings["show_collab_predictions"], ours["title"]
    if warning := selection_warning(*selected, prefill):
        yield Finding("warning", warning)


def _hears_votes(hook: dict[str, Any]) -> bool:
    events = hook["send_for_all_actions"] or "ANNOTATION_CREATED" in hook["actions"]
    return bool(hook["is_active"] and hook["send_payload"] and events)
