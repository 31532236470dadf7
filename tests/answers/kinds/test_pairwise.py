import numpy as np
import pandas as pd
import pytest
from crowdkit.aggregation import BradleyTerry, NoisyBradleyTerry
from scipy.stats import spearmanr

from label_studio_dav import InputError, aggregate
from tests.answers.kinds import crowds

VOTES = crowds.pairwise(400)[0]
BY_PAIR = VOTES.drop(columns="task").assign(worker=VOTES.annotator)
BY_PAIR = BY_PAIR[
    ~BY_PAIR.assign(left=VOTES[["left", "right"]].min(axis=1), right=VOTES[["left", "right"]].max(axis=1)).duplicated(
        ["left", "right", "worker"]
    )
]


def table(*rows):
    return pd.DataFrame(rows, columns=["task", "annotator", "left", "right", "label"])


def test_bradley_terry_agrees_with_crowd_kit():
    ours = np.exp(aggregate(BY_PAIR, kind="pairwise", method="bradley_terry").scores)
    theirs = BradleyTerry(n_iter=500, tol=0).fit_predict(BY_PAIR)
    assert (ours / ours.sum()).to_numpy() == pytest.approx(theirs.sort_index().to_numpy(), rel=0.01)


def test_noisy_bradley_terry_agrees_with_crowd_kit():
    ours, theirs = aggregate(BY_PAIR, kind="pairwise", method="noisy_bradley_terry"), NoisyBradleyTerry().fit(BY_PAIR)
    agreement = spearmanr(np.column_stack([ours.scores, theirs.scores_.sort_index(), ours.scores.index])).statistic
    assert agreement[0, 1] > 0.93 and agreement[0, 2] >= agreement[1, 2]
    assert ours.annotators.bias[["a4", "a5"]].min() > 0.7


def test_the_default_beats_plain_methods_on_planted_truth():
    ours, plain = (aggregate(VOTES, kind="pairwise", method=method) for method in ("auto", "bradley_terry"))
    assert spearmanr(ours.scores, ours.scores.index).statistic > spearmanr(plain.scores, plain.scores.index).statistic
    right = VOTES.label == VOTES[["left", "right"]].max(axis=1)
    majority = (right.groupby(VOTES.task).mean() > 0.5).mean()
    assert (ours.labels.label == ours.labels[["left", "right"]].max(axis=1)).mean() > majority + 0.04


def test_without_tasks_each_pair_is_one_whichever_way_round():
    votes = table((0, "a", "x", "y", "x"), (0, "b", "y", "x", "x"), (0, "a", "z", "y", "y")).drop(columns="task")
    gold = pd.DataFrame({"left": ["y"], "right": ["z"], "label": ["z"]})
    labels = aggregate(votes, gold=gold, kind="pairwise").labels
    assert labels[["label", "votes", "source"]].T.to_dict("list") == {
        ("x", "y"): ["x", 2, "consensus"],
        ("y", "z"): ["z", 1, "gold"],
    }


def test_agreeing_votes_stand_against_the_scores():
    upset = table(*[(999, f"a{who}", 0, 29, 0) for who in range(4)])
    assert aggregate(pd.concat([VOTES, upset]), kind="pairwise").labels.label[999] == 0


def test_gold_may_name_only_the_winner():
    gold = pd.DataFrame({"task": [1], "label": ["y"]})
    assert aggregate(table((1, "a", "x", "y", "x")), gold=gold, kind="pairwise").labels.label[1] == "y"


def test_rankings_merge_pair_by_pair():
    votes = table(*[(1, who, None, None, list(order)) for who, order in enumerate(["bacd", "acbd", "abdc"])])
    result = aggregate(pd.concat([votes, table((2, 0, None, None, '["only"]'))]), kind="pairwise")
    assert result.labels.label.tolist() == [list("abcd"), ["only"]]
    assert result.scores[list("abcd")].is_monotonic_decreasing


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(1, "a", "x", "y", "z")], "one of them as its `label`"),
        ([(1, "a", "x", "x", "x")], "two different items"),
        ([(1, "a", None, None, ["x", "x"])], "must be a ranking"),
        ([(1, "a", None, None, list(range(201)))], "up to 200"),
        ([(1, "a", "x", "y", "x"), (1, "b", "x", "z", "x")], "different pairs"),
    ],
)
def test_bad_comparisons_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        aggregate(table(*rows), kind="pairwise")
