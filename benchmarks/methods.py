"""The methods and domain voters for single choices, on real crowds.

    python benchmarks/methods.py DATA [table3] [crowds] [voters] [scale]

table3: accuracy and CPU time beside Crowd-Kit and Table 3 of its tutorial (Ustalov et al., ECIR 2023).
crowds: every method on twenty crowds, from the votes alone.
voters: every domain voter on five crowds that have content.
scale:  every method on a million simulated votes.

Run it with OMP_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1, so that all the work is on the thread that is timed.
"""

import argparse
import signal
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from crowd_data import WITH_CONTENT, WITHOUT, accuracy, load, markdown

from label_studio_dav import aggregate
from label_studio_dav.consensus.classification.registry import METHODS
from label_studio_dav.consensus.voters.registry import VOTERS
from label_studio_dav.features import read_content

PUBLISHED = pd.DataFrame(
    {
        "majority": [0.897, 0.932, 0.536, 0.763],
        "wawa": [0.897, 0.951, 0.557, 0.766],
        "dawid_skene": [0.940, 0.960, 0.615, 0.748],
        "glad": [0.928, 0.948, 0.511, 0.760],
        "kos": [0.895, 0.933, None, None],
        "mace": [0.929, 0.950, 0.501, 0.763],
        "mmsr": [None, 0.937, 0.425, 0.751],
    },
    ["product", "possent", "relevance", "adult"],
)


def timed(run: Callable[[], Any], cap: float = 0) -> tuple[Any, float]:
    """The result and the least CPU time of up to five runs. Past `cap` seconds the result is None."""

    def stop(*_: Any) -> None:
        raise TimeoutError

    signal.signal(signal.SIGPROF, stop)
    seconds: list[float] = []
    while len(seconds) < 5 and sum(seconds) < 1:
        start = time.thread_time()
        signal.setitimer(signal.ITIMER_PROF, cap)
        try:
            result = run()
        except TimeoutError:
            return None, cap
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        seconds.append(time.thread_time() - start)
    return result, min(seconds)


def crowd_kit(method: str, votes: pd.DataFrame) -> pd.Series:
    from crowdkit import aggregation as kit

    if method == "wawa":  # its own predict fails a check of today's scikit-learn; this is what it would run
        return kit.MajorityVote().fit_predict(votes, kit.Wawa().fit(votes).skills_)
    peers = {"majority": kit.MajorityVote, "dawid_skene": kit.DawidSkene}
    return (peers.get(method) or getattr(kit, method.upper()))().fit_predict(votes)


def table3(data: Path, cap: float) -> None:
    import crowdkit.aggregation  # noqa: F401  (so that its import is not timed)

    rows = {}
    for method in PUBLISHED:
        for name, published in PUBLISHED[method].items():
            votes, truth, _ = load(data / name)
            result, seconds = timed(partial(aggregate, votes, method=method))
            row = {"Table 3": published, "Ours": accuracy(result.labels["label"], truth), "Our seconds": seconds}
            if method != "kos" or votes["label"].nunique() == 2:
                with warnings.catch_warnings(action="ignore"):
                    labels, theirs = timed(partial(crowd_kit, method, votes), cap)
                row["Crowd-Kit"] = None if labels is None else accuracy(labels, truth)
                row["Times as fast"] = f"{'over ' if labels is None else ''}{theirs / seconds:,.1f}"
            rows[f"`{method}`, {name}"] = row
    table = pd.DataFrame.from_dict(rows, "index")[["Table 3", "Crowd-Kit", "Ours", "Our seconds", "Times as fast"]]
    print(markdown(table))
    print(f"Worst against Table 3: {(table['Ours'] - table['Table 3']).min():+.3f}\n")


def crowds(data: Path) -> None:
    rows = {}
    for name in (*WITH_CONTENT, *WITHOUT):
        votes, truth, _ = load(data / name)
        rows[name] = {m: accuracy(aggregate(votes, method=m).labels["label"], truth) for m in METHODS if m != "dav"}
    table = pd.DataFrame.from_dict(rows, "index")
    table.loc["Mean"], table.loc["Worst against majority"] = table.mean(), table.sub(table["majority"], axis=0).min()
    print(markdown(table))


def voters(data: Path) -> None:
    """Two votes on half of the tasks and gold on 100 of those, so that every voter has what it is made for."""
    rows: dict[str, dict[str, dict[str, float]]] = {}
    for name in WITH_CONTENT[:5]:
        votes, truth, tasks = load(data / name)
        content, shuffled = read_content(tasks), truth.sample(frac=1, random_state=0)
        gold, voted, rest = shuffled[:100], shuffled[100 : len(truth) // 2], shuffled[len(truth) // 2 :]
        votes = votes[~votes["task"].isin(rest["task"])].sample(frac=1, random_state=0).groupby("task").head(2)
        for voter in ("auto", *VOTERS):
            start = time.process_time()
            labels = aggregate(votes, content, gold=gold, voter=voter).labels["label"]
            seconds = time.process_time() - start
            dav = aggregate(votes, content, gold=gold, voter=voter, alpha0=1)
            by_dav = dav.labels["label"]
            added = aggregate(votes, content, gold=gold, domain_votes=dav.domain_votes).labels["label"]
            rows.setdefault(f"`{voter}`", {})[name] = {
                "`dav`, no vote": accuracy(by_dav, rest),
                "`dav`, two votes": accuracy(by_dav, voted),
                "`auto`, no vote": accuracy(labels, rest),
                "`auto`, two votes": accuracy(labels, voted),
                "Added to `auto`": accuracy(added, voted),
                "Seconds": seconds,
            }
    print(markdown(pd.DataFrame({voter: pd.DataFrame(sets).mean(axis=1) for voter, sets in rows.items()}).T))


def scale() -> None:
    random, task = np.random.default_rng(0), np.repeat(np.arange(200_000), 5)
    worker, skill = random.integers(1_000, size=len(task)), random.uniform(0.4, 0.95, 1_000)
    slip = (random.random(len(task)) > skill[worker]) * random.integers(1, 4, len(task))
    votes = pd.DataFrame({"task": task, "worker": worker, "label": (task + slip) % 4})
    seconds = {method: timed(partial(aggregate, votes, method=method))[1] for method in METHODS}
    print(markdown(pd.DataFrame([seconds], ["Seconds"]), 1))


if __name__ == "__main__":
    parts = {
        "table3": lambda: table3(arguments.data, arguments.cap),
        "crowds": lambda: crowds(arguments.data),
        "voters": lambda: voters(arguments.data),
        "scale": scale,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--cap", type=float, default=20, help="CPU seconds after which Crowd-Kit is stopped")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}")
    for part in arguments.parts:
        parts[part]()
