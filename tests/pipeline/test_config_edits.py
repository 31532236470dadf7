"""A labelling config that changes under the annotators, and results that it does not account for."""

from datetime import UTC, datetime, timedelta

import pytest

from label_studio_dav.admin import rules
from label_studio_dav.errors import InputError
from label_studio_dav.pipeline import fit
from label_studio_dav.pipeline.options import checked_settings
from label_studio_dav.pipeline.predictions import writes_for
from label_studio_dav.reports.status import project_health
from label_studio_dav.studio.config import parse_config
from label_studio_dav.studio.tasks import keep_origins
from tests.live.harness import PETS, choice, choices_config
from tests.pipeline.projects import annotation, fitted, outcome_of, task, voted

EDITED = datetime(2026, 1, 5, 12, tzinfo=UTC)
COMMENT = '<TextArea name="comment" toName="item"/>'


def tags_config(*labels):
    options = "".join(f'<Choice value="{label}"/>' for label in labels)
    return choices_config(more=f'<Choices name="tags" toName="item" choice="multiple">{options}</Choices>')


def tagged(user, minutes, *tags, seconds=20, **fields):
    """An annotation that is submitted so many minutes after the edit."""
    at = f"{EDITED + timedelta(minutes=minutes):%Y-%m-%dT%H:%M:%S.%fZ}"
    ticks = [{"from_name": "tags", "type": "choices", "value": {"choices": list(tags)}}] if tags else []
    return annotation(
        user, choice("cat") + ticks, **{"created_at": at, "updated_at": at, "lead_time": seconds} | fields
    )


def commented(user, label, text):
    return annotation(user, [*choice(label), {"from_name": "comment", "type": "textarea", "value": {"text": [text]}}])


def agreed(count=30):
    return [voted(n, [PETS[n % 3]] * 3, is_labeled=True) for n in range(100, 100 + count)]


def edit(run, config, tasks=()):
    """Change the config, and take in tasks as a sync would."""
    history = run.state.history
    history.since = history.since or "2026-01-01"
    history.record_edit(parse_config(run.state.project.label_config), parse_config(config), EDITED)
    run.state.project.label_config = config
    history.date_editors([saved for each in tasks for saved in keep_origins(each, None)])
    run.stored.tasks.save(tasks, dirty=True)
    fit.update(run)


def tags_of(run, id):
    verdict = outcome_of(run, id)["answers"]["tags"]
    return verdict["answer"], verdict["votes"]


def test_a_label_that_came_later_was_not_refused(context):
    with fitted(context, [], tags_config("travel")) as run:
        before = [tagged(user, -60, "travel") for user in (1, 2)]
        since = [tagged(user, 60, "travel") for user in (1, 2)]
        both = tagged(3, 30, "travel", "sport")
        edit(run, tags_config("travel", "sport"), [task(1, [*before, both]), task(2, [*since, both])])
        assert [tags_of(run, id)[0] for id in (1, 2)] == [["sport", "travel"], ["travel"]]


def test_a_new_class_is_not_outvoted_by_those_who_could_not_choose_it(context):
    with fitted(context, agreed()) as run:
        fish = annotation(9, "fish", updated_at="2026-02-01T00:00:00Z")
        edit(run, choices_config([*PETS, "fish"]), [task(1, [*(annotation(n, "cat") for n in range(1, 6)), fish])])
        assert outcome_of(run, 1)["status"] == "disputed"


def test_only_an_editor_that_had_a_new_control_votes_none_on_it(context):
    with fitted(context, [], choices_config()) as run:
        starred_since = tagged(1, -60, ground_truth=True, updated_at="2026-02-01T00:00:00Z")
        open_overnight = tagged(2, 900, seconds=60_000)
        still_working = [tagged(3, minutes, seconds=55) for minutes in range(-1, 9)]
        after_a_break = tagged(3, 40)
        reloaded = [tagged(4, -0.1), tagged(4, 0.5, "old"), tagged(4, 1)]
        tasks = [
            task(1, [starred_since, open_overnight, still_working[-1], tagged(5, 10, "old")]),
            task(2, [after_a_break, reloaded[-1]]),
            *(task(n, [each]) for n, each in enumerate([*still_working[:-1], *reloaded[:-1]], 3)),
        ]
        edit(run, tags_config("old"), tasks)
        assert [tags_of(run, id) for id in (1, 2)] == [(["old"], 1), ([], 2)]


def test_a_control_that_came_before_the_connection_is_dated_by_its_first_use(context):
    tasks = [task(1, [tagged(1, -60), tagged(2, -50), tagged(3, 5, "old")]), task(2, [tagged(1, 10), tagged(2, 10)])]
    with fitted(context, tasks, tags_config("old")) as run:
        run.state.history.since = "2026-03-01"
        fit.update(run)
        assert [tags_of(run, id) for id in (1, 2)] == [(["old"], 1), ([], 2)]


@pytest.mark.parametrize(("uses", "expected"), [(40, ["new", "old"]), (1, ["old"])])
def test_so_is_a_label_unless_its_late_use_could_be_chance(context, uses, expected):
    tasks = [
        task(n, [tagged(1, -60, "old"), tagged(2, -50, "old"), tagged(3, 5, "old", *["new"] * (n < uses))])
        for n in range(40)
    ]
    with fitted(context, tasks, tags_config("old", "new")) as run:
        run.state.history.since = "2026-03-01"
        fit.update(run)
        assert tags_of(run, 0)[0] == expected


