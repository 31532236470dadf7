"""Wawa, GLAD, KOS, MACE and M-MSR against Crowd-Kit and planted truth."""

import numpy as np
import pandas as pd
import pytest
from crowdkit.aggregation import GLAD, KOS, MACE, MMSR, MajorityVote, Wawa

from label_studio_dav import InputError, aggregate
from label_studio_dav.consensus.classification import mmsr
from tests.studies.crowds import accuracy, crowd

pytestmark = pytest.mark.filterwarnings("ignore:The (inplace|copy) keyword")

SKILLS = (0.95, 0.9, 0.8, 0.7, 0.6, 0.55, 0.5)
COLUMNS = {"wawa": "agreement", "glad": "ability", "kos": "reliability", "mace": "competence", "mmsr": "skill"}


def test_wawa_equals_crowd_kits():
    votes, _, _ = crowd(200, overlap=5, accuracies=SKILLS, classes=2)
    theirs = MajorityVote().fit_predict_proba(votes, Wawa().fit(votes).skills_)
    ours = aggregate(votes, method="wawa").probabilities
    np.testing.assert_allclose(ours, theirs.reindex_like(ours).fillna(0))


def test_kos_equals_crowd_kits_at_equal_workloads():
    votes, _, _ = crowd(200, overlap=7, accuracies=SKILLS, classes=2)
    assert aggregate(votes, method="kos").labels["label"].to_dict() == KOS().fit_predict(votes).to_dict()


@pytest.mark.parametrize(
    ("method", "peer", "classes"),
    [("glad", GLAD(n_iter=10), 3), ("mace", MACE(n_restarts=1), 3), ("mmsr", MMSR(), 2)],
)
def test_labels_are_close_to_crowd_kits_and_no_worse(method, peer, classes):
    votes, _, truth = crowd(300, overlap=5, accuracies=SKILLS, classes=classes)
    ours, theirs = aggregate(votes, method=method).labels, peer.fit_predict(votes).to_frame("label")
    assert accuracy(ours, theirs.reset_index()) > 0.93
    assert accuracy(ours, truth) >= accuracy(theirs, truth) - 0.015


@pytest.mark.parametrize("method", COLUMNS)
def test_planted_skills_are_ranked_and_beat_majority_vote(method):
    votes, _, truth = crowd(2000, accuracies=(0.95, 0.8, 0.65, 0.5, 0.35), overlap=4)
    result = aggregate(votes, method=method)
    assert result.annotators[COLUMNS[method]].is_monotonic_decreasing
    assert accuracy(result.labels, truth) > accuracy(aggregate(votes, method="majority").labels, truth) + 0.03


@pytest.mark.parametrize("method", ["glad", "kos", "mmsr"])
def test_a_contrary_annotator_is_turned_round(method):
    votes, _, truth = crowd(1000, overlap=5, accuracies=(0.8, 0.8, 0.8, 0.8, 0.05), classes=2)
    result = aggregate(votes, method=method)
    assert result.annotators.loc["w4", COLUMNS[method]] < 0
    assert accuracy(result.labels, truth) > 0.95


@pytest.mark.parametrize("method", COLUMNS)
def test_gold_tells_which_of_two_annotators_to_believe(method):
    votes, _, truth = crowd(600, overlap=2, accuracies=(0.55, 0.95), classes=2)
    assert accuracy(aggregate(votes, gold=truth[:200], method=method).labels, truth[200:]) > 0.9


def test_mmsr_resists_a_pair_who_copy_each_other():
    votes, _, _ = crowd(1000, overlap=13, accuracies=[0.5] + [0.75] * 12, classes=2)
    votes = pd.concat([votes, votes[votes["worker"] == "w0"].assign(worker="copier")])
    assert abs(aggregate(votes, method="mmsr").annotators.loc["copier", "skill"]) < 0.1


def test_mmsr_refuses_too_many_pairs():
    size = int(mmsr.MAX_PAIRS**0.5) + 1
    with pytest.raises(InputError, match="pairs of annotators"):
        aggregate(pd.DataFrame({"task": 1, "annotator": range(size), "label": np.arange(size) % 2}), method="mmsr")
