import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from label_studio_dav import InputError, aggregate

VOTES = pd.DataFrame({"task": [7, 7, 3, 3, 5], "worker": list("ababa"), "label": [0, 0, 1, 1, 0]})
WIDE = pd.DataFrame({"a": [0, 1, 0, np.nan], "b": [0, 1, np.nan, np.nan]}, [7, 3, 5, 4])


def test_the_manual_runs_as_it_is_printed():
    page = (Path(__file__).parents[1] / "docs/python.md").read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names := {})
    truth, majority = names["truth"], names["majority"]
    voted = (majority == truth[majority.index]).mean()
    assert (names["with_model"].labels["label"] == truth[majority.index]).mean() > voted
    assert names["model"].score(names["features"], truth) > 0.9
    assert names["comparison"].scored == names["savings"].scored == len(truth)


def test_gold_may_be_a_series():
    labels = aggregate(VOTES, gold=pd.Series({5: 1, 7: None}, name="true_label").astype("Int64")).labels
    assert labels["source"].eq("gold").to_dict() == {3: False, 5: True, 7: False}
    assert labels["label"][5] == 1


def test_crowd_kits_texts_masks_and_comparisons_need_no_kind():
    texts = VOTES.drop(columns="label").assign(text=["a cat", "a cat", "a dog", "a dog", "a hat"])
    assert aggregate(texts, gold=pd.Series({5: "a bat"})).labels["label"].tolist() == ["a dog", "a bat", "a cat"]
    mask = np.triu(np.ones((4, 4), bool))
    masks = VOTES.drop(columns="label").assign(segmentation=[mask] * 5)
    assert aggregate(masks, gold=pd.Series({5: ~mask})).labels["source"].tolist() == ["consensus", "gold", "consensus"]
    pairs = pd.DataFrame({"worker": "a", "left": list("xyy"), "right": list("yzx"), "label": list("xyx")})
    labels = aggregate(pairs, gold=pd.Series({"x": 20, "y": 30})).labels
    assert labels["label"].tolist() == ["y", "y"]


def test_a_wide_table_is_its_votes():
    expected = aggregate(VOTES).labels["confidence"]
    for wide in WIDE, WIDE.astype("Int64"), WIDE.reset_index(names="task"):
        labels = aggregate(wide).labels
        pd.testing.assert_series_equal(labels["confidence"].drop(4), expected)
        assert [repr(label) for label in labels["label"].dropna().tolist()] == ["1", "0", "0"]
    assert aggregate(WIDE.to_numpy()).labels["votes"].tolist() == [2, 2, 1, 0]


@pytest.mark.parametrize("names", [("item", "rater", "answer"), ("x", "y", "z")])
def test_a_row_a_vote_under_other_names_is_not_taken_for_a_wide_table(names):
    with pytest.raises(InputError, match="needs a column"):
        aggregate(pd.DataFrame(dict(zip(names, [np.arange(30) // 2, np.arange(30) % 2, 1], strict=True))))


def test_an_array_of_probabilities_follows_the_rows_that_the_caller_has():
    shares = np.array([[0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.6, 0.4]])

    def first_class(votes, array, **more):
        return aggregate(votes, domain_votes=array, alpha0=1, **more).domain_votes[0].round(2).to_dict()

    assert first_class(WIDE, shares) == {7: 0.9, 3: 0.8, 5: 0.7, 4: 0.6}
    assert first_class(VOTES, shares[:3]) == {3: 0.9, 5: 0.8, 7: 0.7}
    assert first_class(VOTES, shares[:3], tasks=pd.DataFrame({"task": [5, 7, 3]})) == {5: 0.9, 7: 0.8, 3: 0.7}
    assert first_class(VOTES, shares[:3], classes=[1, 0]) == {3: 0.1, 5: 0.2, 7: 0.3}
    with pytest.raises(InputError, match=r"\(4, 2\).*3 tasks"):
        first_class(VOTES, shares)
