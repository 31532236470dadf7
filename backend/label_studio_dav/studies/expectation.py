"""Section 4.1 of the DAV paper: the accuracy to expect from an overlap, before any vote is paid for."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from label_studio_dav.errors import InputError

MAX_OVERLAP = 25


@dataclass(frozen=True)
class Expectation:
    """The expected accuracy of majority vote and of DAV, with ties settled by lot."""

    majority: float
    dav: float


def expected_accuracy(
    overlap: int, reliability: float, domain_accuracy: float, *, alpha0: float = 1, classes: int = 2
) -> Expectation:
    """Exact, for annotators and a domain voter who err independently, and evenly over the wrong classes.

    Args:
        overlap: Votes a task.
        reliability: How often an annotator is right.
        domain_accuracy: How often the domain voter is right. As in the paper, all its weight goes to one class.
        classes: The paper has two.
    """
    check_crowd(overlap, reliability)
    if not 0 <= domain_accuracy <= 1:
        raise InputError(f"The domain accuracy must be from 0 to 1, not {domain_accuracy}.")
    if not 0 <= alpha0 < math.inf:
        raise InputError(f"alpha0 must be a number from 0 up, not {alpha0}.")
    if classes < 2:
        raise InputError(f"There must be at least two classes, not {classes}.")

    majority = dav = 0.0
    for right in range(overlap + 1):
        for wrong in _splits(overlap - right, overlap, classes - 1):
            orders = math.factorial(overlap) / math.prod(map(math.factorial, (right, *wrong)))
            places = math.perm(classes - 1, len(wrong)) / math.prod(map(math.factorial, Counter(wrong).values()))
            chance = orders * places * reliability**right * ((1 - reliability) / (classes - 1)) ** (overlap - right)
            rivals = Counter(map(float, wrong)) + Counter({0.0: classes - 1 - len(wrong)})
            misled = sum(
                number * _credit(right, rivals - Counter([votes]) + Counter([votes + alpha0]))
                for votes, number in rivals.items()
            ) / (classes - 1)
            majority += chance * _credit(right, rivals)
            dav += chance * (domain_accuracy * _credit(right + alpha0, rivals) + (1 - domain_accuracy) * misled)
    return Expectation(majority, dav)


def check_crowd(overlap: int, reliability: float) -> None:
    """Raises `InputError` unless these describe a crowd."""
    if not 1 <= overlap <= MAX_OVERLAP:
        raise InputError(f"The overlap must be from 1 to {MAX_OVERLAP}, not {overlap}.")
    if not 0 <= reliability <= 1:
        raise InputError(f"The reliability must be from 0 to 1, not {reliability}.")


def _splits(votes: int, most: int, parts: int) -> Iterator[tuple[int, ...]]:
    """Each way to share the votes among at most `parts` classes, largest share first."""
    if not votes:
        yield ()
    elif parts:
        for first in range(1, min(votes, most) + 1):
            yield from ((first, *rest) for rest in _splits(votes - first, first, parts - 1))


def _credit(weight: float, rivals: Counter[float]) -> float:
    """The chance that the right class wins, given how many wrong classes have each weight."""
    return 0 if weight < max(rivals) else 1 / (1 + rivals[weight])
