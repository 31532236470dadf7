"""Simulated annotators finish a project through Label Studio's real queue under `steer`: python -m benchmarks.budget.

The tasks are scikit-learn's handwritten digits, as tables of 64 pixels. The project's overlap is three. Prefill
is off, as the simulated annotators do not look at it.
"""

import argparse

import numpy as np
from sklearn.datasets import load_digits

from benchmarks.live import started
from label_studio_dav.pipeline import connection
from tests.live.harness import Service, choices_config
from tests.live.stream import Team

ACCURACIES = (0.9, 0.85, 0.8, 0.75, 0.7)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1000)
    size = parser.parse_args().tasks
    digits, labels = load_digits(), [str(digit) for digit in range(10)]
    rows = np.random.default_rng(0).permutation(len(digits.target))[:size]
    with started() as (site, folder), Service(site, folder) as service:
        project = site.project(choices_config(labels), maximum_annotations=3)
        ids = project.add([{"item": dict(enumerate(digits.data[row].tolist()))} for row in rows])
        team = Team(site, dict(zip(ids, map(str, digits.target[rows]), strict=True)), labels, ACCURACIES)
        connection.connect(service.context, project.id, service.url, {"budget": "steer", "prefill": False})
        service.settle(project, 1800)
        team.finish(project, service)
        print(f"Overlap of three, majority vote: {3 * len(ids):,} votes, {team.majority_of_three():.1%} right")
        share, accuracy = team.spent / 3 / len(ids), team.accuracy(project.labels())
        print(f"Steered: {team.spent:,} votes ({share:.0%}), {accuracy:.1%} right")
        print(service.run("status", project.id))


if __name__ == "__main__":
    main()
