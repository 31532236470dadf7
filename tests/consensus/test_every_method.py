"""The cases that trip up similar tools, for every method."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from label_studio_dav import aggregate
from label_studio_dav.consensus.classification.registry import METHODS
from tests.studies.crowds import accuracy, crowd

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(params=METHODS, scope="module")
def run(request):
    return partial(aggregate, method=request.param)


def table(rows):
    return pd.DataFrame(rows, columns=["task", "annotator", "label"])


def test_the_result_has_one_shape(run):
    votes, _, truth = crowd()
    result = run(votes)
    assert " ".join(result.labels) == "label confidence votes status source priority next review_priority"
    assert result.labels.index.tolist() == truth["task"].tolist()
    assert list(result.probabilities) == ["class 0", "class 1", "class 2"]
    assert result.annotators["votes"].sum() == len(votes)
    assert result.method == run.keywords["method"]
    assert accuracy(result.labels, truth) > 0.8


def test_each_person_has_one_vote(run):
    labels = run(table([(1, "a", "x")] * 3 + [(1, "b", "y"), (1, "c", "y")])).labels
    assert labels[["label", "votes"]].to_numpy().tolist() == [["y", 3]]


def test_a_correction_wins(run):
    assert run(table([(1, "a", "x"), (1, "a", "y"), (2, "a", "x")])).labels["label"].tolist() == ["y", "x"]


def test_one_annotator_is_unverified(run):
    result = run(table([(task, "a", "xy"[task % 2]) for task in range(20)]))
    assert result.labels["label"].tolist() == ["x", "y"] * 10
    assert result.labels["confidence"].max() < 0.95
    assert any("unverified" in note for note in result.notes)


@pytest.mark.parametrize("classes", [None, ["x", "y", "z"]])
def test_one_class_is_returned_with_a_warning(run, classes):
    result = run(table([(task, name, "y") for task in range(4) for name in "abc"]), classes=classes)
    assert set(result.labels["label"]) == {"y"}
    assert any("Every vote" in note for note in result.notes)


def test_a_null_vote_invents_no_label(run):
    labels = run(table([(1, "a", None), (2, "a", "x"), (3, "b", "y")])).labels
    assert labels["label"].isna().tolist() == [True, False, False]
    assert run(table([(1, "a", None)])).labels["label"].isna().all()


def test_a_tie_is_flagged_and_ignores_row_order(run):
    votes = table([(1, "a", "x"), (1, "b", "y")])
    labels = run(votes).labels
    assert labels["status"].tolist() == ["disputed"]
    pd.testing.assert_frame_equal(labels, run(votes[::-1]).labels)


def test_no_rows_give_an_empty_result(run):
    assert run(table([])).labels.empty


def test_labels_keep_their_type(run):
    votes = table([(task, name, task % 2 == 0) for task in range(4) for name in "abc"])
    assert run(votes).labels["label"].tolist() == [True, False, True, False]


def test_gold_keeps_its_label_without_passing_for_the_methods_own(run):
    votes, _, _ = crowd(accuracies=[0.9] * 6)
    agreed = votes[votes["label"].eq("class 0").groupby(votes["task"]).transform("all")].iloc[0]
    result = run(votes, gold=pd.DataFrame({"task": [agreed["task"]], "label": ["class 1"]}))
    assert result.labels.loc[agreed["task"], ["label", "source"]].tolist() == ["class 1", "gold"]
    assert result.unreviewed["label"].tolist() == ["class 0"]


def test_teams_that_share_no_task_are_each_merged(run):
    (large, _, _), (small, _, truth) = crowd(600, overlap=6), crowd(100, accuracies=[0.9] * 3, seed=1)
    large = large.assign(task=large["task"] + 100, worker=large["worker"] + " of the large team")
    assert accuracy(run(pd.concat([large, small])).labels, truth) > 0.9


def test_memory_follows_the_votes(run):
    random = np.random.default_rng(0)
    task = np.repeat(np.arange(10_000), 3)
    label = (task + (random.random(len(task)) < 0.2)) % 2
    votes = pd.DataFrame({"task": task, "annotator": random.integers(5_000, size=len(task)), "label": label})
    run(votes[:30])  # imports
    tracemalloc.start()
    run(votes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000 * 5_000


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.dictionaries(st.tuples(st.integers(0, 5), st.integers(0, 4)), st.integers(0, 2), min_size=1))
def test_any_votes_give_finite_probabilities_in_any_order(run, cast):
    votes = table([(*key, label) for key, label in cast.items()])
    result = run(votes)
    assert (result.probabilities.to_numpy() >= 0).all()
    np.testing.assert_allclose(result.probabilities.sum(axis=1), 1)
    assert np.isfinite(result.annotators.to_numpy(float)).all()
    pd.testing.assert_frame_equal(result.labels, run(votes[::-1]).labels)
