"""The promises of docs/architecture.md, with its examples run as they are printed."""

import ast
import re
import sys
import tomllib
from collections import Counter
from importlib.metadata import packages_distributions
from pathlib import Path

import pandas as pd

from label_studio_dav import aggregate
from label_studio_dav.answers import KINDS
from label_studio_dav.consensus.classification.method import Method
from label_studio_dav.consensus.classification.registry import METHODS
from label_studio_dav.pipeline import fit
from label_studio_dav.studio.results import CONSENSUS, write_result
from tests.live.harness import choice, choices_config
from tests.pipeline.projects import context_in, fitted, outcome_of, voted

ROOT = Path(__file__).parents[1]
NODES = [node for file in (ROOT / "backend").rglob("*.py") for node in ast.walk(ast.parse(file.read_text("utf-8")))]


def follow(heading, **names):
    """The registry line of a section, evaluated beside the section's module."""
    section = (ROOT / "docs/architecture.md").read_text("utf-8").split(f"## {heading}\n")[1]
    exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], names)
    return eval("{" + re.search(r"and add `(.*?)` to", section)[1] + "}", names)


def test_a_method_takes_one_module_and_one_registry_line(monkeypatch, tmp_path):
    ((name, method),) = follow("Adding a method", Method=Method).items()
    monkeypatch.setitem(METHODS, name, method)
    tasks = [voted(0, ["cat", "dog", "dog"]), *(voted(n, ["bird"]) for n in range(1, 4))]
    with fitted(context_in(tmp_path), tasks, method=name) as run:
        assert outcome_of(run, 0)["answers"]["label"]["answer"] == "cat"


def test_an_answer_kind_takes_one_module_and_one_registry_line(monkeypatch, tmp_path):
    (kind,) = follow("Adding an answer kind")
    monkeypatch.setitem(KINDS, kind.name, kind)
    days = ["2020-01-01", "2020-01-01", "2021-02-02"]
    votes = pd.DataFrame([(n, who, day) for n in range(9) for who, day in enumerate(days)])
    gold = pd.DataFrame({"task": [0], "label": ["1999-09-09"]})
    result = aggregate(votes.set_axis(["task", "annotator", "label"], axis=1), gold=gold, kind=kind.name)
    assert result.labels.label[:2].tolist() == ["1999-09-09", days[0]]
    assert result.unreviewed.label.tolist() == [days[0]]

    def dated(task, days):
        item = {"from_name": "when", "to_name": "item", "type": "datetime"}
        return voted(task, [[*choice("cat"), item | {"value": {"datetime": day}}] for day in days])

    config = choices_config(more='<DateTime name="when" toName="item"/><!-- not in the cache of parsed configs -->')
    with fitted(context_in(tmp_path), [dated(n, days) for n in range(9)], config) as run:
        run.stored.tasks.save([dated(9, days[::-1][:1])], dirty=True)
        fit.update(run)
        answer = outcome_of(run, 9)["answers"]["when"]["answer"]
        assert (run.state.fit.count, answer) == (1, days[2])
        (written,) = write_result(run.state.config, {"when": answer}, {}, CONSENSUS)
    assert written["value"] == {"datetime": days[2]}


def test_no_class_name_is_used_twice():
    names = Counter(node.name for node in NODES if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [line for lines in project["optional-dependencies"].values() for line in lines]
    declared = {re.match(r"[\w-]+", line)[0] for line in project["dependencies"] + extras}
    imported = [alias.name for node in NODES if isinstance(node, ast.Import) for alias in node.names]
    imported += [node.module for node in NODES if isinstance(node, ast.ImportFrom)]
    # `label_studio_ml` is the host that runs the adapter, and not something that we install.
    outside = {name.split(".")[0] for name in imported} - {"label_studio_dav", "label_studio_ml"}
    providers = packages_distributions()
    assert [
        name
        for name in sorted(outside - sys.stdlib_module_names)
        if not declared & {each.lower().replace("_", "-") for each in providers.get(name, [name])}
    ] == []
