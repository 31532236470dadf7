"""What each part of the default model is worth, and what its constants give on a crowd that did not choose them.

    python benchmarks/ablation.py DATA [parts] [constants]

parts:     the model with one part taken out at a time.
constants: for each crowd in turn, the constants that do best on the other crowds, scored on that one.
           They are saved in left_out.json, in the current folder, for `quality.py --constants`.

A crowd is scored from its votes alone at 1, 3 and all votes a task, and with its content, if it has any, at 1 and 3.
Crowds of over 2,500 tasks are sampled.
"""

import argparse
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path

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

from label_studio_dav import aggregate
from label_studio_dav.consensus.classification.auto.hyperparameters import Hyperparameters
from label_studio_dav.features import read_content

CROWDS = WITH_CONTENT + WITHOUT
MOST_TASKS = 2500
PARTS = {
    "Nothing": {},
    "Each person's leaning": {"bias_width": 1e-3},
    "The shared pattern of confusions": {"pattern_width": 1e-3},
    "Each person's own confusions": {"form_strength": 1e9},
    "Hard tasks": {"guessing": 0},
    "Subtypes": {"subtype_share": 0},
    "The prior on the classes' shares": {"shares_strength": 0},
    "Learning again from the consensus": {"relearning": 0},
    "The least gain for the content": {"shared_bias": 0},
    "The price of a voter's weight": {"penalty": 0},
    "Deference to a lone vote": {"deference": 0},
    "Holding back classes without a vote": {"unvoted_gap": -1e9},
    "The discount on repeated votes": {"repetition": 0},
    "Caution in the log-odds": {"caution": 1},
    "Doubt for misleading tasks": {"misleading": 0},
    "Doubt while nothing is checked": {"unverified": 0},
}
OTHER_VALUES = {
    "prior_accuracy": (0.8,),
    "skill_width": (0.6, 1.1),
    "bias_width": (0.4, 0.8),
    "pattern_width": (0.1, 0.5),
    "form_strength": (30, 300),
    "guessing": (0.5, 0.9),
    "subtype_share": (0.3, 0.6),
    "repetition": (0.15, 0.6),
    "penalty": (2, 10),
    "deference": (1.5, 4),
}


@cache
def cases(folder: Path) -> list[tuple]:
    """Votes, content or None, truth, and the accuracy of majority vote."""
    votes, truth, tasks = load(folder)
    names = votes["task"].drop_duplicates().sample(frac=1, random_state=0)
    kept = names.iloc[(~names.isin(truth["task"])).to_numpy().argsort(kind="stable")[:MOST_TASKS]]
    votes, truth = votes[votes["task"].isin(kept)], truth[truth["task"].isin(kept)]
    settings = [(None, 1), (None, 3), (None, len(votes))]
    if tasks is not None:
        content = read_content(tasks[tasks["task"].isin(kept)])
        settings += [(content, 1), (content, 3)]
    capped = [(votes[arrival(votes, 0) < cap], content) for content, cap in settings]
    return [(few, content, truth, majority_accuracy(few, truth)) for few, content in capped]


def scores(data: Path, changes: dict[str, float], crowds: Iterable[str] = CROWDS) -> pd.DataFrame:
    """A row a case, with the constants changed."""
    use_constants(changes)
    rows = []
    for name in crowds:
        for votes, content, truth, majority in cases(data / name):
            labels = aggregate(votes, content).labels
            voted = votes["task"][votes["label"] == votes["task"].map(labels["label"])].nunique() / len(labels)
            rows.append(
                {
                    "crowd": name,
                    "gain": accuracy(labels["label"], truth) - majority,
                    "error": calibration_error(labels, truth),
                    "unvoted": 1 - voted if content is None else 0,
                }
            )
    return pd.DataFrame(rows)


def summary(found: pd.DataFrame) -> dict[str, float]:
    return {
        "Gain over majority": found["gain"].mean(),
        "Losses to majority, summed": found["gain"].clip(upper=0).sum(),
        "Calibration error": found["error"].mean(),
        "Most labels without a vote": found["unvoted"].max(),
    }


def parts(data: Path) -> pd.DataFrame:
    rows = {name: summary(scores(data, changes)) for name, changes in PARTS.items()}
    return pd.DataFrame(rows).T.rename_axis("Taken out")


def constants(data: Path) -> pd.DataFrame:
    shipped = scores(data, {})
    gains = {}
    for name, values in OTHER_VALUES.items():
        tried = {getattr(Hyperparameters(), name): shipped} | {value: scores(data, {name: value}) for value in values}
        gains[name] = pd.DataFrame({value: found.groupby("crowd")["gain"].sum() for value, found in tried.items()})
    chosen = {
        crowd: {name: float(by_value.drop(crowd).sum().idxmax()) for name, by_value in gains.items()}
        for crowd in CROWDS
    }
    Path("left_out.json").write_text(json.dumps(chosen))
    held_out = [scores(data, changes, [crowd]) for crowd, changes in chosen.items()]
    rows = {"As shipped": summary(shipped), "Chosen on the other crowds": summary(pd.concat(held_out))}
    return pd.DataFrame(rows).T.rename_axis("Constants")


if __name__ == "__main__":
    checks = {"parts": parts, "constants": constants}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("checks", nargs="*", choices=[[], *checks], metavar="check")
    arguments = parser.parse_args()
    for check in arguments.checks or checks:
        print(markdown(checks[check](arguments.data), 4), flush=True)
