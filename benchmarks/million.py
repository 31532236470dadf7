"""The service on a million tasks, with Label Studio and the store on PostgreSQL: python -m benchmarks.million.

A block of tasks with 32 columns, some with three simulated votes, is imported and then copied in the database.
"""

import argparse
import re
import statistics
import time
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from benchmarks.live import simulated_project, started
from benchmarks.service import commands, vote_to_prediction
from label_studio_dav.admin import connection
from label_studio_dav.pipeline.state import State
from tests.live.harness import Service, eventually
from tests.live.servers import postgres_server

BLOCK = 10_000
HOURS = 6 * 3600
COPY = """
    INSERT INTO {table} SELECT copy.* FROM generate_series(1, %(copies)s) AS n, {table} AS original,
    jsonb_populate_record(original, jsonb_build_object({changes})) AS copy ORDER BY copy.id;
"""
CHANGES = {
    "task": "'id', original.id + n * %(tasks)s, 'inner_id', original.inner_id + n * %(tasks)s",
    "task_completion": "'id', original.id + n * 3 * %(tasks)s, 'task_id', original.task_id + n * %(tasks)s,"
    " 'unique_id', gen_random_uuid()",
}


def studio_env(url):
    parts = urlsplit(url)
    database = {"USER": parts.username, "NAME": parts.path[1:], "HOST": parts.hostname, "PORT": str(parts.port)}
    return {"DJANGO_DB": "postgresql"} | {f"POSTGRE_{name}": value for name, value in database.items()}


def large_project(site, url, size, voted_share):
    """The only project of a new Label Studio."""
    voted = int(BLOCK * voted_share)
    project, _ = simulated_project(site, voted)
    simulated_project(site, BLOCK - voted, project, voted=False)
    with psycopg.connect(url, autocommit=True) as database:
        for table, changes in CHANGES.items():
            database.execute(COPY.format(table=table, changes=changes), {"copies": size // BLOCK - 1, "tasks": BLOCK})
            database.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
        database.execute("VACUUM ANALYZE")
    return project


def family(pid):
    """A process and its descendants."""
    children = " ".join(file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid, *(each for child in children.split() for each in family(int(child)))]


def usage(process):
    """The CPU minutes of a running process and its descendants, and the peak GiB of the largest."""
    folders = [Path(f"/proc/{pid}") for pid in family(process.pid)]
    ticks = sum(int(n) for folder in folders for n in (folder / "stat").read_text().rsplit(")")[-1].split()[11:15])
    peak = max(int(re.search(r"VmHWM:\s+(\d+)", (folder / "status").read_text())[1]) for folder in folders)
    return f"{ticks / 6000:.1f} CPU min, at most {peak / 2**20:.1f} GiB"


def first_sync(service, project):
    """Each phase's name, as it ends."""
    stored = service.context.store.project(project.id)
    phases = {
        "Read": lambda state: state.sync.mirrored,
        "Fitted": lambda state: state.fit.count,
        "Written": lambda _: not stored.tasks.backlog(),
    }
    connection.connect(service.context, project.id, service.url, {})
    for name, is_over in phases.items():
        eventually(lambda is_over=is_over: time.sleep(5) or is_over(State.load(stored)), HOURS)
        yield name


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1_000_000)
    parser.add_argument("--voted", type=float, default=0.1, help="the share of the tasks that have votes")
    args = parser.parse_args()
    with postgres_server() as new_database:
        url = new_database()
        with started(studio_env(url)) as (site, folder):
            project = large_project(site, url, args.tasks, args.voted)
            spare = simulated_project(site, 10, project, voted=False)[1]
            with Service(site, folder, DAV_DATABASE_URL=new_database()) as service:
                began = time.time()
                for phase in first_sync(service, project):
                    print(f"{phase} after {(time.time() - began) / 60:.1f} min: {usage(service.server)}", flush=True)
                service.settle(project, HOURS)
                times = [vote_to_prediction(site, project, task) for task in spare]
                print(f"A vote to its prediction: median {statistics.median(times):.1f} s, most {max(times):.1f} s")
                for name, seconds in commands(service, project, folder):
                    print(f"{name}: {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main()
