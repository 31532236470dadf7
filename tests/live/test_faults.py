"""The quick form of benchmarks/faults.py: no time-out is waited for, and each fault meets one queue mode."""

import pytest

from tests.conftest import require
from tests.live.faults import FAULTS, scene

ON_RQ = ["redis restarted empty", "server killed in mid write", "webhooks repeated and reordered"]
EMBEDDED = [name for name in FAULTS if name not in ON_RQ and not name.startswith("time out")]


@pytest.fixture(scope="module")
def embedded(site, tmp_path_factory):
    with scene(site, tmp_path_factory.mktemp("embedded"), DAV_POLL_SECONDS="4") as started:
        yield started


@pytest.fixture(scope="module")
def on_rq(site, tmp_path_factory, new_database):
    require("redis-server")
    with scene(site, tmp_path_factory.mktemp("rq"), new_database(), DAV_POLL_SECONDS="4") as started:
        yield started


@pytest.mark.parametrize("name", EMBEDDED)
def test_the_embedded_worker_recovers(embedded, name):
    FAULTS[name](embedded)
    embedded.recover()


@pytest.mark.parametrize("name", ON_RQ)
def test_two_rq_workers_recover(on_rq, name):
    FAULTS[name](on_rq)
    on_rq.recover()
