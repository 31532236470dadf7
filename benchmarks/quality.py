"""The default method beside its peers, on real crowds.

    python benchmarks/quality.py DATA [content] [votes] [confidence] [priority] [finish] [reviews] [rare] [lone]

content:    accuracy on eight crowds with content, at 1, 2, 3 and all votes a task.
votes:      accuracy on twenty crowds, from the votes alone.
confidence: calibration and settled labels at three votes a task, without gold and with 100 gold tasks.
priority:   accuracy when recorded votes are bought in order of priority.
finish:     cost and accuracy when votes are bought while `next` asks for them, beside the forecast.
reviews:    accuracy once an expert has decided 100 tasks in order of review priority.
rare:       recall of a class that 3% of the tasks have, from simulated annotators.
lone:       one simulated vote a task on labelled tables, from careless and from careful annotators.

Needs the `dev` and `benchmarks` dependency groups.
"""

import argparse
import json
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from crowd_data import (
    WITH_CONTENT,
    WITHOUT,
    accuracy,
    arrival,
    calibration_error,
    load,
    majority_accuracy,
    markdown,
    use_constants,
)
from scipy.special import digamma, softmax

from label_studio_dav import aggregate
from label_studio_dav.answers.result import Result
from label_studio_dav.features import Content, read_content

TABLES = ["arrhythmia", "dermatology", "glass", "satimage", "segment", "vehicle", "vowel"]
SEEDS = (0, 1)
CONSTANTS: dict[str, dict[str, float]] = {}
"""For each crowd, those of `--constants`."""


def in_turn(crowds: list[str]) -> Iterator[str]:
    for name in crowds:
        use_constants(CONSTANTS.get(name, {}))
        yield name
    use_constants({})


@cache
def crowd(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame, Content | None]:
    votes, truth, tasks = load(folder)
    return votes, truth, None if tasks is None else read_content(tasks)


def crowd_kit(votes: pd.DataFrame) -> pd.DataFrame:
    from crowdkit.aggregation import DawidSkene

    probabilities = DawidSkene(n_iter=100).fit_predict_proba(votes)
    return pd.DataFrame({"label": probabilities.idxmax(axis=1), "confidence": probabilities.max(axis=1)})


def ibcc(votes: pd.DataFrame) -> pd.Series:
    """Variational IBCC, with the prior of Li, Rubinstein and Cohn (2019): 4 on the diagonal and 1 elsewhere."""
    (task, tasks), (worker, workers), (label, classes) = (votes[c].factorize() for c in ("task", "worker", "label"))
    posterior = pd.crosstab(task, label, normalize="index").to_numpy()
    first = posterior.sum(axis=0)
    for _ in range(50):
        counts = np.tile(1 + 3 * np.eye(len(classes)), (len(workers), 1, 1))
        np.add.at(counts, (worker, label), posterior[task])
        scores = np.tile(digamma(first + posterior.sum(axis=0)), (len(tasks), 1))
        np.add.at(scores, task, (digamma(counts) - digamma(counts.sum(axis=1, keepdims=True)))[worker, label])
        posterior = softmax(scores, axis=1)
    return pd.Series(classes[posterior.argmax(axis=1)], tasks)


def crowdlab(votes: pd.DataFrame, probabilities: pd.DataFrame) -> pd.Series:
    from cleanlab.multiannotator import get_label_quality_multiannotator

    coded = votes.assign(label=probabilities.columns.get_indexer(votes["label"]))
    wide = coded.pivot(index="task", columns="worker", values="label")
    off = {"return_detailed_quality": False, "return_annotator_stats": False, "verbose": False}
    found = get_label_quality_multiannotator(wide, probabilities.loc[wide.index].to_numpy(), **off)
    return pd.Series(probabilities.columns[found["label_quality"]["consensus_label"]], wide.index)


def from_votes(votes: pd.DataFrame) -> dict[str, pd.Series]:
    return {
        "Crowd-Kit Dawid-Skene": crowd_kit(votes)["label"],
        "IBCC": ibcc(votes),
    }


