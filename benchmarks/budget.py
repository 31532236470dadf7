"""Simulated annotators finish a project through Label Studio's real queue under `steer`: python -m benchmarks.budget.

The tasks are scikit-learn's handwritten digits, as tables of 64 pixels, or those of the data set given. The project's
overlap is three. Prefill is off, as the simulated annotators do not look at it.
"""

import argparse
from pathlib import Path

from sklearn.datasets import load_digits

from benchmarks.crowd_data import load
from benchmarks.live import started
from label_studio_dav.admin import connection
from tests.live.harness import Service, choices_config
from tests.live.stream import Team

ACCURACIES = (0.9, 0.85, 0.8, 0.75, 0.7)


def labelled(folder):
    """The content of each task, and its class."""
    if folder is None:
        return load_digits(return_X_y=True, as_frame=True)
    _, truth, tasks = load(folder)
    return tasks.set_index("task"), truth.set_index("task")["label"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1000)
    parser.add_argument("data", type=Path, nargs="?", help="the folder of one data set, with a table as content")
    parser.add_argument("--total-votes", type=int, help="a cap, in place of going on until each task is settled")
    arguments = parser.parse_args()
    content, truth = labelled(arguments.data)
    truth = truth.sample(frac=1, random_state=0).head(arguments.tasks).astype(str)
    labels = sorted(set(truth))
    with started() as (site, folder), Service(site, folder) as service:
        project = site.project(choices_config(labels), maximum_annotations=3)
        ids = project.add([{"item": row} for row in content.loc[truth.index].to_dict("records")])
        team = Team(site, dict(zip(ids, truth, strict=True)), labels, ACCURACIES)
        settings = {"budget": "steer", "prefill": False, "total_votes": arguments.total_votes}
        connection.connect(service.context, project.id, service.url, settings)
        service.settle(project, 1800)
        team.finish(project, service)
        print(f"Overlap of three, majority vote: {3 * len(ids):,} votes, {team.majority_of_three():.1%} right")
        share, accuracy = team.spent / 3 / len(ids), team.accuracy(project.labels())
        print(f"Steered: {team.spent:,} votes ({share:.0%}), {accuracy:.1%} right")
        print(service.run("status", project.id))


if __name__ == "__main__":
    main()
