"""Time the service against a real Label Studio: python -m benchmarks.service [--tasks 10000].

The tasks have 32 numeric columns and three votes from simulated annotators.
"""

import argparse
import itertools
import statistics
import time

import httpx
import numpy as np

from benchmarks.live import simulated_project, started
from label_studio_dav.admin import connection
from label_studio_dav.jobs.runner import run_job
from label_studio_dav.pipeline.state import State
from label_studio_dav.store.jobs import JobKey
from tests.live.harness import Service, choice, choices_config


def own_routes(site, size):
    """Seconds for Label Studio's own export and bulk import, on a twin of the project."""
    twin, ids = simulated_project(site, size)
    began = time.time()
    site.call("GET", f"projects/{twin.id}/export", exportType="JSON", download_all_tasks="true")
    rows = [{"task": id, "model_version": "v", "score": 1, "result": choice("cat")} for id in ids]
    site.call("POST", f"projects/{twin.id}/import/predictions", rows)
    return time.time() - began


def first_sync(service, project):
    began = time.time()
    connection.connect(service.context, project.id, service.url, {})
    stored = service.context.store.project(project.id)
    while not (State.load(stored).fit.count and not stored.tasks.backlog()):
        time.sleep(0.2)
    return time.time() - began


def vote_to_prediction(site, project, task):
    """Seconds from a task's first vote to its consensus in Label Studio."""
    began = time.time()
    project.vote(task, site.users(1)[0], "cat")
    while not site.call("GET", "predictions/", task=task):
        time.sleep(0.1)
    return time.time() - began


def during_fits(service, project, ids):
    """The 99th percentile of each endpoint, in ms, while the worker fits again and again."""
    stored, name = service.context.store.project(project.id), f"{project.id}.0"
    calls = {
        "/health": None,
        "/setup": {"project": name, "schema": choices_config(), "extra_params": "{}"},
        "/predict": {"project": name, "tasks": [{"id": ids[-1], "data": {}, "annotations": []}]},
        "/webhook": {"action": "ANNOTATION_CREATED", "project": {"id": project.id}},
    }
    times = {path: [] for path in calls}
    with httpx.Client(base_url=service.backend_url) as client:
        while len(times["/webhook"]) < 500:
            fits = State.load(stored).fit.count
            service.context.store.request([(project.id, "everything")])
            while not (stored.job().progress or "").startswith("Fitting") and State.load(stored).fit.count == fits:
                time.sleep(0.02)
            while State.load(stored).fit.count == fits:
                for path, body in calls.items():
                    began = time.perf_counter()
                    client.request("POST" if body else "GET", path, json=body).raise_for_status()
                    times[path].append(1000 * (time.perf_counter() - began))
                time.sleep(0.02)
    return {path: np.percentile(found, 99) for path, found in times.items()}


def votes_across_a_refit(site, service, project, spare):
    """Seconds for each of a run of votes, during which an import makes the worker refit."""
    stored = service.context.store.project(project.id)
    fits, size = State.load(stored).fit.count, stored.tasks.totals()[0]
    simulated_project(site, size // 18, project, voted=False)
    times = []
    while State.load(stored).fit.count == fits or not times:
        times.append(vote_to_prediction(site, project, next(spare)))
    return times


def commands(service, project, folder):
    """Seconds for each command, from a cold start."""
    lines = ["--help", "status", "doctor", f"export {project.id} --output {folder / 'labels.csv'}"]
    lines += [f"audit {project.id}", f"configure {project.id} --set price_per_vote=1"]
    for line in lines:
        began = time.time()
        service.run(*line.split(), seconds=3600)
        yield line.split()[0], time.time() - began


def one_pass(service, project):
    service.context.store.request([(project.id, "tasks")])
    run_job(service.context, JobKey(project.id))


def own_share(site, service, project, spare):
    """Processor seconds of the pass that takes one vote to its prediction, with the worker in this process."""
    times = []
    for task in itertools.islice(spare, 7):
        one_pass(service, project)
        time.sleep(4)  # until the last pass's own writes are behind the cursor
        one_pass(service, project)
        project.vote(task, site.users(1)[0], "cat")
        began = time.process_time()
        one_pass(service, project)
        times.append(time.process_time() - began)
    return statistics.median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=10_000)
    parser.add_argument("--only-votes", action="store_true", help="skip the twin project and the endpoints")
    args = parser.parse_args()
    with started() as (site, folder):
        project, ids = simulated_project(site, args.tasks)
        spare = iter(simulated_project(site, 200, project, voted=False)[1])
        with Service(site, folder) as service:
            service.connect(site.project())  # until the worker has started
            ours = first_sync(service, project)
            print(f"First sync and write-back: {ours:.1f} s", flush=True)
            service.settle(project, 3600)
            if not args.only_votes:
                theirs = own_routes(site, args.tasks)
                print(f"Label Studio's export and bulk import: {theirs:.1f} s (ours is {ours / theirs:.2f}x)")
                writes = service.settle(project)["writes"]
                print(f"Writes in a pass with no change: {service.settle(project, refit=True)['writes'] - writes}")
                for path, slowest in during_fits(service, project, ids).items():
                    print(f"{path} during a fit, p99: {slowest:.1f} ms", flush=True)
                service.settle(project, 3600)
            for name, times in (
                ("", [vote_to_prediction(site, project, next(spare)) for _ in range(10)]),
                (", across a refit", votes_across_a_refit(site, service, project, spare)),
            ):
                print(
                    f"A vote to its prediction{name}: median {statistics.median(times):.1f} s, most {max(times):.1f} s"
                )
            service.settle(project, 3600)
            print(", ".join(f"{name} {seconds:.2f} s" for name, seconds in commands(service, project, folder)))
            service.settle(project, 3600)
        print(f"Our own processor time for one vote: {1000 * own_share(site, service, project, spare):.0f} ms")


if __name__ == "__main__":
    main()
