"""An expert's file into a live project."""

import json

import pandas as pd
import pytest

from label_studio_dav.admin import gold
from label_studio_dav.admin.gold import load_gold
from label_studio_dav.errors import InputError
from label_studio_dav.files import ReadOptions, write_table
from label_studio_dav.pipeline import fit
from label_studio_dav.pipeline.audit import Audit
from label_studio_dav.pipeline.cycle import take_requests
from label_studio_dav.reports.export import export_project
from tests.live.harness import PETS, choice
from tests.pipeline.projects import BORN, annotation, fitted, task, voted
from tests.web.mixed import CONFIG, CONTROLS, mixed_task


@pytest.fixture
def load(context, tmp_path):
    def load(text, name="gold.csv", random=False, **options):
        (tmp_path / name).write_text(text)
        return " ".join(load_gold(context, 1, tmp_path / name, ReadOptions(**options), random=random))

    return load


@pytest.fixture
def run(context):
    tasks = [voted(n, ["cat", "cat"], {"file": f"{n:03}.png", "batch": n // 2}) for n in range(1, 41)]
    with fitted(context, tasks, audit_size=0) as run:
        yield run


def decided(run):
    return {number: row.answers for number, row in run.stored.reviews.decisions().items()}


@pytest.mark.parametrize(
    ("text", "name", "key"),
    [
        ("task,label\n1,dog\n2,bird\n3,\n", "gold.csv", None),
        ("Checked by Dr X\n\nTask ID;Gold;Comment\n1.0; DOG ;sure\n;;\n2;Bird;\n1;dog;again\n", "gold.csv", None),
        ("file\tverdict\n001.png\tdog\n002.png\tbird\n", "gold.tsv", "file"),
        ('{"task": 1, "label": "dog"}\n{"task": 2, "label": "bird"}\n', "gold.jsonl", None),
    ],
)
def test_a_file_as_people_save_it_becomes_decisions(run, load, text, name, key):
    assert load(text, name, key=key) == "Loaded the answers for 2 tasks."
    assert decided(run) == {1: {"label": "dog"}, 2: {"label": "bird"}}
    assert run.stored.reviews.decision(1).delivered == {"label": "cat"}
    assert run.stored.reviews.drawn() == []
    take_requests(run)
    fit.update(run)
    assert run.stored.outcomes.get([1])[1]["answers"]["label"]["answer"] == "dog"


def test_every_bad_row_is_named_and_nothing_is_loaded(run, load):
    with pytest.raises(InputError) as refusal:
        load("task,label\n1,dog\n99,dog\n2,fish\n3,cat\n3,dog\n")
    head, *rows = map(str.strip, str(refusal.value).splitlines())
    assert head == "Nothing was loaded, since gold.csv has 3 problems."
    assert rows[0] == "Row 3: no task has the id '99'."
    assert rows[1].startswith("Row 4: 'label' has no label 'fish'. It has: 'cat'")
    assert rows[2] == "Row 5: the task has two different answers to 'label'."
    for text, options, cause in [
        ("task,label\n001.png,dog\n", {}, "--key"),
        ("batch,label\n1,dog\n", {"key": "batch"}, "the tasks '2', '3' all have the batch '1'"),
        ("name,label\n1,dog\n", {"key": "name"}, "no field 'name'"),
        ("task,label\n1,dog\n2,\n", {"random": True}, "Row 3: there is no answer.*may not skip"),
        ("task,label\n", {}, "no answers"),
        ("task,label,confidence,votes,status,source\n1,cat,1,2,settled,consensus\n", {}, "export of the consensus"),
    ]:
        with pytest.raises(InputError, match=cause):
            load(text, **options)
    assert (decided(run), run.stored.requests()) == ({}, [])


def test_a_failure_half_way_leaves_nothing(run, load, monkeypatch):
    def fail(*arguments):
        adopt(*arguments)
        raise OSError

    adopt = gold.adopt_sample
    monkeypatch.setattr(gold, "adopt_sample", fail)
    with pytest.raises(OSError):
        load("task,label\n1,dog\n", random=True)
    assert (decided(run), run.stored.reviews.drawn(), run.stored.get("given_samples")) == ({}, [], None)


def test_a_random_file_is_the_audit_and_loading_it_again_changes_nothing(run, load):
    text = "task,label\n" + "".join(f"{n},{'dog' if n == 2 else 'cat'}\n" for n in range(2, 41, 2))
    assert "audit has taken 20 tasks" in load(text, random=True)
    take_requests(run)
    fit.refit(run)
    found = Audit(run.stored, run.state).groups()["all"]
    assert (found.audited, 0.7 < found.at_least < found.estimate) == (20, True)
    before = run.stored.reviews.revision(), run.stored.get("given_samples"), run.stored.reviews.drawn()
    assert load(text, random=True) == "The answers for 20 tasks were there already."
    assert (run.stored.reviews.revision(), run.stored.get("given_samples"), run.stored.reviews.drawn()) == before
    assert run.stored.requests() == []
    assert "On 1 of them, they replace an earlier decision" in load("task,label\n2,bird\n3,cat\n")


def test_an_export_from_the_experts_own_project(run, load):
    def export(*labels):
        tasks = [
            {"id": n, "data": {"file": f"00{n + 2}.png"}, "annotations": [{"id": n, **annotation(7, label)}]}
            for n, label in enumerate(labels, 1)
        ]
        return json.dumps(tasks)

    with pytest.raises(InputError, match="Task 1: the project's task of that id has other data"):
        load(export("dog"), "gold.json")
    with pytest.raises(InputError, match=r"Task 004\.png.*no label 'fish'"):
        load(export("dog", "fish"), "gold.json", key="file")
    load(export(*PETS), "gold.json", key="file")
    assert decided(run) == {n: {"label": label} for n, label in enumerate(PETS, 3)}


@pytest.mark.parametrize("format", ["csv", "xlsx", "jsonl", "parquet"])
def test_every_kind_comes_back_as_it_was_exported(context, tmp_path, format):
    path = tmp_path / f"checked.{format}"
    with fitted(context, [voted(n, *mixed_task(n, (1,))[::-1]) for n in range(3)], CONFIG, fields=["text"]) as run:
        pass
    export_project(context, 1, tmp_path / "labels.jsonl")
    rows = [json.loads(line) for line in (tmp_path / "labels.jsonl").read_text().splitlines()]
    write_table(pd.DataFrame(rows).drop(columns="source"), path)
    load_gold(context, 1, path, ReadOptions())
    for number, outcome in run.stored.outcomes.get(range(3)).items():
        assert decided(run)[number] == {name: outcome["answers"][name]["answer"] for name in CONTROLS}


def test_answers_as_people_type_them_join_an_earlier_decision(context, load):
    with fitted(context, [voted(n, *mixed_task(n, (1,))[::-1]) for n in range(3)], CONFIG, fields=["text"]) as run:
        run.stored.reviews.decide(1, BORN, {"label": "cat"}, {})
    load("task,Tags,stars,weight,caption,better\n1,Indoor; asleep,4.0,2.5, A cat ,Right\n2,[],,,,\n")
    load("task,start,end,label\n1,0,3,pet\n1,4,8,Place\n2,,,\n", control="names")
    assert decided(run)[2] == {"tags": [], "names": []}
    assert decided(run)[1] == {
        "label": "cat",
        "tags": ["asleep", "indoor"],
        "stars": 4,
        "weight": 2.5,
        "caption": "A cat",
        "better": {"left": "Short answer 1", "right": "Long answer 1", "label": "Long answer 1"},
        "names": [{"start": 0, "end": 3, "label": "Pet"}, {"start": 4, "end": 8, "label": "Place"}],
    }
    for text, options, cause in [
        ("task,stars\n1,6\n", {}, "no label '6'"),
        ("task,tags\n1,awake\n", {}, "no label 'awake'"),
        ("task,x1,y1,x2,y2,label\n1,10,10,640,480,Ball\n", {"control": "boxes"}, "per cent"),
        ("task,answer\n1,cat\n", {}, "--control"),
        ("task,label\n0,cat\n", {"random": True}, "no answer to 'tags'"),
    ]:
        with pytest.raises(InputError, match=cause):
            load(text, **options)


def test_aliases_hierarchies_rankings_and_hidden_controls(context, load):
    config = """<View><Text name="item" value="$text"/><List name="list" value="$items"/>
      <Choices name="label" toName="item"><Choice value="A cat" alias="cat"/><Choice value="dog"/></Choices>
      <Taxonomy name="breed" toName="item" visibleWhen="choice-selected" whenTagName="label" whenChoiceValue="dog">
        <Choice value="Hound"><Choice value="Beagle"/><Choice value="Other"/></Choice>
        <Choice value="Toy"><Choice value="Other"/></Choice></Taxonomy>
      <Ranker name="order" toName="list"/></View>"""
    data = {"text": "x", "items": [{"id": "a"}, {"id": "b"}]}
    with fitted(context, [task(n, [annotation(1, choice("dog"))], data) for n in range(3)], config) as run:
        pass
    load("task,label,breed,order\n0,a cat,,b > a\n1,,beagle; Toy/Other,\n")
    assert decided(run) == {
        0: {"label": "cat", "order": ["b", "a"]},
        1: {"breed": [["Hound", "Beagle"], ["Toy", "Other"]]},
    }
    for text, cause in [("2,cat,Beagle,", "hide the control 'breed'"), ("2,,Other,", "no label"), ("2,,,a", "items")]:
        with pytest.raises(InputError, match=cause):
            load(f"task,label,breed,order\n{text}\n")
