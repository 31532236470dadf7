"""Figures by class, against scikit-learn."""

import pytest
from sklearn.metrics import precision_recall_fscore_support

from label_studio_dav import InputError, aggregate, class_report, compare, simulate
from tests.answers.kinds.crowds import CROWDS
from tests.studies.crowds import planted


def test_gold_that_the_fit_saw_is_judged_on_the_labels_without_it():
    truth = planted(600, 3, shares=[0.7, 0.25, 0.05])
    result = aggregate(
        simulate(truth, overlap=3, shared=0.5), gold=truth[:300], classes=[*truth["label"].unique(), "x"]
    )
    report = class_report(result, truth[:300])
    assert report["count"].to_dict() == {**result.labels["label"].value_counts(), "x": 0}
    precision, recall, _, support = precision_recall_fscore_support(
        truth["label"][:300], result.unreviewed["label"], average=None
    )
    found = report.drop("x").sort_index()
    assert found["precision"].tolist() == pytest.approx(precision)
    assert found["recall"].tolist() == pytest.approx(recall)
    assert found["gold"].tolist() == support.tolist()
    assert (found["recall_low"] < found["recall"]).all() and found["recall"].max() < 1
    assert report.loc["x", ["precision", "recall"]].isna().all()
    assert list(class_report(result)) == ["count"]


def test_multiple_choices_are_counted_by_label_and_numbers_are_refused():
    votes, truth = CROWDS["multi"](200)
    result = aggregate(votes, kind="multi")
    report = class_report(result, truth)
    assert report["count"].sum() == result.labels["label"].map(len).sum()
    assert report["recall"].min() > 0.6
    with pytest.raises(InputError, match="no classes"):
        class_report(aggregate(CROWDS["number"](20)[0], kind="number"))


def test_compare_names_the_class_that_a_method_loses():
    truth = planted(400, 3)
    seen = truth["label"].mask((truth["label"] == "class 2") & (truth["task"] % 2 == 0), "class 0")
    (entry,) = compare(simulate(truth.assign(label=seen), reliability=0.95, overlap=3), gold=truth, methods=[]).entries
    assert (entry.worst_class, entry.worst_recall) == ("class 2", pytest.approx(0.5, abs=0.1))
