"""The default method against planted truth."""

import numpy as np
import pandas as pd
import pytest

from label_studio_dav import aggregate
from tests.studies.crowds import accuracy, crowd

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def is_right(labels, truth):
    return labels["label"] == truth.set_index("task")["label"].reindex(labels.index)


def columns(matrix):
    return pd.DataFrame(matrix).add_prefix("x").assign(task=range(len(matrix)))


@pytest.mark.parametrize("classes", [2, 5])
def test_skills_are_recovered_and_the_confidence_is_no_boast(classes):
    planted = (0.95, 0.9, 0.8, 0.7, 0.6, 0.5)
    votes, _, truth = crowd(2000, accuracies=planted, classes=classes)
    result = aggregate(votes)
    labels, settled = result.labels, result.labels["status"] == "settled"
    assert result.annotators["accuracy"].tolist() == pytest.approx(planted, abs=0.05)
    assert accuracy(labels, truth) > accuracy(aggregate(votes, method="majority").labels, truth) + 0.03
    assert -0.08 < labels["confidence"].mean() - accuracy(labels, truth) < 0.01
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
    assert aggregate(votes).annotators["accuracy"].tolist() == pytest.approx([0.97] * 4 + [0.35], abs=0.08)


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


def prefilled_project(copying):
    """A model that is wrong for a fifth of the tasks prefills most of them, and w0 copies it this often."""
    votes, _, truth = crowd(2000, overlap=2, accuracies=(0.9,) * 4)
    random, names = np.random.default_rng(1), np.array(sorted(set(truth["label"])))
    guess = (truth["label"].map(list(names).index) + (random.random(2000) < 0.2) * random.integers(1, 3, 2000)) % 3
    domain = pd.DataFrame(np.eye(3)[guess] * 0.7 + 0.1, columns=names)
    votes["shown"] = pd.Series(names[guess])[votes["task"]].where(random.random(2000)[votes["task"]] > 0.15).to_numpy()
    copied = votes["shown"].notna() & (votes["worker"] == "w0") & (random.random(len(votes)) < copying)
    return votes.assign(label=votes["shown"].where(copied, votes["label"])), domain, truth


@pytest.mark.parametrize("with_model", [True, False])
def test_someone_who_accepts_every_prefill_is_flagged_and_does_no_harm(with_model):
    votes, domain, truth = prefilled_project(copying=1)
    domain = domain if with_model else None
    result = aggregate(votes, domain_votes=domain)
    assert result.annotators["accepts_all"].tolist() == [True, False, False, False]
    assert result.annotators["anchoring"].tolist() == pytest.approx([0.27, 0, 0, 0], abs=0.1)
    without = aggregate(votes[votes["worker"] != "w0"], domain_votes=domain).labels
    assert accuracy(result.labels, truth) > accuracy(without, truth) - 0.01
    theirs = result.labels.loc[votes["task"][votes["worker"] == "w0"]]
    assert theirs["confidence"].mean() < is_right(theirs, truth).mean() + 0.02
    assert is_right(result.labels, truth)[result.labels["status"] == "settled"].mean() >= 0.95


def test_someone_who_leans_on_prefills_is_measured_but_not_flagged():
    votes, domain, _ = prefilled_project(copying=0.5)
    leaning = aggregate(votes, domain_votes=domain).annotators.loc["w0"]
    assert leaning["anchoring"] == pytest.approx(0.13, abs=0.07)
    assert not leaning["accepts_all"]
    assert leaning["prefilled"] == (votes["shown"].notna() & (votes["worker"] == "w0")).sum()


def test_an_unchanged_prefill_labels_its_task_but_teaches_nothing():
    votes, tasks, _ = crowd(600, spread=3)
    blind = votes[votes["task"] < 200]
    rubber = pd.DataFrame({"task": range(200, 600), "worker": "stamp", "label": "class 0", "shown": "class 0"})
    before, after = aggregate(blind, tasks), aggregate(pd.concat([blind, rubber]), tasks)
    assert (after.domain_votes - before.domain_votes).abs().to_numpy().mean() < 0.03
    assert set(aggregate(pd.concat([blind, rubber])).labels["label"][200:]) == {"class 0"}
