import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import binomtest
from typer.testing import CliRunner

from label_studio_dav import aggregate
from label_studio_dav.cli import app
from label_studio_dav.cli.classifiers import named_classifier
from label_studio_dav.errors import InputError
from label_studio_dav.features import image
from label_studio_dav.files import FORMATS, ReadOptions, load_inputs, write_table


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DAV_TEXT_MODEL", "none")
    monkeypatch.delenv("LABEL_STUDIO_API_KEY", raising=False)
    return tmp_path


def run(line):
    return CliRunner().invoke(app, ["aggregate", *line.split()], catch_exceptions=False)


@pytest.fixture
def crowd():
    """Simulated annotators who are right 75% of the time, one a task on most, and content that tells the truth."""
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 200)
    task = np.r_[np.arange(200), np.arange(40), np.arange(40)]
    annotator = np.r_[np.arange(200) % 3, np.arange(1, 41) % 3, np.arange(2, 42) % 3]
    votes = pd.DataFrame({"task": task, "annotator": annotator, "label": truth[task] ^ (rng.random(280) < 0.25)})
    tasks = pd.DataFrame({"task": range(200), "size": (4 * truth + rng.normal(size=200)).round(3)})
    votes.to_csv("votes.csv", index=False)
    tasks.to_csv("tasks.csv", index=False)
    return votes, tasks, truth


def test_the_command_gives_what_python_gives(crowd):
    votes, tasks, truth = crowd
    gold = pd.DataFrame({"task": range(10), "label": truth[:10]})
    gold.to_excel("gold.xlsx", index=False)
    shown = run("votes.csv --tasks tasks.csv --gold gold.xlsx --output labels.parquet --save annotators=people.csv")
    labels, expected = pd.read_parquet("labels.parquet"), aggregate(votes, tasks, gold=gold)
    assert labels["label"].tolist() == expected.labels["label"].tolist()
    np.testing.assert_allclose(labels["probability_1"], expected.probabilities[1], atol=1e-5)
    assert pd.read_csv("people.csv")["votes"].sum() == 280
    assert "200 tasks, 280 votes, 3 annotators" in shown.stdout
    assert "Content: 'size'" in shown.stdout


@pytest.mark.parametrize("source", ["--tasks tasks.csv --voter GaussianNB(var_smoothing=1e-6)", "--domain-votes q.csv"])
def test_your_own_model_improves_on_the_votes(crowd, source):
    _, tasks, truth = crowd
    chance = 1 / (1 + np.exp(4 * (2 - tasks["size"])))
    pd.DataFrame({"task": range(200), 0: 1 - chance, 1: chance}).to_csv("q.csv", index=False)
    labels = pd.read_csv(io.StringIO(run(f"votes.csv {source} --alpha0 5 --output -").stdout))
    assert (labels["label"] == truth).mean() > 0.9


