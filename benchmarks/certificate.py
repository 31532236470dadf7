"""How often the delivery report's bound fails over a whole project: python -m benchmarks.certificate.

Each run takes simulated annotators, who share mistakes, through the real pipeline and store, with no Label Studio:
steering, the audit that draws itself, refits that learn from it, decisions in the console's order, and a second import
of harder tasks. Then the lead does what is worst for a bound: looks after every few reviews, and stops once it passes.
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

from label_studio_dav.consensus.metrics.intervals import share_interval
from label_studio_dav.pipeline.audit import Audit
from label_studio_dav.pipeline.audit_sample import draw
from label_studio_dav.reports.delivery import delivery_report
from tests.live.harness import PETS
from tests.pipeline.projects import context_in, fitted
from tests.pipeline.steered import SteeredProject

SHARED_MISTAKES = (0.01, 0.03, 0.06, 0.12)
"""The share of tasks that misleads everybody alike, by turns. In the second import it is twice as high."""
STEP = 30
"""Random reviews between two looks at the bound. Every other step also has as many decisions."""


class Workflow(SteeredProject):
    """A project whose lead keeps looking at the bound."""

    def __init__(self, run, seed):
        super().__init__(run, seed)
        self.shared = SHARED_MISTAKES[seed % len(SHARED_MISTAKES)]
        self.looks = []  # by how much each bound lay above the truth

    def look(self):
        """The bound that the lead sees now, or 0."""
        audit = Audit(self.run.stored, self.run.state)
        found = audit.accuracy(audit.table["has_label"])
        if found.estimate is None:
            return 0
        labels = self.labels()
        self.looks.append(found.at_least - (labels == self.truth)[labels.notna()].mean())
        return found.at_least

    def deliver(self, tasks, require):
        """The whole project."""
        self.add_tasks(tasks * 2 // 3, self.shared)
        for share in (0.6, 1, 1):
            self.work(share)
            self.look()
        self.review(self.run.stored.reviews.disputes(STEP), refit=False)
        self.look()
        self.add_tasks(tasks - len(self.truth), 2 * self.shared)
        for _ in range(3):
            self.work(1)
            self.look()
        for step in range(len(self.truth)):
            self.review(draw(self.run.stored, self.run.state, STEP), refit=step % 4 == 3)
            if self.look() >= require:
                return
            if step % 2:
                self.review(self.run.stored.reviews.disputes(STEP), refit=False)
                if self.look() >= require:
                    return


def one_run(seed, tasks, require):
    """What the final report says, beside the truth."""
    with tempfile.TemporaryDirectory() as folder:
        context = context_in(Path(folder))
        with fitted(context, [], budget="steer", prefill=False) as run:
            workflow = Workflow(run, seed)
            workflow.deliver(tasks, require)
            run.save()
        report, labels = delivery_report(context, 1, require), workflow.labels()
        outcomes = run.stored.outcomes.get(range(tasks))
        context.store.database.engine.dispose()
    right = labels == workflow.truth
    settled = [n for n, each in outcomes.items() if each["status"] == "settled" and each["source"] != "gold"]
    others = [n for n, each in outcomes.items() if each["status"] != "settled" and each["source"] != "gold"]
    stated = [("all labels", report["accuracy"], right.mean())]
    stated += [("settled labels", report["groups"]["settled"], right[settled].mean())]
    stated += [("other labels", report["groups"]["other"], right[others].mean())]
    precision, recall, *_ = precision_recall_fscore_support(
        workflow.truth, labels, labels=list(PETS), zero_division=0, average=None
    )
    for row in report["controls"]["label"]["classes"]:
        place = PETS.index(row["label"])
        stated += [("a class's precision", row["precision"], precision[place])]
        stated += [("a class's recall", row["recall"], recall[place])]
    rows = [
        {"figure": name, "true": true, "estimate": found["estimate"], "at_least": found["at_least"]}
        for name, found, true in stated
        if found and found["estimate"] is not None
    ]
    work = {"shared": workflow.shared, "votes": report["cost"]["spent"], "reviews": report["cost"]["reviews"]}
    return rows, work | {"accuracy": right.mean(), "looks": len(workflow.looks), "worst": max(workflow.looks)}


def failures(failed):
    return f"{failed.sum()} of {len(failed)} (at most {share_interval(failed.sum(), len(failed), 0.9)[1]:.1%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=80)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--tasks", type=int, default=900)
    parser.add_argument("--require", type=float, default=0.92)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)
    results = [one_run(seed, arguments.tasks, arguments.require) for seed in seeds]
    figures = pd.DataFrame([row for rows, _ in results for row in rows])
    runs = pd.DataFrame([run for _, run in results])
    print(
        "| Figure | The bound failed | Truth less bound | Estimate less truth | Its mean size |\n" + "| --- " * 5 + "|"
    )
    for name, rows in figures.groupby("figure", sort=False):
        slack, error = rows["true"] - rows["at_least"], rows["estimate"] - rows["true"]
        means = f"{slack.mean():.3f} | {error.mean():+.3f} | {error.abs().mean():.3f}"
        print(f"| {name} | {failures(slack < -1e-9)} | {means} |")
    print(f"\nRuns in which any of the {runs['looks'].sum():,} looks failed: {failures(runs['worst'] > 1e-9)}")
    print(f"The most that a bound lay above the truth: {runs['worst'].max():.3f}")
    print(f"Runs that passed below {arguments.require}: {failures(runs['accuracy'] < arguments.require)}\n")
    print(runs.groupby("shared")[["votes", "reviews", "accuracy"]].mean().round(3))
    print(f"\n{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
