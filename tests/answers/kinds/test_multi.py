import numpy as np
import pandas as pd
import pytest
from crowdkit.aggregation import BinaryRelevance
from hypothesis import given, settings
from hypothesis import strategies as st

from label_studio_dav import InputError, aggregate
from tests.answers.kinds import crowds

VOTES, TRUTH = crowds.multi(400)
APPLIES = np.array([[name in labels for name in "vwxyz"] for labels in TRUTH.label])
CONTENT = pd.DataFrame(APPLIES + np.random.default_rng(0).normal(0, 0.2, APPLIES.shape)).add_prefix("x")
CONTENT["task"] = TRUTH.task


def merge(*answers, **options):
    votes = pd.DataFrame({"task": 1, "annotator": range(len(answers)), "label": answers})
    return aggregate(votes, kind="multi", **options).labels.label[1]


def accuracy(labels):
    return np.mean([found == TRUTH.label[task] for task, found in labels.label.items()])


def test_majority_agrees_with_crowd_kit_and_the_default_beats_it():
    majority = aggregate(VOTES, kind="multi", method="majority").labels
    theirs = BinaryRelevance().fit_predict(VOTES.rename(columns={"annotator": "worker"}))
    assert majority.label.tolist() == theirs.sort_index().tolist()
    assert accuracy(aggregate(VOTES, kind="multi").labels) > accuracy(majority) + 0.03


def test_lists_json_text_and_one_row_a_label_read_the_same():
    votes = VOTES[VOTES.label.str.len() > 0]
    wanted = aggregate(votes, kind="multi").labels
    as_text = votes.assign(label=votes.label.map(str).str.replace("'", '"'))
    for same in (votes.explode("label"), as_text, votes.assign(label=votes.label.map(set))):
        pd.testing.assert_frame_equal(aggregate(same, kind="multi").labels, wanted)


def test_annotators_who_part_ways_below_agree_above():
    assert merge([["A", "x"]], [["A", "y"]], ["A"]) == ["A"]
    assert merge([["A", "x"]], [["A", "x"]], [["A", "y"]], [["B", "z"]], [["B", "z"]]) == [["A", "x"]]


PATHS = [["A", "x"], ["A", "y"], ["B", "x", "p"], ["B", "x", "q"], "C"]


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.lists(st.sampled_from(PATHS), max_size=3, unique_by=str), min_size=1, max_size=5),
    st.sampled_from(["auto", "majority"]),
)
def test_the_consensus_is_an_answer_that_the_control_allows(answers, method):
    merged = merge(*answers, method=method)
    assert all(label in PATHS for label in merged)
    assert min(1, *map(len, answers)) <= len(merged) <= max(map(len, answers))


def test_alpha0_follows_equation_5_for_each_label():
    model = pd.DataFrame({"a": [0.1], "b": [0.9]}, [1])
    found = [merge(["a"], ["a"], ["b"], domain_votes=model, alpha0=alpha0) for alpha0 in (0, 1, 2)]
    assert found == [["a"], ["a"], ["b"]]


def test_content_improves_lone_votes_and_prefills_the_rest():
    few = VOTES[(VOTES.task < 100) | ((VOTES.index % 3 == 0) & (VOTES.task < 340))]
    result = aggregate(few, CONTENT, kind="multi")
    assert accuracy(result.labels[:340]) > accuracy(aggregate(few, kind="multi").labels) + 0.05
    assert (result.labels.source[340:] == "model").all() and accuracy(result.prefills[340:]) > 0.8
    assert result.prefills.confidence.mean() < accuracy(result.prefills) + 0.05


def test_useless_content_does_no_harm():
    noise = CONTENT.assign(task=CONTENT.task.to_numpy()[::-1])
    result = aggregate(VOTES, noise, kind="multi")
    assert accuracy(result.labels) > accuracy(aggregate(VOTES, kind="multi").labels) - 0.015
    assert result.prefills.confidence.max() < 0.5


def test_unchanged_prefills_do_not_train_the_model():
    own = VOTES[VOTES.task < 200]
    accepted = pd.DataFrame([{"task": t, "annotator": "a0", "label": ["v"], "shown": ["v"]} for t in range(200, 400)])
    before, after = (aggregate(v, CONTENT, kind="multi").domain_votes for v in (own, pd.concat([own, accepted])))
    pd.testing.assert_frame_equal(before, after)


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="plain value"):
        merge([{"a": 1}])
    with pytest.raises(InputError, match="'b' is not one of the classes"):
        merge(["b"], classes=["a"])
    with pytest.raises(InputError, match="over the limit"):
        merge(list(range(1000)), tasks=pd.DataFrame({"task": range(60_000)}))