def test_images_are_found_beside_the_tasks_file(crowd, folder):
    *_, truth = crowd
    (folder / "batch").mkdir()
    for task, bright in enumerate(truth[:-1].tolist()):
        Image.new("L", (8, 8), 150 * bright + task // 2).save(f"batch/{task}.png")
    pd.DataFrame({"task": range(200), "image": [f"{n}.png" for n in range(200)]}).to_csv("batch/tasks.csv")
    shown = run("votes.csv --tasks batch/tasks.csv --alpha0 5 --voter logistic --output labels.csv")
    assert (pd.read_csv("labels.csv")["label"] == truth).mean() > 0.85
    assert "Task 199: no such file" in shown.stdout


def test_the_cache_outlives_a_run_and_notices_a_changed_file(folder, monkeypatch):
    monkeypatch.setenv("DAV_DATA_DIR", str(folder / "data"))
    monkeypatch.delenv("DAV_DATABASE_URL", raising=False)
    (folder / "votes.csv").write_text("task,photo,ann,bob\n1,a.png,cat,cat\n2,b.png,dog,dog\n")
    opened, real, counts = [], image.open_image, []
    monkeypatch.setattr(image, "open_image", lambda *given: opened.append(1) or real(*given))
    Image.new("L", (8, 8), 1).save("a.png")
    for shade in 2, 2, 3:
        Image.new("L", (8, 8), shade).save("b.png")
        run("votes.csv --fields photo --cache -o labels.csv")
        counts.append(len(opened))
    assert counts == [2, 2, 3]
    assert (folder / "data" / "store.sqlite3").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-o votes.csv", "one of the inputs"),
        ("--tasks tasks.csv -o labels.csv --save annotators=tasks.csv", "one of the inputs"),
        ("-o labels.csv --save annotators=labels.csv", "of its own"),
        ("-o labels.csv --save regions=regions.csv", "no regions"),
        ("-o labels.txt", "not an output format"),
        ("-o nowhere/labels.csv", "no folder"),
        ("-o labels.csv --alpha0 much", "alpha0"),
        ("-o labels.csv --method best", "no method 'best'"),
        ("-o labels.csv --kind colour", "no kind 'colour'"),
        ("-o labels.csv --voter RandomForest", "RandomForestClassifier"),
    ],
)
def test_a_wrong_option_is_named_and_changes_no_file(crowd, folder, options, cause):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(InputError, match=cause):
        run(f"votes.csv {options}")
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_voter_takes_plain_values_only():
    assert named_classifier("sklearn.svm.SVC(C=3, kernel='poly')").get_params()["kernel"] == "poly"
    for text in "SVC(C=abs(3))", "SVC(3)", "SVC(C=3", "SVC().fit()", "SVC(colour=1)":
        with pytest.raises(InputError, match="--voter"):
            named_classifier(text)


BOX = {"x": 10, "y": 20, "width": 30, "height": 40, "rotation": 0, "rectanglelabels": ["cat"]}
OUTLINE = {"points": [[10, 10], [60, 10], [60, 60]], "closed": True, "polygonlabels": ["cat"]}
SPAN = {"start": 0, "end": 3, "text": "Tom", "labels": ["cat"]}
ANSWERS = {
    "choice": ("choices", {"choices": ["cat"]}, {"choices": ["dog"]}),
    "multi": ("choices", {"choices": ["cat", "dog"]}, {"choices": ["dog"]}),
    "taxonomy": ("taxonomy", {"taxonomy": [["pet", "cat"], ["wild"]]}, {"taxonomy": [["pet", "dog"]]}),
    "number": ("rating", {"rating": 4}, {"rating": 4}),
    "text": ("textarea", {"text": ["A cat, asleep."]}, {"text": ["A hat, asleep."]}),
    "pairwise": ("pairwise", {"selected": "left"}, {"selected": "right"}),
    "ranking": ("ranker", {"ranker": {"answer": ["1", "2", "3"]}}, {"ranker": {"answer": ["2", "1", "3"]}}),
    "spans": ("labels", SPAN, None),
    "boxes": ("rectanglelabels", BOX, None),
    "masks": ("polygonlabels", OUTLINE, None),
}
PAIRWISE = (
    '<View><Text name="a" value="$text"/><Text name="b" value="$b"/><Pairwise name="answer" toName="a,b"/></View>'
)


