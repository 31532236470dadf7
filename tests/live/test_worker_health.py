"""Real processes that die or are shut out, as the console and the other projects see it."""

import os

import httpx
import pytest
from playwright.sync_api import expect

from label_studio_dav.admin import connection
from tests.live.harness import Service, planted
from tests.live.proxy import Proxy
from tests.live.test_console import Lead

DATA, TRUTH = planted(3)
KILLER = '''
"""Kills any process that begins to fit a project whose id is a file here, as running out of memory would."""
import os, pathlib, signal
from label_studio_dav.store import jobs
jobs.LEASE_SECONDS = 6.0
from label_studio_dav.store.lease import Lease
report = Lease.report_progress
def dying(lease, progress):
    if progress.startswith("Fitting") and pathlib.Path(__file__).with_name(str(lease.job.key.project)).exists():
        os.kill(os.getpid(), signal.SIGKILL)
    report(lease, progress)
Lease.report_progress = dying
'''


@pytest.fixture(scope="module")
def api(site):
    with Proxy(site.url) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def service(site, api, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dying")
    (folder / "sitecustomize.py").write_text(KILLER)
    service = Service(site, folder, LABEL_STUDIO_URL=api.url, DAV_POLL_SECONDS="600")
    service.env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    with service:
        yield service


def voted_project(site):
    project = site.project()
    return project, project.add(DATA, [[label] for label in TRUTH])


def test_a_crash_loop_takes_the_shared_worker_down_once_and_ends_with_its_cause(site, service):
    (doomed, _), (other, _) = voted_project(site), voted_project(site)
    (cause := service.folder / str(doomed.id)).touch()
    connection.connect(service.context, doomed.id, service.url, {})
    service.until(doomed, lambda: "The worker has died" in (service.status(doomed)["error"] or ""))
    assert service.connect(other)["fits"]
    assert service.status(doomed)["activity"] == "failing"
    assert service.log.read_text().count("Starting another") == 1
    cause.unlink()
    assert service.settle(doomed, refit=True)["fits"]


def test_the_doctors_panel_follows_the_badge(site, service, api, page):
    project, _ = voted_project(site)
    service.connect(project)
    lead = Lead(page, service)
    page.goto(f"{service.url}/console/projects/{project.id}/health")
    lead.sees("No problem found")

    api.fault = lambda *_: httpx.Response(401, json={})
    service.context.store.request([(project.id, "tasks")])
    lead.sees("then restart serve")
    expect(page.locator("#activity")).to_contain_text("Failing")
    expect(page.locator("#doctor")).to_contain_text("Nothing to add", timeout=90_000)

    api.fault = None
    lead.sees("No problem found")
    expect(page.locator("#activity")).not_to_contain_text("Failing")
    assert not lead.complaints
