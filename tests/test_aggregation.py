"""`aggregate` as a caller sees it: arguments, Eq. 5, gold, and applying an earlier fit."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from label_studio_dav import InputError, aggregate
from label_studio_dav.features import read_content
from tests.studies.crowds import accuracy, crowd

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

VOTES = pd.DataFrame({"task": [1, 1, 1, 2], "annotator": list("abca"), "label": list("xxyy")})
DOMAIN = pd.DataFrame({"x": [0.1, 0.5, 0.7], "y": [0.9, 0.5, 0.3]}, index=[1, 2, 3])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"votes": VOTES.drop(columns="label")}, "column named `label`"),
        ({"votes": VOTES.to_dict()}, "must be a pandas DataFrame"),
        ({"votes": VOTES.assign(annotator=["a", None, "c", "a"])}, "Row 1 .* no `annotator`"),
        ({"votes": VOTES.assign(label=[["x"]] * 4)}, "kind='multi'"),
        ({"votes": pd.DataFrame({"task": 1, "worker": range(1001), "label": range(1001)})}, "limit is 1,000"),
        ({"kind": "poem"}, "no kind 'poem'"),
        ({"method": "best"}, "no method 'best'"),
        ({"alpha0": -1}, "alpha0 must be"),
        ({"alpha0": float("nan")}, "alpha0 must be"),
        ({"alpha0": 1, "method": "dawid_skene"}, "cannot apply"),
        ({"voter": "oracle"}, "voter must be"),
        ({"target_accuracy": 95}, "from 0 to 1"),
        ({"classes": ["x"]}, "label 'y', which is not one"),
        ({"gold": pd.DataFrame({"task": [1, 1], "label": ["x", "y"]})}, "two different gold"),
        ({"gold": pd.DataFrame({"task": ["1"], "label": ["x"]})}, "same type"),
        ({"gold": pd.DataFrame({"task": [1], "label": ["x"], "random": ["maybe"]})}, "true or false"),
        ({"domain_votes": DOMAIN * 10}, "not probabilities"),
        ({"domain_votes": DOMAIN.assign(x="high")}, "must hold probabilities"),
        ({"learned": {"method": "dav"}}, "not from a fit"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        aggregate(**{"votes": VOTES} | arguments)


@pytest.mark.parametrize(("alpha0", "label"), [(0, "x"), (1, "x"), (2, "y")])
def test_a_number_for_alpha0_is_equation_5(alpha0, label):
    result = aggregate(VOTES, domain_votes=DOMAIN, alpha0=alpha0)
    assert (result.method, result.alpha0) == ("dav", alpha0)
    assert result.probabilities.loc[1, "x"] == pytest.approx((2 + alpha0 * 0.1) / (3 + alpha0))
    assert result.labels["label"].tolist() == [label, "y", "x"]
    assert result.labels["source"].tolist() == ["consensus", "single", "model"]


@pytest.mark.parametrize(
    "voter", ["auto", "knn", "logistic", "forest", GaussianNB(), KNeighborsClassifier(), LinearSVC()], ids=str
)
def test_each_voter_helps_and_is_out_of_sample(voter):
    votes, tasks, truth = crowd(200, overlap=1, spread=4)
    result = aggregate(votes, tasks, alpha0=4, voter=voter)
    counts = pd.crosstab(votes["task"], votes["label"]).to_numpy()
    assert result.probabilities.to_numpy() == pytest.approx((counts + 4 * result.domain_votes.to_numpy()) / 5)
    assert accuracy(result.labels, truth) > accuracy(votes.set_index("task"), truth) + 0.05

    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 40))).add_prefix("x").assign(task=range(200))
    guesses = aggregate(votes, noise, alpha0=4, voter=voter).domain_votes.idxmax(axis=1)
    assert (guesses == votes.set_index("task")["label"]).mean() < 0.47


def test_alpha0_auto_follows_the_worth_of_the_content():
    useless, telling = (aggregate(*crowd(spread=spread)[:2], method="dav").alpha0 for spread in (0, 4))
    assert telling > 3 * useless
    assert useless < 1.5 < telling


@pytest.mark.parametrize("overlap", [1, 3])
def test_alpha0_auto_is_about_as_accurate_as_the_best_fixed_weight(overlap):
    votes, tasks, truth = crowd(800, overlap=overlap, spread=3)
    best = max(accuracy(aggregate(votes, tasks, alpha0=weight).labels, truth) for weight in (1, 2, 4, 16))
    assert accuracy(aggregate(votes, tasks, method="dav").labels, truth) > best - 0.015


def test_dav_without_content_says_that_it_used_the_votes():
    result = aggregate(VOTES, alpha0=2)
    assert result.labels["label"].tolist() == ["x", "y"]
    assert any("votes alone" in note for note in result.notes)


def test_a_task_with_nothing_has_no_label_and_whole_numbers_stay_whole():
    labels = aggregate(VOTES.assign(label=[1, 1, 2, 2]), pd.DataFrame({"task": [3, 2, 1]})).labels
    assert labels["label"].tolist() == [1, 2, None]
    assert labels.loc[3, ["confidence", "votes", "status"]].tolist() == [0, 0, "open"]
    assert pd.isna(labels.loc[3, "source"])


def test_no_table_depends_on_its_row_order():
    votes, tasks, truth = crowd(150, classes=2)
    first = aggregate(votes, tasks, gold=truth[:20])
    votes, tasks, gold = (frame.sample(frac=1, random_state=0) for frame in (votes, tasks, truth[:20]))
    pd.testing.assert_frame_equal(aggregate(votes, read_content(tasks), gold=gold).labels, first.labels)


def test_only_random_gold_calibrates():
    votes, _, truth = crowd()
    gold = truth[:100].assign(label=np.roll(truth["label"][:100], 1))
    drawn, picked = aggregate(votes, gold=gold), aggregate(votes, gold=gold.assign(random=False))
    assert (drawn.learned["calibrated_on"], picked.learned["calibrated_on"]) == (100, 0)
    assert drawn.labels["confidence"][100:].mean() < picked.labels["confidence"][100:].mean() - 0.1
    assert picked.labels["label"][:100].tolist() == gold["label"].tolist()
    assert accuracy(picked.unreviewed, truth[:100]) > 0.75


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("settings", [{}, {"method": "majority"}, {"method": "dav"}, {"alpha0": 1, "voter": "knn"}])
def test_an_earlier_fit_applies_to_a_few_tasks(classes, settings):
    votes, tasks, truth = crowd(200, classes=classes)
    votes["shown"] = truth["label"].to_numpy()[votes["task"]]
    votes.loc[votes["task"] % 3 > 0, "shown"] = None
    gold = truth[:12]
    full = aggregate(votes, tasks, gold=gold, **settings)
    learned, few = json.loads(json.dumps(full.learned, allow_nan=False)), list(range(10, 20))
    part = aggregate(
        votes[votes["task"].isin(few)],
        gold=gold[10:],
        domain_votes=full.domain_votes.loc[few],
        learned=learned,
        **settings,
    )
    pd.testing.assert_frame_equal(part.labels, full.labels.loc[few], atol=1e-4)


def test_an_earlier_fit_takes_a_newcomer_for_a_typical_annotator():
    votes, _, _ = crowd()
    new = pd.DataFrame({"task": [900, 901, 902], "worker": ["w0", "newcomer", "w5"], "label": "class 1"})
    best, typical, worst = aggregate(new, learned=aggregate(votes).learned).labels["confidence"]
    assert best > typical > worst


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("overlap", [1, 3])
def test_one_more_vote_moves_other_tasks_little(classes, overlap):
    votes, tasks, _ = crowd(1000, overlap=overlap, classes=classes)
    before, after = (aggregate(cast, tasks).labels["confidence"] for cast in (votes[1:], votes))
    assert ((after - before).abs() > 0.02).mean() < 0.03


@pytest.mark.parametrize(
    ("kind", "label"), [("choice", list("xxyy")), ("multi", list("xxyy")), ("number", [1, 1, 2, 2])]
)
def test_a_number_for_alpha0_holds_beside_an_earlier_fit(kind, label):
    given = {
        "votes": VOTES.assign(label=label),
        "kind": kind,
        "domain_votes": DOMAIN[["y"]] if kind == "number" else DOMAIN,
    }
    applied = aggregate(**given, alpha0=8, learned=aggregate(**given, alpha0=1).learned)
    assert applied.alpha0 == 8
    assert applied.labels.label.tolist() == aggregate(**given, alpha0=8).labels.label.tolist()


def test_em_reports_how_it_ended():
    votes, _, _ = crowd()
    report = aggregate(votes, method="dawid_skene").convergence
    assert report.converged and 1 < report.n_iter < 100
    assert aggregate(votes, method="majority").convergence is None
