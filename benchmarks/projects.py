"""Twenty projects on PostgreSQL, Redis and three rq workers: python -m benchmarks.projects.

It times votes in the small projects, at rest and while the large one's texts are embedded and fitted.
"""

import argparse
import itertools
import statistics

import numpy as np

from benchmarks.live import simulated_project, started
from benchmarks.service import vote_to_prediction
from label_studio_dav.admin import connection
from label_studio_dav.pipeline.state import State
from tests.live.harness import PETS, Service, choices_config
from tests.live.servers import postgres_server, redis_server

WORDS = "the a small old loud quiet grey brown runs sleeps eats sings under over near garden kitchen roof today again"


def large_project(site, size):
    random = np.random.default_rng(0)
    truth = random.choice(PETS, size).tolist()
    texts = [{"text": " ".join([label, *random.choice(WORDS.split(), 40)])} for label in truth]
    project = site.project(choices_config(shown='<Text name="item" value="$text"/>'))
    project.add(texts, [[label] for label in truth])
    return project


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=10_000, help="of the large project")
    size = parser.parse_args().tasks
    with started() as (site, folder), postgres_server() as new_database, redis_server(folder.parent) as redis:
        large = large_project(site, size)
        small = [simulated_project(site, 100)[0] for _ in range(19)]
        spare = zip(
            *[[(each, id) for id in simulated_project(site, 20, each, False)[1]] for each in small], strict=True
        )
        votes = itertools.chain.from_iterable(spare)
        with Service(site, folder, 3, DAV_DATABASE_URL=new_database(), DAV_REDIS_URL=redis) as service:
            for project in small:
                service.connect(project)
            at_rest = [vote_to_prediction(site, *next(votes)) for _ in range(19)]
            connection.connect(service.context, large.id, service.url, {})
            stored, beside = service.context.store.project(large.id), []
            service.until(large, lambda: State.load(stored).sync.mirrored, 3600)
            while not State.load(stored).fit.count:
                beside.append(vote_to_prediction(site, *next(votes)))
            service.settle(large, 3600)
            assert len(large.consensus()) == size
    for name, times in (("at rest", at_rest), ("while the large project is embedded and fitted", beside)):
        print(f"A small project's vote, {name}: median {statistics.median(times):.1f} s, most {max(times):.1f} s")
        print(f"  ({len(times)} votes)")


if __name__ == "__main__":
    main()
