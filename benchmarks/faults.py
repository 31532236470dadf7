"""Seconds from each fault's end to a clean run's results, in both queue modes: python -m benchmarks.faults."""

import time

from benchmarks.live import started
from tests.live.faults import FAULTS, scene
from tests.live.servers import postgres_server


def measure(site, folder, database_url=None):
    seconds = {}
    with scene(site, folder, database_url) as stage:
        for name, fault in FAULTS.items():
            if database_url or not name.startswith("redis"):
                fault(stage)
                ended = time.time()
                stage.recover()
                seconds[name] = f"{time.time() - ended:.0f} s"
    return seconds


def main():
    with started() as (site, folder), postgres_server() as new_database:
        modes = measure(site, folder), measure(site, folder / "rq", new_database())
    print("| Fault | Embedded | Two rq workers |\n|---|---|---|")
    for name in FAULTS:
        print(f"| {name.capitalize()} | {' | '.join(mode.get(name, '') for mode in modes)} |")


if __name__ == "__main__":
    main()
