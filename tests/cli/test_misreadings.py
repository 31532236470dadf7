"""Inputs that could pass for something else. Each is stopped, and the advice gives the right labels."""

import json
import re
import shlex

import pandas as pd
import pytest
from typer.testing import CliRunner

from label_studio_dav import InputError, aggregate, class_report, compare
from label_studio_dav.cli import app

TREES = ["oak", "ash"] * 10
VOTES = pd.DataFrame([(n, who, tree) for n, tree in enumerate(TREES) for who in "abc"])
VOTES.columns = ["task", "annotator", "label"]
GOLD = pd.DataFrame({"task": range(20), "label": TREES})


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Saves tables as CSV under their names, and returns the labels of a command line."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DAV_TEXT_MODEL", "none")

    def labels(line, **tables):
        for name, table in tables.items():
            table.to_csv(f"{name}.csv", index=False)
        CliRunner().invoke(app, ["aggregate", "-o", "out.csv", *shlex.split(line)], catch_exceptions=False)
        return pd.read_csv("out.csv")["label"].tolist()

    return labels


def advice(run, line, option, **tables):
    """The first value that the refusal offers for an option."""
    with pytest.raises(InputError) as refusal:
        run(line, **tables)
    return re.search(rf'{option} ("[^"]*"|\w+)', str(refusal.value))[0]


def test_a_label_that_is_the_items_own_does_not_win_over_the_answers(run):
    votes = VOTES.assign(label="tree", response=VOTES["label"].mask(VOTES.index == 0, "ash"))
    assert run(f"votes.csv {advice(run, 'votes.csv', '--control', votes=votes)}") == TREES


def test_files_whose_ids_mean_other_texts_are_matched_by_the_text(run):
    ann = pd.DataFrame({"id": range(20), "text": [f"leaf {n:02}" for n in range(20)], "label": TREES})
    bob = ann[::-1].assign(id=range(20))
    assert run(f"ann.csv bob.csv {advice(run, 'ann.csv bob.csv', '--key', ann=ann, bob=bob)}") == TREES


def test_two_questions_in_a_wide_table_are_not_pooled(run):
    spam = [n % 2 for n in range(20)]
    other = [1 - each for each in spam]
    wide = pd.DataFrame({"task": range(20), "r1_spam": spam, "r2_spam": spam, "r1_toxic": other, "r2_toxic": other})
    assert run(f"wide.csv {advice(run, 'wide.csv', '--annotators', wide=wide)}") == spam


def test_columns_that_name_the_annotators_are_no_answers(run):
    wide = pd.DataFrame({"task": range(20), "worker_1": "a", "label_1": TREES, "worker_2": "b", "label_2": TREES})
    assert run(f"wide.csv {advice(run, 'wide.csv', '--annotators', wide=wide)}") == TREES


@pytest.mark.parametrize(
    ("columns", "kind"),
    [
        ({"label": VOTES["task"] + VOTES.index / 100 + 0.001}, "number"),
        ({"label": VOTES["label"].mask(VOTES["task"] == 0, "oak;ash")}, "multi"),
        ({"start": VOTES.index % 3, "end": 9}, "spans"),
        ({"x1": VOTES.index % 3, "y1": 0, "x2": 50, "y2": 50}, "boxes"),
    ],
)
def test_a_forgotten_kind_is_named(run, columns, kind):
    assert advice(run, "votes.csv", "--kind", votes=VOTES.assign(**columns)) == f"--kind {kind}"
    assert len(run(f"votes.csv --kind {kind}")) == 20


def test_a_qualtrics_export_is_a_survey(run):
    names = {"Finished": "finished", "ResponseId": "_recordId", "Q1": "QID1", "Q2": "QID2"}
    marks = [json.dumps({"ImportId": name}) for name in names.values()]
    rows = [["Finished", "Response ID", "Which tree?", "And this?"], marks]
    rows += [[1, "R_a", "oak", "ash"], [1, "R_b", "oak", "ash"], [1, "R_c", "ash", "oak"]]
    assert run("survey.csv", survey=pd.DataFrame(rows, columns=list(names))) == ["oak", "ash"]


def test_gold_in_another_coding_is_refused_unless_the_classes_are_listed(run):
    shifted = GOLD.replace({"oak": "ash", "ash": "elm"})
    with pytest.raises(InputError, match=r"no vote has, such as 'elm'.*--classes"):
        run("votes.csv --gold gold.csv", votes=VOTES, gold=shifted)
    assert run("votes.csv --gold gold.csv --classes oak,ash,elm") == shifted["label"].tolist()


def test_a_slip_in_gold_or_a_stray_task_is_named():
    gold = pd.concat([GOLD[:9], pd.DataFrame({"task": [9, 77], "label": ["ashes", "oak"]})])
    notes = " ".join(aggregate(VOTES, gold=gold).notes)
    assert "'ashes'" in notes and "1 of the 11 gold tasks, such as 77" in notes


def test_one_column_of_probabilities_is_no_certainty():
    with pytest.raises(InputError, match="no column for the class 'ash'"):
        aggregate(VOTES, domain_votes=pd.DataFrame({"oak": [0.9, 0.1] * 10}), alpha0=5)


def test_a_models_scores_are_not_passed_over():
    rows = [(n, label, 0.9 if label == tree else 0.1) for n, tree in enumerate(TREES) for label in ("oak", "ash")]
    models = pd.DataFrame(rows, columns=["task", "label", "score"])
    with pytest.raises(InputError, match="`confidence`"):
        aggregate(VOTES, models=models)
    result = aggregate(VOTES, models=models.rename(columns={"score": "confidence"}))
    assert result.models["agreement"].tolist() == [1]


@pytest.mark.parametrize("column", ["task", "annotator", "label"])
def test_names_that_differ_only_in_type_are_refused(column):
    votes = pd.DataFrame({"task": [0, 0, 1], "annotator": [0, 1, 0], "label": [0, 0, 1]})
    with pytest.raises(InputError, match=rf"the {column} 0 and `votes` has '0'"):
        aggregate(pd.concat([votes, votes.astype({column: str})]))


def test_slips_in_arguments_are_named():
    with pytest.raises(InputError, match=r"must be a list, such as \['majority'\]"):
        compare(VOTES, methods="majority")
    with pytest.raises(InputError, match="all that `aggregate` returned"):
        class_report(aggregate(VOTES).labels, GOLD)
