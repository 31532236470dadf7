"""Outside models on real crowds, and the LLM voter against the endpoint that the environment names.

python -m benchmarks.models DATA [--llm TASKS]
"""

import argparse
import json
import time
from pathlib import Path

import pandas as pd

from benchmarks.crowd_data import load, markdown
from label_studio_dav import aggregate, ask_llm
from label_studio_dav.settings import load_environment
from label_studio_dav.store import Store
from label_studio_dav.store.llm import LlmStore

SETS = {"ecg": "multi", "party_experts": "choice", "rte": "choice", "sentiment_popularity": "choice"}
INSTRUCTIONS = "Say whether this sentence from a film review is positive or negative."


def right(result, truth):
    found = result.labels["label"].reindex(truth["task"])
    return sum(a == b for a, b in zip(found, truth["label"], strict=True)) / len(truth)


def crowds(data):
    """From the votes alone. Gold is 100 random tasks, which are then not scored."""
    rows = {}
    for name, kind in SETS.items():
        votes, truth, _ = load(data / name)
        models = pd.read_csv(data / name / "models.csv.gz")
        if kind == "multi":
            truth["label"] = [sorted(json.loads(cell)) for cell in truth["label"]]
        gold = truth.sample(100, random_state=0)
        alone = max(right(aggregate(votes[:0], models=own, kind=kind), truth) for _, own in models.groupby("model"))
        for cap in (1, 3):
            few = votes.sample(frac=1, random_state=0).groupby("task").head(cap)
            rows[f"`{name}`, {cap} a task"] = {
                "Best model": alone,
                "Team": right(aggregate(few, kind=kind), truth),
                "With models": right(aggregate(few, models=models, kind=kind), truth),
                "And 100 gold": right(aggregate(few, models=models, gold=gold, kind=kind), truth.drop(gold.index)),
            }
    print(markdown(pd.DataFrame(rows).T.rename_axis("Votes")))


def llm(data, size):
    votes, truth, tasks = load(data / "sentiment_polarity")
    names = {"pos": "positive", "neg": "negative"}
    truth = truth.sample(size, random_state=0).replace({"label": names})
    votes = votes[votes["task"].isin(truth["task"])].replace({"label": names}).groupby("task").head(3)
    tasks = tasks[tasks["task"].isin(truth["task"])]
    store = LlmStore(Store.from_environment(load_environment()).database)
    for run in ("First run", "Second run"):
        spent, began = store.spent(), time.perf_counter()
        models = ask_llm(tasks, instructions=INSTRUCTIONS, classes=names.values())
        print(f"{run}: {store.spent() - spent:,} tokens, {time.perf_counter() - began:.1f} s")
    print(f"{len(models)} valid answers, {models['confidence'].count()} with a confidence")
    print(f"Alone: {right(aggregate(votes[:0], models=models), truth):.3f}; claims {models['confidence'].mean():.3f}")
    result = aggregate(votes, models=models)
    print(f"Three votes: {right(aggregate(votes), truth):.3f}; with the LLM: {right(result, truth):.3f}")
    print(f"Earned confidence: {result.prefills['confidence'].mean():.3f}\n{result.models.to_string()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--llm", type=int, metavar="TASKS", help="Ask the LLM about so many sentences.")
    arguments = parser.parse_args()
    llm(arguments.data, arguments.llm) if arguments.llm else crowds(arguments.data)
