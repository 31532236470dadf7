import json

import pandas as pd
import pytest

from label_studio_dav import InputError, aggregate
from label_studio_dav.consensus.classification.registry import METHODS
from label_studio_dav.studies.compare import Comparison, compare
from tests.studies.crowds import accuracy, crowd


def test_methods_are_ranked_on_gold_that_they_never_saw():
    votes, tasks, truth = crowd(spread=3)
    result = compare(votes, tasks, gold=truth, method="majority")
    entries = {entry.method: entry for entry in result.entries}
    assert set(entries) == set(METHODS)
    assert METHODS[result.entries[0].method].uses_domain
    majority = entries["majority"]
    assert majority.score == pytest.approx(accuracy(aggregate(votes, method="majority").labels, truth))
    assert majority.low < majority.score < majority.high
    assert majority.behind
    assert "does better than majority by more than chance" in result.summary
    assert Comparison.from_json(json.loads(json.dumps(result.to_json()))) == result


def test_without_gold_it_shows_agreement_and_ranks_nothing():
    votes, tasks, _ = crowd(100)
    result = compare(votes, tasks, methods=["majority", "auto"], alpha0=0)
    assert (result.current, result.measure) == ("dav", None)
    assert {entry.rank for entry in result.entries} == {None}
    assert result.entries[0].agreement["majority"] == 1 > result.entries[0].agreement["auto"]
    assert "cannot be ranked" in result.summary


def test_a_few_gold_tasks_put_no_method_behind():
    votes, _, truth = crowd(100)
    assert not any(entry.behind for entry in compare(votes, gold=truth[:5]).entries)


def test_gold_drawn_at_random_is_preferred():
    votes, _, truth = crowd(100)
    assert compare(votes, gold=truth.assign(random=truth["task"] < 40), methods=[]).scored == 40
    assert "not drawn at random" in compare(votes, gold=truth.assign(random=False), methods=[]).notes[0]


def test_a_large_project_is_sampled_whatever_the_row_order():
    votes, _, truth = crowd(2000)
    first, second = (compare(v, gold=truth[:300], methods=[], max_tasks=200) for v in (votes, votes[::-1]))
    assert first.tasks == 200
    assert first.entries[0].score == second.entries[0].score
    assert "200 of 2,000" in first.notes[0]


def test_bad_input_is_named():
    votes, tasks, _ = crowd(20)
    for arguments, cause in [
        ({"votes": votes[:0]}, "no votes"),
        ({"votes": votes.drop(columns="label")}, "`label`"),
        ({"votes": votes, "methods": ["best"]}, "no method 'best'"),
        ({"votes": votes, "tasks": tasks.astype({"task": str})}, "No task of `tasks`"),
    ]:
        with pytest.raises(InputError, match=cause):
            compare(**arguments)


def test_numbers_are_ranked_by_their_error():
    votes = pd.DataFrame([(t, w, t + (9 if w == 2 else 0)) for t in range(20) for w in range(3)])
    votes.columns = ["task", "annotator", "label"]
    result = compare(votes, gold=pd.DataFrame({"task": range(20), "label": range(20)}), kind="number")
    entries = {entry.method: entry for entry in result.entries}
    assert (result.measure, entries["median"].rank, entries["median"].score) == ("error", 1, 0)
    assert (entries["mean"].score, entries["mean"].behind) == (3, True)


def test_comparisons_need_no_task_column():
    pairs = pd.DataFrame({"left": ["a", "b", "a"], "right": ["b", "c", "c"], "label": ["a", "b", "a"]})
    result = compare(pd.concat([pairs.assign(annotator=name) for name in "xyz"]), gold=pairs[:2], kind="pairwise")
    assert (result.tasks, result.scored, result.entries[0].rank) == (3, 2, 1)


def test_a_method_that_refuses_the_votes_is_left_out_with_its_reason():
    votes = pd.DataFrame({"task": 1, "annotator": range(5000), "label": ["x", "y"] * 2500})
    result = compare(votes, method="majority", methods=["mmsr"])
    assert [entry.method for entry in result.entries] == ["majority"]
    assert "pairs of annotators" in result.notes[0]
