"""Write plugin_manifest.json, and the tables between `<!-- generated: NAME -->` and `<!-- end -->` in the docs.

Run it from the checkout's root: .venv/bin/python -m tools.generate
"""

import inspect
import json
import re
import tempfile
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import typer

from label_studio_dav import cli
from label_studio_dav.answers import KINDS
from label_studio_dav.jobs.scheduler import Scheduler
from label_studio_dav.local.label_studio import VERSION
from label_studio_dav.local.service import LocalService
from label_studio_dav.pipeline.context import Context
from label_studio_dav.reports.status import project_status
from label_studio_dav.settings import Environment, ProjectSettings
from label_studio_dav.studio.config import parse_config
from label_studio_dav.studio.results import CONSENSUS, PREFILL, PREFILL_ONCE, WITHDRAWN, WITHHELD
from label_studio_dav.web import metrics
from label_studio_dav.web.api import PATH as API_PATH
from label_studio_dav.web.app import create_app
from label_studio_dav.web.backend import EVENTS, TRAIN_ACTION
from tools.status_fields import MEANINGS

ROOT = Path(__file__).parents[1]
PAGES = ("docs/reference.md", "docs/operations.md")
VERSIONS = {
    PREFILL: "The model's answer, on a task without votes whose overlap is 1.",
    PREFILL_ONCE: "The model's answer, on a task with a higher overlap. Only the first annotator sees it.",
    WITHDRAWN: "Nothing. It replaces a prefill that must no longer be shown.",
    WITHHELD: "Nothing. It replaces the consensus while a task is back in the queue, so that annotators cannot see it.",
    f"{CONSENSUS}-settled": "The consensus, when the evidence is strong.",
    f"{CONSENSUS}-open": "The consensus, when there is too little evidence.",
    f"{CONSENSUS}-disputed": "The consensus, when the evidence conflicts.",
}
# Label Studio's controls. Which of them we merge is found by asking the answer kinds.
CONTROLS = """Brush BrushLabels Choices DateTime Ellipse EllipseLabels HyperTextLabels KeyPoint KeyPointLabels Labels
Number Pairwise ParagraphLabels Polygon PolygonLabels Ranker Rating Rectangle RectangleLabels Taxonomy TextArea
TimelineLabels TimeSeriesLabels VideoRectangle"""
_OBJECTS = ("Text", "HyperText", "Paragraphs", "Image", "Audio", "Video", "List", "TimeSeries")
_VARIANTS = ({}, {"choice": "multiple"}, {"value": "$options"}, {"toName": "a,b"})


def generated() -> dict[Path, str]:
    """What each file should hold."""
    with tempfile.TemporaryDirectory() as folder:
        context = LocalService("http://localhost:8080", "unused", Path(folder)).context
        endpoints, status = list(_endpoints(context)), project_status(context.store.project(1))
        context.store.database.engine.dispose()
    tags = _tags()
    sections = {
        "environment": _table(("Variable", "Default", "Meaning"), _environment()),
        "settings": _table(("Name", "Values", "Default", "Meaning"), _settings()),
        "controls": _table(("Answer kind", "Controls", "Methods"), _kinds(tags)),
        "commands": "\n\n".join(_commands()),
        "endpoints": _table(
            ("Request", "Purpose"), ((f"`{e['method']} {e['path']}`", e["description"]) for e in endpoints)
        ),
        "events": f"{_codes(EVENTS)}.",
        "status": _table(("Field", "Meaning"), _status(status)),
        "versions": _table(("Version", "Holds"), ((f"`{name}`", about) for name, about in VERSIONS.items())),
        "metrics": _table(
            ("Metric", "Meaning"), ((f"`{name}`", about) for name, about in (metrics.GAUGES | metrics.COUNTERS).items())
        ),
    }
    block = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
    files = {
        ROOT / page: block.sub(lambda m: f"{m[1]}{sections[m[2]]}\n{m[3]}", (ROOT / page).read_text("utf-8"))
        for page in PAGES
    }
    manifest = json.dumps(_manifest(endpoints, tags), indent=2, ensure_ascii=False)
    return files | {ROOT / "plugin_manifest.json": f"{manifest}\n"}


def _manifest(endpoints: list[dict[str, str]], tags: dict[str, list[str]]) -> dict[str, Any]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    return {
        **{key: project[key] for key in ("name", "version", "description", "license")},
        "type": "ml_backend",
        "tested_with_label_studio": VERSION,
        "command": [project["name"], "serve"],
        "endpoints": endpoints,
        "webhook_events": [*EVENTS, TRAIN_ACTION],
        "supported_tags": tags,
        "prediction_versions": VERSIONS,
        "settings_schema": {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            **ProjectSettings.model_json_schema(),
        },
    }


