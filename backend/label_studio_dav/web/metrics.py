"""Prometheus metrics. A project's figures come from the store, so one scrape covers every worker."""

import time
from collections.abc import Iterator
from typing import Any

from flask import Blueprint, Response, g, request
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from label_studio_dav.errors import DavError
from label_studio_dav.pipeline.state import State
from label_studio_dav.reports.health import ACTIVITIES
from label_studio_dav.reports.status import project_health
from label_studio_dav.store import ProjectStore, Store

LATENCY = "dav_request_seconds"
GAUGES = {
    "dav_tasks": "Tasks that have an outcome, by `status`.",
    "dav_votes": "Votes that count toward the consensus.",
    "dav_activity": "1 for the project's `activity`, as `status` names it, and 0 for the others.",
    "dav_warnings": "Warnings that `status` shows.",
    "dav_failures": "Passes in a row that have failed, or whose worker died.",
    "dav_unpublished_tasks": "Tasks whose predictions wait to be written.",
    "dav_changed_tasks": "Tasks that have changed since the domain voter was fitted.",
    "dav_synced_timestamp_seconds": "When Label Studio was last read.",
    "dav_fitted_timestamp_seconds": "When the latest fit was made.",
    "dav_fit_seconds": "How long that fit took.",
}
COUNTERS = {
    "dav_fits_total": "Fits of the whole project.",
    "dav_writes_total": "Calls that wrote to Label Studio.",
}
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.3, 1, 3, 10)
_STATUSES = ("settled", "open", "disputed")
_CENSUS_SHARE = 0.02
"""The most of its time that the store may spend on counting a project's tasks for us."""


def metrics(store: Store) -> Blueprint:
    """The route, and a timer around every request of the app."""
    routes = Blueprint("metrics", __name__)
    registry = CollectorRegistry()
    registry.register(_Projects(store))
    latency = Histogram(LATENCY, "Time to answer.", ["endpoint", "code"], buckets=_BUCKETS, registry=registry)

    @routes.before_app_request
    def start() -> None:
        g.started = time.perf_counter()

    @routes.after_app_request
    def observe(response: Response) -> Response:
        if "started" in g:  # by endpoint, since a path holds the secret
            latency.labels(request.endpoint or "none", response.status_code).observe(time.perf_counter() - g.started)
        return response

    @routes.get("/metrics")
    def scrape() -> Response:
        """Figures for Prometheus."""
        try:
            return Response(generate_latest(registry), content_type=CONTENT_TYPE_PLAIN_0_0_4)
        except DavError as error:
            return Response(str(error), 503, mimetype="text/plain")

    return routes


class _Projects(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store
        self._censuses: dict[int, tuple[float, list[Any]]] = {}

    def collect(self) -> Iterator[Metric]:
        families: dict[str, Metric] = {name: GaugeMetricFamily(name, about) for name, about in GAUGES.items()}
        families |= {name: CounterMetricFamily(name, about) for name, about in COUNTERS.items()}
        for project in self._store.projects():
            for name, labels, value in self._samples(self._store.project(project)):
                if value is not None:
                    families[name].add_sample(name, {"project": str(project), **labels}, value)
        yield from families.values()

    def _samples(self, stored: ProjectStore) -> Iterator[tuple[str, dict[str, str], float | None]]:
        state = State.load(stored)
        health = project_health(stored, state)
        if health["activity"] == "disconnected":
            return
        census = self._census(stored)
        for status in _STATUSES:
            yield "dav_tasks", {"status": status}, sum(row.tasks for row in census if row.status == status)
        for activity in ACTIVITIES:
            yield "dav_activity", {"activity": activity}, int(health["activity"] == activity)
        yield "dav_votes", {}, sum(row.tasks * row.votes for row in census)
        yield "dav_warnings", {}, len(health["warnings"])
        job = stored.job()
        yield "dav_failures", {}, job.failures + job.crashes
        yield "dav_unpublished_tasks", {}, health["unpublished"]
        yield "dav_changed_tasks", {}, state.fit.changed
        yield "dav_synced_timestamp_seconds", {}, state.sync.synced_at
        yield "dav_fitted_timestamp_seconds", {}, state.fit.finished_at
        yield "dav_fit_seconds", {}, state.fit.seconds
        yield "dav_fits_total", {}, state.fit.count
        yield "dav_writes_total", {}, state.publishing.writes

    def _census(self, stored: ProjectStore) -> list[Any]:
        """The one figure that takes a scan. The longer it took, the longer it is kept."""
        good_until, census = self._censuses.get(stored.id, (0.0, []))
        if (started := time.monotonic()) >= good_until:
            census = stored.outcomes.census()
            self._censuses[stored.id] = started + (time.monotonic() - started) / _CENSUS_SHARE, census
        return census
