import pandas as pd
import pytest
from typer.testing import CliRunner

from label_studio_dav import InputError
from label_studio_dav.cli import app
from tests.live.harness import PETS, choices_config


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DAV_TEXT_MODEL", "none")

    def aggregate(*options, **files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_text(text)
        arguments = ["aggregate", "votes.csv", "-o", "out.csv", *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).output

    return aggregate


def lines(header, rows):
    return "\n".join([header, *rows])


VOTES = lines("task,annotator,label", (f"{n},{who},{PETS[n % 3]}" for n in range(12) for who in "ab"))
TASKS = lines("task,text,note", (f"{n},post number {n} is about a {PETS[n % 3]},hidden {n}" for n in range(15)))


def labels():
    return pd.read_csv("out.csv", index_col="task")


def test_a_file_of_models_is_read_as_people_save_it(run):
    models = lines(
        "Task;Model;Label;Confidence", (f"{n};{m};{PETS[n % 3].upper()};0.9" for n in range(14) for m in "xy")
    )
    said = run("--models", "models.csv", "--save", "models=report.csv", votes_csv=VOTES, models_csv=models)
    assert "Model x: 14 answers; agrees with people or gold on 100.0% of 12" in said
    assert labels().loc[13, ["label", "source", "votes"]].tolist() == ["dog", "model", 0]
    assert pd.read_csv("report.csv").model.tolist() == ["x", "y"]


@pytest.mark.parametrize(
    ("kind", "columns", "answer"),
    [
        ("multi", "label", '"[""a"", ""b""]"'),
        ("number", "label", "2.5"),
        ("text", "label", "Good morning"),
        ("pairwise", "left,right,label", "a,b,b"),
        ("spans", "start,end,label", "0,5,PER"),
        ("boxes", "x1,y1,x2,y2,label", "1,1,5,5,cat"),
        ("masks", "segmentation,label", '"[[0, 0], [9, 0], [9, 9]]",cat'),
    ],
)
def test_every_kind_takes_a_file_of_models(run, kind, columns, answer):
    votes = lines(f"task,annotator,{columns}", (f"{n},{who},{answer}" for n in range(12) for who in "ab"))
    net = lines(f"task,{columns},confidence", (f"{n},{answer},0.8" for n in range(13)))
    said = run("--kind", kind, "--models", "net.csv", votes_csv=votes, net_csv=net)
    assert "Model net: 13 answers; agrees with people or gold on 100.0% of 12" in said
    assert 12 in labels().index


def test_the_llm_gets_the_shown_fields_after_an_estimate(llm, run):
    config = choices_config(shown='<Text name="item" value="$text"/>')
    options = ["--llm", "--tasks", "tasks.csv", "--config", "config.xml", "--instructions", "how.txt"]
    said = run(*options, "--estimate", votes_csv=VOTES, tasks_csv=TASKS, config_xml=config, how_txt="Name the pet.")
    assert "15 tasks to send to tiny" in said and not llm.requests
    assert "Model tiny: 15 answers" in run(*options)
    assert "0 tasks to send" in run(*options)
    assert len(llm.requests) == 15 and "hidden" not in str(llm.requests) and "Name the pet." in str(llm.requests)
    assert labels().label.tolist() == [PETS[n % 3] for n in range(15)]


@pytest.mark.parametrize("kind", ["choice", "multi", "text"])
def test_without_a_config_the_llm_gets_the_named_fields(llm, run, kind):
    said = run("--llm", "--kind", kind, "--tasks", "tasks.csv", "--fields", "text", votes_csv=VOTES, tasks_csv=TASKS)
    assert "Model tiny: 15 answers" in said and "hidden" not in str(llm.requests)


def test_the_llm_needs_content(llm, run):
    with pytest.raises(InputError, match="needs the tasks' content"):
        run("--llm", votes_csv=VOTES)
