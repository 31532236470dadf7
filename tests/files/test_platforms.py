"""Small files in each platform's own layout."""

import json
import zipfile

import pandas as pd
import pytest

from label_studio_dav.errors import InputError

VOTES = [(1, "ann", "cat"), (1, "bob", "dog"), (2, "ann", "dog"), (2, "bob", "dog")]
LABELS = [label for *_, label in VOTES]


def table(task, worker, sep=",", **columns):
    frame = pd.DataFrame({task: [1, 1, 2, 2], worker: ["ann", "bob"] * 2})
    return frame.assign(**columns).to_csv(index=False, sep=sep)


def mturk(status="Approved", **answers):
    """Its header ends in two columns that the rows lack."""
    columns = {f"Answer.{name}": cells for name, cells in answers.items()}
    text = table("HITId", "WorkerId", Title="Pets", AssignmentStatus=status, **{"Input.text": list("aabb")}, **columns)
    return text.replace("\n", ",Approve,Reject\n", 1)


@pytest.mark.parametrize(
    "answers",
    [
        {"pet.label": LABELS},
        {"pet": LABELS, "comments": ["{}", "Nice HIT", "{}", "{}"]},
        {"pet.cat": [label == "cat" for label in LABELS], "pet.dog": [label == "dog" for label in LABELS]},
        {"cat.on": [label == "cat" for label in LABELS], "dog.on": [label == "dog" for label in LABELS]},
        {"taskAnswers": [json.dumps([{"pet": {"label": label}}]) for label in LABELS]},
        {"taskAnswers": [json.dumps([{"pet": {"cat": x == "cat", "dog": x == "dog"}}]) for x in LABELS]},
    ],
)
def test_mturk_writes_a_choice_in_many_ways(save, read, answers):
    inputs = read(save(mturk(**answers)))
    assert inputs.rows == VOTES
    assert (list(inputs.data), inputs.fields) == (["Input.text"], {})


def test_mturk_leaves_out_rejected_work(save, read):
    inputs = read(save(mturk(["Approved", "Rejected", "Submitted", "Approved"], pet=LABELS)[:-1] + ",,Too fast\n"))
    assert inputs.rows == [VOTES[0], VOTES[2]]
    assert "2 answers left out as rejected" in inputs.said


def test_one_of_several_questions_must_be_chosen(save, read):
    path = save(mturk(pet=LABELS, size="big"))
    with pytest.raises(InputError, match=r"'Answer.pet', 'Answer.size'.*--control"):
        read(path)
    assert read(path, control="pet").rows == read(path, control="Answer.pet", key="HITId").rows == VOTES
    assert read(path, control="pet", key="Input.text").rows[0] == ("a", "ann", "cat")


def test_mturk_ticks_boxes_and_entities(save, read):
    assert read(save(mturk(pet=["cat|dog", "dog, big", "dog", "dog"]))).rows[:2] == [
        (1, "ann", ["cat", "dog"]),
        (1, "bob", ["dog, big"]),
    ]
    box = json.dumps([{"left": 2, "top": 1, "width": 4, "height": 3, "label": "cat"}])
    inputs = read(save(mturk(**{"r.boundingBoxes": [box, "[]", box, box], "r.inputImageProperties.width": 9})))
    assert (inputs.rows[0], len(inputs.rows), len(inputs.votes)) == ((1, "ann", 2, 1, 6, 4, "cat"), 3, 4)
    span = json.dumps([{"startOffset": 0, "endOffset": 3, "label": "cat"}])
    assert read(save(mturk(**{"r.entities": span}))).rows[0] == (1, "ann", 0, 3, "cat")


def test_free_text_is_not_taken_for_classes(save, read):
    path = save("HITId,WorkerId,Answer.words\n" + "".join(f"{n // 2},w{n % 2},line {n}\n" for n in range(40)))
    with pytest.raises(InputError, match="--kind text"):
        read(path)
    assert len(read(path, kind="text").rows) == 40


@pytest.mark.parametrize("task", ["ASSIGNMENT:task_id", "INPUT:image"])
def test_toloka_has_gold_and_states(save, read, task):
    states = ["APPROVED", "SUBMITTED", "REJECTED", "EXPIRED"]
    columns = {"OUTPUT:pet": LABELS, "GOLDEN:pet": ["cat", "cat", "", ""], "HINT:text": "", "ASSIGNMENT:status": states}
    inputs = read(save(table(task, "ASSIGNMENT:worker_id", "\t", **columns) + "\t" * 5, "pool.tsv"))
    assert inputs.rows == VOTES[:2]
    assert inputs.gold.to_dict("records") == [{"task": 1, "label": "cat", "random": False}]


def test_toloka_escapes_its_json(save, read):
    box = json.dumps({"shape": "rectangle", "left": 0.5, "top": 0, "width": 0.25, "height": 1, "label": "cat"})
    two = ",".join([box.replace(",", "\\,")] * 2)
    inputs = read(save(table("INPUT:image", "ASSIGNMENT:worker_id", "\t", **{"OUTPUT:result": two}), "pool.tsv"))
    assert inputs.rows[:2] == [(1, "ann", 0.5, 0, 0.75, 1, "cat")] * 2


def appen(**columns):
    return table("_unit_id", "_worker_id", _id=range(4), _ip=list("abcd"), **columns, text=list("aabb"))