def content(data: Path) -> pd.DataFrame:
    rows = []
    for name in in_turn(WITH_CONTENT):
        votes, truth, tasks = crowd(data / name)
        for cap, seed in [*((cap, seed) for cap in (1, 2, 3) for seed in SEEDS), (None, 0)]:
            kept = votes[arrival(votes, seed) < (cap or len(votes))]
            paper = aggregate(kept, tasks, alpha0=1, voter="logistic")
            found = from_votes(kept) | {"DAV, α₀ = 1": paper.labels["label"]}
            found["CROWDLAB"] = paper.labels["label"] if cap == 1 else crowdlab(kept, paper.domain_votes)
            found["`auto`"] = aggregate(kept, tasks).labels["label"]
            row = {"Crowd, votes": f"{name}, {cap or 'all'}", "majority": majority_accuracy(kept, truth)}
            rows.append(row | {method: accuracy(labels, truth) for method, labels in found.items()})
    return pd.DataFrame(rows).groupby("Crowd, votes", sort=False).mean()


def votes_alone(data: Path) -> pd.DataFrame:
    rows = {}
    for name in in_turn(WITH_CONTENT + WITHOUT):
        votes, truth, _ = load(data / name)
        found = from_votes(votes) | {"`auto`": aggregate(votes).labels["label"]}
        rows[name] = {"majority": majority_accuracy(votes, truth)} | {m: accuracy(found[m], truth) for m in found}
    return pd.DataFrame(rows).T.rename_axis("Crowd")


def confidence(data: Path) -> pd.DataFrame:
    rows = {}
    for name in in_turn(WITH_CONTENT):
        votes, truth, tasks = crowd(data / name)
        votes = votes[arrival(votes, 0) < 3]
        rows[name] = {"Crowd-Kit: error": calibration_error(crowd_kit(votes), truth)}
        samples = [truth.sample(100, random_state=seed) for seed in range(3)]
        for case, draws in ("No gold", [truth[:0]]), ("100 gold", samples):
            found = []
            for gold in draws:
                labels, rest = aggregate(votes, tasks, gold=gold).labels, truth.drop(gold.index)
                settled = labels["status"][rest["task"]].to_numpy() == "settled"
                right = labels["label"][rest["task"]].to_numpy() == rest["label"].to_numpy()
                found.append((calibration_error(labels, rest), settled.mean(), (settled & right).mean()))
            error, share, right = np.mean(found, axis=0)
            rows[name] |= {f"{case}: error": error, f"{case}: settled": share}
            rows[name][f"{case}: right"] = right / share if share >= 0.01 else np.nan
    return pd.DataFrame(rows).T.rename_axis("Crowd")