def _endpoints(context: Context) -> Iterator[dict[str, str]]:
    """All but the console's pages, which are for people."""
    no_queue: Any = None
    app = create_app(context, Scheduler(context, no_queue))
    for rule in sorted(app.url_map.iter_rules(), key=lambda rule: (context.secret in rule.rule, rule.rule)):
        if context.secret in rule.rule or rule.rule == "/health" or rule.rule.startswith(f"{API_PATH}/projects"):
            for method in sorted((rule.methods or set()) - {"HEAD", "OPTIONS"}):
                path, about = rule.rule.replace(context.secret, "{secret}"), app.view_functions[rule.endpoint].__doc__
                path = re.sub("<.*:project>", "{project}", path)
                yield {"method": method, "path": path, "description": inspect.cleandoc(about or "")}


def _tags() -> dict[str, list[str]]:
    """The controls that get a consensus, each with the answer kinds that it can be."""
    found: dict[str, set[str]] = {}
    for control, shown, attributes, per_item in product(CONTROLS.split(), _OBJECTS, _VARIANTS, ("false", "true")):
        view = ElementTree.Element("View")
        for name in "ab":
            ElementTree.SubElement(view, shown, name=name, value=f"${name}", valueList=f"${name}")
        ElementTree.SubElement(view, control, {"name": "answer", "toName": "a", "perItem": per_item, **attributes})
        for question in parse_config(ElementTree.tostring(view, "unicode")).questions:
            found.setdefault(control, set()).add(question.kind.name)
    return {control: sorted(kinds) for control, kinds in found.items()}


def _kinds(tags: dict[str, list[str]]) -> Iterator[tuple[str, ...]]:
    for name, kind in KINDS.items():
        yield f"`{name}`", _codes(tag for tag, kinds in tags.items() if name in kinds), _codes(kind.methods)


def _environment() -> Iterator[tuple[str, ...]]:
    for name, field in Environment.model_fields.items():
        default = "" if field.default_factory or field.default in (None, "") else f"`{field.default}`"
        yield f"`{field.validation_alias or f'DAV_{name.upper()}'}`", default, field.description or ""


def _settings() -> Iterator[tuple[str, ...]]:
    for name, schema in ProjectSettings.model_json_schema()["properties"].items():
        default = "" if schema["default"] is None else f"`{json.dumps(schema['default'])}`"
        yield f"`{name}`", _values(schema), default, schema["description"]


def _values(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return ", or ".join(_values(option) for option in schema["anyOf"] if option.get("type") != "null")
    if "const" in schema or "enum" in schema:
        return _codes(schema.get("enum") or [schema["const"]])
    signs = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
    bounds = " and ".join(f"{sign} {schema[key]:,.10g}" for key, sign in signs.items() if key in schema)
    return f"{schema['type']} {bounds}".strip()


def _commands() -> Iterator[str]:
    group: Any = typer.main.get_command(cli.app)
    described: set[tuple[str, ...]] = set()
    for name, command in group.commands.items():
        rows = [_parameter(parameter) for parameter in command.params if not parameter.hidden]
        earlier = [row for row in rows if row in described]
        shared = earlier if len(earlier) > 3 else []
        yield f"### `{name}`\n\n{inspect.cleandoc(command.help)}"
        if own := [row for row in rows if row not in shared]:
            yield _table(("Argument", "Default", "Meaning"), own)
        if shared:
            names = _codes(row[0].strip("`").split()[0] for row in shared)
            yield f"It also takes these arguments, described above: {names}."
        described.update(rows)


def _parameter(parameter: Any) -> tuple[str, ...]:
    if parameter.param_type_name == "argument":
        usage = parameter.metavar or parameter.name.upper()
    elif parameter.is_flag:
        usage = " / ".join([max(parameter.opts, key=len), *parameter.secondary_opts])
    else:
        usage = f"{max(parameter.opts, key=len)} {parameter.metavar or parameter.name.upper()}"
    default = "" if parameter.default is None or parameter.default is False else f"`{parameter.default}`"
    default = f"`{parameter.opts[0]}`" if parameter.default is True else default
    return f"`{usage}`", "required" if parameter.required else default, parameter.help or ""


def _status(status: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    for name, value in status.items():
        nested = isinstance(value, dict) and name not in MEANINGS
        for field in [f"{name}.{key}" for key in value] if nested else [name]:
            if field not in MEANINGS:
                raise LookupError(f"Say what {field!r} means in tools/status_fields.py.")
            yield f"`{field}`", MEANINGS[field]


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (heads, ["---"] * len(heads), *cells))


def _codes(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


if __name__ == "__main__":
    for file, text in generated().items():
        file.write_text(text, "utf-8")
