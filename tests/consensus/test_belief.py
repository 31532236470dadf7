"""The default method against planted truth."""

import numpy as np
import pandas as pd
import pytest

from label_studio_dav import aggregate
from tests.studies.crowds import accuracy, crowd, is_right

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def columns(matrix):
    return pd.DataFrame(matrix).add_prefix("x").assign(task=range(len(matrix)))


@pytest.mark.parametrize("classes", [2, 5])
def test_skills_are_recovered_and_the_confidence_is_no_boast(classes):
    planted = (0.95, 0.9, 0.8, 0.7, 0.6, 0.5)
    votes, _, truth = crowd(2000, accuracies=planted, classes=classes)
    result = aggregate(votes)
    labels = result.labels
    assert result.annotators["accuracy"].tolist() == pytest.approx(planted, abs=0.05)
    assert accuracy(labels, truth) > accuracy(aggregate(votes, method="majority").labels, truth) + 0.03
    assert -0.13 < labels["confidence"].mean() - accuracy(labels, truth) < 0.01
    labels = aggregate(votes, gold=truth[:300]).labels[300:]
    settled = labels["status"] == "settled"
    assert settled.mean() > 0.05
    assert is_right(labels, truth)[settled].mean() >= 0.95
    assert labels["confidence"][settled].min() >= 0.8


def test_someone_who_swaps_two_classes_is_read_the_right_way_round():
    votes, _, truth = crowd(1500, accuracies=(0.95, 0.8, 0.8, 0.8), classes=3)
    swapped = votes["label"].replace({"class 0": "class 1", "class 1": "class 0"})
    votes["label"] = swapped.where(votes["worker"] == "w0", votes["label"])
    assert accuracy(aggregate(votes).labels, truth) > 0.9


def test_a_little_overlap_measures_people_among_many_lone_votes():
    votes, _, _ = crowd(6000, accuracies=(0.97, 0.97, 0.97, 0.97, 0.35))
    votes = votes[(votes["task"] < 200) | ~votes.duplicated("task")]
    assert aggregate(votes).annotators["accuracy"].tolist() == pytest.approx([0.97] * 4 + [0.35], abs=0.1)


def test_second_votes_on_one_label_alone_overturn_no_others():
    votes, _, truth = crowd(1500, overlap=2, accuracies=(0.8, 0.75, 0.7, 0.7), classes=2)
    first = votes.drop_duplicates("task")
    doubted = first["task"][first["label"] == "class 0"][:150]
    labels = aggregate(pd.concat([first, votes[votes["task"].isin(doubted)]])).labels
    assert accuracy(labels, truth) > accuracy(first.set_index("task"), truth) - 0.015


def test_a_lone_vote_for_a_rare_class_stands():
    votes = pd.DataFrame({"task": range(1000), "worker": "a", "label": ["rare"] * 10 + ["common"] * 990})
    labels = aggregate(votes).labels
    assert labels["label"].tolist() == votes["label"].tolist()
    assert "settled" not in set(labels["status"])


def test_good_content_corrects_careless_lone_votes():
    votes, tasks, truth = crowd(800, overlap=1, spread=4)
    result = aggregate(votes, tasks)
    assert accuracy(result.labels, truth) > 0.95
    assert result.alpha0 > 2


@pytest.mark.parametrize("spread", [0, 1, 2])
def test_weak_content_does_not_overrule_careful_lone_votes(spread):
    votes, tasks, truth = crowd(800, overlap=1, accuracies=(0.97,) * 4, spread=spread)
    assert accuracy(aggregate(votes, tasks).labels, truth) > accuracy(votes.set_index("task"), truth) - 0.01


def test_noise_earns_no_weight_and_no_prefill():
    votes, _, _ = crowd(500)
    result = aggregate(votes[votes["task"] < 400], columns(np.random.default_rng(1).normal(size=(500, 100))))
    assert result.alpha0 < 0.05
    assert result.prefills["confidence"].max() < 0.5


@pytest.mark.parametrize("size", [12, 30, 60])
def test_the_tasks_of_a_small_project_do_not_echo_their_own_votes(size):
    echoes = []
    for seed in range(6):
        votes, _, truth = crowd(size, accuracies=(0.9,) * 3, classes=2, seed=seed)
        noise = columns(np.random.default_rng(100 + seed).normal(size=(size, 40)))
        echoes.append(accuracy(aggregate(votes, noise).prefills, truth))
    assert np.mean(echoes) < 0.7


