import pandas as pd
import pytest

from label_studio_dav import aggregate


def comparisons(*tasks):
    rows = [
        (task, who, f"x{task}", f"y{task}", said) for task, votes in enumerate(tasks) for who, said in enumerate(votes)
    ]
    votes = pd.DataFrame(rows, columns=["task", "annotator", "left", "right", "label"])
    return votes.assign(label=votes["label"].mask(votes["label"] != "tie", votes["label"] + votes["task"].astype(str)))


@pytest.mark.parametrize("method", ["auto", "bradley_terry", "noisy_bradley_terry"])
def test_a_tie_lowers_the_confidence_and_wins_where_most_say_so(method):
    votes = comparisons("xxx", ["x", "x", "tie"], ["y", "y", "tie"], ["x", "tie", "tie"], ["tie"] * 3)
    result = aggregate(votes, kind="pairwise", method=method)
    confidence = result.labels["confidence"]
    assert result.labels["label"].tolist() == ["x0", "x1", "y2", "tie", "tie"]
    assert confidence[0] > confidence[1]
    assert confidence[4] > confidence[3]
    assert result.scores["x4"] == pytest.approx(result.scores["y4"], abs=1e-6)


def test_gold_overrules_ties_and_may_be_one():
    gold = pd.DataFrame({"task": [0, 1], "label": ["y0", "tie"]})
    labels = aggregate(comparisons(["tie"] * 3, "xxx"), gold=gold, kind="pairwise").labels
    assert labels["label"].tolist() == ["y0", "tie"]