def priority(data: Path) -> pd.DataFrame:
    rows = []
    for name in in_turn(WITH_CONTENT):
        votes, truth, tasks = crowd(data / name)
        for seed in SEEDS:
            place, recorded = arrival(votes, seed), votes.groupby("task").size()
            three, bought, found = votes[place < 3], pd.Series(0, recorded.index), {}
            bought[bought.sample(len(three) // 12, random_state=seed).index] = 1
            for step in range(2, 13):  # in 24ths of the cost of three votes a task
                labels = aggregate(votes[place < votes["task"].map(bought)], tasks).labels
                found[step] = labels["label"]
                wanted = labels["priority"][bought < recorded]
                bought[wanted.nlargest(len(three) * (step + 1) // 24 - bought.sum()).index] += 1
            compared = {"IBCC, 3 votes": ibcc(three), "A quarter": found[6], "A third": found[8], "Half": found[12]}
            row = {"Crowd": name, "Majority, 3 votes": majority_accuracy(three, truth)}
            rows.append(row | {case: accuracy(labels, truth) for case, labels in compared.items()})
    return pd.DataFrame(rows).groupby("Crowd", sort=False).mean()


def steered(votes: pd.DataFrame, tasks: Content | None, seed: int) -> tuple[Result, Result]:
    """One vote a task and a second on a tenth, then batches of those asked for, up to five. The first and last fit."""
    place, recorded = arrival(votes, seed), votes.groupby("task").size().clip(upper=5)
    bought = pd.Series(1, recorded.index)
    bought[bought[recorded > 1].sample(len(bought) // 10, random_state=seed).index] = 2
    first = None
    while True:
        result = aggregate(votes[place < votes["task"].map(bought)], tasks)
        first = first or result
        wanted = result.labels["priority"][(result.labels["next"] == "vote") & (bought < recorded)]
        if len(wanted) <= len(bought) // 200:
            return first, result
        bought[wanted.nlargest(len(bought) // 6).index] += 1


def finish(data: Path) -> pd.DataFrame:
    rows = []
    for name in in_turn(WITH_CONTENT):
        votes, truth, tasks = crowd(data / name)
        for seed in SEEDS:
            three = votes[arrival(votes, seed) < 3]
            first, last = steered(votes, tasks, seed)
            forecast = first.outlook.forecast(max_votes=min(int(votes.groupby("task").size().median()), 5))
            reached = accuracy(last.labels["label"], truth)
            rows.append(
                {
                    "Crowd": name,
                    "Majority, 3 votes": majority_accuracy(three, truth),
                    "Steered": reached,
                    "Cost": last.outlook.spent / len(three),
                    "Forecast cost": (first.outlook.spent + forecast.votes) / len(three),
                    "Gain": reached - accuracy(first.labels["label"], truth),
                    "Forecast gain": forecast.gain,
                }
            )
    return pd.DataFrame(rows).groupby("Crowd", sort=False).mean()


def reviews(data: Path) -> pd.DataFrame:
    rows = {}
    for name in in_turn(WITH_CONTENT):
        votes, truth, tasks = crowd(data / name)
        votes, gold, found = votes[arrival(votes, 0) < 3], truth[:0].assign(random=False), []
        for _ in range(5):
            labels = aggregate(votes, tasks, gold=gold).labels
            found.append(accuracy(labels["label"], truth))
            asked = labels["review_priority"].nlargest(25).index
            gold = pd.concat([gold, truth[truth["task"].isin(asked)].assign(random=False)])
        rows[name] = {"Majority": majority_accuracy(votes, truth), "`auto`": found[0], "After 100 reviews": found[-1]}
    return pd.DataFrame(rows).T.rename_axis("Crowd")


def rare(_: Path) -> pd.DataFrame:
    """Each of five annotators misses a quarter of the rare tasks, and marks one in a hundred of the others."""
    rows = {}
    for seed in range(5):
        random = np.random.default_rng(seed)
        is_rare = random.random(3000) < 0.03
        said = random.random((3000, 5)) < np.where(is_rare, 0.75, 0.01)[:, None]
        votes = pd.DataFrame(said).stack().rename_axis(["task", "worker"]).reset_index(name="label")
        labels = steered(votes, None, seed)[1].labels
        found = labels["label"].to_numpy(bool)
        rows[seed] = {
            "Recall of three votes": (said[is_rare, :3].sum(axis=1) >= 2).mean(),
            "Recall": found[is_rare].mean(),
            "Precision": is_rare[found].mean(),
            "Cost": labels["votes"].mean() / 3,
        }
    return pd.DataFrame(rows).T.rename_axis("Draw")


def lone(data: Path) -> pd.DataFrame:
    rows: dict[str, dict[str, float]] = {}
    for name in TABLES:
        _, truth, tasks = crowd(data / f"uci_{name}")
        random, (true, classes) = np.random.default_rng(0), truth["label"].factorize()
        for case, skills in ("Careless", np.linspace(0.55, 0.85, 10)), ("Careful", np.linspace(0.93, 0.99, 10)):
            worker = random.integers(10, size=len(true))
            slip = (random.random(len(true)) > skills[worker]) * random.integers(1, len(classes), len(true))
            votes = truth.assign(worker=worker, label=classes[(true + slip) % len(classes)])
            rows.setdefault(name, {})[f"{case}: the vote"] = float((slip == 0).mean())
            rows[name][f"{case}: `auto`"] = accuracy(aggregate(votes, tasks).labels["label"], truth)
    return pd.DataFrame(rows).T.rename_axis("Table")


if __name__ == "__main__":
    checks = {"content": content, "votes": votes_alone, "confidence": confidence, "priority": priority}
    checks |= {"finish": finish, "reviews": reviews, "rare": rare, "lone": lone}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("checks", nargs="*", choices=[[], *checks], metavar="check")
    parser.add_argument("--constants", type=Path, help="the left_out.json that `ablation.py DATA constants` saves")
    arguments = parser.parse_args()
    if arguments.constants:
        CONSTANTS.update(json.loads(arguments.constants.read_text()))
    warnings.simplefilter("ignore")
    for check in arguments.checks or checks:
        table = checks[check](arguments.data)
        table.loc["mean"] = table.mean()
        print(markdown(table), flush=True)
