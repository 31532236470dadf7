"""Which tasks get another vote, what that costs, and how well it is forecast."""

import itertools

import numpy as np
import pandas as pd
import pytest

from label_studio_dav import aggregate
from label_studio_dav.consensus.core.priority import FORESIGHT, NextVote
from label_studio_dav.errors import InputError
from label_studio_dav.studies.simulate import simulate
from tests.answers.kinds.crowds import CROWDS
from tests.studies.crowds import accuracy, is_right, planted

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def steer(votes, **options):
    """One vote a task and a second on a fifth, then every vote that is asked for. Returns the first and last result."""
    turn = votes.groupby("task").cumcount()
    available = votes.groupby("task").size()
    bought = pd.Series(1 + (available.index % 5 == 0), available.index)
    results = []
    while True:
        results.append(aggregate(votes[turn < votes["task"].map(bought)], **options))
        asking = (results[-1].labels["next"] == "vote") & (bought < available)
        if not asking.any():
            return results[0], results[-1]
        bought += asking


def test_the_worth_of_a_vote_is_the_gain_found_by_trying_every_outcome():
    confusion = np.array([[0.85, 0.15], [0.25, 0.75]])
    posterior = np.random.default_rng(0).dirichlet(np.ones(2), 200)
    label, held = posterior.argmax(axis=1), posterior.max(axis=1)
    at_once = sum((posterior * confusion[:, vote]).max(axis=1) for vote in range(2)) - held
    after_two, second_votes = np.zeros(200), np.zeros(200)
    for first, second in itertools.product(range(2), repeat=2):
        joint = posterior * confusion[:, first] * confusion[:, second]
        overturned = (first != label) & (second != label)
        after_two += np.where(overturned, joint.max(axis=1), joint[np.arange(200), label])
        second_votes += (first != label) * joint.sum(axis=1)
    expected = np.maximum.reduce([at_once, (after_two - held) / (1 + second_votes), FORESIGHT * (1 - held)])
    assert NextVote(confusion, np.full(2, 0.5)).worth(posterior, np.ones(200)) == pytest.approx(expected)


@pytest.mark.parametrize("kind", CROWDS)
def test_every_kind_says_what_each_task_needs(kind):
    votes, truth = CROWDS[kind](40)
    gold = truth[truth["task"] < 5]
    frugal, usual, lavish = (aggregate(votes, gold=gold, kind=kind, error_cost=cost) for cost in (0, 18, 1e9))
    labels = frugal.labels
    assert labels["next"].tolist() == np.where(labels["status"] == "settled", "none", "review").tolist()
    assert (lavish.labels["next"] == "vote").mean() > max((usual.labels["next"] == "vote").mean(), 0.5)
    assert set(lavish.labels["next"][labels["source"] == "gold"]) == {"none"}
    assert (labels["review_priority"] >= 1 - labels["confidence"]).all()
    assert usual.outlook.forecast(0).votes == 0 < usual.outlook.forecast(1000, max_votes=9, budget=10**6).votes


def test_a_task_without_a_vote_gets_one_at_any_price():
    result = aggregate(pd.DataFrame(), pd.DataFrame({"task": range(50)}), classes=["a", "b"], error_cost=0)
    assert set(result.labels["next"]) == {"vote"}
    assert result.outlook.forecast().votes == 50
    assert 50 < result.outlook.forecast(18).votes < result.outlook.forecast(10**4).votes == 150


def test_a_price_that_is_no_number_is_refused():
    with pytest.raises(InputError, match="error_cost"):
        aggregate(pd.DataFrame(), error_cost=-1)


@pytest.mark.parametrize(("classes", "reliability"), [(2, 0.7), (2, 0.85), (4, 0.6), (4, 0.85)])
def test_steering_matches_three_votes_for_less_and_as_forecast(classes, reliability):
    truth = planted(2000, classes)
    votes = simulate(truth, reliability=reliability, overlap=5, shared=0.5)
    first, last = steer(votes)
    three = aggregate(votes[votes.groupby("task").cumcount() < 3], method="majority")
    assert last.labels["votes"].sum() < 0.95 * 6000
    assert accuracy(last.labels, truth) > accuracy(three.labels, truth) - 0.015
    forecast = first.outlook.forecast()
    assert first.outlook.spent + forecast.votes == pytest.approx(last.labels["votes"].sum(), rel=0.15)
    assert forecast.gain == pytest.approx(accuracy(last.labels, truth) - accuracy(first.labels, truth), abs=0.04)


def test_when_votes_cannot_reach_the_target_the_forecast_says_what_would():
    truth = planted(1500)
    votes = simulate(truth, reliability=0.75, overlap=3, shared=0.7)
    unaudited, result = aggregate(votes), aggregate(votes, gold=truth[:300])
    assert (result.labels["next"] == "vote").sum() <= 1.2 * (unaudited.labels["next"] == "vote").sum() + 30
    forecast = result.outlook.forecast(budget=10**6)
    assert (forecast.audited, forecast.reaches_target, forecast.enough_error_cost) == (True, False, None)
    reviewed = result.labels["review_priority"].rank(ascending=False, method="first") <= forecast.reviews
    assert (is_right(result.labels, truth) | reviewed).mean() == pytest.approx(0.95, abs=0.02)
    assert result.outlook.forecast(200).votes == 0  # three votes a task have been spent


def test_a_rare_class_is_found_as_often_as_by_three_votes():
    truth = planted(4000, shares=[0.97, 0.03])
    is_rare = (truth["label"] == "class 1").to_numpy()
    said = np.random.default_rng(0).random((4000, 5)) < np.where(is_rare, 0.75, 0.01)[:, None]
    votes = pd.DataFrame(np.where(said, "class 1", "class 0")).stack().rename_axis(["task", "annotator"])
    labels = steer(votes.reset_index(name="label"))[1].labels
    found = (labels["label"] == "class 1").to_numpy()
    assert found[is_rare].mean() >= (said[is_rare, :3].sum(axis=1) >= 2).mean() - 0.02
    assert is_rare[found].mean() > 0.93
    assert labels["votes"].mean() < 2.3