def test_a_rule_on_two_columns_is_found_among_many():
    votes, _, truth = crowd(1000, classes=2)
    matrix = np.random.default_rng(1).normal(size=(1000, 60))
    matrix[:, 7] = np.abs(matrix[:, 7]) * np.where(truth["label"] == "class 0", 1, -1)
    result = aggregate(votes, columns(matrix))
    assert accuracy(result.prefills, truth) > 0.9
    assert max(result.learned["domain"]["weights"].items(), key=lambda item: item[1])[0] == "trees"


@pytest.mark.parametrize("overlap", [1, 3])
def test_prefills_on_unseen_tasks_are_as_good_as_stated(overlap):
    votes, tasks, truth = crowd(3000, overlap=overlap, spread=2.5)
    result = aggregate(votes[votes["task"] < 600], tasks)
    prefills = result.prefills[600:]
    sure = prefills["confidence"] >= 0.8
    assert sure.mean() > 0.3
    assert is_right(prefills, truth)[sure].mean() > prefills["confidence"][sure].mean() - 0.02
    assert result.learned["domain"]["accuracy"] == pytest.approx(is_right(prefills, truth).mean(), abs=0.12)


def test_your_own_model_gets_the_weight_that_it_earns():
    votes, tasks, truth = crowd(600, overlap=2, spread=1)
    knowing = (pd.get_dummies(truth["label"]) * 0.7 + 0.1)[:300]
    guessing = knowing.sample(frac=1, random_state=0).set_axis(knowing.index)
    without, good, bad = (aggregate(votes, tasks, domain_votes=own) for own in (None, knowing, guessing))
    assert accuracy(good.labels, truth[:300]) > 0.97
    assert accuracy(bad.labels, truth) > accuracy(without.labels, truth) - 0.015
    assert bad.learned["domain"]["weights"]["your model"] < 0.3 < 0.6 < good.learned["domain"]["weights"]["your model"]


def test_votes_bought_by_priority_beat_votes_bought_at_random():
    votes, tasks, truth = crowd(1500)
    position = votes.groupby("task").cumcount()
    first = aggregate(votes[position == 0], tasks).labels

    def after_buying(chosen):
        return accuracy(aggregate(votes[(position == 0) | votes["task"].isin(chosen)], tasks).labels, truth)

    assert after_buying(first["priority"].nlargest(400).index) > after_buying(range(400)) + 0.02


def test_split_votes_are_not_put_down_to_a_rarely_chosen_class():
    votes, _, truth = crowd(3000, overlap=5, accuracies=(0.95,) * 8, classes=2)
    random = np.random.default_rng(1)
    guesses = random.choice(["class 0", "class 1", "unsure"], len(votes), p=[0.48, 0.48, 0.04])
    votes["label"] = votes["label"].where(votes["task"] % 6 > 0, guesses)
    labels = aggregate(votes).labels
    assert (labels["label"] == "unsure").mean() < 0.002
    assert votes["task"][votes["label"] == votes["task"].map(labels["label"])].nunique() == len(labels)
    assert accuracy(labels, truth) > accuracy(aggregate(votes, method="majority").labels, truth) - 0.01


def test_a_label_that_its_only_annotator_contradicts_is_never_settled():
    votes, tasks, _ = crowd(1500, accuracies=(0.8,) * 4, spread=6)
    votes = votes[(votes["task"] < 500) | ~votes.duplicated("task")]
    labels = aggregate(votes, tasks, target_accuracy=0.85).labels[500:]
    overruled = labels[labels["label"] != votes.set_index("task")["label"].loc[500:]]
    assert (overruled["confidence"] > 0.85).sum() > 100
    assert set(overruled["status"]) == {"disputed"}


def test_very_many_weak_votes_settle_a_task():
    votes, _, truth = crowd(60, overlap=200, accuracies=(0.5,) * 200, classes=5)
    labels = aggregate(votes).labels
    assert accuracy(labels, truth) == 1
    assert (labels["status"] == "settled").mean() > 0.9
