import pytest
from prometheus_client.parser import text_string_to_metric_families

from label_studio_dav.reports.status import project_status
from label_studio_dav.web.metrics import COUNTERS, GAUGES
from tests.store.jobs import fail_a_pass
from tests.web.test_protocol import Server


@pytest.fixture
def server(tmp_path):
    return Server(tmp_path)


def scrape(server):
    text = server.client.get(f"/{server.context.secret}/metrics").text
    assert server.context.secret not in text
    families = text_string_to_metric_families(text)
    return {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}


def test_metrics_need_the_secret(server):
    for path in ("/metrics", f"/{'0' * 32}/metrics"):
        assert server.client.get(path).status_code == 404


def test_a_projects_figures_agree_with_its_status(server):
    figures, status = scrape(server), project_status(server.context.store.project(1))
    for name in ("settled", "open", "disputed"):
        assert figures["dav_tasks", "1", name] == status[name]
    assert figures["dav_votes", "1"] == 80 * 3
    assert figures["dav_fits_total", "1"] == 1
    assert figures["dav_unpublished_tasks", "1"] == status["unpublished"] > 0
    assert [key[2] for key, value in figures.items() if key[0] == "dav_activity" and value] == [status["activity"]]
    # It has never read Label Studio, and a time of 0 would look like an outage since 1970.
    assert {*GAUGES, *COUNTERS} - {key[0] for key in figures} == {"dav_synced_timestamp_seconds"}


def test_what_a_worker_stores_shows_in_the_next_scrape(server):
    assert scrape(server)["dav_failures", "1"] == 0
    for _ in range(3):
        fail_a_pass(server.context, "Label Studio refused the token.")
    figures = scrape(server)
    assert (figures["dav_failures", "1"], figures["dav_activity", "1", "failing"]) == (3, 1)


def test_requests_are_timed_by_endpoint_and_code(server):
    for project in ("1.0", "1.0", "nonsense"):
        server.post("predict", project=project, tasks=[])
    server.client.get("/no/such/page")
    figures = scrape(server)
    assert figures["dav_request_seconds_count", "200", "protocol.predict"] == 2
    assert figures["dav_request_seconds_count", "400", "protocol.predict"] == 1
    assert figures["dav_request_seconds_count", "404", "none"] == 1
