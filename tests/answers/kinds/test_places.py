"""Regions in other media, relations and questions by item: from what the editor submits to answers, and back."""

import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from label_studio_dav import InputError, aggregate
from label_studio_dav.studio.config import parse_config
from label_studio_dav.studio.repeater import folded
from label_studio_dav.studio.results import CONSENSUS, read_answer, unclaimed, write_result
from label_studio_dav.studio.votes import Vote, gold_table, vote_table
from tests.answers.kinds.editor import PLACED, PLACES_CONFIG, PLACES_DATA, changed
from tests.answers.kinds.test_editor import JUNK

CONFIG = parse_config(PLACES_CONFIG)
QUESTIONS = {question.name: question for question in CONFIG.questions}
MIRA, ACME, OMAR = (item["id"] for item in PLACED if item.get("from_name") == "entities")


def read(name, result=PLACED):
    return read_answer(QUESTIONS[name], result, PLACES_DATA)


def table(name, *results):
    cast = [Vote(1, str(who), read(name, result), None, "", None) for who, result in enumerate(results)]
    return vote_table(QUESTIONS[name].kind, [vote for vote in cast if vote.answer is not None])


def merged(name, *results):
    kind = QUESTIONS[name].kind
    return kind.answers(aggregate(table(name, *results), kind=kind.name)).get(1)


def related(*relations):
    items = [
        {"type": "relation", "from_id": start, "to_id": end, "direction": direction, "labels": labels}
        for start, direction, end, labels in relations
    ]
    return changed(PLACED, relation=None) + items


def links(answer):
    return {(span["start"], *link["labels"], link["to"]["start"]) for span in answer for link in span.get("links", ())}


def essence(item):
    """An item without its ids, its last decimals, and what the editor works out for itself."""
    text = json.dumps({key: item.get(key) for key in ("from_name", "to_name", "type", "item_index", "value", "labels")})
    derived = {"time", "duration", *(["width"] if item["type"] == "keypointlabels" else [])}
    return json.loads(
        text,
        parse_float=lambda number: round(float(number), 2),
        object_hook=lambda part: {key: value for key, value in part.items() if key not in derived},
    )


def test_each_control_has_its_kind_and_claims_its_items():
    assert {name: question.kind.name for name, question in QUESTIONS.items()} == {
        **{"entities": "spans", "markup": "html_spans", "slots": "paragraph_spans", "sounds": "intervals"},
        **{"words_{{idx}}": "spans", "mood_{{idx}}": "choice_by_item", "landmarks": "points", "rounds": "ellipses"},
        **{"word": "boxes", "scrawl": "masks", "fields": "boxes", "sort": "choice_by_item"},
        **{"legible": "number_by_item", "events": "series_spans", "scenes": "frames", "track": "tracks"},
    }
    assert not CONFIG.unsupported and not unclaimed(folded(PLACED, CONFIG.repeated), CONFIG.claimed)


def test_the_consensus_of_two_against_one_is_written_as_the_editor_would():
    answers = {name: merged(name, PLACED, [], PLACED) for name in QUESTIONS}
    assert answers == {name: read(name) for name in QUESTIONS}
    result = json.loads(json.dumps(write_result(CONFIG, answers, PLACES_DATA, CONSENSUS), allow_nan=False))
    assert {name: read(name, result) for name in QUESTIONS} == answers
    assert len(result) == len(PLACED) and all(essence(item) in map(essence, result) for item in PLACED)


@pytest.mark.parametrize("name", QUESTIONS)
def test_gold_stands_and_a_fit_applies_to_new_votes(name):
    kind = QUESTIONS[name].kind
    answer = read(name)
    assert kind.distance(answer, answer) == 0 < kind.distance(answer, answer[1:]) and kind.describe(answer)
    other = [{key: part[key] for key in part if key != "links"} for part in answer[1:]]
    votes = [Vote(1, who, other, None, "", None) for who in "ab"]
    decided = aggregate(vote_table(kind, votes), gold=gold_table(kind, {1: answer}), kind=kind.name)
    assert kind.answers(decided) == {1: answer}
    learned = json.loads(json.dumps(aggregate(table(name, PLACED, PLACED), kind=kind.name).learned, allow_nan=False))
    assert kind.answers(aggregate(table(name, PLACED), kind=kind.name, learned=learned)) == {1: answer}


@pytest.mark.parametrize("name", QUESTIONS)
def test_those_who_keep_a_prefill_count_for_less(name):
    kind = QUESTIONS[name].kind
    votes = table(name, PLACED, PLACED, PLACED)
    kept, own = (aggregate(votes.assign(kept=flag), kind=kind.name).labels.confidence[1] for flag in (True, False))
    assert kept < own


@pytest.mark.parametrize("name", QUESTIONS)
def test_every_method_takes_no_votes_and_votes_in_any_order(name):
    kind = QUESTIONS[name].kind
    votes = table(name, PLACED, [], PLACED)
    for method in kind.methods:
        assert aggregate(pd.DataFrame(), kind=kind.name, method=method).labels.empty
        result = aggregate(votes[::-1], pd.DataFrame({"task": [1, 2]}), kind=kind.name, method=method)
        assert kind.answers(result) == {1: read(name)} and result.labels.confidence[2] == 0


