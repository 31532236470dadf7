"""Accuracy against votes spent, had a team's recorded votes been bought by priority or by a fixed rule."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from label_studio_dav.aggregation import aggregate
from label_studio_dav.answers import KINDS
from label_studio_dav.answers.choice import Choice
from label_studio_dav.consensus.metrics.intervals import share_interval
from label_studio_dav.errors import InputError
from label_studio_dav.interop import as_domain_votes, as_tables
from label_studio_dav.studies.report import Report
from label_studio_dav.studies.sample import (
    ENOUGH,
    Tasks,
    content_of,
    domain_votes_of,
    draw,
    sampling_note,
    scoring_gold,
)

MAX_TASKS = 5_000
MAX_OVERLAP = 5
_BATCHES = np.array([2, 3, 4, 6, 8, 10, 12, 15, 18, 21, 24]) / 24
"""The share of the largest fixed overlap's cost that has been spent after each batch."""


@dataclass(frozen=True)
class Point:
    """The share of scored tasks that match the reference after so many votes, with its 95% interval."""

    votes: int
    accuracy: float
    low: float
    high: float


@dataclass(frozen=True)
class Replay(Report):
    """What each way of buying votes achieves.

    Attributes:
        tasks: How many were replayed, of which `scored` have a reference.
        reference: What labels are scored against: gold, or one vote a task that no method could buy.
        ours: After each batch bought by `priority`.
        fixed: Majority vote at an overlap of 1, 2 and so on.
        two_agree: Two votes, and a third where they differ. None if no task has two.
        notes: What a person should know about the figures, in sentences. The first names the reference.
    """

    tasks: int
    scored: int
    reference: Literal["gold", "held_out_vote"]
    ours: tuple[Point, ...]
    fixed: tuple[Point, ...]
    two_agree: Point | None
    notes: tuple[str, ...]

    @property
    def measure(self) -> str:
        """The name for `Point.accuracy`."""
        return "Accuracy" if self.reference == "gold" else "Agreement with a held-out vote"

    @property
    def overlap(self) -> int:
        """The fixed overlap to beat: the largest odd one, since an even one adds mostly ties."""
        return len(self.fixed) - 1 + len(self.fixed) % 2

    @property
    def match(self) -> Point | None:
        """Our cheapest point from which we stay at least level with majority vote at `overlap`."""
        behind = [p.votes for p in self.ours if p.accuracy < self.fixed[self.overlap - 1].accuracy - 1e-9]
        return next((point for point in self.ours if point.votes > max(behind, default=-1)), None)

    @property
    def summary(self) -> str:
        """The finding, in a sentence or two."""
        rival = self.fixed[self.overlap - 1]
        match = self.match
        start = (
            f"Majority vote at an overlap of {self.overlap} reaches {rival.accuracy:.1%} "
            f"{self.measure.lower()} for {rival.votes:,} votes."
        )
        if match is None:
            return f"{start} Buying by priority ends below that, at {self.ours[-1].accuracy:.1%}."
        saving = f"{1 - match.votes / rival.votes:.0%} fewer" if match.votes < rival.votes else "which saves nothing"
        return f"{start} Buying by priority reaches {match.accuracy:.1%} for {match.votes:,}, {saving}."

    def rows(self) -> list[tuple[str, Point]]:
        """Every point with the name of its strategy, for a table."""
        rows = [(f"Majority, overlap {overlap}", point) for overlap, point in enumerate(self.fixed, 1)]
        rows += [("Stop when two agree", self.two_agree)] if self.two_agree else []
        return rows + [("By priority", point) for point in self.ours]