@pytest.mark.parametrize("case", ANSWERS)
def test_every_kind_goes_from_an_export_to_every_format_and_through_tables(folder, case):
    tag, usual, odd = ANSWERS[case]
    item = {"id": "r", "from_name": "answer", "to_name": "answer" if case == "pairwise" else "text", "type": tag}
    item |= {"original_width": 200, "original_height": 100} if case in ("boxes", "masks") else {}
    annotations = [
        {"id": user, "completed_by": user, "updated_by": user, "result": [item | {"value": value}] if value else []}
        for user, value in enumerate([usual, usual, usual, odd], 1)
    ]
    tasks = [{"id": id, "data": {"text": f"Tom {id}", "b": "Rex"}, "annotations": annotations} for id in (1, 2)]
    (folder / "export.json").write_text(json.dumps(tasks))
    (folder / "config.xml").write_text(PAIRWISE)
    config = "--config config.xml" if case == "pairwise" else ""
    for format in FORMATS:
        assert "2 tasks, 8 votes, 4 annotators" in run(f"export.json {config} -o labels.{format}").stdout
    assert not any("(" in name for name in pd.read_csv("labels.csv"))
    for task in json.loads((folder / "labels.json").read_text()):
        assert [found["value"] for found in task["annotations"][0]["result"]] == [usual]
    with pytest.raises(InputError, match="only repeat the consensus"):
        run(f"labels.json {config} -o again.csv")

    inputs = load_inputs(
        [folder / "export.json"], options=ReadOptions(config=folder / "config.xml" if config else None)
    )
    for format in "csv", "parquet", "jsonl":
        write_table(inputs.votes, folder / f"votes.{format}")
        run(f"votes.{format} --kind {inputs.kind.name} -o again.csv")
        assert pd.read_csv("again.csv")["label"].equals(pd.read_csv("labels.csv")["label"])


@pytest.mark.parametrize(
    "table",
    [
        "task,ann,bob\n1,cat; dog,dog;Cat\n2,cat,cat\n",
        "task,annotator,label\n1,ann,cat\n1,ann,dog\n1,bob,dog\n1,bob,cat\n2,ann,cat\n",
    ],
)
def test_several_labels_come_in_a_cell_or_in_a_row_each(folder, table):
    (folder / "votes.csv").write_text(table)
    run("votes.csv --kind multi -o labels.jsonl")
    assert pd.read_json("labels.jsonl", lines=True)["label"].tolist() == [["cat", "dog"], ["cat"]]


def test_comparisons_without_tasks_give_a_score_an_item(folder):
    (folder / "votes.csv").write_text("worker,left,right,label\n" + "a,1,2,1\nb,3,2,2\nc,1,3,1\n")
    run("votes.csv --kind pairwise -o scores.csv --save labels=pairs.csv")
    assert pd.read_csv("scores.csv").sort_values("score")["item"].tolist() == [3, 2, 1]
    assert len(pd.read_csv("pairs.csv")) == 3


def test_a_label_that_gets_an_apostrophe_is_remarked_on(folder):
    (folder / "votes.csv").write_text("task,ann,bob\n1,+ve,+ve\n2,-ve,-ve\n")
    assert "as in '+ve. The formats .xlsx" in run("votes.csv -o labels.csv").stdout
    assert "apostrophe" not in run("votes.csv -o labels.xlsx").stdout


def test_the_output_stays_out_of_a_folder_of_votes(folder):
    with pytest.raises(InputError, match="outside the folder"):
        run(". -o labels.csv")


def test_help_loads_no_heavy_library():
    script = "import sys, label_studio_dav.cli.aggregate; print(sorted({'pandas', 'numpy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_only_random_gold_gives_an_accuracy_and_without_its_own_answers(crowd):
    votes, _, truth = crowd
    assert "%" not in run("votes.csv -o labels.csv").output
    gold = pd.DataFrame({"task": range(40, 200), "label": truth[40:], "random": np.arange(40, 200) >= 100})
    gold.to_csv("gold.csv", index=False)
    right = int((votes["label"][100:200] == truth[100:]).sum())  # each of these tasks has one vote
    low, high = binomtest(right, 100).proportion_ci()
    said = run("votes.csv --gold gold.csv --method majority -o labels.csv").output
    assert f"out of sample: {right}.0% (95% interval {low:.1%} to {high:.1%}), on 100 random gold tasks" in said
    gold.assign(random=False).to_csv("gold.csv", index=False)
    assert "%" not in run("votes.csv --gold gold.csv -o labels.csv").output
