"""Workers on any number of machines, woken through rq.

The lease in the store keeps jobs apart and hands a dead worker's project on, so rq's own retries and limits are not
used, and a Redis that restarts empty loses nothing.
"""

import logging
import time
import uuid
from collections.abc import Mapping
from types import FrameType

import rq
from redis import Redis, RedisError
from redis.client import Pipeline
from rq.exceptions import StopRequested
from rq.serializers import JSONSerializer
from rq.worker import WorkerStatus

from label_studio_dav.errors import DavError
from label_studio_dav.jobs import next_jobs

NAME = "label-studio-dav"
JOB = "label_studio_dav.jobs.worker.run"

log = logging.getLogger(__name__)


class RedisQueue:
    """Keeps at most one job waiting for each project."""

    def __init__(self, url: str) -> None:
        self._queue = rq.Queue(NAME, connection=connect(url, timeout=3), serializer=JSONSerializer)

    def wake(self, due: Mapping[int, bool]) -> None:
        if not due:
            return
        try:
            waiting = {int(job.partition("-")[0]) for job in self._queue.get_job_ids()}
            for project in next_jobs(due, waiting):
                job = f"{project}-{uuid.uuid4().hex}"
                self._queue.enqueue(JOB, project, job_id=job, job_timeout=-1, result_ttl=0, failure_ttl=3600)
        except RedisError as error:
            raise unreachable(error) from None

    def close(self) -> None:
        self._queue.connection.close()


class Worker(rq.SimpleWorker):
    """Runs jobs in its own process: a fork after a fit can hang, and a fresh process takes seconds to import."""

    max_connection_wait_time = 5.0
    told_to_stop = False

    @property
    def dequeue_timeout(self) -> int:
        """A signal that comes just before the wait for a job is handled only when that wait ends."""
        return 5

    def request_stop(self, signum: int, frame: FrameType | None) -> None:
        self.told_to_stop = True
        super().request_stop(signum, frame)

    def heartbeat(self, timeout: int | None = None, pipeline: Pipeline | None = None) -> None:
        """An idle worker is stopped by an exception, which the code that the signal interrupts may swallow."""
        if self.told_to_stop and self.get_state() == WorkerStatus.IDLE:
            raise StopRequested
        super().heartbeat(timeout, pipeline)


def connect(url: str, timeout: float | None = None) -> Redis:
    """A client for `DAV_REDIS_URL`."""
    try:
        return Redis.from_url(url, socket_connect_timeout=3, socket_timeout=timeout)
    except ValueError:
        raise DavError("DAV_REDIS_URL is not a URL such as redis://:password@host:6379/0.") from None


def unreachable(error: RedisError) -> DavError:
    """The error to show for a Redis that fails."""
    return DavError(f"Redis at DAV_REDIS_URL cannot be used, so no worker is woken: {error}")


def work(url: str) -> None:
    """Run jobs until told to stop, waiting out any time that Redis is away."""
    from label_studio_dav.jobs.worker import prepare

    prepare()
    log.info("The worker is waiting for jobs.")
    while True:
        connection = connect(url)
        try:
            worker = Worker([NAME], connection=connection, serializer=JSONSerializer)
            worker.work(logging_level="WARNING")
        except RedisError as error:
            log.warning("%s", unreachable(error))
        else:
            if worker.told_to_stop:  # else it gave up on Redis
                return
        time.sleep(2)
