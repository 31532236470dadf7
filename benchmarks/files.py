"""Time the reading and writing of files, the description of media, and `aggregate` as a whole command.

The votes come from simulated annotators, three a task. Times are CPU seconds.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from PIL import Image
from sklearn.datasets import load_sample_image

from label_studio_dav import aggregate
from label_studio_dav.features import read_content
from label_studio_dav.files import load_inputs, result_table, write_table

OURS = "from label_studio_dav.cli import main; main()"
PEER = """import sys, pandas
from crowdkit.aggregation import DawidSkene
DawidSkene().fit_predict_proba(pandas.read_csv(sys.argv[1])).to_csv(sys.argv[2])"""


def report(work: str, run: Callable[[], object]) -> None:
    start = time.process_time() + sum(os.times()[2:4])
    run()
    print(f"{work:<60}{time.process_time() + sum(os.times()[2:4]) - start:7.1f} s", flush=True)


def simulated_votes(n: int, rng: np.random.Generator) -> pd.DataFrame:
    task, truth = np.repeat(np.arange(n), 3), rng.integers(0, 4, n)
    worker = (rng.integers(0, 200, n)[task] + np.tile([0, 7, 31], n)) % 200
    label = np.where(rng.random(3 * n) < 0.7, truth[task], rng.integers(0, 4, 3 * n))
    return pd.DataFrame({"task": task, "worker": worker, "label": np.array(["cat", "dog", "bird", "fish"])[label]})


def as_export(votes: pd.DataFrame) -> str:
    tasks: dict[int, dict] = {}
    for task, worker, label in votes.itertuples(index=False):
        item = {"from_name": "pet", "to_name": "text", "type": "choices", "value": {"choices": [label]}}
        entry = tasks.setdefault(task, {"id": task, "data": {"text": f"Task {task}"}, "annotations": []})
        entry["annotations"].append({"completed_by": worker, "updated_by": worker, "result": [item]})
    return json.dumps(list(tasks.values()))


def time_tables(folder: Path, votes: pd.DataFrame) -> None:
    (folder / "export.json").write_text(as_export(votes[:300_000]))
    report(f"Read an export of {len(votes[:300_000]):,} annotations", lambda: load_inputs([folder / "export.json"]))
    for format, part in ("xlsx", votes[:60_000]), ("parquet", votes), ("csv", votes):
        write_table(part, path := folder / f"votes.{format}")
        report(f"Read {len(part):,} votes from {format}", partial(load_inputs, [path]))
    inputs = load_inputs([path])
    table = result_table(inputs.kind, aggregate(inputs.votes, method="majority"))
    for format in "csv", "parquet", "jsonl", "json":
        report(f"Write {len(table):,} labels as {format}", partial(write_table, table, folder / f"labels.{format}"))


def time_commands(folder: Path, votes: pd.DataFrame) -> None:
    for part in votes[:3_000], votes[:300_000]:
        write_table(part, path := folder / "votes.csv")
        for name, command in {
            "aggregate": [OURS, "aggregate", path, "-q", "-o"],
            "aggregate --method dawid_skene": [OURS, "aggregate", path, "-q", "--method", "dawid_skene", "-o"],
            "pandas and Crowd-Kit's DawidSkene": [PEER, path],
        }.items():
            whole = [sys.executable, "-c", *command, folder / "labels.csv"]
            report(f"{name}, {len(part):,} votes", partial(subprocess.run, whole, check=True, capture_output=True))


def time_media(folder: Path, rng: np.random.Generator) -> None:
    photo = load_sample_image("china.jpg")
    for number in range(1000):
        top, left = divmod(number, 40)
        Image.fromarray(photo[top : top + 375, left : left + 500]).save(folder / f"{number}.jpg")
    for number in range(200):
        soundfile.write(folder / f"{number}.flac", rng.normal(0, 0.1, 5 * 44_100), 44_100)
    for extension, what in ("jpg", "photos of 500 x 375"), ("flac", "recordings of 5 s"):
        tasks = pd.DataFrame({"file": map(str, folder.glob(f"*.{extension}"))}).reset_index(names="task")
        report(f"Describe {len(tasks):,} {what}", partial(read_content, tasks))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1_000_000)
    rng = np.random.default_rng(0)
    votes = simulated_votes(parser.parse_args().tasks, rng)
    with tempfile.TemporaryDirectory() as folder:
        time_tables(Path(folder), votes)
        time_commands(Path(folder), votes)
        time_media(Path(folder), rng)


if __name__ == "__main__":
    main()
