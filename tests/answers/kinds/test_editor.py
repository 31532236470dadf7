"""From what the editor submits to answers, and back."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from label_studio_sdk.converter.brush import decode_rle, mask2rle

from label_studio_dav import InputError, aggregate
from label_studio_dav.answers import brush
from label_studio_dav.answers.masks import to_array
from label_studio_dav.consensus.regions.pixels import runs_of
from label_studio_dav.errors import UnknownLabel
from label_studio_dav.studio.config import parse_config
from label_studio_dav.studio.results import CONSENSUS, mark, read_answer, write_result
from label_studio_dav.studio.votes import Vote, vote_table
from tests.answers.kinds.editor import ANSWERED, CONFIG, DATA, UNTOUCHED, changed

PARSED = parse_config(CONFIG)
QUESTIONS = {question.name: question for question in PARSED.questions}


def read(result, config=PARSED, data=DATA):
    answers = {question.name: read_answer(question, result, data) for question in config.questions}
    return {name: answer for name, answer in answers.items() if answer is not None}


def merged(*results):
    answers = {}
    for name, question in QUESTIONS.items():
        cast = [(str(who), read_answer(question, result, DATA)) for who, result in enumerate(results)]
        votes = vote_table(question.kind, [Vote(1, who, a, None, "", None) for who, a in cast if a is not None])
        result = aggregate(votes, kind=question.kind.name, classes=question.kind.classes(question.control))
        if cast := question.kind.answers(result):
            answers[name] = cast[1]
    return answers


def config_of(controls):
    return parse_config(f'<View><Text name="text" value="$text"/>{controls}</View>')


def item(name, tag, **value):
    return {"from_name": name, "to_name": "text", "type": tag, "value": value, "id": "same"}


def test_each_control_is_read_by_its_kind():
    assert not PARSED.unsupported
    answers = read(ANSWERED)
    image = {"image_width": 200, "image_height": 120}
    assert [region["label"] for region in answers.pop("paint")] == ["sky"]
    house, tree = answers.pop("box")
    assert house == {"x1": 10.8456, "y1": 30.8517, "x2": 36.5809, "y2": 61.489, "label": "house", **image}
    # Half its diagonal is (20, 12) pixels from the corner at (130, 48), and that turns by 30 degrees.
    centre = (tree["x1"] + tree["x2"], (tree["y1"] + tree["y2"]) * 0.6)
    assert centre == pytest.approx((130 + 20 * 0.75**0.5 - 6, 48 + 10 + 12 * 0.75**0.5), abs=1e-3)
    assert answers == {
        "names": [
            {"start": 2, "end": 7, "label": "PER", "details": {"sure": ["certain"]}},
            {"start": 16, "end": 21, "label": "Place"},
        ],
        "topic": "T",
        "means": ["rail", "road"],
        "city": "FR",
        "tone": [["cold", "curt"], ["warm", "fond"], ["warm", "glad"]],
        "genre": [["Prose", "L"], "Verse"],
        "stars": 4,
        "days": 2.5,
        "summary": "Alice went to Paris, by train.",
        "better": {"left": "A short trip", "right": "A long journey", "label": "A long journey"},
        "order": ["park", "tower", "river"],
        "sorting": ["bucket:_", "river", "park", "bucket:see", "tower", "bucket:skip"],
        "outline": [
            {"segmentation": [[40.2574, 82.935], [49.4485, 58.4252], [58.6397, 82.935]], "label": "roof", **image}
        ],
    }


def test_untouched_is_nothing_where_that_is_an_answer_and_the_control_was_shown():
    answers = read(UNTOUCHED)
    assert {name for name, answer in answers.items() if answer} == {"order", "sorting"}
    assert set(answers) - {"order", "sorting"} == {"names", "tone", "genre", "summary", "box", "outline", "paint"}
    assert read(changed(ANSWERED, means=None))["means"] == []
    required = config_of(
        '<Taxonomy name="a" toName="text" required="true"/><TextArea name="b" toName="text" required="true"/>'
    )
    assert read([], required) == {}


@pytest.mark.parametrize("submitted", [ANSWERED, UNTOUCHED])
def test_the_consensus_of_two_against_one_is_written_as_the_editor_would(submitted):
    other = UNTOUCHED if submitted is ANSWERED else ANSWERED
    result = write_result(PARSED, merged(submitted, other, submitted), DATA, CONSENSUS)
    answers = read(json.loads(json.dumps(result)))
    wanted = read(submitted)
    assert {name: answers[name] for name in wanted} == wanted
    for name, answer in answers.items():
        assert all(each["id"].startswith(mark(CONSENSUS, answer)) for each in result if each["from_name"] == name)
        assert QUESTIONS[name].kind.distance(answer, answer) == 0 and QUESTIONS[name].kind.describe(answer)
    for theirs in changed(submitted, box=None, outline=None, paint=None):
        same = [
            each for each in result if each["from_name"] == theirs["from_name"] and each["value"] == theirs["value"]
        ]
        assert [(each["to_name"], each["type"]) for each in same] == [(theirs["to_name"], theirs["type"])]


def test_answers_about_a_region_are_voted_on_and_stay_with_it():
    unsure = changed(ANSWERED, sure={"choices": ["unsure"]})
    result = write_result(PARSED, merged(ANSWERED, unsure, unsure), DATA, CONSENSUS)
    (detail,) = (each for each in result if each["from_name"] == "sure")
    assert detail["value"] == {"start": 2, "end": 7, "text": "Alice", "choices": ["unsure"]}
    assert [each["value"].get("labels") for each in result if each["id"] == detail["id"]] == [["PER"], None]


def test_a_prediction_leaves_out_what_its_own_choices_hide():
    food = [*changed(ANSWERED, topic={"choices": ["Food"]}, means=None), item("tastes", "choices", choices=["sour"])]
    answers = merged(ANSWERED, food, food)
    assert answers["means"] == ["rail", "road"]
    written = read(write_result(PARSED, answers, DATA, CONSENSUS))
    assert written["tastes"] == ["sour"] and "means" not in written


def test_a_detail_that_another_detail_hides_is_left_out():
    config = config_of(
        """<Labels name="names" toName="text"><Label value="PER"/></Labels>
        <Choices name="real" toName="text" perRegion="true"><Choice value="yes"/><Choice value="no"/></Choices>
        <TextArea name="who" toName="text" perRegion="true"
            visibleWhen="choice-selected" whenTagName="real" whenChoiceValue="yes"/>"""
    )
    spans = [
        {"start": start, "end": start + 2, "label": "PER", "details": {"real": [real], "who": ["Alice"]}}
        for start, real in ((0, "yes"), (5, "no"))
    ]
    written = read(write_result(config, {"names": spans}, DATA, CONSENSUS), config)["names"]
    assert [span["details"] for span in written] == [spans[0]["details"], {"real": ["no"]}]


@pytest.mark.parametrize(
    ("condition", "shown"),
    [
        ('visibleWhen="choice-selected" whenTagName="a" whenChoiceValue="Yes"', [False, True, False]),
        ('visibleWhen="choice-selected" whenTagName="a" whenChoiceValue="y,No"', [False, True, True]),
        ('visibleWhen="choice-selected" whenTagName="a"', [False, True, True]),
        ('visibleWhen="choice-selected" whenChoiceValue="No"', [False, True, True]),
        ('visibleWhen="choice-unselected" whenTagName="a" whenChoiceValue="Yes"', [True, False, True]),
        ('whenChoiceValue="No"', [False, False, True]),
    ],
)
def test_conditions_follow_the_editor(condition, shown):
    config = config_of(
        '<Choices name="a" toName="text"><Choice value="Yes" alias="y"/><Choice value="No"/></Choices>'
        f'<View {condition}><TextArea name="b" toName="text"/></View>'
    )
    results = [[], [item("a", "choices", choices=["y"])], [item("a", "choices", choices=["No"])]]
    assert ["b" in read(result, config) for result in results] == shown


def test_options_from_task_data_are_held_to_the_task():
    config = config_of('<Choices name="a" toName="text"><Choice value="$first"/><Choice value="neither"/></Choices>')
    assert read([item("a", "choices", choices=["A short trip"])], config) == {"a": "A short trip"}
    assert write_result(config, {"a": "A short trip"}, {"first": "Another"}, CONSENSUS) == []
    with pytest.raises(UnknownLabel, match="Oslo"):
        read(changed(ANSWERED, city={"choices": ["Oslo"]}))


@pytest.mark.parametrize(("number", "written"), [(2.7, 2.5), (2.8, 3), (31, 30), (-1, 0)])
def test_a_number_is_written_on_a_step_within_the_range(number, written):
    (offered,) = write_result(PARSED, {"days": number}, DATA, CONSENSUS)
    assert offered["value"] == {"number": written} and offered["id"].startswith(mark(CONSENSUS, written))


def test_controls_that_no_kind_merges_are_named():
    config = parse_config(
        """<View><Image name="i" value="$i"/><HyperText name="h" value="$h"/>
        <VectorLabels name="points" toName="i"/><Choices name="seen" toName="i" perRegion="true"/>
        <DateTime name="marks" toName="h"/><Rating name="stars" toName="i"/></View>"""
    )
    assert [control.name for control in config.unsupported] == ["points", "seen", "marks"]
    assert [question.name for question in config.questions] == ["stars"]


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=6,
)
FIELDS = sorted({(each["from_name"], key) for each in ANSWERED for key in each["value"]})


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(FIELDS), JUNK)
def test_a_damaged_item_is_refused_or_can_be_merged(field, junk):
    name, key = field
    question = QUESTIONS.get(name, QUESTIONS["names"])
    try:
        answer = read_answer(question, changed(ANSWERED, **{name: {key: junk}}), DATA)
    except InputError:
        return
    cast = [answer, read_answer(question, ANSWERED, DATA)]
    votes = [Vote(1, str(who), each, None, "", None) for who, each in enumerate(cast) if each is not None]
    result = aggregate(vote_table(question.kind, votes), kind=question.kind.name)
    json.dumps(
        write_result(PARSED, {question.name: question.kind.answers(result)[1]}, DATA, CONSENSUS), allow_nan=False
    )


def test_brush_strokes_agree_with_the_sdk():
    (stroke,) = (each["value"]["rle"] for each in ANSWERED if each["from_name"] == "paint")
    opaque = decode_rle(stroke).reshape(120, 200, 4)[..., 3] >= 128
    assert opaque.any() and (to_array(read(ANSWERED)["paint"][0]["segmentation"]) == opaque).all()
    for mask in (opaque, ~opaque, np.ones((300, 300), bool), np.random.default_rng(0).random((9, 7)) < 0.5):
        runs = runs_of(mask).tolist()
        assert (decode_rle(brush.encode(runs, mask.size)) == mask.repeat(4) * 255).all()
        assert brush.decode(mask2rle(mask.astype(np.uint8) * 255), mask.size) == runs
