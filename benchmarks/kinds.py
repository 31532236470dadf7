"""The answer kinds other than a single choice.

    python benchmarks/kinds.py DATA [quality] [speed] [scale]

quality: every method on real crowds, and how well the default's confidence is calibrated; masks on simulated ones.
speed:   the named methods beside Crowd-Kit: CPU time, and how far the answers agree.
scale:   each default on a small and a large simulated crowd.

Run it with OMP_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1, so that all the work is on the thread that is timed.
"""

import argparse
import re
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from crowd_data import load, markdown
from methods import timed
from rapidfuzz.distance import Levenshtein
from scipy.optimize import linear_sum_assignment
from scipy.stats import spearmanr

from label_studio_dav import aggregate
from label_studio_dav.answers import KINDS
from label_studio_dav.answers.masks import to_array
from label_studio_dav.consensus.regions.matching import iou

sys.path.append(str(Path(__file__).parents[1]))
from tests.answers.kinds import crowds


def words(text):
    return re.sub(r"[^\w\s']", "", text.lower()).split()


def word_error(labels, truth):
    pairs = zip(map(words, labels[truth["task"]]), map(words, truth["label"]), strict=True)
    return 100 * np.mean([Levenshtein.distance(found, wanted) / len(wanted) for found, wanted in pairs])


def span_f1(result, truth):
    found, wanted = (
        set(f[["task", "start", "end", "label"]].dropna().itertuples(False)) for f in (result.regions, truth)
    )
    return 2 * len(found & wanted) / (len(found) + len(wanted))


def matched_overlap(result, truth):
    corners, scores = ["x1", "y1", "x2", "y2"], []
    for task, wanted in truth.groupby("task"):
        found = result.regions.loc[result.regions["task"] == task, corners]
        pairs = iou(found.to_numpy()[:, None], wanted[corners].to_numpy())
        scores.append(pairs[linear_sum_assignment(pairs, maximize=True)].sum() / max(pairs.shape))
    return np.mean(scores)


def painted(result):
    return np.stack([to_array(answer[0]["segmentation"]) for answer in result.labels["label"]])


def mask_overlap(result, truth):
    found, wanted = painted(result), np.stack(truth["segmentation"])
    return np.mean((found & wanted).sum(axis=(1, 2)) / (found | wanted).sum(axis=(1, 2)))


MEASURES = {
    "text": ("word error rate", lambda result, truth: word_error(result.labels["label"], truth)),
    "number": (
        "mean absolute error",
        lambda result, truth: (result.labels["label"][truth["task"]] - truth["label"].values).abs().mean(),
    ),
    "pairwise": ("Spearman's ρ", lambda result, truth: spearmanr(result.scores[truth["task"]], truth["label"])[0]),
    "spans": ("exact-span F1", span_f1),
    "boxes": ("matched IoU", matched_overlap),
    "masks": ("IoU", mask_overlap),
    "multi": ("exact sets", lambda result, truth: (result.labels["label"] == truth["label"].values).mean()),
}
REAL = {
    "crowdspeech_dev_clean": "text",
    "crowdwsa_j1": "text",
    "crowdwsa_t1": "text",
    "crowdwsa_t2": "text",
    "emotion": "number",
    "reading_difficulty": "pairwise",
    "country_population": "pairwise",
    "conll_ner": "spans",
    "boxes": "boxes",
}


def calibration_error(kind, result, truth):
    """The gap between confidence and the share of answers that are close enough, over ten bins of equal size."""
    labels = result.labels
    if kind == "pairwise":
        worth = truth.set_index("task")["label"]
        left, right, winner = (worth[labels[name]].to_numpy() for name in ("left", "right", "label"))
        labels, close = labels[left != right], (winner == np.maximum(left, right))[left != right]
    else:
        wanted = aggregate(pd.DataFrame(), gold=truth, kind=kind).labels["label"]
        labels = labels.loc[wanted.index]
        close = np.array(list(map(KINDS[kind].distance, labels["label"], wanted, strict=True))) <= result.tolerance
    confidence = labels["confidence"].to_numpy()
    bins = np.array_split((confidence - close)[np.argsort(confidence, kind="stable")], 10)
    return sum(abs(part.sum()) for part in bins) / len(close)


