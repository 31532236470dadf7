"""The delivery report, its gate and its ledger, against planted truth."""

import json
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_recall_fscore_support

from label_studio_dav.admin import rules
from label_studio_dav.pipeline import fit
from label_studio_dav.pipeline.audit import update_audit
from label_studio_dav.pipeline.audit_sample import draw
from label_studio_dav.pipeline.context import holding
from label_studio_dav.pipeline.cycle import take_requests
from label_studio_dav.reports.delivery import delivery_report
from label_studio_dav.reports.delivery_file import as_html
from label_studio_dav.reports.export import export_project
from label_studio_dav.reports.status import project_status
from tests.live.harness import COMMAND, PETS, choices_config
from tests.pipeline.projects import BORN, annotation, fitted, task, voted
from tests.pipeline.test_audit import review
from tests.web.console import words
from tests.web.mixed import CONFIG, mixed_task


def crowd(count, shared=0.05, seed=0):
    """Birds are rare. All three simulated annotators take a share of the cats for birds, and of the birds for dogs."""
    random = np.random.default_rng(seed)
    truth = random.choice(PETS, count, p=[0.5, 0.47, 0.03]).tolist()
    mistaken = {"cat": ("bird", shared / 5), "bird": ("dog", 6 * shared), "dog": ("cat", shared)}
    seen = [mistaken[label][0] if random.random() < mistaken[label][1] else label for label in truth]
    votes = [[label if random.random() < 0.9 else str(random.choice(PETS[:2])) for _ in range(3)] for label in seen]
    return [voted(n, each) | {"is_labeled": True} for n, each in enumerate(votes)], truth


def audited(context, tasks, truth, **settings):
    with fitted(context, tasks, **settings) as run:
        update_audit(run)
        review(run, truth, run.stored.reviews.to_audit())


def exported(context, folder):
    export_project(context, 1, folder / "labels.csv")
    return pd.read_csv(folder / "labels.csv")


def test_the_figures_are_the_exports(context, tmp_path):
    tasks, truth = crowd(2000)
    audited(context, tasks, truth, audit_size=400)
    report, labels = delivery_report(context, 1), exported(context, tmp_path)
    right = labels["label"] == truth
    settled = (labels["status"] == "settled") & (labels["source"] != "gold")
    for found, rows in (report["accuracy"], right), (report["groups"]["settled"], right[settled]):
        assert found["labels"] == len(rows)
        assert found["at_least"] < rows.mean() == pytest.approx(found["estimate"], abs=0.025)
    assert sum(group["labels"] for group in report["groups"].values()) == 2000
    assert report["contributions"]["sources"]["gold"] == report["audit"]["reviewed"] == report["cost"]["audits"]

    classes = {row["label"]: row for row in report["controls"]["label"]["classes"]}
    precision, recall, *_ = precision_recall_fscore_support(truth, labels["label"], labels=list(PETS), average=None)
    for number, name in enumerate(PETS):
        assert classes[name]["count"] == (labels["label"] == name).sum()
        for found, true in (classes[name]["precision"], precision), (classes[name]["recall"], recall):
            assert found["at_least"] <= true[number]
            assert found["estimate"] == pytest.approx(true[number], abs=0.15 if name == "bird" else 0.04)


def test_without_an_audit_no_accuracy_is_stated(context):
    tasks, truth = crowd(200)
    with fitted(context, tasks, audit_size=0) as run:
        review(run, truth, range(50))
    report = delivery_report(context, 1, require=0.1)
    assert (report["accuracy"]["estimate"], report["accuracy"]["at_least"]) == (None, None)
    assert not any(row["precision"] or row["recall"] for row in report["controls"]["label"]["classes"])
    assert not report["requirement"]["met"] and "label-studio-dav audit 1" in report["requirement"]["advice"][0]
    finding = words(as_html(report | {"requirement": None})).partition("Who made")[0]
    assert "has not been measured" in finding and "%" not in finding


def test_following_the_advice_passes_the_gate(context):
    tasks, truth = crowd(1000, shared=0.02)
    audited(context, tasks, truth, audit_size=40)
    advice = " ".join(delivery_report(context, 1, require=0.96)["requirement"]["advice"])
    for _ in range(3):
        audits, decisions = (
            int(found[1].replace(",", "")) if (found := re.search(pattern, advice)) else 0
            for pattern in (r"--size (\d+)", r"decide the ([\d,]+)")
        )
        with holding(context, 1) as run:
            review(run, truth, draw(run.stored, run.state, audits))
            outcomes = run.stored.outcomes.get(range(1000))
            review(run, truth, sorted(outcomes, key=lambda n: outcomes[n]["confidence"])[:decisions])
        report = delivery_report(context, 1, require=0.96)
        advice = " ".join(report["requirement"]["advice"])
    assert report["requirement"]["met"] and not advice
    assert report["cost"]["reviews"] < 500


