"""CPU time from a DataFrame to the result, beside the peers, on simulated annotators.

    python benchmarks/speed.py [dawid_skene] [auto] [size]

dawid_skene: a million votes, beside Crowd-Kit.
auto:        20,000 tasks with 32 columns and 3 votes, beside CROWDLAB.
size:        `auto` on 100,000 and 1,000,000 such tasks, with peak memory (Linux).

Needs the `dev` and `benchmarks` dependency groups. Run it with OMP_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1.
"""

import resource
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest.mock import patch

import numpy as np
import pandas as pd
from crowd_data import accuracy, markdown
from methods import timed
from quality import crowdlab

from label_studio_dav import aggregate
from label_studio_dav.consensus.classification.dawid_skene import fit_confusions

CLASSES, ANNOTATORS, COLUMNS = 5, 200, 32


def simulate(n_tasks: int, overlap: int) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Votes, tasks and truth."""
    random = np.random.default_rng(0)
    centres, skills = 0.4 * random.normal(size=(CLASSES, COLUMNS)), random.uniform(0.5, 0.9, ANNOTATORS)
    truth, task = random.integers(CLASSES, size=n_tasks), np.repeat(np.arange(n_tasks), overlap)
    stride = random.integers(1, ANNOTATORS // overlap, (n_tasks, 1))
    worker = (random.integers(ANNOTATORS, size=(n_tasks, 1)) + stride * np.arange(overlap)).ravel() % ANNOTATORS
    slip = (random.random(len(task)) > skills[worker]) * random.integers(1, CLASSES, len(task))
    tasks = pd.DataFrame(centres[truth] + random.normal(size=(n_tasks, COLUMNS))).add_prefix("x")
    return (
        pd.DataFrame({"task": task, "worker": worker, "label": (truth[task] + slip) % CLASSES}),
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
    figures = measured(lambda: aggregate(votes, tasks).labels["label"], truth)
    return figures | {"Peak GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


def size() -> pd.DataFrame:
    sizes = (100_000, 1_000_000)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        return pd.DataFrame(fresh.map(at_size, sizes), pd.Index([f"{n:,}" for n in sizes], name="Tasks"))


if __name__ == "__main__":
    checks = {"size": size, "dawid_skene": dawid_skene, "auto": auto}
    if set(sys.argv[1:]) - set(checks):
        raise SystemExit(__doc__)
    warnings.simplefilter("ignore")
    for check in sys.argv[1:] or checks:
        print(markdown(checks[check]()), flush=True)
