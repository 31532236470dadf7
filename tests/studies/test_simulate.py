from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from label_studio_dav import InputError, aggregate
from label_studio_dav.studies.expectation import expected_accuracy
from label_studio_dav.studies.simulate import accuracy_by_overlap, forest_confusions, simulate, thin
from tests.studies.crowds import accuracy, crowd

TRUTH = pd.DataFrame({"task": range(6000), "label": list("abc") * 2000})


def test_mistakes_follow_the_confusions_and_are_even_where_there_are_none():
    confusions = pd.DataFrame([[0.6, 0.3, 0.1], [0, 1, 0], [0.5, 0, 0.5]], list("abc"), list("abc"))
    votes = simulate(TRUTH, confusions, reliability=0.6)
    found = pd.crosstab(TRUTH["label"].to_numpy()[votes["task"]], votes["label"], normalize="index")
    np.testing.assert_allclose(found, [[0.6, 0.3, 0.1], [0.2, 0.6, 0.2], [0.4, 0, 0.6]], atol=0.015)
    assert set(votes.groupby("task")["annotator"].nunique()) == {6}


def test_the_seed_decides_the_votes_and_row_order_does_not():
    assert simulate(TRUTH).equals(simulate(TRUTH[::-1]))
    assert not simulate(TRUTH).equals(simulate(TRUTH, seed=1))


def test_configuration_b_empties_whole_tasks():
    counts = thin(simulate(TRUTH), drop=0.3)["task"].value_counts()
    assert set(counts) == {6}
    assert len(counts) / len(TRUTH) == pytest.approx(0.7, abs=0.02)


@pytest.mark.parametrize(
    ("concentration", "shares"),
    [(1, [1 / 7] * 7), (0.005, [0.5, 0, 0, 0, 0, 0, 0.5]), (1e4, binom(6, 0.5).pmf(range(7)))],
)
def test_configuration_c_spreads_half_the_votes(concentration, shares):
    counts = np.bincount(thin(simulate(TRUTH), concentration=concentration)["task"], minlength=len(TRUTH))
    np.testing.assert_allclose(np.bincount(counts) / len(TRUTH), shares, atol=0.025)


def test_the_forest_confuses_the_classes_that_look_alike():
    _, tasks, truth = crowd(150, spread=8)
    confusions = forest_confusions(truth, tasks[["task", "x0"]])
    assert confusions.loc["class 0", "class 0"] == 1
    assert confusions.loc["class 1", "class 2"] > 0.3
    assert forest_confusions(truth, tasks[["task"]]) is None


def test_more_overlap_and_content_each_raise_the_measured_accuracy():
    _, tasks, truth = crowd(spread=3)
    found = accuracy_by_overlap(simulate(truth, overlap=3), truth, tasks)
    assert found["votes"].tolist() == [1, 2, 3]
    assert found["majority"][3] > found["majority"][1] + 0.05
    assert found["dav"][2] > found["majority"][2] + 0.1


@pytest.mark.parametrize(("overlap", "classes", "alpha0"), list(product([1, 2, 5], [2, 4], [0, 0.5, 1, 4])))
def test_the_expectation_equals_a_count_of_every_outcome(overlap, classes, alpha0):
    total = 0
    for *votes, domain in product(range(classes), repeat=overlap + 1):
        chance = np.prod([0.65 if vote == 0 else 0.35 / (classes - 1) for vote in votes])
        chance *= 0.8 if domain == 0 else 0.2 / (classes - 1)
        weights = np.bincount([*votes, domain], [1] * overlap + [alpha0], classes)
        total += chance * (weights[0] == weights.max()) / (weights == weights.max()).sum()
    assert expected_accuracy(overlap, 0.65, 0.8, alpha0=alpha0, classes=classes).dav == pytest.approx(total)


def test_the_expectation_foretells_majority_vote_on_simulated_votes():
    measured = accuracy(aggregate(simulate(TRUTH, overlap=4), method="majority").labels, TRUTH)
    assert measured == pytest.approx(expected_accuracy(4, 0.7, 0.5, classes=3).majority, abs=0.015)


def test_bad_input_is_named():
    for call, cause in [
        (lambda: simulate(TRUTH, reliability=70), "reliability"),
        (lambda: simulate(TRUTH, overlap=0), "overlap"),
        (lambda: simulate(TRUTH[:1]), "two classes"),
        (lambda: thin(TRUTH, drop=2), "drop"),
        (lambda: thin(TRUTH, concentration=0), "concentration"),
        (lambda: expected_accuracy(3, 0.7, float("nan")), "domain accuracy"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()


def test_shared_mistakes_are_correlated_and_leave_each_vote_as_reliable():
    truth = pd.DataFrame({"task": range(6000), "label": list("abc") * 2000})
    votes = simulate(truth, reliability=0.8, overlap=2, shared=0.6)
    right = (votes["label"].to_numpy() == truth["label"].repeat(2).to_numpy()).reshape(-1, 2)
    assert right.mean() == pytest.approx(0.8, abs=0.015)
    assert np.corrcoef(right.T)[0, 1] == pytest.approx(0.36, abs=0.04)
