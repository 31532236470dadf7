"""What every kind promises, under every one of its methods."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

from label_studio_dav import InputError, aggregate
from label_studio_dav.answers import KINDS
from label_studio_dav.studio.votes import Vote, vote_table
from tests.answers.kinds.crowds import CROWDS

EVERY_METHOD = [(kind, method) for kind in CROWDS if kind != "option" for method in KINDS[kind].methods]
EVERY_METHOD.append(("option", "auto"))


@cache
def crowd(kind, tasks=40):
    return CROWDS[kind](tasks)


def true_answers(kind, truth):
    return KINDS[kind].answers(aggregate(pd.DataFrame(columns=["annotator", *truth]), gold=truth, kind=kind))


@pytest.mark.parametrize(("kind", "method"), EVERY_METHOD)
def test_every_task_gets_a_row_whatever_the_order_of_the_votes(kind, method):
    votes, _ = crowd(kind)
    tasks = pd.DataFrame({"task": range(42)})
    result = aggregate(votes, tasks, kind=kind, method=method)
    again = aggregate(votes.sample(frac=1, random_state=1), tasks, kind=kind, method=method)
    pd.testing.assert_frame_equal(result.labels, again.labels)
    pd.testing.assert_frame_equal(result.annotators, again.annotators)

    voted, unvoted = result.labels.iloc[:40], result.labels.iloc[40:]
    assert voted.label.notna().all() and (voted.votes == 3).all() and (voted.source == "consensus").all()
    assert voted.confidence.between(0, 1, inclusive="left").all() and (result.labels.priority >= 0).all()
    assert unvoted.label.isna().all() and unvoted.source.isna().all()
    assert (unvoted.confidence == 0).all() and (unvoted.status == "open").all()
    assert result.annotators.votes.sum() == 120 and result.annotators.accuracy.between(0, 1).all()
    answers = KINDS[kind].answers(result)
    assert json.loads(json.dumps(list(answers.values()), allow_nan=False)) == list(answers.values())


@pytest.mark.parametrize(("kind", "method"), EVERY_METHOD)
def test_no_votes_give_an_empty_result(kind, method):
    assert aggregate(pd.DataFrame(), kind=kind, method=method).labels.empty
    result = aggregate(crowd(kind)[0].iloc[:0], pd.DataFrame({"task": [1]}), kind=kind, method=method)
    assert result.labels.label.isna().tolist() == [True] and result.annotators.empty


@pytest.mark.parametrize(("kind", "method"), EVERY_METHOD)
def test_lone_votes_stand_but_are_not_settled(kind, method):
    answers = true_answers(kind, crowd(kind)[1])
    for some in (answers, {0: answers[0]}):
        votes = vote_table(KINDS[kind], [Vote(task, "a", answer, None, "", None) for task, answer in some.items()])
        result = aggregate(votes, kind=kind, method=method)
        assert KINDS[kind].answers(result) == some
        assert (result.labels.status == "open").all() and (result.labels.source == "single").all()


@pytest.mark.parametrize(("kind", "method"), EVERY_METHOD)
def test_a_unanimous_crowd_is_taken_at_its_word(kind, method):
    answers = true_answers(kind, crowd(kind)[1])
    votes = [Vote(task, who, answer, None, "", None) for task, answer in answers.items() for who in "abc"]
    result = aggregate(vote_table(KINDS[kind], votes), kind=kind, method=method)
    assert all(
        KINDS[kind].distance(answer, answers[task]) < 1e-9 for task, answer in KINDS[kind].answers(result).items()
    )
    assert (result.labels.status == "settled").mean() > 0.8


@pytest.mark.parametrize(("kind", "method"), EVERY_METHOD)
def test_gold_stands_against_the_crowd(kind, method):
    votes, truth = crowd(kind)
    gold = CROWDS[kind](6, seed=5)[1]
    if kind == "pairwise":
        gold = truth.head(6).assign(label=truth[["left", "right"]].min(axis=1))
    result = aggregate(votes, gold=gold, kind=kind, method=method)
    answers = KINDS[kind].answers(result)
    assert {task: answers[task] for task in range(6)} == true_answers(kind, gold)
    assert result.unreviewed.index.tolist() == list(range(6))
    reviewed = result.labels.iloc[:6]
    assert (reviewed.source == "gold").all() and (reviewed.status == "settled").all()
    assert (reviewed.confidence == 1).all() and (reviewed.priority == 0).all() and (reviewed.votes == 3).all()


@pytest.mark.parametrize("kind", CROWDS)
def test_skill_is_learned_and_confidence_means_what_it_says(kind):
    votes, truth = crowd(kind, 400)
    result, wanted = aggregate(votes, kind=kind), true_answers(kind, truth)
    accuracy = result.annotators.accuracy
    assert accuracy[["a0", "a1"]].min() > accuracy[["a4", "a5"]].max() + 0.1
    found = KINDS[kind].answers(result)
    right = np.array([KINDS[kind].distance(found[task], wanted[task]) <= result.tolerance for task in wanted])
    confidence, settled = result.labels.confidence.to_numpy(), (result.labels.status == "settled").to_numpy()
    assert -0.3 < confidence.mean() - right.mean() < 0.03  # it allows for shared mistakes, and these share none
    assert confidence[right].mean() > confidence[~right].mean()
    assert not settled.any() or right[settled].mean() > 0.94


@pytest.mark.parametrize("kind", [kind for kind in CROWDS if kind != "option"])
def test_only_random_gold_recalibrates(kind):
    votes, truth = crowd(kind, 400)
    wrong = CROWDS[kind](60, seed=5)[1]
    if kind == "pairwise":
        wrong = truth.head(60).assign(label=truth[["left", "right"]].min(axis=1))
    drawn, chosen = (aggregate(votes, gold=wrong.assign(random=flag), kind=kind).labels[60:] for flag in (True, False))
    assert drawn.confidence.mean() < 0.6 * chosen.confidence.mean()


@pytest.mark.parametrize("kind", ["option", "multi", "number", "text", "pairwise"])
def test_the_last_answer_of_an_annotator_counts(kind):
    votes, earlier = crowd(kind)[0], CROWDS[kind](40, seed=1)[0]
    earlier = earlier.assign(annotator=votes.annotator)
    pd.testing.assert_frame_equal(
        aggregate(pd.concat([earlier, votes]), kind=kind).labels, aggregate(votes, kind=kind).labels
    )


@pytest.mark.parametrize("kind", ["text", "pairwise", "spans", "boxes", "masks"])
@pytest.mark.parametrize("setting", [{"alpha0": 1}, {"voter": "knn"}, {"method": "glad"}])
def test_a_setting_that_cannot_apply_is_refused(kind, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        aggregate(crowd(kind)[0], kind=kind, **setting)


APPLICABLE = [(kind, method) for kind, method in EVERY_METHOD if "bradley_terry" not in method]


def as_json(learned):
    return json.loads(json.dumps(learned, allow_nan=False))


@pytest.mark.parametrize(("kind", "method"), APPLICABLE)
def test_an_earlier_fit_labels_a_few_tasks_as_the_full_fit_did(kind, method):
    votes, truth = crowd(kind, 400)
    gold, few = truth[truth.task < 12], range(10, 40)
    full = aggregate(votes, gold=gold, kind=kind, method=method)
    part = aggregate(
        votes[votes.task.isin(few)], gold=gold[gold.task >= 10], kind=kind, method=method, learned=as_json(full.learned)
    )
    before, after = KINDS[kind].answers(full), KINDS[kind].answers(part)
    assert max(KINDS[kind].distance(before[task], after[task]) for task in few) <= 0.01 * full.tolerance
    for column in "confidence", "priority":
        gap = (part.labels[column] - full.labels[column].loc[few]).abs()
        assert gap.mean() < 0.01 and gap.max() < 0.1
    assert (part.labels.status == full.labels.status.loc[few]).mean() >= 0.9


@pytest.mark.parametrize("kind", CROWDS)
def test_an_earlier_fit_knows_its_annotators_and_takes_a_newcomer_for_a_typical_one(kind):
    votes, truth = crowd(kind, 400)
    learned = as_json(aggregate(votes, kind=kind).learned)
    answers = true_answers(kind, truth[truth.task < 20])

    def confidence(who):
        new = [Vote(1000 + task, who, answer, None, "", None) for task, answer in answers.items()]
        result = aggregate(vote_table(KINDS[kind], new), kind=kind, learned=learned)
        assert len(KINDS[kind].answers(result)) == 20
        return result.labels.confidence.mean()

    assert confidence("a0") > confidence("newcomer") > 0 and confidence("a0") > confidence("a5")
    idle = aggregate(votes.iloc[:0], pd.DataFrame({"task": [1]}), kind=kind, learned=learned)
    assert idle.labels.status.tolist() == ["open"]


@pytest.mark.parametrize("kind", CROWDS)
def test_a_fit_of_another_kind_is_refused(kind):
    learned = aggregate(crowd("option")[0]).learned
    with pytest.raises(InputError, match="not from a fit"):
        aggregate(crowd(kind)[0], kind=kind, learned=learned)


@pytest.mark.parametrize("kind", CROWDS)
def test_priority_is_the_expected_gain_from_one_more_vote(kind):
    votes, _ = crowd(kind, 400)
    labels = aggregate(votes, pd.DataFrame({"task": range(401)}), kind=kind).labels
    assert (labels.priority <= 1 - labels.confidence + 1e-9).all()
    assert labels.priority[400] > labels.priority[:400].max()


@pytest.mark.parametrize("kind", CROWDS)
def test_random_gold_narrows_the_margin(kind):
    votes, truth = crowd(kind, 400)
    assert aggregate(votes, gold=truth[truth.task < 100], kind=kind).learned["calibrated_on"] == 100


def two_answers(kind):
    """Two answers that clearly differ."""
    if not KINDS[kind].draws:
        return {"text": ("a cat", "the dog"), "pairwise": (["x", "y", "z"], ["z", "y", "x"])}[kind]
    regions = next(filter(None, true_answers(kind, crowd(kind)[1]).values()))
    return ([{**region, "label": label} for region in regions] for label in "PQ")


def with_kept(kind, answers):
    """One task's table, from (answer, whether it kept its prefill) for each annotator."""
    votes = [Vote(1, who, answer, None, "", None) for who, (answer, _) in enumerate(answers)]
    table = vote_table(KINDS[kind], votes)
    return aggregate(table.assign(kept=[answers[who][1] for who in table.annotator]), kind=kind)


@pytest.mark.parametrize("kind", ["text", "pairwise", "spans", "boxes", "masks"])
def test_those_who_keep_a_prefill_are_not_independent_witnesses(kind):
    shown, own = two_answers(kind)
    assert shown != own
    assert KINDS[kind].answers(with_kept(kind, [(shown, True), (shown, True), (own, False)]))[1] == own
    kept, independent = (with_kept(kind, [(shown, flag)] * 3) for flag in (True, False))
    assert KINDS[kind].answers(kept)[1] == shown
    assert kept.labels.confidence[1] < independent.labels.confidence[1] - 0.1
    assert kept.labels.status[1] != "settled"


@pytest.mark.parametrize("kind", ["spans", "boxes", "masks"])
def test_one_who_deletes_or_adds_a_region_beats_two_who_keep_the_prefill(kind):
    drawn, _ = two_answers(kind)
    for shown, own in (drawn, []), ([], drawn):
        assert KINDS[kind].answers(with_kept(kind, [(shown, True), (shown, True), (own, False)]))[1] == own
