"""What `aggregate` can say about accuracy, which is nothing without random gold."""

from collections.abc import Iterator

import pandas as pd

from label_studio_dav.answers.kind import Kind
from label_studio_dav.answers.result import Result
from label_studio_dav.consensus.metrics.intervals import share_interval
from label_studio_dav.plurals import count, percent


def accuracy_lines(kind: Kind, result: Result, gold: pd.DataFrame | None) -> Iterator[str]:
    """How often the labels that the random gold tasks would have had without their gold are right."""
    is_gold = result.labels["source"] == "gold"
    if is_gold.any():
        yield f"{count(int(is_gold.sum()), 'task')} with gold keep it as their label"
    checked = _random_tasks(result, gold)
    if not len(checked) or result.unreviewed is None:
        yield "No random sample of gold backs an accuracy; see --gold"
        return
    found = result.unreviewed["label"].loc[checked]
    truth = result.labels["label"].loc[checked]
    # Two people seldom give a free number alike. Any other answer must be the gold's.
    tolerance = result.tolerance if pd.api.types.is_float_dtype(truth) else 0
    right = sum(kind.distance(label, true) <= tolerance for label, true in zip(found, truth, strict=True))
    low, high = share_interval(right, len(checked))
    within = f", within {tolerance:.3g}" if tolerance else ""
    yield (
        f"Accuracy out of sample: {percent(right / len(checked), 1)} (95% interval {percent(low, 1)} to "
        f"{percent(high, 1)}), on {count(len(checked), 'random gold task')}{within}"
    )


def _random_tasks(result: Result, gold: pd.DataFrame | None) -> pd.Index:
    """Those that would have had a label anyway."""
    if gold is None or result.unreviewed is None:
        return pd.Index([])
    tasks = result.unreviewed.index[result.unreviewed["label"].notna()]
    if "random" not in gold:
        return tasks
    drawn = gold["random"].fillna(False).astype(bool)
    return tasks[tasks.isin(gold["task"][drawn])] if "task" in gold else tasks[: len(tasks) * drawn.all()]
