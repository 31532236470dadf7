"""Outside models, for every kind. People and models are simulated."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

from label_studio_dav import InputError, aggregate
from label_studio_dav.answers import KINDS
from tests.answers.kinds import crowds


def choice(tasks, votes):
    cast, truth = crowds.option(tasks, votes)
    return tuple(frame.assign(label=frame.label.str[1:].astype(int) % 4) for frame in (cast, truth))


CROWDS = {"choice": choice, **crowds.CROWDS}
TASKS = 120


@cache
def crowd(kind):
    return CROWDS[kind](TASKS, 6)


def people(kind, *names):
    votes = crowd(kind)[0]
    return votes[votes.annotator.isin(names)]


def model(kind, who, name="m"):
    """A model that answers as one of the simulated annotators would."""
    return people(kind, who).drop(columns="annotator").assign(model=name)


@cache
def true_answers(kind):
    truth = crowd(kind)[1]
    return KINDS[kind].answers(aggregate(pd.DataFrame(columns=["annotator", *truth]), gold=truth, kind=kind))


def error(kind, result):
    found = KINDS[kind].answers(result)
    return np.mean([KINDS[kind].distance(found[task], answer) for task, answer in true_answers(kind).items()])


@pytest.mark.parametrize("kind", CROWDS)
def test_a_good_model_helps_and_never_counts_as_a_vote(kind):
    votes = people(kind, "a2", "a4")
    alone, helped = aggregate(votes, kind=kind), aggregate(votes, models=model(kind, "a0"), kind=kind)
    assert error(kind, helped) < error(kind, alone)
    assert (helped.labels.votes == 2).all() and helped.annotators.index.tolist() == ["a2", "a4"]
    assert helped.models.loc["m", "compared"] == TASKS and np.isnan(helped.models.loc["m", "accuracy"])


@pytest.mark.parametrize("kind", CROWDS)
def test_with_no_votes_a_model_prefills_but_states_and_settles_nothing(kind):
    result = aggregate(pd.DataFrame(), models=model(kind, "a0").assign(confidence=0.999), kind=kind)
    labels = result.labels
    assert (labels.confidence == 0).all() and (labels.status == "open").all() and (labels.source == "model").all()
    assert result.models[["agreement", "accuracy"]].isna().all(axis=None)
    assert (result.prefills.confidence == 0).all() and np.allclose(result.prefills.unchecked, 0.999)
    answers = KINDS[kind].prefills(result)
    assert json.loads(json.dumps(list(answers.values()), allow_nan=False)) == list(KINDS[kind].answers(result).values())
    assert error(kind, result) <= error(kind, aggregate(people(kind, "a2"), kind=kind))


@pytest.mark.parametrize("kind", CROWDS)
def test_copies_of_a_model_count_once(kind):
    votes = people(kind, "a0", "a2")
    once = aggregate(votes, models=model(kind, "a5"), kind=kind)
    copies = aggregate(votes, models=pd.concat(model(kind, "a5", name) for name in "xyz"), kind=kind)
    pd.testing.assert_frame_equal(once.labels, copies.labels, atol=0.01)
    assert copies.models.group.nunique() == 1


def test_models_that_err_apart_count_apart():
    models = pd.concat([model("text", "a2", "x"), model("text", "a3", "y")])
    assert aggregate(people("text", "a0", "a1"), models=models, kind="text").models.group.nunique() == 2


@pytest.mark.parametrize("kind", crowds.CROWDS)
def test_a_poor_model_does_not_overrule_one_person(kind):
    votes = people(kind, "a0")
    result = aggregate(votes, models=model(kind, "a5"), kind=kind)
    assert error(kind, result) <= error(kind, aggregate(votes, kind=kind))
    assert (result.labels.source == "single").all()


@pytest.mark.parametrize("kind", CROWDS)
def test_what_was_learned_applies_to_a_few_tasks(kind):
    votes = people(kind, "a1", "a2").query("task < 100")
    models = pd.concat([model(kind, "a0"), model(kind, "a4", "poor")])
    whole = aggregate(votes, models=models, kind=kind)
    few = "95 <= task < 105"
    learned = json.loads(json.dumps(whole.learned, allow_nan=False))
    again = aggregate(votes.query(few), models=models.query(few), kind=kind, learned=learned)
    expected = whole.labels.loc[95:104]
    assert again.labels.status.tolist() == expected.status.tolist()
    assert np.allclose(again.labels.confidence, expected.confidence, atol=0.02)
    assert error(kind, whole) <= error(kind, aggregate(people(kind, "a2"), kind=kind))
    with pytest.raises(InputError, match="new since"):
        aggregate(votes.query(few), models=model(kind, "a0", "other"), kind=kind, learned=learned)


def binary(accuracy, tasks=600):
    """Truth, three people who are 85% right on the first half, and a model that claims to be sure."""
    random = np.random.default_rng(0)
    truth = pd.DataFrame({"task": range(tasks), "label": random.integers(2, size=tasks)})

    def answers(right):
        return truth.assign(label=np.where(random.random(tasks) > right, 1 - truth.label, truth.label))

    votes = pd.concat(answers(0.85).assign(annotator=who).iloc[: tasks // 2] for who in range(3))
    return truth, votes, answers(accuracy).assign(model="m", confidence=0.99)


@pytest.mark.parametrize("accuracy", [0.42, 0.7, 0.9])
def test_a_models_confidence_is_what_it_earned(accuracy):
    _, votes, models = binary(accuracy)
    lone = aggregate(votes, models=models).labels.query("votes == 0")
    assert lone.confidence.mean() == pytest.approx(accuracy, abs=0.07)


def test_only_random_gold_lets_a_model_settle_a_task():
    truth, votes, models = binary(1.0)
    gold = truth.iloc[:100]

    def settled(gold):
        return (aggregate(votes, models=models, gold=gold).labels.query("votes == 0").status == "settled").mean()

    assert (settled(None), settled(gold.assign(random=False)), settled(gold)) == (0, 0, 1)
    assert aggregate(votes, models=models, gold=gold).models.loc["m", ["audited", "accuracy"]].tolist() == [100, 1]


@pytest.mark.parametrize(("kind", "column"), [("choice", "shown"), ("number", "shown"), ("text", "kept")])
def test_a_vote_that_kept_the_models_answer_does_not_confirm_it(kind, column):
    models = model(kind, "a4")
    copied = models.query("task >= 60").rename(columns={"model": "annotator"}).assign(annotator="a0")
    copied[column] = copied.label if column == "shown" else True
    votes = pd.concat([people(kind, "a0", "a1").query("task < 60"), copied])
    result = aggregate(votes, models=models, kind=kind)
    assert result.models.loc["m", "compared"] == 60
    blind = aggregate(votes.drop(columns=column), models=models, kind=kind)
    assert result.labels.confidence[60:].mean() < blind.labels.confidence[60:].mean()
    assert not (result.labels.status[60:] == "settled").any()


def test_a_disagreement_with_one_person_is_disputed():
    _, votes, models = binary(0.95)
    votes = votes[votes.annotator == 0]
    labels = aggregate(votes, models=models).labels.loc[votes.task]
    assert ((labels.status == "disputed") == (votes.label.to_numpy() != models.label[: len(votes)])).all()


def test_pairs_need_no_task():
    votes = people("pairwise", "a2", "a3").query("task < 100").drop(columns="task")
    result = aggregate(votes, models=model("pairwise", "a0").drop(columns="task"), kind="pairwise")
    assert result.labels.label.notna().all() and (result.labels.source == "model").any()
    assert result.prefills.index.equals(result.labels.index)


def test_of_a_row_for_each_class_the_likeliest_counts():
    models = pd.DataFrame({"task": 1, "model": "m", "label": ["a", "b", "c"], "confidence": [0.2, 0.7, 0.1]})
    assert aggregate(pd.DataFrame(), models=models).labels.label.tolist() == ["b"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda models: models.drop(columns="label"), "needs a column named `label`"),
        (lambda models: models.assign(task=None), "has no `task`"),
        (lambda models: models.assign(confidence=88), "not from 0 to 1"),
        (lambda models: models.assign(confidence="high"), "no number"),
        (lambda models: models.assign(label=7), "not one of the classes"),
        (lambda models: models.assign(task=models.task.astype(str)), "same type"),
        (lambda models: models.assign(model=models.task), "the limit is 20"),
        (lambda models: "models.csv", "must be a pandas DataFrame"),
    ],
)
def test_a_bad_table_is_refused_by_name(change, message):
    _, votes, models = binary(0.9, 60)
    with pytest.raises(InputError, match=message):
        aggregate(votes, models=change(models), classes=[0, 1])


@pytest.mark.parametrize("kind", CROWDS)
def test_a_poor_model_does_little_harm_once_a_few_tasks_have_checked_it(kind):
    votes = pd.concat([people(kind, "a0"), people(kind, "a1").query("task < 15")])
    result = aggregate(votes, models=model(kind, "a5"), kind=kind)
    assert error(kind, result) <= 1.25 * error(kind, aggregate(votes, kind=kind)) + 0.02
