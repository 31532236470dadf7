import json
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from label_studio_dav import InputError
from label_studio_dav.cli import app
from label_studio_dav.studies.replay import Replay
from tests.live.harness import planted
from tests.pipeline.projects import context_in, fitted, voted
from tests.studies.crowds import crowd

FILES = "out/votes.csv --tasks out/tasks.csv --gold out/truth.csv"


def run(line):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(autouse=True)
def labelled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, tasks, truth = crowd(60)
    table = tasks.drop(columns="task").assign(species=truth["label"])
    table.to_csv("labelled.csv", index=False)
    return table


def test_simulated_files_feed_replay_and_compare():
    assert "simulated votes" in run("simulate labelled.csv --label species --overlap 3 -o out")
    assert list(pd.read_csv("out/tasks.csv")) == ["task", "x0", "x1", "x2"]
    assert "Majority, overlap 3" in run(f"replay {FILES} --method majority")
    assert Path("replay.svg").read_text().startswith("<svg")
    assert Replay.from_json(json.loads(run(f"replay {FILES} --method majority --json"))).scored == 60
    assert "Clearly behind" in run(f"compare {FILES} --methods mace,glad")
    assert "cannot be ranked" in run("compare out/votes.csv")


def test_a_project_is_studied_with_its_own_settings(tmp_path, monkeypatch):
    data, truth = planted(40)
    with fitted(context_in(tmp_path), [voted(n, [truth[n]] * 3, data[n]) for n in range(40)], method="mace"):
        monkeypatch.setenv("DAV_DATA_DIR", str(tmp_path))
        monkeypatch.setenv("LABEL_STUDIO_API_KEY", "unused")
        monkeypatch.delenv("DAV_DATABASE_URL", raising=False)
        assert "Same as mace" in run("compare 1")
        assert "held out from each of 40 tasks" in run("replay 1")


def test_a_table_as_people_save_it_gives_the_same_votes(labelled):
    untidy = labelled.rename(columns={"species": "Label"})
    untidy.loc[59, "Label"] = untidy["Label"][59].upper()
    Path("untidy.csv").write_text(untidy.to_csv(sep=";", index=False) + "\n\n")
    assert run("simulate untidy.csv --overlap 1").startswith(
        run("simulate labelled.csv --label species --overlap 1")[:100]
    )


def test_without_a_table_the_accuracy_is_calculated():
    assert run("simulate --overlap 3 --reliability 0.8").splitlines()[3].split() == ["3", "89.6%", "89.6%"]


def test_simulated_votes_never_replace_a_file():
    Path("votes.csv").write_text("real votes")
    with pytest.raises(InputError, match="exists already"):
        run("simulate labelled.csv --label species -o .")
    assert Path("votes.csv").read_text() == "real votes"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("simulate labelled.csv", "--label"),
        ("simulate --drop 0.5", "labelled table"),
        ("simulate labelled.csv --classes 3", "cannot apply"),
        ("replay labelled.csv --chart labelled.csv", r"\.svg"),
        ("compare 7 --gold labelled.csv", "own tasks and gold"),
    ],
)
def test_what_cannot_apply_is_refused(line, cause):
    with pytest.raises(InputError, match=cause):
        run(line)