def test_the_command_is_a_gate_on_which_a_task_without_a_label_is_wrong(context, tmp_path):
    def run(*arguments):
        environment = {"DAV_DATA_DIR": str(context.environment.data_dir)}
        return subprocess.run([*COMMAND, "report", "1", *arguments], env=environment, capture_output=True, text=True)

    tasks = [voted(n, [PETS[n % 3]] * 3 if n < 450 else []) | {"is_labeled": n < 450} for n in range(500)]
    audited(context, tasks, [PETS[n % 3] for n in range(500)])
    failed = run("--output", tmp_path / "report.json", "--require", "0.9")
    assert failed.returncode == 1 and "50 tasks without one" in failed.stdout
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["accuracy"]["at_least"] > 0.9
    assert report["requirement"]["at_least"] == pytest.approx(0.9 * report["accuracy"]["at_least"])
    assert run("--output", tmp_path / "report.html", "--require", "0.8").returncode == 0
    assert "50 tasks of the 500 have no label" in words((tmp_path / "report.html").read_text())
    assert "such as 0.95" in run("--output", tmp_path / "report.html", "--require", "95").stderr


def test_the_page_stands_alone_and_users_text_stays_text(context):
    markup = "<script src=//example.org></script>"
    config = choices_config().replace('"bird"', f'"{markup.replace("<", "&lt;")}"')
    with fitted(context, [voted(0, [markup])], config) as run:
        run.state.project.title, run.state.project.users = markup, {"1": "A Name"}
        run.save()
    page = as_html(delivery_report(context, 1))
    assert page.count("&lt;script") == 3
    assert not re.search(r"<script|<link|<img|href=|url\(|https?:|A Name", page)


def test_every_kind_is_reported_with_its_tolerance(context):
    tasks = [voted(n, *mixed_task(n)[::-1]) | {"is_labeled": True} for n in range(30)]
    with fitted(context, tasks, CONFIG, fields=["text"], audit_tolerance={"weight": 0.5}) as run:
        for number, outcome in run.stored.outcomes.get(draw(run.stored, run.state, 25)).items():
            answers = {name: verdict["answer"] for name, verdict in outcome["answers"].items()}
            run.stored.reviews.decide(number, BORN, answers, answers)
        take_requests(run)
        fit.update(run)
    report = delivery_report(context, 1)
    controls = json.loads(json.dumps(report, allow_nan=False))["controls"]
    assert {name for name, control in controls.items() if not control["classes"]} == {"weight", "caption", "better"}
    assert controls["tags"]["classes"][0]["precision"]["estimate"] > 0.9
    assert controls["names"]["classes"][0]["count"] >= 30
    assert "“weight” counts as right if it differs from the expert's by at most 0.5" in words(as_html(report))


def test_the_ledger_counts_excluded_work_and_every_review(context):
    with fitted(
        context, [voted(n, [PETS[n % 3]] * 3) for n in range(60)], price_per_vote=0.5, price_per_review=2
    ) as run:
        run.save()
        rules.exclude(context, 1, "3", None, None)
        review(run, PETS * 20, draw(run.stored, run.state, 4))
        review(run, PETS * 20, [n for n in range(60) if n not in run.stored.reviews.drawn()][:6])
    ledger = project_status(run.stored)["ledger"]
    assert [ledger[name] for name in ("spent", "audits", "decisions", "fixed_total")] == [180, 4, 6, 180]
    assert (ledger["saved"] <= -10, ledger["money"]["total"]) == (True, 110)
    for figures in ledger, ledger["money"]:
        assert (
            figures["spent"] + figures["reviews"] + figures["unfinished"] + figures["saved"] == figures["fixed_total"]
        )


def test_a_named_experts_work_in_label_studio_is_a_review(context):
    corrected = annotation(2, "dog", updated_by=9, created_at=BORN, updated_at="2026-01-02T00:00:00.000000Z")
    with fitted(context, [task(1, [annotation(1, "cat"), annotation(9, "dog")]), task(2, [corrected])]) as run:
        run.state.project.users = {"9": "Expert"}
        run.save()
        rules.set_experts(context, 1, ["9"])
        review(run, [], [])
    ledger = project_status(run.stored)["ledger"]
    assert (ledger["spent"], ledger["decisions"]) == (2, 2)
