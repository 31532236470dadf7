"""The distinct regions among a task's answers, so that each can be kept or dropped alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from label_studio_dav.answers.kind import Answer, Kind
from label_studio_dav.answers.regions import Region, Regions

MAX_POOLED = 500
"""With more distinct regions than this, a reviewer chooses among whole answers."""


class Pooled(NamedTuple):
    """A region as the first answer that has it drew it, and the places of all the answers that have it."""

    region: Region
    holders: set[int]


def pool_regions(kind: Kind, answers: Sequence[Answer | None]) -> list[Pooled] | None:
    """Regions that the kind counts as the same are one. None where it cannot compare them, or they are too many."""
    if not isinstance(kind, Regions):
        return None
    pool: list[Pooled] = []
    for holder, answer in enumerate(answers):
        if not answer:
            continue
        near = kind.alike(answer, [each.region for each in pool]) if pool else np.zeros((len(answer), 0))
        for region, row in zip(answer, near, strict=True):
            free = [pool[place] for place in np.flatnonzero(row) if holder not in pool[place].holders]
            free.sort(key=lambda each: each.region != region)
            if same := next((each for each in free if not kind.distance([region], [each.region])), None):
                same.holders.add(holder)
            elif len(pool) == MAX_POOLED:
                return None
            else:
                pool.append(Pooled(region, {holder}))
    return pool
