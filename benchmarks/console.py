"""Time the console of a real `serve`: python -m benchmarks.console [--tasks 100000] [--annotators 2000].

The store is filled directly, with three votes a task from simulated annotators, so no Label Studio is needed.
"""

import argparse
import itertools
import statistics
import tempfile
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np

from label_studio_dav.local.processes import free_port
from label_studio_dav.pipeline import audit_sample, fit
from label_studio_dav.pipeline.cycle import take_requests
from label_studio_dav.pipeline.state import digest
from label_studio_dav.web.console.access import console_password
from tests.live.harness import Service, choices_config, planted
from tests.pipeline.projects import BORN, annotation, fitted, task
from tests.web.console import PROJECT, hidden

BROWSERS = 4
LABELS = tuple("abcde")
PAGES = ("/", "/differences", "/review", "/audit", "/audit?summary=1", "/decisions", "/annotators", "/annotators/1")
PAGES += ("/compare", "/settings", "/settings/alpha0?alpha0=2", "/settings/labels", "/export", "/health")
PAGES += ("/gold", "/experts", "/models", "/tasks/7", "/review/least-confident")


def fill(context, size, annotators):
    """A fitted project with 1,000 decided disputes and 400 of 500 drawn tasks audited, on which no pass is due."""
    data, truth = planted(size, spread=1.0, labels=LABELS)
    random = np.random.default_rng(0)
    accuracy = random.uniform(0.6, 0.95, annotators)

    def votes(label):
        for user in random.choice(annotators, 3, replace=False).tolist():
            vote = label if random.random() < accuracy[user] else LABELS[random.integers(len(LABELS))]
            yield annotation(user, vote, lead_time=float(random.lognormal(2, 0.5)))

    tasks = [task(n, list(votes(truth[n])), data[n]) for n in range(size)]
    with fitted(context, tasks, choices_config(LABELS)) as run:
        reviews = run.stored.reviews
        for number in [*audit_sample.draw(run.stored, run.state, 500)[:400], *reviews.disputes(1000)]:
            reviews.decide(number, BORN, {"label": truth[number]}, {"label": truth[number]})
        take_requests(run)
        fit.update(run)
        run.stored.tasks.mark(range(size), unpublished=0)
        run.state.backend.seen_params = [digest("{}")]
        run.save()


def log_in(service):
    client = httpx.Client(base_url=service.url, timeout=600, trust_env=False)
    form = {"csrf_token": hidden(client.get("/console/login").text, "csrf_token")}
    client.post("/console/login", data=form | {"password": console_password(service.context.store)})
    return client


def background_job(service, client, name, path, subject="", **form):
    """Seconds that the worker takes, once the page or form at `path` has asked for it."""
    token = hidden(client.get("/console/").text, "csrf_token")
    if name in ("report", "preview"):
        client.get(PROJECT + path)
    else:
        client.post(PROJECT + path, data={"csrf_token": token, **form})
    while (found := service.context.store.project(1).job(name, subject)).pending:
        time.sleep(0.5)
    assert found.result and not found.error, found.error
    return found.seconds


def milliseconds(request, *arguments, **options):
    began = time.perf_counter()
    request(*arguments, **options).raise_for_status()
    return 1000 * (time.perf_counter() - began)


def protocol_while(service, busy):
    """The 99th percentile of each of Label Studio's calls, in ms, for as long as `busy` runs."""
    calls = {
        "/health": None,
        "/setup": {"project": "1.0", "schema": choices_config(LABELS), "extra_params": "{}"},
        "/predict": {"project": "1.0", "tasks": [{"id": 1, "data": {}, "annotations": []}]},
        "/webhook": {"action": "ANNOTATION_CREATED", "project": {"id": 2}},  # another project, so that no pass is due
    }
    times, thread = {path: [] for path in calls}, threading.Thread(target=busy)
    with httpx.Client(base_url=service.backend_url, trust_env=False) as client:
        thread.start()
        for path, body in itertools.takewhile(lambda _: thread.is_alive(), itertools.cycle(calls.items())):
            times[path].append(milliseconds(client.request, "POST" if body else "GET", path, json=body))
            time.sleep(0.005)
    return {path: np.percentile(taken, 99) for path, taken in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=100_000)
    parser.add_argument("--annotators", type=int, default=2000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        unused = SimpleNamespace(url=f"http://127.0.0.1:{free_port()}", token="unused")
        service = Service(unused, Path(folder), DAV_TEXT_MODEL="none")
        fill(service.context, options.tasks, options.annotators)
        with service:
            measure(service, log_in(service))


def measure(service, client):
    asked = [
        ("report", "/"),
        ("preview", "/settings"),
        ("replay", "/replay", "label"),
        ("compare", "/compare", "label"),
    ]
    for name, *where in asked:
        print(f"{name:28} {background_job(service, client, name, *where):6.1f} s in the worker", flush=True)
    for path in ["/console/", *(PROJECT + page for page in PAGES)]:
        taken = [milliseconds(client.get, path) for _ in range(11)]
        name = path.removeprefix(PROJECT)
        print(f"{name:28} {statistics.median(taken):6.0f} ms median, {max(taken):4.0f} ms slowest", flush=True)

    def browse_and_export():
        def browse():
            for page in PAGES * 10:
                client.get(PROJECT + page).raise_for_status()

        browsers = [threading.Thread(target=browse) for _ in range(BROWSERS)]
        for browser in browsers:
            browser.start()
        seconds = background_job(service, client, "export", "/export", format="csv")
        size = len(client.get(f"{PROJECT}/export/file").content)
        for browser in browsers:
            browser.join()
        print(f"{'export':28} {seconds:6.1f} s in the worker, for {size / 1e6:.0f} MB of CSV")

    for path, taken in protocol_while(service, browse_and_export).items():
        print(f"{path:28} {taken:6.0f} ms at p99, while {BROWSERS} clients load pages and an export runs")


if __name__ == "__main__":
    main()
