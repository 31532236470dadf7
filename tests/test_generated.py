"""The manifest and the docs' tables say what the code does."""

import json

import jsonschema
import pytest

from label_studio_dav.answers import KINDS
from tools.generate import ROOT, generated
from tools.status_fields import MEANINGS


@pytest.fixture(scope="module")
def manifest():
    return json.loads((ROOT / "plugin_manifest.json").read_text("utf-8"))


def test_nothing_has_drifted():
    stale = [file.name for file, text in generated().items() if file.read_text("utf-8") != text]
    assert not stale, "Run: .venv/bin/python -m tools.generate"


def test_every_described_status_field_exists():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [field for field, meaning in MEANINGS.items() if f"| `{field}` | {meaning} |" not in reference] == []


def test_every_answer_kind_has_a_tag(manifest):
    assert {kind for kinds in manifest["supported_tags"].values() for kind in kinds} == set(KINDS)


def test_the_manifest_lists_the_protocol_behind_the_secret(manifest):
    paths = {endpoint["path"] for endpoint in manifest["endpoints"]}
    assert {f"/{{secret}}/{name}" for name in ("health", "setup", "predict", "webhook", "versions")} <= paths
    assert {path for path in paths if not path.startswith(("/{secret}/", "/api/v1/"))} == {"/health"}


@pytest.mark.parametrize(
    ("settings", "valid"),
    [
        ({}, True),
        ({"alpha0": 2, "budget": "steer"}, True),
        ({"alpha0": "auto"}, True),
        ({"alpha0": -1}, False),
        ({"alpha": 2}, False),
        ({"target_accuracy": 1}, False),
    ],
)
def test_the_schema_checks_settings(manifest, settings, valid):
    jsonschema.Draft202012Validator.check_schema(manifest["settings_schema"])
    assert jsonschema.Draft202012Validator(manifest["settings_schema"]).is_valid(settings) == valid