def test_the_control_states_the_unit():
    heard = [changed(PLACED, sounds={"start": start, "end": start + 4}) for start in (1, 2)]
    assert merged("sounds", *heard)[0]["start"] == pytest.approx(1.5)
    timed = [changed(PLACED, scenes={"ranges": [{"start": start, "end": 20}]}) for start in (3, 5)]
    assert merged("scenes", *timed) == [{"start": 4, "end": 20, "label": "Moving"}]
    single = changed(PLACED, scenes={"ranges": [{"start": 7, "end": 7}, {"start": 8, "end": 8}]})
    assert [span["end"] for span in merged("scenes", single, single)] == [7, 8]


@pytest.mark.parametrize(
    ("pattern", "time", "seconds"),
    [("", 12.5, 12.5), ("%Y-%m-%d", "1970-01-02", 86400), ("%s", "90", 90), ("%Y %-d %S.%L%Z", "1970 1 01.250Z", 1.25)],
)
def test_times_are_read_by_the_format_of_the_series(pattern, time, seconds):
    config = parse_config(
        f'<View><TimeSeries name="s" timeFormat="{pattern}"/><TimeSeriesLabels name="a" toName="s"/></View>'
    )
    value = {"start": time, "end": time, "instant": True, "timeserieslabels": []}
    answer = read_answer(config.questions[0], [{"from_name": "a", "type": "timeserieslabels", "value": value}], {})
    assert answer[0]["start"] == seconds and write_result(config, {"a": answer}, {}, CONSENSUS)[0]["value"] == value


def test_regions_in_one_place_on_two_pages_stay_apart():
    same = changed(PLACED, fields={"x": 10, "y": 10, "width": 30, "height": 20, "rectanglelabels": ["Sum"]})
    first = [item for item in same if item.get("item_index") != 1]
    second = [item for item in same if item.get("item_index") != 0]
    assert [box["item_index"] for box in merged("fields", same, first, second)] == [0, 1]
    assert merged("fields", first, second, [], []) == []


def test_a_label_without_its_shape_is_not_taken_for_nothing():
    with pytest.raises(InputError, match="no shape"):
        read("word", changed(PLACED, word=None))


def test_each_item_has_its_own_vote():
    crowd = [changed(PLACED, mood_0={"choices": ["sad"]}), changed(PLACED, mood_1={"choices": ["glad"]}), PLACED]
    assert merged("mood_{{idx}}", *crowd) == [{"item_index": 0, "label": "glad"}, {"item_index": 1, "label": "sad"}]


def test_an_item_has_its_own_options_and_an_untouched_set_is_none():
    config = parse_config(
        """<View><Repeater on="$rows" indexFlag="#"><Text name="t#" value="$rows[#].text"/>
        <Choices name="c#" toName="t#" value="$rows[#].options" choice="multiple"/></Repeater></View>"""
    )
    data = {"rows": [{"options": [{"value": "a"}]}, {"options": [{"value": "b"}]}]}
    item = {"from_name": "c1", "to_name": "t1", "type": "choices", "value": {"choices": ["b"]}}
    answer = read_answer(config.questions[0], [item], data)
    assert answer == [{"item_index": 0, "label": []}, {"item_index": 1, "label": ["b"]}]
    assert list(map(essence, write_result(config, {"c#": answer}, data, CONSENSUS))) == [essence(item)]
    with pytest.raises(InputError, match="b"):
        read_answer(config.questions[0], [item | {"from_name": "c0"}], data)


def test_a_relation_is_the_same_from_either_end_and_is_voted_on():
    assert links(read("entities")) == {(0, "founded", 13), (0, "knows", 23), (23, "knows", 0)}
    crowd = [
        related((MIRA, "right", ACME, ["founded"]), (OMAR, "right", ACME, ["founded"])),
        related((ACME, "left", MIRA, ["founded"])),
        related((MIRA, "right", ACME, ["knows"])),
    ]
    assert links(merged("entities", *crowd)) == {(0, "founded", 13)}


def test_a_relation_joins_the_merged_regions_and_only_those_who_marked_both_speak_against_it():
    drawn = related((MIRA, "right", ACME, ["founded"]))
    loose = [changed([item], entities={"start": 12})[0] if item.get("id") == ACME else item for item in drawn]
    without = [item for item in related() if item["id"] != MIRA]
    assert links(merged("entities", loose, related(), without)) == {(0, "founded", 13)}
    assert links(merged("entities", loose, related(), related())) == set()


def test_relations_between_two_controls_are_unclaimed_and_any_can_be_left_out():
    across = related((MIRA, "right", next(item["id"] for item in PLACED if item["from_name"] == "markup"), []))
    assert unclaimed(folded(across, CONFIG.repeated), CONFIG.claimed) == {"relation"}
    narrowed = CONFIG.without({"relation"}, ())
    assert not unclaimed(folded(across, CONFIG.repeated), narrowed.claimed)
    assert links(read_answer(narrowed.questions[0], PLACED, PLACES_DATA)) == set()


FIELDS = sorted({(item["from_name"], key) for item in PLACED for key in item.get("value", ())})


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(FIELDS), JUNK)
def test_a_damaged_item_is_refused_or_can_be_merged(field, junk):
    damaged = changed(PLACED, **{field[0]: {field[1]: junk}})
    for name in QUESTIONS:
        try:
            if read(name, damaged) == read(name):
                continue
        except InputError:
            continue
        if (answer := merged(name, damaged, damaged, PLACED)) is not None:
            json.dumps(write_result(CONFIG, {name: answer}, PLACES_DATA, CONSENSUS), allow_nan=False)
