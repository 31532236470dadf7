"""One real Label Studio for each test process, and a backend beside it.

Label Studio is installed on first use. To try tests against one that `LocalStudio` or the demo has running, set
DAV_TEST_STUDIO to its URL and its data folder, separated by a space.
"""

import fcntl
import os
from pathlib import Path

import pytest

from label_studio_dav.local.label_studio import LocalStudio, default_home, install
from tests.live.harness import Service, Site


@pytest.fixture(scope="session")
def studio_python():
    home = default_home()
    home.mkdir(parents=True, exist_ok=True)
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return install(home)


@pytest.fixture(scope="session")
def site(request, tmp_path_factory):
    if running := os.environ.get("DAV_TEST_STUDIO"):
        url, folder = running.split(maxsplit=1)
        yield Site(url, *(Path(folder, name).read_text().strip() for name in ("token", "password")), Path(folder))
        return
    data = tmp_path_factory.mktemp("label-studio")
    with LocalStudio(request.getfixturevalue("studio_python"), data) as studio:
        yield Site(studio.url, studio.token, studio.password, data)


@pytest.fixture(scope="module")
def service(site, tmp_path_factory):
    """The embedded mode. It polls rarely, so that what a test sees arrive has come by webhook."""
    with Service(site, tmp_path_factory.mktemp("service"), DAV_POLL_SECONDS="600") as started:
        yield started
