"""A vote says nothing about a label that its annotator's editor did not have."""

import numpy as np
import pandas as pd
import pytest

from label_studio_dav import InputError, aggregate
from label_studio_dav.answers import KINDS
from tests.answers.kinds import crowds

OLD = ("travel",)
LANES = np.arange(16).reshape(4, 4) // 8
PLACES = {
    "spans": [{"start": 0, "end": 5}, {"start": 10, "end": 15}],
    "boxes": [{"x1": 0, "y1": 0, "x2": 5, "y2": 5}, {"x1": 10, "y1": 0, "x2": 15, "y2": 5}],
    "masks": [{"segmentation": LANES == 0}, {"segmentation": LANES == 1}],
}


@pytest.mark.parametrize("method", KINDS["multi"].methods)
@pytest.mark.parametrize(("offered", "label"), [(OLD, ["sport", "travel"]), (None, ["travel"])])
def test_a_label_that_came_later_was_not_refused(method, offered, label):
    ticks = [["travel"], ["travel"], ["travel", "sport"]]
    votes = pd.DataFrame({"task": 1, "annotator": list("abc"), "label": ticks, "offered": [offered, offered, None]})
    assert aggregate(votes, kind="multi", method=method).labels.label[1] == label


def test_a_withheld_label_costs_nobody_their_recall_and_is_in_doubt_where_nobody_saw_it():
    votes, truth = crowds.multi(600)
    early = (votes.annotator == "a0") | (votes.task < 200)
    blind = votes.assign(
        label=[
            [name for name in label if name != "z" or not old] for label, old in zip(votes.label, early, strict=True)
        ],
        offered=[tuple("vwxy") if old else None for old in early],
    )
    fair, unfair = (aggregate(table, kind="multi") for table in (blind, blind.drop(columns="offered")))
    whole = aggregate(votes, kind="multi")
    assert fair.annotators.recall["a0"] == pytest.approx(whole.annotators.recall["a0"], abs=0.02)
    assert unfair.annotators.recall["a0"] < fair.annotators.recall["a0"] - 0.05
    assert fair.probabilities["z"][:200].mean() == pytest.approx(0.3, abs=0.06)
    assert fair.labels.confidence[:200].mean() < (fair.labels.label == truth.label)[:200].mean() + 0.03


def test_a_taxonomy_offers_its_nodes_by_their_own_names():
    ticks = [[["Animal", "Cat"]]] * 2 + [[["Animal", "Cat"], ["Animal", "Dog"]]]
    for offered, count in (("Animal", "Cat"), 2), (("Animal", "Cat", "Dog"), 1):
        votes = pd.DataFrame({"task": 1, "annotator": list("abc"), "label": ticks, "offered": [offered, offered, None]})
        assert len(aggregate(votes, kind="multi").labels.label[1]) == count


@pytest.mark.parametrize(("kind", "method"), [(kind, method) for kind in PLACES for method in KINDS[kind].methods])
@pytest.mark.parametrize(("offered", "labels"), [(OLD, ["sport", "travel"]), (None, ["travel"])])
def test_a_region_of_a_later_label_was_not_missed(kind, method, offered, labels):
    first, second = PLACES[kind]
    rows = [{"annotator": who, **first, "label": "travel", "offered": offered} for who in "ab"]
    rows += [{"annotator": "c", **first, "label": "travel"}, {"annotator": "c", **second, "label": "sport"}]
    result = aggregate(pd.DataFrame(rows).assign(task=1), kind=kind, method=method)
    assert sorted(result.regions.label) == labels


def test_the_nearest_old_label_is_no_vote_against_the_new_one():
    marks = {"task": 1, "annotator": list("abc"), "start": 0, "end": 5, "label": ["travel", "travel", "sport"]}
    votes = pd.DataFrame({**marks, "offered": [OLD, OLD, None]})
    assert aggregate(votes, kind="spans").regions.label.tolist() == ["sport"]


def test_offered_must_be_a_list():
    with pytest.raises(InputError, match="`offered` must hold a list"):
        aggregate(pd.DataFrame({"task": [1], "annotator": "a", "label": [["x"]], "offered": 3}), kind="multi")
