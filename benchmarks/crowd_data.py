"""Data sets for the benchmarks: a folder each, with labels.csv.gz, truth.csv.gz and tasks.csv.gz where it has them."""

from pathlib import Path

import pandas as pd

WITH_CONTENT = ["music_genre", "sentiment_polarity", "rte", "product", "medical_cause"]
WITHOUT = ["bluebird", "web", "relevance", "face", "possent", "adult", "weather_cf", "zencrowd_us", "temporal", "smile"]


def load(folder: Path) -> tuple[pd.DataFrame | None, ...]:
    """Votes (`task`, `worker`, `label`), truth (`task`, `label`) and content (`task` and more), or None for each."""
    if not folder.is_dir():
        raise SystemExit(f"There is no data set at {folder}.")
    files = (folder / f"{name}.csv.gz" for name in ("labels", "truth", "tasks"))
    return tuple(pd.read_csv(file, keep_default_na=False, na_values=[""]) if file.exists() else None for file in files)


def accuracy(labels: pd.Series, truth: pd.DataFrame) -> float:
    """The share of the tasks with truth whose label, indexed by task, is right."""
    return float((labels.astype(object).reindex(truth["task"]).to_numpy() == truth["label"].to_numpy()).mean())


def markdown(table: pd.DataFrame, digits: int = 3) -> str:
    """A table as the docs hold it."""
    cells = table.map(lambda cell: "" if pd.isna(cell) else f"{cell:.{digits}f}" if isinstance(cell, float) else cell)
    rows = [[table.index.name or "", *table], ["---"] * (table.shape[1] + 1), *cells.itertuples()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows) + "\n"
