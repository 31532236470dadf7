import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom

from label_studio_dav import InputError, certify
from label_studio_dav.consensus.metrics.certificate import AuditedLabels, errors_at_most, errors_at_most_anytime


def planted(seed, size=1000, boast=0.0):
    """Labels that are right as often as their confidence says, less `boast`."""
    random = np.random.default_rng(seed)
    confidence = random.beta(5, 0.7, size)
    right = random.random(size) < confidence - boast
    return pd.DataFrame({"label": right.astype(int), "confidence": confidence}).rename_axis("task"), random


@pytest.mark.parametrize(
    ("population", "sampled", "errors"), [(500, 100, 0), (500, 100, 17), (40, 40, 3), (10**6, 59, 0)]
)
def test_the_bound_is_the_hypergeometric_one(population, sampled, errors):
    bound = errors_at_most(population, sampled, errors)
    assert (
        hypergeom.cdf(errors, population, bound, sampled)
        > 0.05
        >= hypergeom.cdf(errors, population, bound + 1, sampled)
    )
    assert bound <= errors_at_most_anytime(population, sampled, errors) <= 2 * bound


@pytest.mark.parametrize("boast", [0, 0.1])
def test_the_bound_and_the_promise_fail_one_time_in_twenty_at_most(boast):
    labels, _ = planted(0, boast=boast)
    right, draws = labels["label"] == 1, []
    for seed in range(300):
        audit = pd.Series(1, labels.sample(150, random_state=seed).index)
        found = certify(labels, audit)
        delivered = (right | right.index.isin(audit.index) | right.index.isin(found.to_review)).mean()
        draws.append((right.mean() < found.accuracy_at_least, delivered < 0.95, delivered))
    bound_fails, promise_fails, delivered = np.mean(draws, axis=0)
    assert bound_fails <= 0.07 and promise_fails <= 0.07 and delivered < 0.985


def test_a_sample_that_grows_until_it_passes_still_holds():
    random, passed = np.random.default_rng(0), 0
    for _ in range(150):
        errors = np.cumsum(random.permutation(np.arange(600) < 42))
        passed += any(errors_at_most_anytime(600, size, errors[size - 1]) < 42 for size in range(20, 600, 20))
    assert passed <= 0.05 * 150


@pytest.mark.parametrize("reviews", ["none", "least confident", "at random", "the wrong ones"])
def test_later_reviews_raise_the_figures_and_keep_them_true(reviews):
    draws = []
    for seed in range(60):
        labels, random = planted(seed, boast=0.02)
        wrong, confidence, key = labels["label"].to_numpy() == 0, labels["confidence"].to_numpy(), random.random(1000)
        chosen = {"none": key > 1, "least confident": confidence < 0.85, "at random": random.random(1000) < 0.3}
        reviewed = (key < 0.15) | chosen.get(reviews, wrong & (random.random(1000) < 0.5))
        found = AuditedLabels(key, key < 0.15, confidence, reviewed, wrong & reviewed).accuracy(np.ones(1000, bool))
        truth = (reviewed | ~wrong).mean()
        draws.append((truth < found.at_least, truth - found.at_least, found.estimate - truth))
    fails, slack, bias = np.mean(draws, axis=0)
    assert fails <= 0.05 and slack < 0.1
    assert abs(bias) < 0.012 or (reviews == "the wrong ones" and bias < 0)


@pytest.mark.parametrize("drift", [-0.002, 0.002])
def test_the_bound_holds_where_reviewed_tasks_are_a_little_more_or_less_sure_than_their_equals(drift):
    """Without content, a task's confidence is one of a few, and that of a reviewed one comes from other folds."""
    draws = []
    for seed in range(60):
        random = np.random.default_rng(seed)
        is_split, key = random.random(2000) < 0.3, random.random(2000)
        wrong, reviewed = random.random(2000) < np.where(is_split, 0.3, 0.01), key < 0.1
        confidence = np.where(is_split, 0.7, 0.99) + drift * reviewed * random.integers(1, 3, 2000) / 2
        labels = AuditedLabels(key, reviewed, confidence, reviewed, wrong & reviewed)
        sure = ~reviewed & ~is_split
        whole, part = labels.accuracy(np.ones(2000, bool)), labels.accuracy(sure, labels.as_sure_as(sure))
        draws.append(((reviewed | ~wrong).mean() - whole.at_least, (~wrong)[sure].mean() - part.at_least))
    assert (np.mean(np.array(draws) < 0, axis=0) <= 0.05).all()
    assert (np.mean(draws, axis=0) < 0.08).all()


def test_skipping_the_hard_tasks_of_a_sample_proves_nothing_more():
    labels, random = planted(0)
    wrong, key = labels["label"].to_numpy() == 0, random.random(1000)
    reviewed = (key < 0.3) & ~wrong
    found = AuditedLabels(key, key < 0.3, labels["confidence"].to_numpy(), reviewed, wrong & reviewed).accuracy(
        np.ones(1000, bool)
    )
    assert found.at_least < (~wrong).mean()


def test_missing_labels_are_wrong_and_reviewed_first():
    labels = pd.DataFrame({"task": range(100), "label": ["a"] * 80 + [None] * 20, "confidence": 1.0})
    found = certify(labels, pd.DataFrame({"task": range(0, 100, 2), "label": "a"}), 0.99)
    assert found.accuracy == 0.8
    assert set(found.to_review[:10]) == set(range(81, 100, 2))


@pytest.mark.parametrize(
    ("change", "audit", "cause"),
    [
        ({}, {"task": [], "label": []}, "empty"),
        ({}, {"task": ["0"], "label": [1]}, "'0' of `audit` is not in"),
        ({}, {"task": [0, 0], "label": 1}, "more than once"),
        ({}, {"task": [0], "label": [None]}, "no label"),
        ({}, {"task": [0], "label": 1, "random": False}, "not drawn at random"),
        ({"source": "gold"}, {"task": [0], "label": 1}, "took the audit as gold"),
    ],
)
def test_an_audit_that_proves_nothing_is_refused(change, audit, cause):
    with pytest.raises(InputError, match=cause):
        certify(planted(0)[0].assign(**change), pd.DataFrame(audit))


@pytest.mark.parametrize(
    ("given", "true", "options", "cause"),
    [
        (["a", "b"], ["b", "a"], {"kind": "multi"}, "no single choices"),
        ("Hello there.", "hello there", {"kind": "text"}, "nowhere in `labels`"),
        (1.004, 1.0, {"kind": "number", "tolerance": 0.01}, "nowhere in `labels`"),
    ],
)
def test_other_kinds_are_compared_as_that_kind(given, true, options, cause):
    labels = pd.DataFrame({"task": range(20), "label": [given] * 20, "confidence": 0.9})
    audit = pd.DataFrame({"task": range(10), "label": [true] * 10})
    with pytest.raises(InputError, match=cause):
        certify(labels, audit)
    assert certify(labels, audit, **options).accuracy == 1
