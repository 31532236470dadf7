"""Replay a real team through Label Studio's real queue under default steering: python -m benchmarks.real_team DATA.

DATA is the folder of a data set of texts in which three people labelled every task. With --deliver, the recorded
answers of its models vote too, and the truth plays the reviewer: it does the audit, and then whatever Review offers.
"""

import argparse
import json
from pathlib import Path

import pandas as pd

from benchmarks.crowd_data import load
from benchmarks.live import started
from label_studio_dav.admin import connection
from tests.live.harness import Service, choice, choices_config
from tests.live.stream import Team

REVIEWS_AT_ONCE = 25


def review_all(service, project, truth, find):
    """Decide the tasks that `find` offers, a few at a time, until it has none."""
    stored = service.context.store.project(project.id)
    while tasks := find(stored.reviews)[:REVIEWS_AT_ONCE]:
        for task in stored.tasks.get(tasks).values():
            stored.reviews.decide(task["id"], task["created_at"], {"label": truth[task["id"]]}, {})
        service.settle(project, 1800, refit=True)


def run(site, service, folder, seed, deliver, changes):
    votes, truth, tasks = load(folder)
    truth = truth.sample(frac=1, random_state=seed).set_index("task")["label"]
    labels = sorted(set(truth))
    rows = [{"data": {"item": text}, "predictions": []} for text in tasks.set_index("task")["text"][truth.index]]
    settings = {"budget": "steer", **changes}
    if deliver:
        said = pd.read_csv(folder / "models.csv.gz")
        for task, model, label in said[["task", "model", "label"]].itertuples(index=False):
            rows[truth.index.get_loc(task)]["predictions"].append({"model_version": model, "result": choice(label)})
        settings["model_version"] = list(said["model"].unique())
    project = site.project(choices_config(labels, '<Text name="item" value="$item"/>'), maximum_annotations=3)
    ids = pd.Series(project.import_rows(rows), truth.index)
    truth = dict(zip(ids, truth, strict=True))
    recorded = [dict(zip(ids[own["task"]], own["label"], strict=True)) for _, own in votes.groupby("worker")]
    team = Team(site, truth, labels, [1] * len(recorded)).replay(recorded)
    connection.connect(service.context, project.id, service.url, settings)
    service.settle(project, 1800)
    while True:
        worked = sum(team.round(project) for _ in range(10))
        if deliver:
            review_all(service, project, truth, lambda reviews: reviews.to_audit())
        if not (worked or (service.settle(project, 1800, refit=True) and team.round(project))):
            break
    if deliver:
        review_all(service, project, truth, lambda reviews: reviews.to_audit() or reviews.disputes(REVIEWS_AT_ONCE))
    outcomes = service.context.store.project(project.id).outcomes.get(list(truth))
    right = team.accuracy({task: outcome["answers"]["label"]["answer"] for task, outcome in outcomes.items()})
    status = service.status(project)
    print(
        f"Run {seed}: {team.spent:,} votes ({team.spent / len(votes):.0%}) and {status['ledger']['reviews']} reviews, "
        f"{right:.1%} right. The majority of all {len(votes):,} votes is {team.majority_of_three():.1%} right. "
        f"Stated: {status['audit']['accuracy']}, at least {status['audit']['at_least']}.",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--deliver", action="store_true")
    parser.add_argument("--settings", type=json.loads, default={}, help="further project settings, as JSON")
    arguments = parser.parse_args()
    with started() as (site, folder), Service(site, folder) as service:
        for seed in range(arguments.runs):
            run(site, service, arguments.data, seed, arguments.deliver, arguments.settings)


if __name__ == "__main__":
    main()
