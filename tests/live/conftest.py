"""One real Label Studio for each test process, and a backend beside it.

Label Studio is installed on first use. To try tests against one that `LocalStudio` or the demo has running, set
DAV_TEST_STUDIO to its URL and its data folder, separated by a space.
"""

import os
import threading
from pathlib import Path

import pytest

from label_studio_dav.local.label_studio import LocalStudio, default_home, install
from tests.live.harness import Service, Site, blank_studio, copy_studio


def pytest_collection_finish(session):
    """Label Studio's first start takes a minute, which passes while the tests before these run."""
    if any("site" in item.fixturenames for item in session.items) and "DAV_TEST_STUDIO" not in os.environ:
        threading.Thread(target=blank_studio, daemon=True).start()


@pytest.fixture(scope="session")
def studio_python():
    blank_studio()
    return install(default_home())


@pytest.fixture(scope="session")
def site(request, tmp_path_factory):
    if running := os.environ.get("DAV_TEST_STUDIO"):
        url, folder = running.split(maxsplit=1)
        yield Site(url, *(Path(folder, name).read_text().strip() for name in ("token", "password")), Path(folder))
        return
    data = tmp_path_factory.mktemp("label-studio")
    copy_studio(blank_studio(), data)
    with LocalStudio(request.getfixturevalue("studio_python"), data) as studio:
        yield Site(studio.url, studio.token, studio.password, data)


@pytest.fixture(scope="module")
def service(site, tmp_path_factory):
    """The embedded mode. It polls rarely, so that what a test sees arrive has come by webhook."""
    with Service(site, tmp_path_factory.mktemp("service"), DAV_POLL_SECONDS="600") as started:
        yield started
