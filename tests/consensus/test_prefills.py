"""Votes that began from a prefill, against planted truth."""

import numpy as np
import pandas as pd
import pytest

from label_studio_dav import aggregate
from label_studio_dav.studies.simulate import simulate
from tests.studies.crowds import accuracy, crowd, is_right, planted

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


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
    pulls = [0.27, 0, 0, 0] if with_model else [np.nan] * 4  # without it, no blind vote can be set against a prefill
    assert result.annotators["anchoring"].tolist() == pytest.approx(pulls, abs=0.1, nan_ok=True)
    without = aggregate(votes[votes["worker"] != "w0"], domain_votes=domain).labels
    assert accuracy(result.labels, truth) > accuracy(without, truth) - 0.01
    theirs = result.labels.loc[votes["task"][votes["worker"] == "w0"]]
    assert theirs["confidence"].mean() < is_right(theirs, truth).mean() + 0.02
    settled = result.labels["status"] == "settled"
    assert is_right(result.labels, truth)[settled].sum() >= 0.95 * settled.sum()


def test_someone_who_leans_on_prefills_is_measured_but_not_flagged():
    votes, domain, _ = prefilled_project(copying=0.5)
    leaning = aggregate(votes, domain_votes=domain).annotators.loc["w0"]
    assert 0 < leaning["anchoring_low"] < 0.13 < leaning["anchoring_high"]
    assert not leaning["accepts_all"]
    assert leaning["prefilled"] == (votes["shown"].notna() & (votes["worker"] == "w0")).sum()


def test_an_unchanged_prefill_labels_its_task_but_teaches_nothing():
    votes, tasks, _ = crowd(600, spread=3)
    blind = votes[votes["task"] < 200]
    rubber = pd.DataFrame({"task": range(200, 600), "worker": "stamp", "label": "class 0", "shown": "class 0"})
    before, after = aggregate(blind, tasks), aggregate(pd.concat([blind, rubber]), tasks)
    assert (after.domain_votes - before.domain_votes).abs().to_numpy().mean() < 0.03
    assert set(aggregate(pd.concat([blind, rubber])).labels["label"][200:]) == {"class 0"}


@pytest.mark.parametrize("whose", ["ours", "another model's"])
def test_the_interval_holds_no_pull_for_people_who_ignore_prefills_but_share_the_models_mistakes(whose):
    covered = []
    for seed in range(8):
        truth, random = planted(600, seed=seed), np.random.default_rng(seed)
        answers = simulate(truth, reliability=0.8, overlap=4, shared=0.6, seed=seed)
        model = answers[answers["annotator"] == "simulated 4"].set_index("task")["label"]
        votes = answers[answers["annotator"] != "simulated 4"]
        # The model is surer where most people agree with it, and only the sure tasks are prefilled.
        ease = (votes["label"] == votes["task"].map(model)).groupby(votes["task"]).mean()
        certainty = 0.55 + 0.3 * ease + 0.14 * random.random(600)
        shown = votes["task"].map(model.where(certainty > 0.78))
        if whose == "ours":
            domain = pd.get_dummies(model).mul(2 * certainty - 1, axis=0).add(1 - certainty, axis=0)
            votes = votes.assign(shown=shown.where(votes["task"] % 5 > 0))
        else:
            domain = None
            votes = votes.assign(shown=shown.where(np.arange(len(votes)) % 3 == votes["task"] % 3))
        people = aggregate(votes, domain_votes=domain).annotators
        covered += ((people["anchoring_low"] <= 0) & (people["anchoring_high"] >= 0)).tolist()
        assert (people["anchoring_high"] - people["anchoring_low"]).max() < 0.3
    assert np.mean(covered) > 0.85


def all_prefilled(copying, reliability, classes):
    """Three people see every answer of a model that is 70% right, and keep it unexamined this often."""
    truth = planted(1000, classes)
    votes = simulate(truth, reliability=reliability, overlap=3)
    shown = votes["task"].map(simulate(truth, reliability=0.7, overlap=1, seed=1).set_index("task")["label"])
    kept = np.random.default_rng(2).random(len(votes)) < copying
    return votes.assign(label=shown.where(kept, votes["label"]), shown=shown), truth


@pytest.mark.parametrize("classes", [2, 4])
def test_a_team_that_copies_a_poor_model_settles_nothing(classes):
    votes, truth = all_prefilled(0.8, 0.9, classes)
    labels = aggregate(votes).labels
    assert labels["confidence"].mean() < accuracy(labels, truth) + 0.12
    assert "settled" not in set(labels["status"][(votes["label"] == votes["shown"]).groupby(votes["task"]).all()])


@pytest.mark.parametrize("classes", [2, 4])
def test_a_team_that_checks_every_prefill_gets_its_majority(classes):
    votes, truth = all_prefilled(0, 0.95, classes)
    labels = aggregate(votes).labels
    assert accuracy(labels, truth) > accuracy(aggregate(votes, method="majority").labels, truth) - 0.003
    assert (labels["status"] == "settled").mean() > 0.5
