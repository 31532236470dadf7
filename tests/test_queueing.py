from contextlib import ExitStack

import rq
from redis import Redis

from label_studio_dav.jobs import next_jobs
from label_studio_dav.local.processes import free_port
from label_studio_dav.local.service import LocalService
from tests.live.harness import eventually


def test_a_vote_waits_behind_one_background_job_at_most():
    due, queue = dict.fromkeys(range(20), False), []
    for _ in range(5):
        queue += next_jobs(due, queue)
    for _ in range(5):
        queue += next_jobs(due | {17: True}, queue)
    assert queue == [0, 17]


def test_background_work_gets_its_turn_among_votes():
    assert next_jobs({1: False, 2: False, 3: True, 4: True}, [3]) == [4, 1]


def test_an_rq_worker_ends_when_it_is_told_to(redis_url, tmp_path):
    service = LocalService(f"http://127.0.0.1:{free_port()}", "unused", tmp_path, DAV_REDIS_URL=redis_url)
    with ExitStack() as stack:
        stack.push(service)
        worker = service.spawn("worker")
        eventually(lambda: [each for each in rq.Worker.all(Redis.from_url(redis_url)) if each.get_state() == "idle"])
        worker.terminate()
        assert worker.wait(60) == 0
