import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from label_studio_dav.errors import InputError
from label_studio_dav.files import ReadOptions, load_inputs

CONFIG = """<View><Text name="body" value="$review"/>
<Choices name="pet" toName="body"><Choice value="cat"/><Choice value="dog"/><Choice value="fish"/></Choices></View>"""


def vote(user, label, at="2026-01-01", control="pet", to="body", **more):
    item = {"from_name": control, "to_name": to, "type": "choices", "value": {"choices": [label]}}
    return {"completed_by": user, "result": [item], "updated_at": at, "updated_by": user, **more}


def task(id, *annotations, data=None, **more):
    return {"id": id, "data": data or {"review": f"review {id}"}, "annotations": list(annotations), **more}


@pytest.fixture
def load(tmp_path):
    def read(*exports, config=None, **options):
        paths = [tmp_path / f"{name}.json" for name in ("ann", "bob")[: len(exports)]]
        for path, tasks in zip(paths, exports, strict=True):
            path.write_text(json.dumps(tasks))
        (tmp_path / "config.xml").write_text(config or "")
        return load_inputs(paths, options=ReadOptions(config=config and tmp_path / "config.xml", **options))

    return read


def rows(inputs):
    return sorted(inputs.votes.itertuples(index=False, name=None))


def test_each_person_has_one_vote_and_skips_and_drafts_have_none(load):
    first = task(1, vote(1, "dog", "2026-01-02"), vote(1, "cat"), vote(2, "cat", was_cancelled=True))
    inputs = load([first, task(2, drafts=[vote(1, "cat")], predictions=[7])])
    assert rows(inputs) == [(1, 1, "dog")]
    assert inputs.data.index.tolist() == [1, 2]


def test_an_imported_crowd_is_neither_one_vote_nor_gold(load):
    inputs = load([task(1, *(vote(1, label, updated_by=None, ground_truth=True) for label in ("cat", "cat", "dog")))])
    assert (len(inputs.votes), inputs.gold) == (3, None)


def test_ground_truth_is_gold_when_asked_for(load):
    tasks = [task(1, vote(1, "cat", ground_truth=True), vote(2, "dog"))]
    assert "--ground-truth marked" in load(tasks).notes[0]
    assert load(tasks, ground_truth="marked").gold.to_dict("records") == [{"task": 1, "label": "cat", "random": False}]


def test_only_fields_known_to_be_shown_are_content(load):
    tasks = [task(1, vote(1, "cat"), data={"review": "It purrs.", "hint": "cat"})]
    unsure = load(tasks)
    assert unsure.fields == {}
    assert "--fields" in unsure.notes[0]
    assert list(load(tasks, config=CONFIG).fields) == ["review"]
    assert list(load(tasks, fields=("hint",)).fields) == ["hint"]
    assert list(load([task(1, vote(1, "cat", to="review"), data=tasks[0]["data"])]).fields) == ["review"]
    assert list(load([task(1, vote(1, "cat"))]).fields) == ["review"]
    with pytest.raises(InputError, match="'revue'"):
        load(tasks, fields=("revue",))


def test_the_config_gives_the_classes_and_shows_up_renamed_labels(load):
    inputs = load([task(1, vote(1, "cat"), vote(2, "Dog"))], config=CONFIG)
    assert (inputs.classes, rows(inputs)) == (("cat", "dog", "fish"), [(1, 1, "cat")])
    assert "'Dog'" in inputs.notes[0]


def test_labels_of_an_export_keep_their_case_and_type(load):
    assert rows(load([task(1, vote(1, "us"), vote(2, "US"))])) == [(1, 1, "us"), (1, 2, "US")]
    assert rows(load([task(1, vote(1, "1"))])) == [(1, 1, "1")]


def test_one_of_several_controls_must_be_chosen(load):
    tasks = [task(1, vote(1, "cat"), vote(2, "big", control="size"))]
    with pytest.raises(InputError, match=r"'pet'.*'size'.*--control"):
        load(tasks)
    assert rows(load(tasks, control="size")) == [(1, 2, "big")]


def test_exports_of_separate_installations_merge_on_a_key(load):
    def upload(id, prefix, name, label):
        return task(id, vote(1, label), data={"image": f"/data/upload/1/{prefix}-{name}"})

    ann = [upload(1, "0a1b2c3d", "a.png", "cat"), upload(2, "11111111", "b.png", "dog")]
    bob = [upload(1, "22222222", "b.png", "cat"), upload(2, "33333333", "a.png", "cat")]
    for key in None, "id", "photo":
        with pytest.raises(InputError, match="'image'"):
            load(ann, bob, key=key)
    assert rows(load(ann, bob, key="image")) == [
        ("a.png", "ann", "cat"),
        ("a.png", "bob", "cat"),
        ("b.png", "ann", "dog"),
        ("b.png", "bob", "cat"),
    ]


def test_two_exports_of_one_project_count_each_vote_once(load):
    old = [task(1, vote(1, "cat"), created_at="2026-01-01", updated_at="2026-01-01")]
    new = [task(1, vote(1, "dog"), vote(2, "dog"), created_at="2026-01-01", updated_at="2026-01-05")]
    assert rows(load(old, new, key="id")) == rows(load(new, old, key="id")) == [(1, 1, "dog"), (1, 2, "dog")]


def test_a_key_must_tell_tasks_apart(load):
    tasks = [task(id, vote(1, "cat"), data={"review": f"review {id}", "batch": "a"}) for id in (1, 2)]
    with pytest.raises(InputError, match="two different tasks"):
        load(tasks, key="batch")


def test_half_an_emoji_does_no_harm(load):
    assert load([task(1, vote(1, "cat"), data={"review": "ok \ud83d"})]).data["review"].tolist() == ["ok ?"]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.sampled_from(["", "cat", "<a b", "labels"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "choices"]), inner),
    max_leaves=3,
)


@settings(max_examples=400, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.data(), JSON, st.sampled_from([None, CONFIG]))
def test_an_export_with_any_value_anywhere_is_read_or_refused(load, data, value, config):
    tasks = [task(1, vote(1, "cat", id=1), vote(2, "dog", id=2), predictions=[{"id": 1}]), task(2, vote(1, "dog"))]
    spots = list(places(tasks))
    holder, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    holder[key] = value
    with suppress(InputError):
        assert 1 <= len(load(tasks, config=config).votes) <= 3
