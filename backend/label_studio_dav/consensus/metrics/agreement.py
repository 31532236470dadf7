"""How far annotators agree, for answers of any kind: all that is needed is the distance between two votes.

Votes are positions in arrays that are sorted by task. Krippendorff's alpha is 1 − observed / expected disagreement,
where each vote that shares its task counts once, however many others the task has.
"""

from dataclasses import dataclass

import numpy as np

MAX_VOTE_PAIRS = 4_000_000
LEAST_FOR_FLAG = 20
"""Votes, before anybody is flagged."""


@dataclass(frozen=True)
class VotePairs:
    """Ordered pairs of votes on one task. The `weight`s of the pairs in which a vote is `first` add up to 1."""

    first: np.ndarray
    second: np.ndarray
    weight: np.ndarray


def vote_pairs(task: np.ndarray) -> VotePairs:
    """Every vote with every other on its task; or, where those are too many, with the next few in turn."""
    size = np.bincount(task)
    own = size[task]
    start = (np.cumsum(size) - size)[task]
    partners = own - 1
    if partners.sum() > MAX_VOTE_PAIRS:
        partners = np.minimum(partners, max(MAX_VOTE_PAIRS // len(task), 2))
    first = np.repeat(np.arange(len(task)), partners)
    step = 1 + np.arange(len(first)) - np.repeat(np.cumsum(partners) - partners, partners)
    return VotePairs(first, start[first] + (first - start[first] + step) % own[first], 1 / partners[first])


def expected_disagreement(counts: np.ndarray, distances: np.ndarray) -> float:
    """The mean distance between two different votes, given the votes for each answer and answers by answers."""
    total = counts.sum()
    return float(counts @ distances @ counts / (total * (total - 1))) if total > 1 else 0.0


def alpha(pairs: VotePairs, distance: np.ndarray, expected: float) -> float | None:
    """Krippendorff's alpha from each pair's distance; None if no task has two votes, or all votes are the same."""
    return float(1 - np.average(distance, weights=pairs.weight) / expected) if len(distance) and expected else None


@dataclass(frozen=True)
class AnnotatorAgreement:
    """For each annotator, how much closer their answers are to others' on the same task than on other tasks.

    Attributes:
        votes: How many of their votes could be compared.
        agreement: 1 if always the same, 0 if no closer than chance, NaN if unknown; within `low` and `high`, at 95%.
        flag: `random`, `contrary` or an empty text.
    """

    votes: np.ndarray
    agreement: np.ndarray
    low: np.ndarray
    high: np.ndarray
    flag: np.ndarray


def annotator_agreement(
    annotator: np.ndarray, count: int, first: np.ndarray, partner: np.ndarray, distance: np.ndarray, chance: np.ndarray
) -> AnnotatorAgreement:
    """Compare each annotator with the others, never with themselves.

    The worst are flagged first and then dropped as partners, so that one contrary person does not make the rest look
    random. Nobody is flagged unless the rest agree among themselves.

    Args:
        annotator: Of each vote, as a code below `count`.
        first: The vote of each comparison, which is with a vote by `partner`, or with gold if that is `count`.
        distance: Between the two; `chance` is what it is when the partner's answer is taken from another task.
    """
    flag = np.full(count + 1, "", object)
    who = annotator[first]
    while True:
        sound = flag == ""
        used = sound[partner]
        votes, value, error = _agreement(annotator, count, first[used], distance[used], chance[used])
        doubted = np.flatnonzero(sound[:-1] & (votes >= LEAST_FOR_FLAG) & (value - 2.6 * error < 0.1))
        doubted = doubted[np.argsort((value + 2.6 * error)[doubted], kind="stable")][: 1 + len(doubted) // 4]
        sound[doubted] = False
        among = sound[who] & sound[partner]
        rest = 1 - distance[among].sum() / chance[among].sum() if chance[among].sum() else 0
        if among.sum() < LEAST_FOR_FLAG or rest < 0.2:  # then only gold can tell who is right
            rest = 1.0 * (len(doubted) > 0 and (partner[np.isin(who, doubted) & used] == count).mean() > 0.9)
        ceiling = (value + 2.6 * error)[doubted]
        if not rest or not (ceiling < 0.6 * rest).any():
            return AnnotatorAgreement(
                votes, value, value - 1.96 * error, np.minimum(value + 1.96 * error, 1), flag[:-1]
            )
        flag[doubted] = np.select([ceiling < 0, ceiling < 0.6 * rest], ["contrary", "random"], "")


def _agreement(
    annotator: np.ndarray, count: int, first: np.ndarray, distance: np.ndarray, chance: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each annotator the votes compared, their agreement, and its standard error as a ratio of two means."""
    partners = np.bincount(first, minlength=len(annotator))
    compared = np.flatnonzero(partners)
    seen, expected = (np.bincount(first, x, len(annotator))[compared] / partners[compared] for x in (distance, chance))
    who = annotator[compared]
    votes = np.bincount(who, minlength=count)
    total = np.bincount(who, expected, count)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where(total > 0, np.bincount(who, seen, count) / total, np.nan)
        # Two made-up votes that are off by the chance distance keep a short, flawless record from looking certain.
        spread = np.bincount(who, (seen - ratio[who] * expected) ** 2, count) + 2 * (total / votes) ** 2
        return votes, 1 - ratio, np.sqrt(spread) / total