def test_a_renamed_control_keeps_its_votes_and_decisions(context):
    with fitted(context, agreed()) as run:
        run.stored.reviews.decide(100, agreed()[0]["created_at"], {"label": "bird"}, {"label": "dog"})
        for name in ("animal", "pet"):
            edit(run, choices_config().replace('"label"', f'"{name}"'))
            assert [outcome_of(run, id)["answers"][name]["answer"] for id in (100, 102)] == ["bird", "cat"]
            assert outcome_of(run, 102)["status"] == "settled"


def test_a_rename_that_we_did_not_see_is_reported_until_it_is_mapped(context):
    config = choices_config().replace('"label"', '"pet" choice="multiple"')
    with fitted(context, agreed(), config) as run:
        assert outcome_of(run, 102)["source"] is None
        assert "named 'label' on 30 tasks" in str(project_health(run.stored, run.state)["warnings"])
        run.state.backend.extra_params = {"renamed_controls": {"label": "pet"}}
        fit.update(run)
        assert outcome_of(run, 102)["answers"]["pet"]["answer"] == ["cat"]
        assert "named" not in str(project_health(run.stored, run.state)["warnings"])


@pytest.mark.parametrize(
    ("more", "item", "name"),
    [
        ("", {"type": "relation", "from_id": "a", "to_id": "b"}, "relation"),
        (
            '<Text name="second"/><Rating name="stars"/>',
            {"from_name": "stars", "type": "rating", "value": {"rating": 3}},
            "stars",
        ),
        ('<DateTime name="day" toName="item"/>', {"from_name": "day", "value": {"datetime": "2026-01-01"}}, "day"),
        (
            '<Repeater on="$all"><DateTime name="day_{{idx}}" toName="item"/></Repeater>',
            {"from_name": "day_0", "type": "datetime", "value": {"datetime": "2026-01-01"}},
            "day_{{idx}}",
        ),
    ],
)
def test_a_task_with_an_unclaimed_result_is_not_settled_until_that_is_left_out(context, more, item, name):
    strange = task(1, [annotation(user, [*choice("cat"), item]) for user in (1, 2, 3)])
    with fitted(context, [strange, *agreed()], choices_config(more=more)) as run:
        assert [outcome_of(run, id)["status"] for id in (1, 100)] == ["open", "settled"]
        assert list(outcome_of(run, 1)["answers"]) == ["label"]
        assert f"named {name!r} on 1 task" in str(project_health(run.stored, run.state)["warnings"])
        run.state.backend.extra_params = {"leave_out": [name]}
        fit.update(run)
        assert outcome_of(run, 1)["status"] == "settled"


def test_a_removed_control_holds_nothing_up(context):
    tasks = [task(n, [tagged(user, -5, "old") for user in (1, 2, 3)]) for n in range(3)]
    with fitted(context, [*tasks, *agreed()], tags_config("old")) as run:
        edit(run, choices_config())
        assert outcome_of(run, 1)["status"] == "settled"


def test_an_annotation_that_cannot_be_read_sends_its_task_to_review(context):
    with fitted(context, [voted(1, ["cat", "cat", "cat", "Dog"]), *agreed()]) as run:
        assert outcome_of(run, 1)["status"] == "disputed"


@pytest.mark.parametrize("second", [lambda label: annotation(2, label), lambda label: commented(2, label, "too dark")])
def test_a_remark_is_passed_along_and_decides_nothing(context, second):
    pets = [PETS[n % 3] for n in range(40)]
    tasks = [task(n, [commented(1, pet, "is it asleep?"), second(pet)], is_labeled=True) for n, pet in enumerate(pets)]
    with fitted(context, tasks, choices_config(more=COMMENT)) as run:
        assert run.stored.outcomes.counts() == {"settled": 40}
        (write,) = writes_for(tasks[0], outcome_of(run, 0), run.state.config)
        assert write.new["result"][1]["value"]["text"][0] == "is it asleep?"


def test_a_box_that_everybody_fills_in_alike_is_a_question(context):
    heard = ["the cat sat down", "the cat sat down", "the hat sat down"]
    tasks = [task(n, [commented(user, "cat", text) for user, text in enumerate(heard[::-1])]) for n in range(5)]
    with fitted(context, tasks, choices_config(more=COMMENT)) as run:
        assert outcome_of(run, 0)["answers"]["comment"]["answer"] == heard[0]


@pytest.mark.parametrize("fields", [{"ground_truth": True}, {"updated_by": 9, "created_at": "2025-12-01T00:00:00Z"}])
def test_a_star_or_a_correction_is_not_outvoted_in_silence(context, fields):
    majority = [annotation(user, "cat") for user in range(1, 7)]
    tasks = [task(1, [*majority, annotation(7, "dog", **fields)]), task(2, [*majority, annotation(7, "dog")])]
    with fitted(context, tasks + agreed()) as run:
        assert [outcome_of(run, id)["status"] for id in (1, 2)] == ["disputed", "settled"]
        assert ("star" in str(project_health(run.stored, run.state)["warnings"])) == ("ground_truth" in fields)


def test_removing_a_merge_gives_earlier_mappings_their_class_back(context):
    with fitted(context, [voted(1, ["Neutral"] * 3)], choices_config(["Mixed", "Negative"])) as run:
        found = []
        for old, new in [("Neutral", "Mixed"), ("Mixed", "Negative"), ("Mixed", None)]:
            rules.rename(context, 1, "label", old, new)
            fit.update(run)
            found.append(outcome_of(run, 1)["answers"]["label"]["answer"])
        assert found == ["Mixed", "Negative", "Mixed"]


@pytest.mark.parametrize("settings", [{"leave_out": ["label"]}, {"renamed_controls": {"old": "lable"}}])
def test_settings_about_controls_that_cannot_work_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        checked_settings(settings, choices_config())
