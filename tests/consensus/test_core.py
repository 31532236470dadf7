"""The numerical parts, against independent implementations."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from label_studio_dav import aggregate
from label_studio_dav.consensus.classification.auto.annotators import AnnotatorModel
from label_studio_dav.consensus.core import array_ops
from label_studio_dav.consensus.core.calibration import calibrate
from label_studio_dav.consensus.core.features import Block, Features
from label_studio_dav.consensus.core.status import settled_threshold
from label_studio_dav.consensus.core.votes import NONE, Votes
from label_studio_dav.consensus.voters.kernels import KernelRidge, term_ridge
from label_studio_dav.consensus.voters.training_set import TrainingSet
from label_studio_dav.consensus.voters.trees import out_of_bag_trees
from tests.studies.crowds import crowd


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("method", "peer"), [("dawid_skene", "DawidSkene"), ("one_coin", "OneCoinDawidSkene")])
def test_dawid_skene_agrees_with_crowd_kit(method, peer):
    from crowdkit import aggregation

    votes, _, _ = crowd(overlap=4)
    ours = aggregate(votes, method=method).probabilities
    theirs = getattr(aggregation, peer)(n_iter=100, tol=-np.inf).fit_predict_proba(votes).reindex_like(ours)
    assert (ours.idxmax(axis=1) == theirs.idxmax(axis=1)).mean() > 0.98
    assert np.abs(ours - theirs).to_numpy().mean() < 0.01


def lesson_on(matrix, geometry="table"):
    random = np.random.default_rng(0)
    count = matrix.shape[0]
    features = Features((Block("content", geometry, matrix),), np.ones(count, bool))
    targets = np.eye(3)[random.integers(3, size=count)] - 1 / 3
    return TrainingSet(features, targets, np.ones(count), None, random.integers(2**63, size=count).astype(np.uint64))


def test_no_regression_sees_the_target_that_it_predicts():
    matrix = np.random.default_rng(1).normal(size=(300, 5)).astype(np.float32)
    training = lesson_on(matrix)
    changed = training.targets.copy()
    changed[7] = np.roll(changed[7], 1)
    kernel = KernelRidge(training, list(training.features.blocks), 1.5)
    for predict in kernel, lambda targets: out_of_bag_trees(training, matrix, targets):
        moved = np.abs(predict(changed) - predict(training.targets)).max(axis=1)
        assert moved[7] < 0.05 * moved.max()


def test_the_ridge_over_terms_agrees_with_scikit_learn():
    from scipy import sparse

    matrix = sparse.random_array((200, 500), density=0.02, rng=0, dtype=np.float32, format="csr")
    training = lesson_on(matrix, "terms")
    held_out = training.keys % 8 == 0
    peer = Ridge(4, fit_intercept=False).fit(matrix[~held_out].toarray(), training.targets[~held_out])
    ours = term_ridge(training, list(training.features.blocks), training.targets)
    assert ours[held_out] == pytest.approx(peer.predict(matrix[held_out].toarray()), abs=1e-3)


def test_confusions_are_probabilities_and_reach_the_counts():
    random = np.random.default_rng(0)
    planted = np.array([[0.7, 0.3, 0], [0.1, 0.8, 0.1], [0, 0, 1]])
    truth = random.integers(3, size=30_000)
    label = (random.random(len(truth))[:, None] > planted[truth].cumsum(axis=1)).sum(axis=1)
    nothing = np.full(len(truth), NONE)
    votes = Votes(np.arange(len(truth)), 0 * truth, label, nothing, nothing, 1, 3)
    fitted = AnnotatorModel.unknown(votes, np.full(3, 1 / 3))
    for _ in range(20):
        fitted = fitted.updated(fitted.expected_counts(votes, np.eye(3)[truth]), checked=1)
    confusion = fitted.likelihood(np.zeros(3, int), np.arange(3)).T
    assert confusion.sum(axis=1) == pytest.approx(1)
    assert confusion == pytest.approx(planted, abs=0.015)
    assert fitted.typical(np.ones(1)).sum(axis=1) == pytest.approx(1)


def test_reviews_correct_an_overconfident_model():
    random = np.random.default_rng(0)
    stated = random.uniform(0.8, 0.999, 3000)
    right = random.random(3000) < stated - 0.15
    assert calibrate(stated, right)(stated).mean() == pytest.approx(right.mean(), abs=0.01)
    assert calibrate(stated[:0], right[:0])(stated) == pytest.approx(stated)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.integers(0, 100), max_size=30), st.floats(0.5, 1), st.floats(0, 1), st.integers(0, 10_000))
def test_settled_labels_average_the_target_and_clear_the_floor(percents, target, floor, reviewed):
    confidence = np.array(percents) / 100
    settled = confidence[confidence >= settled_threshold(confidence, target, floor, reviewed)]
    assert (settled >= floor).all()
    assert settled.sum() >= target * len(settled) - 1e-9
    assert len(settled) >= (confidence >= max(target, floor)).sum()


@pytest.mark.parametrize("width", [1, 2, 5, 40])
@pytest.mark.parametrize("order", "CF")
def test_the_quick_row_operations_equal_numpys(width, order):
    matrix = np.array(np.random.default_rng(0).integers(3, size=(200, width)), float, order=order)
    assert np.array_equal(array_ops.row_argmax(matrix), matrix.argmax(axis=1))
    assert np.array_equal(array_ops.row_maxima(matrix), matrix.max(axis=1))
    shares = np.exp(matrix) / np.exp(matrix).sum(axis=1, keepdims=True)
    assert np.allclose(array_ops.softmax(matrix, overwrite=True), shares)


@pytest.mark.parametrize("n_classes", [4, 64])
def test_trees_find_the_columns_that_matter(n_classes):
    matrix = np.random.default_rng(0).normal(size=(1500, 9)).astype(np.float32)
    bits = n_classes.bit_length() - 1
    truth = (matrix[:, :bits] > 0) @ 2 ** np.arange(bits)
    training = SimpleNamespace(rows=np.arange(1500), keys=np.arange(1500), weights=np.ones(1500))
    found = out_of_bag_trees(training, matrix, np.eye(n_classes)[truth] - 1 / n_classes)
    assert (found.argmax(axis=1) == truth).mean() > 0.7
