"""Hypotheses H1 to H3 of the DAV paper, with its own in-sample voters, and our `dav` and `auto` beside them.

    python benchmarks/reproduce.py DATA --output FOLDER

Iker Beñaran-Muñoz, Jerónimo Hernández-González and Aritz Pérez (2022), "On the use of the descriptive variable for
enhancing the aggregation of crowdsourced labels". Prints tables, and writes every run to runs.csv with three plots.
"""

import argparse
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from crowd_data import load, markdown
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsRegressor

from label_studio_dav import aggregate
from label_studio_dav.features import Content, read_content
from label_studio_dav.studies.simulate import forest_confusions, simulate, thin

UCI = tuple(f"uci_{name}" for name in ["arrhythmia", "dermatology", "glass", "satimage", "segment", "vehicle", "vowel"])
COLPOSCOPY = ("colposcopy_green", "colposcopy_hinselmann", "colposcopy_schiller")
REAL = ("music_genre", "sentiment_polarity", *COLPOSCOPY)
GROUPS = {"Simulated, 7 UCI sets": UCI, "Real, music and sentiment": REAL[:2], "Real, 3 colposcopy sets": COLPOSCOPY}
ALPHAS = 2.0 ** np.arange(-3, 4)
PAPERS = ("k-NN", "LR", "RF")
OURS = ("dav", "auto")
SWEEPS = {
    "drop": ("Share of tasks with no vote (B)", (0.3, 0.6, 0.9), 0),
    "concentration": ("Concentration (C)", (1 / 16, 1, 8), None),
    "overlap": ("Votes a task", (1, 2, 3), 6),
    "reliability": ("Reliability", (0.25, 0.4, 0.55, 0.85, 1), 0.7),
}
"""Each setting's title, its values, and the value that it has in configuration A."""
MARKS = dict(zip((*PAPERS, *OURS), ("o:", "s:", "^:", "D--", "*-"), strict=True))


def in_sample_votes(matrix: np.ndarray, counts: np.ndarray) -> Iterator[np.ndarray]:
    """Section 5.1.3: k-NN, LR and RF learn the voting estimates of all voted tasks, and then vote on all tasks."""
    voted = counts.any(axis=1)
    known, shares = matrix[voted], counts[voted] / counts[voted].sum(axis=1, keepdims=True)
    yield KNeighborsRegressor(min(5, len(known))).fit(known, shares).predict(matrix)
    rows, labels = np.nonzero(shares)
    linear = np.zeros(counts.shape)
    if len(set(labels)) > 1:
        model = LogisticRegression().fit(known[rows], labels, shares[rows, labels])
        linear[:, model.classes_] = model.predict_proba(matrix)
    yield linear
    yield RandomForestRegressor(30, max_features="sqrt", random_state=0).fit(known, shares).predict(matrix)


