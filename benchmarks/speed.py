"""CPU time from a DataFrame to the result, beside the peers, on simulated annotators.

    python benchmarks/speed.py [dawid_skene] [auto] [size] [classes]

dawid_skene: a million votes, beside Crowd-Kit.
auto:        20,000 tasks with 32 columns and 3 votes, beside CROWDLAB.
size:        `auto` on 100,000 and 1,000,000 such tasks, with peak memory (Linux).
classes:     `auto` on 20,000 tasks with 1,000 classes or 2,000 taxonomy leaves, with peak memory.

Needs the `dev` and `benchmarks` dependency groups. Run it with OMP_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1.
"""

import resource
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from unittest.mock import patch

import numpy as np
import pandas as pd
from crowd_data import accuracy, markdown
from methods import timed
from quality import crowdlab

from label_studio_dav import aggregate
from label_studio_dav.consensus.classification.dawid_skene import fit_confusions

ANNOTATORS = 200
COLUMNS = 32


def simulate(n_tasks: int, overlap: int, classes: int = 5) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Votes, tasks and truth."""
    random = np.random.default_rng(0)
    centres = 0.4 * random.normal(size=(classes, COLUMNS))
    skills = random.uniform(0.5, 0.9, ANNOTATORS)
    truth = random.integers(classes, size=n_tasks)
    task = np.repeat(np.arange(n_tasks), overlap)
    stride = random.integers(1, ANNOTATORS // overlap, (n_tasks, 1))
    worker = (random.integers(ANNOTATORS, size=(n_tasks, 1)) + stride * np.arange(overlap)).ravel() % ANNOTATORS
    slip = (random.random(len(task)) > skills[worker]) * random.integers(1, classes, len(task))
    tasks = pd.DataFrame(centres[truth] + random.normal(size=(n_tasks, COLUMNS))).add_prefix("x")
    return (
        pd.DataFrame({"task": task, "worker": worker, "label": (truth[task] + slip) % classes}),
        tasks.assign(task=np.arange(n_tasks)),
        pd.DataFrame({"task": np.arange(n_tasks), "label": truth}),
    )


def measured(run: Callable[[], pd.Series], truth: pd.DataFrame) -> dict[str, float]:
    labels, seconds = timed(run)
    return {"Seconds": seconds, "Accuracy": accuracy(labels, truth)}


def race(runs: dict[str, Callable[[], pd.Series]], truth: pd.DataFrame) -> pd.DataFrame:
    """Ours comes first."""
    table = pd.DataFrame({name: measured(run, truth) for name, run in runs.items()}).T
    return table.assign(**{"Times ours": (table["Seconds"] / table["Seconds"].iloc[0]).map("{:.1f}".format)})


def dawid_skene() -> pd.DataFrame:
    from crowdkit.aggregation import DawidSkene

    votes, _, truth = simulate(200_000, 5)

    def ours() -> pd.Series:
        return aggregate(votes, method="dawid_skene").labels["label"]

    usual = race({"`dawid_skene`": ours, "Crowd-Kit": lambda: DawidSkene().fit_predict(votes)}, truth)
    with patch.dict(fit_confusions.__kwdefaults__, max_iter=20, tol=0):
        peer = DawidSkene(n_iter=20, tol=-np.inf)
        equal = race({"`dawid_skene`": ours, "Crowd-Kit": lambda: peer.fit_predict(votes)}, truth)
    return pd.concat([usual, equal.rename("{}, 20 iterations".format)]).rename_axis("1,000,000 votes")


def auto() -> pd.DataFrame:
    import cleanlab  # noqa: F401  (so that its import is not timed)
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    votes, tasks, truth = simulate(20_000, 3)
    majority = aggregate(votes, method="majority").labels["label"]

    def peer(model: object) -> pd.Series:
        found = cross_val_predict(model, tasks.drop(columns="task"), majority, cv=5, method="predict_proba")
        return crowdlab(votes, pd.DataFrame(found))

    runs = {
        "`auto`": lambda: aggregate(votes, tasks).labels["label"],
        "CROWDLAB, random forest": lambda: peer(RandomForestClassifier(random_state=0)),
        "CROWDLAB, logistic regression": lambda: peer(LogisticRegression()),
    }
    return race(runs, truth).rename_axis("20,000 tasks")


def at_size(n_tasks: int) -> dict[str, float]:
    aggregate(*simulate(100, 3)[:2])
    votes, tasks, truth = simulate(n_tasks, 3)
    return measured(lambda: aggregate(votes, tasks).labels["label"], truth) | peak()


def peak() -> dict[str, float]:
    return {"Peak GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


def with_classes(content: bool) -> dict[str, float]:
    votes, tasks, truth = simulate(20_000, 3, classes=1000)
    return measured(lambda: aggregate(votes, tasks if content else None).labels["label"], truth) | peak()


def with_leaves() -> dict[str, float]:
    votes, _, truth = simulate(20_000, 3, classes=2000)
    votes["label"] = [[(str(leaf // 100), str(leaf // 10), str(leaf))] for leaf in votes["label"]]

    def leaves() -> pd.Series:
        labels = aggregate(votes, kind="multi").labels["label"]
        return labels.map(lambda paths: int(paths[0][2]) if len(paths) == 1 and len(paths[0]) == 3 else -1)

    return measured(leaves, truth) | peak()


def in_fresh_processes(runs: dict[str, Callable[[], dict[str, float]]]) -> pd.DataFrame:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        return pd.DataFrame({name: fresh.submit(run).result() for name, run in runs.items()}).T


def size() -> pd.DataFrame:
    return in_fresh_processes({f"{n:,}": partial(at_size, n) for n in (100_000, 1_000_000)}).rename_axis("Tasks")


def classes() -> pd.DataFrame:
    runs = {
        "1,000 classes": partial(with_classes, False),
        "1,000 classes, with 32 columns": partial(with_classes, True),
        "2,000 taxonomy leaves": with_leaves,
    }
    return in_fresh_processes(runs).rename_axis("20,000 tasks")


if __name__ == "__main__":
    checks = {"size": size, "dawid_skene": dawid_skene, "auto": auto, "classes": classes}
    if set(sys.argv[1:]) - set(checks):
        raise SystemExit(__doc__)
    warnings.simplefilter("ignore")
    for check in sys.argv[1:] or checks:
        print(markdown(checks[check]()), flush=True)
