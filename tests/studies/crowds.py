"""Simulated annotators over planted truth."""

import numpy as np
import pandas as pd


def crowd(n_tasks=400, overlap=3, accuracies=(0.9, 0.85, 0.8, 0.7, 0.6, 0.55), classes=3, spread=2.0, seed=0):
    """Votes, tasks whose columns tell the classes apart, and the truth."""
    random = np.random.default_rng(seed)
    truth = random.integers(classes, size=n_tasks)
    annotator = random.random((n_tasks, len(accuracies))).argsort(axis=1)[:, :overlap].ravel()
    task = np.repeat(np.arange(n_tasks), overlap)
    wrong = random.random(len(task)) > np.array(accuracies)[annotator]
    label = (truth[task] + wrong * random.integers(1, classes, len(task))) % classes
    names = np.array([f"class {code}" for code in range(classes)])
    content = spread * np.eye(classes)[truth] + random.normal(size=(n_tasks, classes))
    return (
        pd.DataFrame({"task": task, "worker": [f"w{code}" for code in annotator], "label": names[label]}),
        pd.DataFrame(content).add_prefix("x").assign(task=np.arange(n_tasks)),
        pd.DataFrame({"task": np.arange(n_tasks), "label": names[truth]}),
    )


def accuracy(labels, truth):
    return (labels["label"].reindex(truth["task"]).to_numpy() == truth["label"].to_numpy()).mean()


def is_right(labels, truth):
    return labels["label"] == truth.set_index("task")["label"].reindex(labels.index)


def planted(n_tasks, classes=2, shares=None, seed=0):
    """A truth for `simulate`."""
    codes = np.random.default_rng([seed, 7]).choice(classes, n_tasks, p=shares)
    return pd.DataFrame({"task": np.arange(n_tasks), "label": [f"class {code}" for code in codes]})
