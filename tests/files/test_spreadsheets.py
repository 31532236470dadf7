import re
import shlex

import numpy as np
import pandas as pd
import pytest

from label_studio_dav.errors import InputError

VOTES = [(1, "ann", "cat"), (1, "bob", "dog"), (2, "ann", "dog"), (2, "bob", "dog")]


def advice(read, *paths, **options):
    """Each option that the error offers with a value, as arguments of `read`."""
    with pytest.raises(InputError) as error:
        read(*paths, **options)
    offered = [shlex.split(text) for text in re.findall(r'--\w+ (?:"[^"]*"|multi|spans|boxes)', str(error.value))]
    return [{name[2:]: tuple(value.split(",")) if name == "--annotators" else value} for name, value in offered]


def test_a_row_is_a_task_when_no_column_names_one(save, read):
    inputs = read(save("Title\ntext,ann,bob\nIt purrs.,cat,dog\n\nIt barks.,dog,dog\n"))
    assert (inputs.rows, inputs.data["text"][2]) == (VOTES, "It barks.")
    assert read(save(",ann,bob\na.png,cat,dog\nb.png,dog,dog\n")).rows[0] == ("a.png", "ann", "cat")


def test_neither_a_count_of_rows_nor_a_cell_that_says_user_misleads(save, read):
    assert {who for _, who, _ in read(save("no,ann,bob\n1,2,2\n2,1,3\n3,3,3\n")).rows} == {"ann", "bob"}
    assert len(read(save("text,ann,bob\n" + "a,bot,bot\n" * 3 + "b,user,user\n" + "c,bot,user\n")).rows) == 10


def test_a_key_may_be_several_columns(save, read):
    votes = save("page,figure,annotator,label\n1,a,ann,cat\n1,b,ann,dog\n2,a,ann,cat\n2,b,ann,dog\n")
    with pytest.raises(InputError, match=r"2 of 4.*--key A,B"):
        read(votes, key="page")
    inputs = read(votes, key="page,figure", gold=save("Figure,Page,answer\nb,2,cat\n", "gold.csv"))
    assert [task for task, *_ in inputs.rows] == ["1 | a", "1 | b", "2 | a", "2 | b"]
    assert inputs.gold["task"].tolist() == ["2 | b"]


def test_many_repeats_stop_the_reading_until_they_are_explained(save, read):
    path = save("task,user,label\n1,x,cat\n1,x,dog\n2,x,dog\n2,x,dog\n")
    with pytest.raises(InputError, match=r"--repeats separate.*--repeats last"):
        read(path)
    assert read(path, repeats="last").rows == [(1, "x", "dog"), (2, "x", "dog")]
    assert {who for _, who, _ in read(path, repeats="separate").rows} == {"x", "x (2)"}
    assert len(read(save("task,user,label\n" + "1,x,cat\n2,x,dog\n" * 2)).rows) == 2


def test_a_file_an_annotator_needs_no_usual_names(save, read):
    assert read(save("id,pet\n1,cat\n2,dog\n", "ann.csv"), save("id,Bob\n2,dog\n1,dog\n", "bob.csv")).rows == VOTES
    ann, bob = save("text,label\na,cat\nb,dog\n", "ann.csv"), save("text,label\na,dog\nb,dog\n", "bob.csv")
    assert read(ann, bob).rows == VOTES
    save("text,label\nb,dog\na,dog\n", "bob.csv")
    (option,) = advice(read, ann, bob)
    assert read(ann, bob, **option).rows[1] == ("a", "bob", "dog")
    paths = [save("id,text,pet\n1,a,cat\n", name) for name in ("ann.csv", "bob.csv")]
    with pytest.raises(InputError, match="--control"):
        read(*paths)
    assert len(read(*paths, control="pet").rows) == 2


def test_a_sheet_an_annotator(read, tmp_path):
    sheets = {
        "Items": {"id": [1, 2], "text": ["a", "b"]},
        "ann": {"id": [1, 2], "pet": ["cat", "dog"]},
        "bob": {"id": [2, 1], "pet": ["dog", "dog"]},
        "Final": {"id": [1, 2], "pet": ["cat", "dog"]},
    }
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        for name, columns in sheets.items():
            pd.DataFrame(columns).to_excel(book, sheet_name=name, index=False)
    assert read(path).rows == read(path, sheet="ann,bob").rows == VOTES
    assert "'Items', 'Final' are left out" in read(path).said


def test_a_survey_has_a_row_a_person(save, read):
    path = save("Timestamp,q1,q2\n10:00,cat,dog\n10:05,dog,dog\n")
    person, task = advice(read, path)
    assert read(path, **person).rows[0] == ("q1", "10:00", "cat")
    assert read(path, **task).rows[0] == (1, "q1", "cat")


@pytest.mark.parametrize("text", ["0,0,1,,\n,1,1,1,\n1,,,0,1\n", "a.png,cat,dog\nb.png,cat,dog\n", "1,7,0\n2,7,1\n"])
def test_a_table_without_a_header_is_refused(save, read, text):
    with pytest.raises(InputError, match="no header"):
        read(save(text))


@pytest.mark.parametrize(("one", "other", "labels"), [("X", "x", "yes no"), ("✓", "x", None), ("1", "1", [1, 0])])
def test_a_blank_beside_ticks_says_no(save, read, one, other, labels):
    path = save(f"id,ann,bob\n1,{one},{other}\n2,,\n3,{one},\n")
    if labels is None:  # a tick and a cross are two answers
        assert len(read(path, annotators=("ann", "bob")).rows) == 3
        return
    yes, no = labels.split() if isinstance(labels, str) else labels
    assert [label for *_, label in read(path).rows] == [yes, yes, no, no, yes, no]
    assert len(read(path, missing=("",), exact=True).rows) == 3


