"""How each annotator's work has gone over time, and the tasks to coach them from."""

from collections import defaultdict
from typing import Any, NamedTuple

from label_studio_dav.answers.kind import Answer
from label_studio_dav.consensus.metrics.intervals import share_interval
from label_studio_dav.studio.votes import Ballots, Vote

PERIODS = 8
LEAST_A_PERIOD = 15
MISTAKES = 20
_JUDGED = 2000
"""How many of each person's latest votes are looked at."""


class Judged(NamedTuple):
    """A vote beside the expert's answer or, without one, beside that of most of the colleagues."""

    vote: Vote
    reference: Answer
    is_gold: bool
    matches: bool
    colleagues: int


def judged_votes(ballots: Ballots, tolerance: float) -> dict[str, list[Judged]]:
    """By annotator, oldest first. A person's own vote never counts toward what it is judged by."""
    by_task: dict[Any, list[Vote]] = defaultdict(list)
    for vote in ballots.votes:
        by_task[vote.task].append(vote)
    found: dict[str, list[Judged]] = defaultdict(list)
    for vote in sorted(ballots.votes, key=lambda vote: vote.at, reverse=True):
        if len(found[vote.annotator]) >= _JUDGED:
            continue
        is_gold = vote.task in ballots.gold
        others = [other.answer for other in by_task[vote.task] if other is not vote]
        reference = ballots.gold[vote.task] if is_gold else _majority(others)
        if reference is not None:
            matches = vote.answer == reference or ballots.question.kind.distance(vote.answer, reference) <= tolerance
            found[vote.annotator].append(Judged(vote, reference, is_gold, matches, len(others)))
    return {annotator: judged[::-1] for annotator, judged in found.items()}


def trend(judged: list[Judged]) -> list[dict[str, Any]]:
    """Periods of equally many votes, each with its days and the share that matched, with an interval."""
    count = min(max(len(judged) // LEAST_A_PERIOD, 1), PERIODS) if judged else 0
    periods = []
    for number in range(count):
        part = judged[number * len(judged) // count : (number + 1) * len(judged) // count]
        matched = sum(each.matches for each in part)
        share = [matched / len(part), *share_interval(matched, len(part))]
        periods.append(
            {"first": part[0].vote.at[:10], "last": part[-1].vote.at[:10], "votes": len(part), "share": share}
        )
    return periods


def mistakes(judged: list[Judged]) -> list[Judged]:
    """The latest votes that an expert contradicts, and then those that several colleagues do."""
    wrong = [each for each in reversed(judged) if not each.matches and (each.is_gold or each.colleagues > 1)]
    return sorted(wrong, key=lambda each: not each.is_gold)[:MISTAKES]


def _majority(answers: list[Answer]) -> Answer | None:
    return next((answer for answer in answers if 2 * answers.count(answer) > len(answers)), None)