def credit(weights: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Whether the heaviest class is right, with ties shared. With no vote, that is a guess."""
    best = weights >= weights.max(axis=1, keepdims=True) - 1e-9
    return best[np.arange(len(right)), right] / best.sum(axis=1)


def measure(votes: pd.DataFrame, truth: pd.Series, content: Content) -> Iterator[dict]:
    """The accuracy of each method and weight, and its gain over majority vote on all tasks and on the voted ones."""
    classes = sorted(set(truth) | set(votes["label"]))
    right = np.searchsorted(classes, truth)
    counts = pd.crosstab(votes["task"], votes["label"]).reindex(index=truth.index, columns=classes, fill_value=0)
    counts = counts.to_numpy(float)
    matrix = np.hstack([block.matrix for block in content.features.blocks if block.geometry != "terms"])
    found = {("majority", 1.0): credit(counts, right)}
    for voter, domain in zip(PAPERS, in_sample_votes(matrix, counts), strict=True):
        found |= {(voter, alpha0): credit(counts + alpha0 * domain, right) for alpha0 in ALPHAS}
        found[f"{voter} alone", 1.0] = credit(domain, right)
    for method in OURS:
        shares = aggregate(votes, content, method=method, classes=classes).probabilities
        found[method, 1.0] = credit(shares.reindex(truth.index).fillna(0).to_numpy(), right)
    for (method, alpha0), hits in found.items():
        gain = 100 * (hits - found["majority", 1.0])
        figures = {"accuracy": hits.mean(), "gain": gain.mean(), "gain_voted": gain[counts.any(axis=1)].mean()}
        yield {"method": method, "alpha0": alpha0, **figures}


def run(data: Path, name: str, effort: int) -> Iterator[dict]:
    """Small sets are run more often, so that each mean rests on a similar number of tasks."""
    real, truth, tasks = load(data / name)
    content = read_content(tasks)
    confusions = forest_confusions(truth, content) if real is None else None
    settings = [("A", np.nan)] + [(setting, value) for setting, (_, values, _) in SWEEPS.items() for value in values]
    for setting, value in settings:
        thinning = {setting: value} if setting in ("drop", "concentration") else {}
        crowd = {setting: value} if setting in ("overlap", "reliability") else {}
        if real is not None and setting == "reliability":
            continue
        repeats = effort * int(np.clip(2_500 // len(truth), 1, 6))
        for seed in range((3 * repeats if real is None else 1) if setting == "A" else repeats):
            if real is None:
                votes = simulate(truth, confusions, **crowd, seed=seed)
            else:
                votes = real.sample(frac=1, random_state=seed).groupby("task").head(crowd.get("overlap", len(real)))
            votes = thin(votes, **thinning, seed=seed)
            for row in measure(votes, truth.set_index("task")["label"].loc[content.index], content):
                yield {"set": name, "setting": setting, "value": value, "seed": seed, **row}


def first_hypothesis(runs: pd.DataFrame, output: Path) -> None:
    means = runs[runs["setting"] == "A"].groupby(["set", "method", "alpha0"])["accuracy"].mean()
    figure, panels = plt.subplots(3, 4, figsize=(11, 7), sharex=True, layout="constrained")
    rows = {}
    for name, panel in zip((*UCI, *REAL), panels.flat, strict=True):
        found = means[name]
        for method in PAPERS:
            panel.plot(found[method], MARKS[method], label=f"{method}, in sample")
        for method in OURS:
            panel.plot(ALPHAS[::6], [found[method, 1]] * 2, MARKS[method], label=f"our {method}")
        panel.axhline(found["majority", 1], color="black", label="majority")
        panel.set(title=name.removeprefix("uci_"))
        panel.set_xscale("log", base=2)
        rows[name.removeprefix("uci_")] = {
            "Majority": found["majority", 1],
            **{f"{voter}, α₀ = 1": found[voter, 1] for voter in PAPERS},
            "Best in hindsight": found[list(PAPERS)].max(),
            **{f"Our `{method}`": found[method, 1] for method in OURS},
        }
    figure.supxlabel("α₀")
    figure.supylabel("Accuracy")
    save(figure, output / "h1.png")
    table = pd.DataFrame.from_dict(rows, "index")
    table.loc["Mean of the UCI sets"] = table[: len(UCI)].mean()
    print(f"H1, configuration A\n\n{markdown(table)}")

    gains = (means - means.xs(("majority", 1), level=[1, 2])).unstack()
    for group, names in GROUPS.items():
        paper = gains.loc[list(names), list(PAPERS), :]
        print(
            f"{group}: some α₀ beats majority in {(paper.max(axis=1) > 1e-9).sum()} of {len(paper)} pairs of set and "
            f"voter, and every α₀ up to 2 is at least level in {(paper[ALPHAS[:5]].min(axis=1) > -1e-9).sum()}. Mean "
            f"gain at α₀ = 1/8: {100 * paper[1 / 8].mean():.1f}; at the best: {100 * paper.max(axis=1).mean():.1f}.\n"
        )


def sweep(runs: pd.DataFrame, setting: str, panels: np.ndarray) -> None:
    """Points gained over majority vote as one setting varies, with the paper's voters at α₀ = 1."""
    title, _, usual = SWEEPS[setting]
    runs = runs[(runs["alpha0"] == 1) & runs["setting"].isin([setting] if usual is None else [setting, "A"])]
    runs = runs.assign(value=runs["value"].fillna(usual or 0))
    for (group, names), panel in zip(GROUPS.items(), panels, strict=False):
        by_set = runs[runs["set"].isin(names)].groupby(["value", "method", "set"])[["gain", "gain_voted"]].mean()
        means = by_set.groupby(["value", "method"]).mean().unstack()
        for method, mark in MARKS.items():
            panel.plot(means["gain", method], mark, label=f"our {method}" if method in OURS else f"{method}, in sample")
        panel.axhline(0, color="black", label="majority")
        panel.set(title=group, xlabel=title, xscale="log" if setting == "concentration" else "linear")
        table = means["gain"][list(MARKS)].join(means["gain_voted"][["k-NN", "auto"]].add_suffix(", voted tasks"))
        print(f"{group}: {title}\n\n{markdown(table.T.rename(columns='{:g}'.format), 1)}")
    panels[0].set_ylabel("Points over majority vote")


def save(figure: plt.Figure, path: Path) -> None:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False)
    figure.savefig(path, dpi=80)


def report(runs: pd.DataFrame, output: Path) -> None:
    first_hypothesis(runs, output)
    figure, panels = plt.subplots(3, 3, figsize=(11, 8), layout="constrained")
    for setting, row in zip(("drop", "concentration", "overlap"), panels, strict=True):
        sweep(runs, setting, row)
    save(figure, output / "h2.png")
    figure, panels = plt.subplots(figsize=(11, 3.5), layout="constrained", squeeze=False)
    sweep(runs, "reliability", panels[0])
    save(figure, output / "h3.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--effort", type=int, default=1, help="multiplies the number of runs")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    warnings.filterwarnings("ignore", module="sklearn")
    rows = []
    for name in (*UCI, *REAL):
        print(f"Running {name}", file=sys.stderr)
        rows += run(arguments.data, name, arguments.effort)
    pd.DataFrame(rows).to_csv(arguments.output / "runs.csv", index=False)
    report(pd.DataFrame(rows), arguments.output)