def test_blank_names_the_answer_of_an_empty_cell(save, read):
    assert read(save("id,ann,bob\n1,cat,\n2,,\n"), blank="dog", annotators=("ann", "bob")).rows == VOTES


def test_a_column_a_label(save, read):
    assert read(save("id,text,rater,cat,dog\n1,a,ann,1,0\n1,a,bob,0,1\n2,b,ann,0,1\n2,b,bob,0,1\n")).rows == VOTES
    path = save("id,rater,cat,dog\n1,ann,x,x\n1,bob,,\n")
    (option,) = advice(read, path)
    assert read(path, **option).rows == [(1, "ann", ["cat", "dog"]), (1, "bob", [])]


@pytest.fixture
def ratings():
    """Three simulated annotators who rate 40 tasks."""
    rng = np.random.default_rng(0)
    truth = rng.integers(1, 4, (40, 1))
    return pd.DataFrame(np.where(rng.random((40, 3)) < 0.7, truth, rng.integers(1, 4, (40, 3))), columns=list("abc"))


FORMULAS = {
    "majority": lambda votes: votes.mode(axis=1)[0],
    "mean": lambda votes: votes.mean(axis=1).round(2),
    "highest": lambda votes: votes.max(axis=1),
    "sum": lambda votes: votes.sum(axis=1),
    "all agree": lambda votes: (votes.nunique(axis=1) == 1) * 1,
    "votes for 2": lambda votes: (votes == 2).sum(axis=1),
}


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_computed_column_is_no_annotator_whatever_its_name(save, read, ratings, formula):
    table = ratings.assign(d=FORMULAS[formula](ratings)).rename_axis("id")
    for columns in "abcd", "dabc":
        assert set(read(save(table[list(columns)].to_csv()), kind="number").votes["annotator"]) == set("abc")


def test_a_good_annotator_is_no_formula(save, read, ratings):
    good = FORMULAS["majority"](ratings)
    good[(ratings.nunique(axis=1) == 1).idxmax()] += 1
    assert set(read(save(ratings.assign(d=good).rename_axis("id").to_csv())).votes["annotator"]) == set("abcd")
    few = "id,{},{},{},{}\n1,x1,x1,x2,x1\n2,x2,x1,x2,x2\n3,x2,x1,x1,x1\n"
    assert len(read(save(few.format("rater 1", "rater 2", "rater 3", "rater 4"))).rows) == 12
    assert len(read(save(few.format("rater 1", "rater 2", "rater 3", "outcome"))).rows) == 9
    path = save(few.format("ann", "bob", "cy", "dee"))
    assert [len(read(path, **option).rows) for option in advice(read, path)] == [9, 12]


def test_columns_for_two_questions_are_not_mixed(save, read):
    path = save("id,ann,ann sure,bob,bob sure\n1,cat,high,dog,low\n2,dog,low,dog,high\n")
    assert read(path, **advice(read, path)[0]).rows == VOTES


@pytest.mark.parametrize("gap", ["NA", "None", "NULL"])
def test_a_word_for_no_value_among_numbers_is_no_vote(save, read, gap):
    for text in f"task,annotator,label\n1,a,1\n1,b,{gap}\n2,a,0\n2,b,0\n", f"id,a,b\n1,1,{gap}\n2,0,0\n":
        assert read(save(text)).rows == [(1, "a", 1), (2, "a", 0), (2, "b", 0)]
        assert len(read(save(text), exact=True).rows) == 4


@pytest.mark.parametrize(
    ("cell", "answer"),
    [
        ('["cat", "dog"]', (["cat", "dog"],)),
        ('[{"start": 0, "end": 3, "labels": ["cat"]}]', (0, 3, "cat")),
        ("[{'x': 1, 'y': 2, 'w': 3, 'h': 4, 'class': 'cat'}]", (1, 2, 4, 6, "cat")),
    ],
)
def test_json_never_becomes_a_class(save, read, cell, answer):
    for columns in {"annotator": ["ann", "bob"], "label": cell, "task": 1}, {"task": [1], "ann": cell, "bob": cell}:
        path = save(pd.DataFrame(columns).to_csv(index=False))
        (option,) = advice(read, path)
        assert read(path, **option).rows == [(1, "ann", *answer), (1, "bob", *answer)]


def test_a_list_of_one_is_its_label_and_other_json_is_refused(save, read):
    assert read(save([{"task": 1, "user": "ann", "label": ["cat"]}], "votes.jsonl")).rows == VOTES[:1]
    with pytest.raises(InputError, match="not one label"):
        read(save([{"task": 1, "user": "ann", "label": {"pet": "cat", "sure": 1}}], "votes.jsonl"))


@pytest.mark.parametrize(
    ("sides", "words"),
    [("left,right", ["left", "Right", "tie"]), ("model_a,model_b", ["model_a", "B", "tie (bothbad)"])],
)
def test_a_winner_may_be_named_by_its_side(save, read, sides, words):
    rows = "".join(f"1,{who},red,blue,{word}\n" for who, word in zip("abc", words, strict=True))
    inputs = read(save(f"id,worker,{sides},winner\n{rows}"), kind="pairwise")
    assert inputs.rows == [(1, who, "red", "blue", won) for who, won in zip("abc", ["red", "blue", "tie"], strict=True)]


def test_counts_of_votes_are_no_annotators(save, read):
    path = save("id,cat,dog\n1,3,0\n2,1,2\n3,0,3\n4,2,1\n")
    (option,) = advice(read, path)
    assert len(read(path, **option).rows) == 8


def test_the_author_of_a_post_is_no_annotator(save, read):
    assert read(save("id,user,ann,bob\n1,tom,cat,dog\n2,tim,dog,dog\n")).rows == VOTES
