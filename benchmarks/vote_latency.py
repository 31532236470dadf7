"""Seconds from a vote to its prediction, at a vote a second: python -m benchmarks.vote_latency [--kinds choice].

Each kind gets a project in a real Label Studio, in which half of the tasks have two simulated votes.
The times are Label Studio's own, of each new annotation and of its task's consensus.
"""

import argparse
import time
from datetime import datetime

import numpy as np

from benchmarks.live import started
from benchmarks.vote_cost import KINDS, SHOWN, simulated_result, simulated_tasks
from label_studio_dav.admin import connection
from tests.live.harness import Service


def delays(site, service, kind, size, n_votes):
    random = np.random.default_rng(0)
    data, truth = simulated_tasks(size)
    project = site.project(f"<View>{SHOWN}{KINDS[kind][0]}</View>")
    votes = [[simulated_result(kind, truth[n], random) for _ in range(2 * (n < size // 2))] for n in range(size)]
    ids = project.add(data, votes)
    connection.connect(service.context, project.id, service.url, {"fields": ["item"], "prefill": False})
    service.settle(project, 1800)
    voted_at = {}
    for n in range(size // 2, size // 2 + n_votes):
        began = time.monotonic()
        body = {"completed_by": site.users(1)[0], "result": simulated_result(kind, truth[n], random)}
        voted_at[ids[n]] = site.call("POST", f"tasks/{ids[n]}/annotations/", body)["created_at"]
        time.sleep(max(began + 1 - time.monotonic(), 0))
    service.settle(project, 1800)
    predicted_at = {task: site.call("GET", "predictions/", task=task)[0]["created_at"] for task in voted_at}
    site.call("DELETE", f"projects/{project.id}/")  # or its refit would come during the next kind's votes
    return [
        (datetime.fromisoformat(predicted_at[task]) - datetime.fromisoformat(at)).total_seconds()
        for task, at in voted_at.items()
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=5000)
    parser.add_argument("--votes", type=int, default=40)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    options = parser.parse_args()
    print("| Kind | Median | p95 | Most |")
    with started() as (site, folder), Service(site, folder) as service:
        for kind in options.kinds:
            seconds = np.percentile(delays(site, service, kind, options.tasks, options.votes), [50, 95, 100])
            print(f"| {kind} | {' | '.join(f'{each:.1f} s' for each in seconds)} |", flush=True)


if __name__ == "__main__":
    main()
