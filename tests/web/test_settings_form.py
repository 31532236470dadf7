"""The settings form, sent back as a browser would send it."""

import pytest
from lxml import html
from werkzeug.datastructures import MultiDict

from label_studio_dav.admin import connection
from label_studio_dav.settings import ProjectSettings
from tests.live.harness import choices_config
from tests.pipeline.projects import voted
from tests.web.console import PROJECT, Console, words

CONFIG = choices_config(more='<Number name="weight" toName="item"/><TextArea name="why" toName="item"/>')
UNUSUAL = {
    "target_accuracy": 0.975,
    "blind_share": 0.07,
    "prefill": False,
    "fields": [],
    "leave_out": ["why", "relation"],
    "methods": {"weight": "median"},
    "audit_tolerance": {"weight": 0.5},
    "renamed_controls": {"kind": "label"},
    "model_version": "detector",
    "total_votes": 12_345_678,
}


class Form:
    """What Label Studio would be asked to save is kept in `saved`."""

    def __init__(self, folder, monkeypatch, **settings):
        self.console = Console(folder, [voted(1, ["cat", "cat"])], CONFIG, **settings)
        self.saved = None
        monkeypatch.setattr(connection, "configure", lambda _, __, *sent: setattr(self, "saved", sent))
        self.page = html.fromstring(self.console.get("/settings"))

    def send(self, **edits):
        (form,) = self.page.xpath("//form[.//details]")
        fields = MultiDict(form.form_values())
        for name, value in edits.items():
            fields.setlist(name.replace("__", "."), value if isinstance(value, list) else [value])
        reply = self.console.client.post(f"{PROJECT}/settings", data=fields, follow_redirects=True)
        self.page = html.fromstring(reply.text)
        return words(reply.text)


@pytest.mark.parametrize("settings", [{}, UNUSUAL])
def test_every_setting_is_there_and_an_untouched_form_changes_nothing(tmp_path, monkeypatch, settings):
    form = Form(tmp_path, monkeypatch, **settings)
    names = set(form.page.xpath("//input/@name"))
    assert {f"was.{name}" for name in ProjectSettings.model_fields} - names == {"was.alpha0"}
    assert {"method", "voter"} < set(form.page.xpath("//details[not(@open)]//select/@name"))
    assert "Nothing was changed" in form.send()
    assert form.saved is None


def test_each_kind_of_input_gives_its_value(tmp_path, monkeypatch):
    form = Form(tmp_path, monkeypatch, **UNUSUAL)
    form.send(
        target_accuracy="99.5",
        blind_share="",
        prefill="on",
        fields="item",
        leave_out=[],
        leave_out__more="why, old one",
        methods=["label", "glad", "weight", ""],
        audit_tolerance=["weight", "2"],
        renamed_controls=["", "label"],
        model_version__more="gpt",
        max_votes="7",
        overlap="2",
    )
    changes = {
        "target_accuracy": 0.995,
        "blind_share": None,
        "prefill": True,
        "fields": ["item"],
        "leave_out": ["old one", "why"],
        "methods": {"label": "glad"},
        "audit_tolerance": {"weight": 2},
        "renamed_controls": None,
        "model_version": ["detector", "gpt"],
        "max_votes": 7,
    }
    assert form.saved == (changes, 2)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("target_accuracy", "0.9", "“Target accuracy” is a percentage: for 90%, write 90."),
        ("target_accuracy", "100", "“Target accuracy” cannot be 100%"),
        ("blind_share", "nan", "must be a number"),
        ("max_votes", "2.5", "“Most votes” cannot be 2.5"),
    ],
)
def test_a_bad_value_is_named_and_nothing_typed_is_lost(tmp_path, monkeypatch, name, text, message):
    form = Form(tmp_path, monkeypatch)
    assert message in form.send(**{name: text}, confidence_floor="70")
    assert form.saved is None
    assert form.page.xpath(f"//input[@name='{name}']/@value") == [text]
    assert form.page.xpath("//details/@open")
    form.send(**{name: ""})
    assert form.saved[0]["confidence_floor"] == 0.7
