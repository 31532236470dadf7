"""What the report says about each annotator, on one control."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.consensus.metrics.agreement import LEAST_FOR_FLAG
from label_studio_dav.consensus.metrics.intervals import share_interval
from label_studio_dav.reports.comparisons import Comparisons
from label_studio_dav.studio.votes import Ballots

PARTNERS = 12
"""The colleagues that are listed for each annotator, and the busiest annotators that are set against each other."""
CELLS = 100
"""The largest cells that are kept of each confusion matrix."""
_CONSTANT_SHARE = 0.95
_HASTY_SHARE = 0.2


def annotator_figures(
    compared: Comparisons, guesses: Mapping[int, Any], prefills: Mapping[str, Mapping[str, Any]]
) -> list[dict[str, Any]]:
    """A record for each annotator, busiest first. `prefills` has what the fit found about their use of prefills.

    `accuracy` and `agreement` are a value with its interval, or None. `cells` holds the reference, the vote and a
    count, by the codes of `compared.answers`. `partners` holds a colleague, their shared tasks, the share of those with
    the same answer, and the mean distance.
    """
    standing = compared.standing()
    skill = compared.skill(guesses)
    sample = compared.sample
    by_person = compared.table.groupby("annotator")
    timed = compared.table[compared.table["seconds"] > 0].groupby("annotator")["seconds"]
    people = pd.DataFrame(
        {
            "votes": by_person.size(),
            "first": by_person["day"].min(),
            "last": by_person["day"].max(),
            "seconds": timed.median(),
            "timed": timed.size(),
        }
    )
    constant = _constant(compared)
    hasty = _hasty(people)
    cells = {}
    partners = _partners(compared)
    if skill is not None:
        own = slice(sample.size)
        judged = pd.DataFrame({"who": sample.annotator[own], "truth": skill.reference, "vote": sample.answer[own]})
        cells = _largest(judged.value_counts().reset_index(), "count", CELLS)
    records = []
    for code, person in enumerate(people.itertuples()):
        name = compared.annotators[code]
        shown = prefills.get(name, {})
        flags = ["constant" if code in constant else standing.flag[code]]
        flags += ["accepts_all" * bool(shown.get("accepts_all")), "hasty" * (code in hasty)]
        records.append(
            {
                "id": name,
                "votes": person.votes,
                "first": person.first,
                "last": person.last,
                "seconds": None if math.isnan(person.seconds) else person.seconds,
                "scored": int(standing.votes[code]),
                "accuracy": skill and _interval(code, skill.accuracy, skill.low, skill.high),
                "agreement": _interval(code, standing.agreement, standing.low, standing.high),
                "prefilled": shown.get("prefilled", 0),
                "anchoring": shown.get("anchoring"),
                "anchoring_interval": [shown.get("anchoring_low"), shown.get("anchoring_high")],
                "flags": list(filter(None, flags)),
                "cells": cells.get(code, []),
                "partners": [[compared.annotators[other], *rest] for other, *rest in partners.get(code, [])],
            }
        )
    return sorted(records, key=lambda record: -record["votes"])


def audited_accuracy(ballots: Ballots, audited: Collection[Any], tolerance: float) -> dict[str, list[float]]:
    """By annotator: the share of their votes on `audited` tasks that match the gold, with its 95% interval.

    Unlike agreement, it sees the mistakes that a team shares.
    """
    distance = ballots.question.kind.distance
    matches = defaultdict(list)
    for vote in ballots.votes:
        if vote.task in audited and vote.task in ballots.gold:
            matches[vote.annotator].append(distance(vote.answer, ballots.gold[vote.task]) <= tolerance)
    return {who: [sum(own) / len(own), *share_interval(sum(own), len(own))] for who, own in matches.items()}


def _interval(code: int, *columns: np.ndarray) -> list[float] | None:
    return None if np.isnan(columns[0][code]) else [round(float(column[code]), 4) for column in columns]


def _constant(compared: Comparisons) -> set[int]:
    """Those who nearly always give one answer, where the others give it far less often.

    The others' votes on the same tasks count where there are enough, since people may be handed different tasks.
    """
    table = compared.table
    sample = compared.sample
    couples = compared.couples
    counts = table.value_counts(["annotator", "answer"]).reset_index().drop_duplicates("annotator")
    votes = np.bincount(table["annotator"])
    overall = np.bincount(table["answer"])
    total = votes[counts["annotator"]]
    found = set()
    for who, answer, count in counts[(total >= LEAST_FOR_FLAG) & (counts["count"] >= _CONSTANT_SHARE * total)].values:
        theirs = sample.answer[couples.second[sample.annotator[couples.first] == who]] == answer
        same = theirs.sum()
        others = len(theirs)
        if others < LEAST_FOR_FLAG:
            same = overall[answer] - count
            others = len(table) - votes[who]
        if others >= LEAST_FOR_FLAG and 1 - same / others > max(5 * (1 - count / votes[who]), 8 / min(count, others)):
            found.add(int(who))
    return found


def _hasty(people: pd.DataFrame) -> set[int]:
    seconds = people["seconds"][people["timed"] >= LEAST_FOR_FLAG]
    usual = seconds.quantile(0.5, interpolation="higher")
    return set(seconds.index[seconds < _HASTY_SHARE * usual].tolist())


def _partners(compared: Comparisons) -> dict[int, list[list[Any]]]:
    who = compared.sample.annotator
    couples = compared.couples
    frame = pd.DataFrame({"who": who[couples.first], "other": who[couples.second], "distance": compared.distance})
    pairs = frame.assign(same=compared.distance == 0).groupby(["who", "other"])
    table = pd.DataFrame({"tasks": pairs.size(), "same": pairs["same"].mean(), "distance": pairs["distance"].mean()})
    return _largest(table.round(4).reset_index(), "tasks", PARTNERS)


def _largest(table: pd.DataFrame, by: str, limit: int) -> dict[int, list[list[Any]]]:
    """For each value of the first column, the rest of its largest rows."""
    kept = table.sort_values(by, ascending=False, kind="stable").groupby("who").head(limit)
    found: dict[int, list[list[Any]]] = {}
    for who, *rest in kept.itertuples(index=False):
        found.setdefault(who, []).append(rest)
    return found
