"""The voters that are trained as a head over frozen features."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.linear_model import LogisticRegression

from label_studio_dav import InputError, aggregate
from label_studio_dav.consensus.core.features import Block, Features
from label_studio_dav.consensus.voters.papers.head import Head, HeadInputs
from label_studio_dav.consensus.voters.papers.uncertainty import dirichlet, entropy, label_and_model
from label_studio_dav.consensus.voters.registry import HEAD_VOTERS
from label_studio_dav.features import read_content
from tests.studies.crowds import accuracy, crowd

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def domain_accuracy(result, truth):
    return accuracy(result.domain_votes.idxmax(axis=1).to_frame("label"), truth)


def test_the_head_is_logistic_regression_over_dense_and_sparse_blocks():
    _, tasks, truth = crowd()
    matrix, labels = tasks[["x0", "x1", "x2"]].to_numpy(np.float32), pd.get_dummies(truth["label"]).to_numpy(float)
    blocks = Block("a", "table", matrix[:, :2]), Block("b", "terms", sparse.csr_array(matrix[:, 2:]))
    ours = Head(HeadInputs(Features(blocks, np.ones(len(matrix), bool))), 3).fit(labels, steps=200)
    theirs = LogisticRegression(alpha=(matrix**2).sum(axis=1).mean() / 8).fit(matrix, truth["label"])
    np.testing.assert_allclose(ours, theirs.predict_proba(matrix), atol=0.03)


@pytest.mark.parametrize("voter", HEAD_VOTERS)
def test_it_labels_tasks_that_have_no_vote(voter):
    votes, tasks, truth = crowd(spread=3)
    result = aggregate(votes[votes["task"] < 200], tasks, gold=truth[:60], alpha0=1, voter=voter)
    assert accuracy(result.labels, truth[200:]) > 0.9


@pytest.mark.parametrize("voter", HEAD_VOTERS)
def test_it_cannot_echo_a_tasks_own_votes(voter):
    votes, _, truth = crowd(150, accuracies=[1] * 3)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 300))).add_prefix("x").assign(task=range(150))
    result = aggregate(votes, noise, gold=truth[:100], alpha0=1, voter=voter)
    assert domain_accuracy(result, truth) < 0.45


@pytest.mark.parametrize("voter", HEAD_VOTERS)
@pytest.mark.parametrize("names", ["x", "xy"])
def test_a_tiny_project_gets_a_finite_vote(voter, names):
    votes, tasks, _ = crowd(12, overlap=1)
    votes["label"] = [names[task % len(names)] for task in votes["task"]]
    result = aggregate(votes, tasks, gold=votes[["task", "label"]][:1], voter=voter)
    assert np.isfinite(result.probabilities.to_numpy()).all()


@pytest.mark.parametrize("voter", ["crowd_layer", "speelfc", "conal"])
def test_raw_votes_let_a_head_see_past_annotators_who_confuse_two_classes(voter):
    votes, tasks, truth = crowd(900, overlap=1, accuracies=[0.95] * 5, spread=3)
    confused = votes["worker"].isin(["w0", "w1", "w2"]) & (votes["label"] == "class 0")
    votes.loc[confused, "label"] = "class 1"
    content = read_content(tasks)
    ours, plain = (aggregate(votes, content, alpha0=1, voter=name) for name in (voter, "linear"))
    assert domain_accuracy(ours, truth) > domain_accuracy(plain, truth) + 0.05


def test_a_gold_only_voter_ignores_the_votes_and_needs_gold():
    votes, tasks, truth = crowd(accuracies=[0] * 3, classes=2, spread=3)
    result = aggregate(votes, tasks, gold=truth[:50], alpha0=1, voter="gold_only")
    assert domain_accuracy(result, truth) > 0.9
    with pytest.raises(InputError, match="gold alone"):
        aggregate(votes, tasks, voter="gold_only")


@pytest.mark.parametrize("uncertainty", [entropy, dirichlet, label_and_model])
def test_uncertainty_falls_from_one_as_votes_agree(uncertainty):
    counts = np.array([[0.0, 0], [2, 2], [2, 1], [1, 0], [5, 0]])
    doubt = uncertainty(counts, np.full(counts.shape, 0.5))
    np.testing.assert_allclose(doubt[:2], 1)
    assert (np.diff(doubt[1:]) < 0).all()
    assert doubt[-1] > 0


def test_label_and_model_uncertainty_is_the_published_formula_on_a_scale_to_one():
    published = np.sqrt(stats.beta(4, 2).cdf(0.5) * (0.5 - abs(0.7 - 0.5)))
    assert label_and_model(np.array([[1.0, 3]]), np.array([[0.7, 0.3]])) == pytest.approx(2 * published)