def replay(
    votes: pd.DataFrame,
    tasks: Tasks = None,
    *,
    gold: pd.DataFrame | pd.Series | None = None,
    max_tasks: int = MAX_TASKS,
    progress: Callable[[str], None] | None = None,
    **options: Any,
) -> Replay:
    """Deal each task's recorded votes out again in random order, and score each way of buying them.

    Takes the arguments of `aggregate`, for single choices. Gold only scores: no method sees it. With too little gold,
    one vote a task is held out in its place. Small projects are dealt up to three times, and the results averaged.

    Raises:
        InputError: As `aggregate` does, or if there is nothing to score against.
    """
    options["domain_votes"] = as_domain_votes(options.get("domain_votes"), votes, tasks, options.get("classes"))
    votes, gold_table, kind = as_tables(votes, gold, options.get("kind", "choice"))
    if not isinstance(KINDS.get(kind), Choice):
        raise InputError(f"A replay needs single choices, not answers of kind {kind!r}.")
    known = aggregate(votes, gold=gold_table, kind=kind, method="majority", classes=options.get("classes")).labels
    history = _history(votes)
    voted = known.index[known["votes"] > 0]
    with_gold, notes = scoring_gold(gold_table, known)
    # A vote that began from a prefill leans toward our model, so it cannot be the reference.
    blind = history["task"][history["shown"].isna()] if "shown" in history else history["task"]
    with_spare = known.index[(known["votes"] > 1) & known.index.isin(blind)]
    on_gold = len(with_gold) >= min(ENOUGH, max(len(with_spare), 1))
    if not on_gold and with_spare.empty:
        raise InputError(
            "There is nothing to score a replay against. It needs gold on tasks that have votes, "
            "or tasks with two votes, of which one was cast without a prefill."
        )
    scored, notes = (with_gold, notes) if on_gold else (with_spare, [])

    pool = voted if on_gold else with_spare
    several = pool[known["votes"].loc[pool] > (1 if on_gold else 2)]
    if len(several) < len(pool) / 2 and scored.isin(several).sum() >= ENOUGH:
        pool = several
    if len(pool) < len(voted):
        notes.append(f"{len(voted) - len(pool):,} tasks have too few votes to choose among, and are left out.")
    chosen = draw(pool, scored, max_tasks).rename("task")
    scored = scored[scored.isin(chosen)]
    history = history[history["task"].isin(chosen)]
    options |= {"tasks": content_of(tasks, chosen) or chosen.to_frame(index=False)}
    options |= {name: domain_votes_of(options.get(name), chosen) for name in ("domain_votes", "models")}

    deals = []
    rounds = int(np.clip(2_000 // len(chosen), 1, 3))
    for seed in range(rounds):
        deal = _Deal(history, known["label"].loc[scored] if on_gold else None, seed)
        report = _reporter(progress, seed, rounds)
        deals.append([deal.by_priority(options, report), deal.by_overlap(), deal.until_two_agree()])
    ours, fixed, two_agree = (_points(runs, len(scored)) for runs in zip(*deals, strict=True))
    notes = [_reference_note(on_gold, len(scored), len(with_gold)), *notes, *sampling_note(len(chosen), len(pool))]
    if len(scored) < 200:
        notes.append(f"With {len(scored):,} tasks to score on, differences of a few points can be chance.")
    reference: Any = "gold" if on_gold else "held_out_vote"
    return Replay(len(chosen), len(scored), reference, ours, fixed, next(iter(two_agree), None), tuple(notes))


class _Deal:
    """The votes in one random order. Each strategy returns pairs of votes spent and the share that is right."""

    def __init__(self, history: pd.DataFrame, gold: pd.Series | None, seed: int) -> None:
        names = history[["task", "annotator"]].astype(str).assign(seed=seed)
        votes = history.iloc[np.argsort(pd.util.hash_pandas_object(names, index=False).to_numpy())]
        if gold is None:
            held = (votes[votes["shown"].isna()] if "shown" in votes else votes).drop_duplicates("task")
            votes = votes.drop(held.index)
            gold = held.set_index("task")["label"]
        self.votes = votes
        self.truth = gold.astype(object)
        self.task, self.index = votes["task"].factorize()
        self.turn = votes.groupby(self.task).cumcount().to_numpy()
        self.available = np.bincount(self.task)
        # An overlap is replayed if at least a quarter of the tasks have that many votes.
        self.overlap = int(min(MAX_OVERLAP, np.quantile(self.available, 0.75, method="lower")))
        self.random = np.random.default_rng(seed)

    def by_priority(self, options: dict[str, Any], report: Callable[[int], None]) -> list[tuple[int, float]]:
        full = int((self.turn < self.overlap).sum())
        bought = np.zeros_like(self.available)
        priority = np.zeros(len(bought))
        curve = []
        for batch, share in enumerate(_BATCHES):
            report(batch)
            ranked = np.lexsort((self.random.random(len(bought)), -priority))
            while left := max(round(full * share), 1) - bought.sum():
                bought[ranked[bought[ranked] < self.available[ranked]][:left]] += 1
            labels = aggregate(self.votes[self.turn < bought[self.task]], **options).labels
            priority = labels["priority"].reindex(self.index).fillna(np.inf).to_numpy(float)
            found = labels["label"].astype(object).reindex(self.truth.index)
            curve.append((int(bought.sum()), float((found == self.truth).mean())))
        return curve

    def by_overlap(self) -> list[tuple[int, float]]:
        return [self._majority(self.turn < overlap) for overlap in range(1, self.overlap + 1)]

    def until_two_agree(self) -> list[tuple[int, float]]:
        if self.overlap < 2:
            return []
        differ = self.votes["label"][self.turn < 2].groupby(self.task[self.turn < 2]).nunique().to_numpy() > 1
        return [self._majority(self.turn < 2 + differ[self.task])]

    def _majority(self, bought: np.ndarray) -> tuple[int, float]:
        """A tie that includes the right label earns its share of the credit."""
        counts = self.votes[bought].value_counts(["task", "label"]).reset_index()
        leaders = counts[counts["count"] == counts.groupby("task")["count"].transform("max")]
        right = leaders["label"].astype(object) == self.truth.reindex(leaders["task"]).to_numpy()
        return int(bought.sum()), float(right.groupby(leaders["task"]).mean().sum() / len(self.truth))


def _history(votes: pd.DataFrame) -> pd.DataFrame:
    """Each person's last vote on each task."""
    votes = votes if "annotator" in votes else votes.rename(columns={"worker": "annotator"})
    votes = votes.reindex(columns=["task", "annotator", "label", *(["shown"] if "shown" in votes else [])])
    return votes.dropna(subset="label").drop_duplicates(["task", "annotator"], keep="last", ignore_index=True)


def _reporter(progress: Callable[[str], None] | None, deal: int, deals: int) -> Callable[[int], None]:
    def report(batch: int) -> None:
        if progress:
            progress(f"Replaying batch {deal * len(_BATCHES) + batch + 1} of {deals * len(_BATCHES)}")

    return report


def _points(runs: tuple[list[tuple[int, float]], ...], scored: int) -> tuple[Point, ...]:
    points = {
        round(spent): Point(round(spent), right, *share_interval(right * scored, scored))
        for spent, right in np.mean(runs, axis=0).tolist()
    }
    return tuple(points.values())


def _reference_note(on_gold: bool, scored: int, gold: int) -> str:
    if on_gold:
        return f"Scored against the gold labels of {scored:,} tasks, which no method saw."
    return (
        f"{f'With gold on only {gold} tasks' if gold else 'Without gold'}, labels are scored against one vote held out "
        f"from each of {scored:,} tasks, which no method could buy. That vote is sometimes wrong too, so the figures "
        "are lower and closer together than accuracy would be, and the overlaps stop one short of the team's."
    )
