"""Every method of an answer kind on a team's own votes, ranked on gold where there is some."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr, stdtrit

from label_studio_dav.aggregation import aggregate
from label_studio_dav.alpha0 import selected_method
from label_studio_dav.answers import KINDS
from label_studio_dav.answers.cells import several
from label_studio_dav.answers.kind import Answer, Kind
from label_studio_dav.consensus.classification.registry import METHODS
from label_studio_dav.consensus.metrics.intervals import share_interval
from label_studio_dav.errors import InputError
from label_studio_dav.interop import as_domain_votes, as_tables
from label_studio_dav.studies.classes import class_scores
from label_studio_dav.studies.report import Report
from label_studio_dav.studies.sample import Tasks, content_of, domain_votes_of, draw, sampling_note, scoring_gold

MAX_TASKS = 20_000
_LEAST_OF_A_CLASS = 5


@dataclass(frozen=True)
class Entry:
    """How one method did.

    Attributes:
        agreement: The share of tasks on which it gives the same answer as each method.
        rank: From 1, shared by equal scores. None without gold, as are `score` and its 95% interval.
        behind: Whether it is worse than the first by more than chance, in a sign test at 5% on the same tasks.
        worst_class: Of the classes with five gold tasks, the one that it finds least often, at `worst_recall`.
    """

    method: str
    seconds: float
    agreement: dict[str, float]
    rank: int | None = None
    score: float | None = None
    low: float | None = None
    high: float | None = None
    behind: bool = False
    worst_class: str | None = None
    worst_recall: float | None = None


@dataclass(frozen=True)
class Comparison(Report):
    """The methods side by side.

    Attributes:
        tasks: How many the methods ran on, of which `scored` have gold.
        measure: `accuracy`; `error`, the mean distance from gold, for answers that can be partly right; or None.
        current: The method that the given settings select.
        entries: Best first, or without gold in the order that the kind lists them.
    """

    tasks: int
    scored: int
    measure: str | None
    current: str
    entries: tuple[Entry, ...]
    notes: tuple[str, ...]

    @property
    def summary(self) -> str:
        """The finding, in a sentence or two."""
        if not self.measure:
            return (
                "No task with votes has gold, so the methods cannot be ranked: agreeing with the others does not "
                "make one right. Review a random sample of tasks to rank them."
            )
        best = self.entries[0]
        current = next(entry for entry in self.entries if entry.method == self.current)
        gold = f"On {self.scored:,} gold tasks, which no method saw,"
        if current.rank == 1:
            return f"{gold} no method does better than {self.current}."
        if current.behind:
            return f"{gold} {best.method} does better than {self.current} by more than chance."
        return f"{gold} {best.method} comes first, but its lead over {self.current} could be chance."


def compare(
    votes: pd.DataFrame,
    tasks: Tasks = None,
    *,
    gold: pd.DataFrame | pd.Series | None = None,
    kind: str = "choice",
    methods: Iterable[str] | None = None,
    max_tasks: int = MAX_TASKS,
    progress: Callable[[str], None] | None = None,
    **options: Any,
) -> Comparison:
    """Run `methods`, by default all of the kind's, beside the one that the other arguments select.

    Takes the arguments of `aggregate`. Gold only scores: no method sees it. `alpha0` goes to `dav` alone.

    Raises:
        InputError: As `aggregate` does, or if there are no votes.
    """
    options["domain_votes"] = as_domain_votes(options.get("domain_votes"), votes, tasks, options.get("classes"))
    votes, gold_table, kind = as_tables(votes, gold, kind)
    votes, total = _sampled(votes, gold_table, max_tasks)
    checked = aggregate(votes, gold=gold_table, kind=kind, classes=options.get("classes"))
    answers = KINDS[kind]
    voted = checked.labels.index[checked.labels["votes"] > 0]
    if voted.empty:
        raise InputError("There are no votes to compare the methods on.")
    truth = answers.answers(checked)
    scored, notes = scoring_gold(gold_table, checked.labels)

    alpha0 = options.pop("alpha0", "auto")
    current = options.pop("method", "auto")
    current = selected_method(current, alpha0)
    names = list(dict.fromkeys([current, *(answers.methods if methods is None else several(methods, "methods"))]))
    if strange := [name for name in names if name not in answers.methods]:
        raise InputError(f"There is no method {strange[0]!r}. Choose from: {', '.join(answers.methods)}.")
    domain = {
        "tasks": content_of(tasks, voted) if answers.uses_content else None,
        "domain_votes": domain_votes_of(options.pop("domain_votes", None), voted),
        "models": domain_votes_of(options.pop("models", None), voted),
        "voter": options.pop("voter", "auto"),
    }

    found = {}
    seconds = {}
    for name in names:
        if progress:
            progress(f"Running {name}")
        # A method that ignores the domain vote is not charged the time to fit one.
        given = domain if name not in METHODS or METHODS[name].uses_domain else {}
        start = time.perf_counter()
        try:
            weight = alpha0 if name == "dav" else "auto"
            result = aggregate(votes, kind=kind, method=name, alpha0=weight, **given, **options)
        except InputError as error:
            if name == current:
                raise
            notes.append(f"{name} is left out. {error}")
            continue
        seconds[name] = time.perf_counter() - start
        by_task = answers.answers(result)
        found[name] = pd.Series([by_task.get(task) for task in voted.tolist()], voted, dtype=object)

    measure, standings = _standings(answers, found, {task: truth[task] for task in scored.tolist()})
    entries = [
        Entry(name, seconds[name], {other: _agreement(found[name], found[other]) for other in found}, **standings[name])
        for name in found
    ]
    entries.sort(key=lambda entry: entry.rank or 0)
    notes += sampling_note(max_tasks, total) if total > max_tasks else []
    return Comparison(len(voted), len(scored), measure, current, tuple(entries), tuple(notes))


def _sampled(votes: Any, gold: Any, limit: int) -> tuple[pd.DataFrame, int]:
    """The votes on at most `limit` tasks, and how many tasks there were. Bad tables are left for `aggregate`."""
    if not isinstance(votes, pd.DataFrame) or list(votes.columns).count("task") != 1:
        return votes, 0
    every = pd.Index(votes["task"].dropna().unique())
    known = pd.Index(gold["task"] if isinstance(gold, pd.DataFrame) and "task" in gold else [])
    return votes[~votes["task"].isin(every.difference(draw(every, known, limit), sort=False))], len(every)


def _agreement(first: pd.Series, second: pd.Series) -> float:
    return float(np.mean(first.to_numpy() == second.to_numpy()))


def _standings(
    kind: Kind, found: dict[str, pd.Series], truth: dict[Any, Answer]
) -> tuple[str | None, dict[str, dict[str, Any]]]:
    """The measure, and the fields of each method's `Entry` that depend on gold."""
    if not truth:
        return None, {name: {} for name in found}
    errors = {
        name: np.array([1.0 if given[task] is None else kind.distance(given[task], truth[task]) for task in truth])
        for name, given in found.items()
    }
    right_or_wrong = type(kind).distance is Kind.distance
    means = {name: round(float(error.mean()), 12) for name, error in errors.items()}
    best = errors[min(means, key=means.__getitem__)]
    standings = {}
    for name, error in errors.items():
        wins = int((error < best).sum())
        differences = int((error != best).sum())
        low, high = share_interval((error == 0).sum(), len(error)) if right_or_wrong else _mean_interval(error)
        standings[name] = {
            "rank": 1 + sum(mean < means[name] for mean in means.values()),
            "score": 1 - means[name] if right_or_wrong else means[name],
            "low": low,
            "high": high,
            "behind": bool(differences and bdtr(wins, differences, 0.5) < 0.025),
        }
        if right_or_wrong:
            standings[name] |= _worst_class([found[name][task] for task in truth], list(truth.values()))
    return "accuracy" if right_or_wrong else "error", standings


def _worst_class(labels: list[Answer], truth: list[Answer]) -> dict[str, Any]:
    scores = class_scores(labels, truth)
    recall = scores["recall"][scores["gold"] >= _LEAST_OF_A_CLASS]
    return {"worst_class": str(recall.idxmin()), "worst_recall": float(recall.min())} if len(recall) else {}


def _mean_interval(errors: np.ndarray) -> tuple[Any, Any]:
    """Student's interval, which one task cannot give."""
    if len(errors) < 2:
        return None, None
    margin = stdtrit(len(errors) - 1, 0.975) * errors.std(ddof=1) / np.sqrt(len(errors))
    return float(max(errors.mean() - margin, 0)), float(errors.mean() + margin)