def quality(data):
    sets = {name: (kind, *load(data / name)[:2]) for name, kind in REAL.items()}
    sets |= {f"simulated {kind}": (kind, *crowds.CROWDS[kind](1000)) for kind in ("multi", "number", "masks")}
    rows = {}
    for name, (kind, votes, truth) in sets.items():
        results = {
            method: aggregate(votes, kind=kind, method=method) for method in KINDS[kind].methods if method != "dav"
        }
        scores = {method: MEASURES[kind][1](result, truth) for method, result in results.items()}
        rows[name] = {
            "Measure": MEASURES[kind][0],
            "`auto`": scores.pop("auto"),
            "Other methods": ", ".join(f"`{method}` {score:.3f}" for method, score in scores.items()),
            "Calibration error": calibration_error(kind, results["auto"], truth),
        }
    return pd.DataFrame(rows).T.rename_axis("Crowd")


def speed(data):
    from crowdkit import aggregation as kit
    from sklearn.feature_extraction.text import HashingVectorizer

    speech, said, _ = load(data / "crowdspeech_dev_clean")
    speech = speech.assign(label=speech["label"].fillna(""), text=speech["label"].fillna(""))
    pairs, many = load(data / "reading_difficulty")[0], crowds.pairwise(20_000, items=5000)[0].drop(columns="task")
    masks, sets = crowds.masks(100, 5, size=512)[0], crowds.multi(10_000)[0]
    many, masks, sets = (votes.rename(columns={"annotator": "worker"}) for votes in (many, masks, sets))
    hashed = HashingVectorizer(n_features=512, ngram_range=(1, 2), token_pattern=r"[\w']+")

    def rasa(votes):
        vectors = dict(zip(votes["text"], hashed.transform(votes["text"]).toarray(), strict=True))
        return kit.TextRASA(vectors.get).fit_predict(votes, None)

    agreement = {
        "text": lambda a, b: f"word error {word_error(a.labels['label'], said):.2f}, theirs {word_error(b, said):.2f}",
        "pairwise": lambda ours, theirs: f"ρ = {spearmanr(ours.scores, theirs[ours.scores.index])[0]:.3f}",
        "masks": lambda ours, theirs: f"{(painted(ours) == np.stack(theirs)).mean():.2%} of pixels",
        "multi": lambda ours, theirs: f"{(ours.labels['label'] == theirs.sort_index()).mean():.0%} of tasks",
    }
    cases = [
        ("text", "rover", "crowdspeech", speech, kit.ROVER(words, " ".join).fit_predict),
        ("text", "rasa", "crowdspeech", speech, rasa),
        ("pairwise", "noisy_bradley_terry", "reading_difficulty", pairs, kit.NoisyBradleyTerry().fit_predict),
        ("pairwise", "bradley_terry", "reading_difficulty", pairs, kit.BradleyTerry(100, tol=0).fit_predict),
        ("pairwise", "bradley_terry", "5,000 simulated items", many, kit.BradleyTerry(100, tol=0).fit_predict),
        ("masks", "majority", "500 simulated masks", masks, kit.SegmentationMajorityVote().fit_predict),
        ("masks", "em", "500 simulated masks", masks, kit.SegmentationEM().fit_predict),
        ("masks", "rasa", "500 simulated masks", masks, kit.SegmentationRASA().fit_predict),
        ("multi", "majority", "30,000 simulated votes", sets, kit.BinaryRelevance().fit_predict),
    ]
    rows = []
    for kind, method, name, votes, peer in cases:
        ours, seconds = timed(partial(aggregate, votes, kind=kind, method=method))
        theirs, their_seconds = timed(partial(peer, votes))
        speedup = f"{their_seconds / seconds:.1f}x"
        rows.append((f"{kind} `{method}`", name, seconds, their_seconds, speedup, agreement[kind](ours, theirs)))
    return pd.DataFrame(rows, columns=["Method", "Votes", "Ours, s", "Crowd-Kit, s", "Speed", "Agreement"]).set_index(
        "Method"
    )


def scale(_):
    rows = {}
    for kind, make in crowds.CROWDS.items():
        small = make(1000, seed=7)[0]
        large = pd.concat([small.assign(task=small["task"] + 1000 * n) for n in range(100)], ignore_index=True)
        sizes = {"1,000 tasks, s": small, "100,000 tasks, s": large}
        rows[f"`{kind}`"] = {size: timed(partial(aggregate, votes, kind=kind))[1] for size, votes in sizes.items()}
    return pd.DataFrame(rows).T.rename_axis("Kind")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (quality, speed, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="part", help=", ".join(parts))
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="crowdkit|numpy")
    for name in arguments.parts or parts:
        print(markdown(parts[name](arguments.data)), flush=True)