def test_appen_has_tainted_judgments_and_test_questions(save, read):
    assert read(save(appen(pet=LABELS))).rows == VOTES
    gold = ["cat", "cat", "cat\ndog", "cat\ndog"]
    inputs = read(save(appen(_golden=True, _tainted=[False, True, False, False], pet=LABELS, pet_gold=gold)))
    assert inputs.rows == [VOTES[0], *VOTES[2:]]
    assert inputs.gold.to_dict("records") == [{"task": 1, "label": "cat", "random": False}]
    assert list(inputs.data) == ["text"]
    with pytest.raises(InputError, match="full report"):
        read(save("_unit_id,_trusted_judgments,pet,pet:confidence\n1,3,cat,0.7\n"))


@pytest.mark.parametrize("ticks", [["cat\ndog", "dog"], ["[cat] [dog]", "[dog]"], ["[cat]\n[dog]", "[dog]"]])
def test_appen_ticks(save, read, ticks):
    assert read(save(appen(pet=ticks * 2))).rows[:2] == [(1, "ann", ["cat", "dog"]), (1, "bob", ["dog"])]


def prodigy(task, person, answer="accept", **more):
    return {
        "text": f"Tom {task}",
        "_input_hash": task,
        "_task_hash": -task,
        "_annotator_id": person,
        "answer": answer,
        **more,
    }


def test_prodigy_choices_are_what_was_accepted(save, read):
    records = [prodigy(task, person, accept=[label]) for task, person, label in VOTES]
    records += [prodigy(1, "cy", "ignore", accept=[]), prodigy(2, "cy", "reject", accept=["cat"])]
    inputs = read(save(records, "db.jsonl"))
    assert (inputs.rows, list(inputs.fields)) == (VOTES, ["text"])


def test_prodigy_binary_questions_are_told_apart_by_their_task_hash(save, read):
    asked = [("ann", "accept", 7), ("bob", "reject", 7), ("cy", "ignore", 7), ("ann", "reject", 8)]
    records = [
        prodigy(1, who, said, _task_hash=hash, label="CAT", _view_id="classification") for who, said, hash in asked
    ]
    assert read(save(records, "db.jsonl")).rows == [(7, "ann", "accept"), (7, "bob", "reject"), (8, "ann", "reject")]


def test_prodigy_spans_with_a_file_a_person(save, read):
    span = {"start": 0, "end": 3, "token_start": 0, "token_end": 0, "label": "CAT"}
    ann = save([prodigy(1, None, spans=[span], _view_id="ner_manual")], "ann.jsonl")
    bob = save(
        [prodigy(1, None, _view_id="ner_manual"), prodigy(2, None, spans=[span], _view_id="ner_manual")], "bob.jsonl"
    )
    inputs = read(ann, bob)
    assert (inputs.rows, len(inputs.votes)) == ([(1, "ann", 0, 3, "CAT"), (2, "bob", 0, 3, "CAT")], 3)


def doccano(*labels):
    return [{"id": id, "text": f"Tom {id}", "label": label, "Comments": []} for id, label in enumerate(labels, 1)]


def test_doccano_is_an_archive_with_a_file_a_member(save, read, tmp_path):
    members = {"ann": [["cat"], ["dog"], []], "bob": [["dog"], ["dog"], []], "admin": [[], [], []]}
    paths = [save(doccano(*labels), f"export/{name}.jsonl") for name, labels in members.items()]
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for path in paths:
            archive.write(path, path.name)
    assert read(*paths).rows == read(tmp_path / "export").rows == read(tmp_path / "export.zip").rows == VOTES
    assert len(read(*paths[:2], gold=paths[0]).gold) == 2


def test_doccano_spans_and_its_other_forms(save, read):
    paths = save(doccano([[0, 3, "CAT"]]), "ann.jsonl"), save(doccano([]), "bob.jsonl")
    assert read(*paths).rows == [(1, "ann", 0, 3, "CAT")]
    assert "--blank []" in read(*paths).said
    assert (len(read(*paths).votes), len(read(*paths, blank="[]").votes)) == (1, 2)
    paths = [
        save(f"id,text,label,Comments\n1,Tom,{label},\n", f"{who}.csv") for who, label in [("a", "x#y"), ("b", "y")]
    ]
    assert read(*paths).rows == [(1, "a", ["x", "y"]), (1, "b", ["y"])]
    old = {"id": 1, "text": "Tom", "annotations": [{"label": 5, "user": 1}, {"label": 6, "user": 2}]}
    assert read(save([old | {"annotation_approver": None}], "old.jsonl")).rows == [(1, 1, 5), (1, 2, 6)]


def test_potato_has_a_column_a_label(save, read):
    columns = {f"pet:::{name}": ["true" if label == name else "" for label in LABELS] for name in ("cat", "dog")}
    assert read(save(table("instance_id", "user", "\t", **columns), "annotated.tsv")).rows == VOTES


def test_doccano_files_must_be_several_and_number_their_examples_alike(save, read):
    ann = save(doccano(["cat"], ["dog"]), "ann.jsonl")
    with pytest.raises(InputError, match="who voted"):
        read(ann)
    bob = save([row | {"id": 3 - row["id"]} for row in doccano(["cat"], ["dog"])], "bob.jsonl")
    with pytest.raises(InputError, match='--key "text"'):
        read(ann, bob)
    assert read(ann, bob, key="text").rows[:2] == [("Tom 1", "ann", "cat"), ("Tom 1", "bob", "cat")]


def test_in_a_plain_table_of_lists_an_empty_one_says_that_none_applies(save, read):
    paths = [
        save([{"id": 1, "text": "Tom", "label": label}], f"{who}.jsonl") for who, label in [("a", []), ("b", ["x"])]
    ]
    assert read(*paths, kind="multi").rows == [(1, "a", []), (1, "b", ["x"])]
