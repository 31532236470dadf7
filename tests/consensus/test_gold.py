"""What gold teaches about the other tasks, against planted truth."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from label_studio_dav import aggregate
from label_studio_dav.consensus.core import correction
from label_studio_dav.studies.simulate import simulate
from tests.studies.crowds import accuracy, crowd, is_right, planted

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def harsh_crowd():
    """Everybody sees most tasks of the top class as one class lower, and the middle class is rare."""
    truth = planted(1500, 3, shares=[0.4, 0.05, 0.55])
    apparent = truth["label"].mask((truth["label"] == "class 2") & (truth["task"] % 4 > 0), "class 1")
    return simulate(truth.assign(label=apparent), reliability=0.9, overlap=3), truth


def test_the_fit_is_a_penalised_logistic_regression():
    random = np.random.default_rng(0)
    columns = random.normal(size=(200, 3))
    truth = (random.random(200) < 1 / (1 + np.exp(-columns @ [1, -2, 0]))).astype(int)
    data = correction._Gold(np.stack([0 * columns, columns], axis=1), np.zeros((200, 2)), np.eye(2)[truth])
    theirs = LogisticRegression(alpha=4, fit_intercept=False, tol=1e-8).fit(columns, truth)
    assert correction._fit(data, np.full(3, 0.5))[0] == pytest.approx(theirs.coef_[0], abs=1e-3)


def test_gold_corrects_a_mistake_that_everyone_makes():
    votes, truth = harsh_crowd()
    assert accuracy(aggregate(votes).labels, truth) < 0.62
    full = aggregate(votes, gold=truth[:100])
    assert accuracy(full.labels, truth[100:]) > 0.88
    few = aggregate(votes[votes["task"] > 1400], learned=json.loads(json.dumps(full.learned))).labels
    assert few["label"].tolist() == full.labels["label"][few.index].tolist()
    assert few["review_priority"].to_numpy() == pytest.approx(full.labels["review_priority"][few.index], abs=1e-3)


def test_reviews_in_the_order_asked_for_teach_more_than_their_own_tasks():
    votes, truth = harsh_crowd()
    gold = truth[:0].assign(random=False)
    for _ in range(4):
        asked = aggregate(votes, gold=gold).labels["review_priority"].nlargest(25).index
        gold = truth[truth["task"].isin([*gold["task"], *asked])].assign(random=False)
    assert accuracy(aggregate(votes, gold=gold).labels, truth) > 0.85


@pytest.mark.parametrize("size", [3, 30, 150])
def test_gold_does_no_harm_to_a_crowd_without_a_bias(size):
    votes, tasks, truth = crowd(1200)
    before, after = (aggregate(votes, tasks, gold=gold).labels for gold in (None, truth[:size]))
    assert accuracy(after, truth[size:]) > accuracy(before, truth[size:]) - 0.005


def test_an_expert_who_records_only_corrections_overturns_no_other_label():
    truth = planted(2000)
    votes = simulate(truth, reliability=0.85, overlap=3, shared=0.5)
    before = aggregate(votes).labels
    gold = truth[~is_right(before, truth).to_numpy()][:60].assign(random=False)
    rest = truth.drop(gold.index)
    assert accuracy(aggregate(votes, gold=gold).labels, rest) > accuracy(before, rest) - 0.01


@pytest.mark.parametrize("classes", [2, 6])
def test_gold_that_is_pure_noise_is_not_echoed_by_the_unreviewed_labels(classes):
    echoes = []
    for seed in range(3):
        votes, tasks, _ = crowd(400, accuracies=(0.7,) * 150, classes=classes, spread=1, seed=seed)
        noise = planted(400, classes, seed=seed)
        echoes.append(accuracy(aggregate(votes, tasks, gold=noise).unreviewed, noise))
    assert np.mean(echoes) < 1 / classes + 0.035


@pytest.mark.parametrize("seed", range(4))
def test_settled_labels_claim_no_more_than_the_audit_shows(seed):
    truth = planted(2000, seed=seed)
    votes = simulate(truth, reliability=0.9, overlap=3, shared=0.85, seed=seed)
    assert (aggregate(votes).labels["status"] == "settled").mean() > 0.8
    result = aggregate(votes, gold=truth[:100])
    passing = result.unreviewed["confidence"] >= result.learned["threshold"]
    assert is_right(result.unreviewed, truth)[passing].sum() >= 0.95 * passing.sum()


def test_a_tiny_project_does_not_echo_its_gold_either():
    votes = pd.DataFrame({"task": [1, 1, 2, 2, 3, 3], "annotator": list("ababab"), "label": list("cccdcd")})
    assert aggregate(votes, gold=pd.DataFrame({"task": [1], "label": "d"})).unreviewed["label"].tolist() == ["c"]


def test_gold_shows_that_a_model_is_better_than_a_team_that_shares_its_mistakes():
    truth = planted(1000)
    votes = simulate(truth, reliability=0.82, overlap=3, shared=0.7)
    model = simulate(truth, reliability=0.95, overlap=1, seed=1).rename(columns={"annotator": "model"})
    team = accuracy(aggregate(votes).labels, truth)
    assert team < 0.87
    assert accuracy(aggregate(votes, models=model).labels, truth) > team - 0.005
    full = aggregate(votes, models=model, gold=truth[:100])
    assert accuracy(full.labels, truth[100:]) > 0.93
    few = aggregate(votes[votes["task"] >= 950], models=model[950:], learned=json.loads(json.dumps(full.learned)))
    assert few.labels["confidence"].to_numpy() == pytest.approx(full.labels["confidence"][950:], abs=1e-3)
