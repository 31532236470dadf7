"""Data sets for the benchmarks: a folder each, with labels.csv.gz, truth.csv.gz and tasks.csv.gz where it has them."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from label_studio_dav.consensus.classification.auto.hyperparameters import HYPER, Hyperparameters

WITH_CONTENT = ["music_genre", "sentiment_polarity", "rte", "product", "medical_cause"]
WITH_CONTENT += ["sentiment_popularity", "party_experts", "review_stars"]
WITHOUT = ["bluebird", "web", "relevance", "face", "possent", "adult", "weather_cf", "zencrowd_us", "temporal", "smile"]
WITHOUT += ["weather_amt", "fact_eval"]


def load(folder: Path) -> tuple[pd.DataFrame | None, ...]:
    """Votes (`task`, `worker`, `label`), truth (`task`, `label`) and content (`task` and more), or None for each."""
    if not folder.is_dir():
        raise SystemExit(f"There is no data set at {folder}.")
    files = (folder / f"{name}.csv.gz" for name in ("labels", "truth", "tasks"))
    return tuple(pd.read_csv(file, keep_default_na=False, na_values=[""]) if file.exists() else None for file in files)


def use_constants(changes: dict[str, float]) -> None:
    """From now on, the default model has its shipped constants but for these."""
    vars(HYPER).update(asdict(Hyperparameters(**changes)))


def accuracy(labels: pd.Series, truth: pd.DataFrame) -> float:
    """The share of the tasks with truth whose label, indexed by task, is right."""
    return float((labels.astype(object).reindex(truth["task"]).to_numpy() == truth["label"].to_numpy()).mean())


def majority_accuracy(votes: pd.DataFrame, truth: pd.DataFrame) -> float:
    """That of majority vote. A tie that includes the right label earns its share of the credit."""
    counts = votes.value_counts(["task", "label"]).reset_index()
    leaders = counts[counts["count"] == counts.groupby("task")["count"].transform("max")]
    right = leaders["label"] == leaders["task"].map(truth.set_index("task")["label"])
    return float(right.groupby(leaders["task"]).mean().sum() / len(truth))


def arrival(votes: pd.DataFrame, seed: int) -> pd.Series:
    """Each vote's place among its task's votes, in a random order."""
    return votes.sample(frac=1, random_state=seed).groupby("task").cumcount().reindex(votes.index)


def calibration_error(labels: pd.DataFrame, truth: pd.DataFrame) -> float:
    """The mean gap between confidence and accuracy over ten bins of equal size."""
    labels = labels.loc[truth["task"]]
    gap = labels["confidence"].to_numpy() - (labels["label"].to_numpy() == truth["label"].to_numpy())
    bins = np.array_split(gap[np.argsort(labels["confidence"].to_numpy(), kind="stable")], 10)
    return float(sum(abs(part.sum()) for part in bins) / len(gap))


def markdown(table: pd.DataFrame, digits: int = 3) -> str:
    """A table as the docs hold it."""
    cells = table.map(lambda cell: "" if pd.isna(cell) else f"{cell:.{digits}f}" if isinstance(cell, float) else cell)
    rows = [[table.index.name or "", *table], ["---"] * (table.shape[1] + 1), *cells.itertuples()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows) + "\n"
