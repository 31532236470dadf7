import pytest

from label_studio_dav.errors import InputError
from label_studio_dav.pipeline.options import checked_settings
from label_studio_dav.settings import load_environment, parse_assignments, parse_settings
from tests.live.harness import choices_config


@pytest.mark.parametrize("stored", [{"alpha0": 2}, '{"alpha0": 2}', ' {"alpha0": 2.0}\n'])
def test_settings_as_label_studio_stores_them(stored):
    assert parse_settings(stored).alpha0 == 2


@pytest.mark.parametrize("stored", [None, "", "  ", {}, "null"])
def test_nothing_means_the_defaults(stored):
    assert parse_settings(stored).alpha0 == "auto"


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        ({"alpha0": -1}, "alpha0 cannot be -1"),
        ({"alpha0": True}, "alpha0 cannot be True"),
        ('{"alpha0": NaN}', "alpha0 cannot be nan"),
        ({"Alpha": 1}, "the closest is alpha0"),
        ("alpha0=2", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[2]", "must be a JSON object"),
        ({"min_votes": 3, "max_votes": 2}, "above max_votes"),
        ({"alpha0": 1, "method": "majority"}, "cannot apply to majority"),
        ({"alpha0": 1, "methods": {"label": "majority"}}, "alpha0 cannot apply"),
        ({"method": "rover"}, "method cannot be 'rover'"),
        ({"methods": {"other": "auto"}}, "methods names 'other'"),
        ({"voter": "os.system"}, "voter cannot be"),
        ({"model_version": "dav-prefill"}, "our own predictions"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_invalid_setting_is_named(stored, cause):
    with pytest.raises(InputError, match=cause):
        checked_settings(stored, choices_config())


def test_assignments():
    texts = ["alpha0=1.5", "budget = steer", "prefill=false", "fields=a, b", "model_version=2", "method="]
    assert parse_assignments(texts) == {
        "alpha0": 1.5,
        "budget": "steer",
        "prefill": False,
        "fields": ["a", "b"],
        "model_version": "2",
        "method": None,
    }
    with pytest.raises(InputError, match="NAME=VALUE"):
        parse_assignments(["alpha0"])


def test_a_bad_environment_variable_is_named(monkeypatch):
    monkeypatch.setenv("DAV_POLL_SECONDS", "soon")
    with pytest.raises(InputError, match="DAV_POLL_SECONDS"):
        load_environment()
