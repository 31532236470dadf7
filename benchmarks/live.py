"""What the benchmarks on a real Label Studio share. They run from the root of a clone, with its test harness."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from label_studio_dav.local.label_studio import LocalStudio, default_home, install
from tests.live.harness import PETS, Site, blank_studio, copy_studio

ACCURACIES = (0.9, 0.8, 0.7)


@contextmanager
def started(env=None):
    """A fresh Label Studio, and a folder for the backend."""
    with tempfile.TemporaryDirectory() as name:
        data = Path(name, "studio")
        copy_studio(blank_studio(), data)
        with LocalStudio(install(default_home()), data, env=env) as studio:
            yield Site(studio.url, studio.token, studio.password, data), Path(name, "service")


def simulated_project(site, size, project=None, voted=True):
    """A project, new unless given, and the ids of `size` more tasks with 32 columns and three simulated votes."""
    project, random = project or site.project(), np.random.default_rng(size)
    centres = np.random.default_rng(0).normal(0, 0.35, (len(PETS), 32))
    truth = random.integers(len(PETS), size=size)
    rows = (centres[truth] + random.normal(size=(size, 32))).round(3).tolist()
    data = [{"item": {f"x{n}": value for n, value in enumerate(row)}} for row in rows]
    slips = random.integers(1, len(PETS), (size, 3)) * (random.random((size, 3)) > ACCURACIES)
    votes = np.array(PETS)[(truth[:, None] + slips) % len(PETS)].tolist()
    ids = []
    for start in range(0, size, 10_000):
        ids += project.add(data[start : start + 10_000], votes[start : start + 10_000] if voted else None)
    return project, ids
