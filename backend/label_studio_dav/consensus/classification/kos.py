"""Karger, Oh and Shah (2011): tasks and annotators pass messages, each leaving out the vote between them.

The original is for two classes and equal workloads, where this is the same. With more classes, a differing vote
counts -1 / (classes - 1). An annotator's message is divided by their workload, or the busiest would decide all.

Example:
    >>> from label_studio_dav import aggregate
    >>> import pandas as pd
    >>> votes = pd.DataFrame({"task": [1, 1, 1, 2, 2, 2], "annotator": list("abcabc"), "label": list("xxxyyy")})
    >>> aggregate(votes, method="kos").labels.label.tolist()
    ['x', 'y']
"""

import numpy as np

from label_studio_dav.consensus.classification.method import MethodInput, MethodOutput
from label_studio_dav.consensus.classification.weighting import mean_by_annotator, signed_shares
from label_studio_dav.consensus.core.array_ops import row_sums
from label_studio_dav.consensus.core.votes import NONE


def kos(given: MethodInput, iterations: int = 100) -> MethodOutput:
    """Power iteration on the messages. A gold task sends its verdict in place of the other votes."""
    votes = given.votes
    cell = votes.task * votes.n_classes + votes.label
    gold = votes.gold[votes.task]
    against = 1 / (votes.n_classes - 1)
    on_gold = np.flatnonzero(gold != NONE)
    verdict = np.where(votes.label == gold, 1, -against)[on_gold]
    trust = np.ones(len(votes))
    workload = votes.per_annotator[votes.annotator] + 10
    for _ in range(iterations):
        counts = votes.counts(trust)
        support = ((1 + against) * counts - against * row_sums(counts)[:, None]).ravel()[cell] - trust
        support[on_gold] = verdict * votes.per_task[votes.task[on_gold]] * np.abs(trust).mean()
        passed = (np.bincount(votes.annotator, support)[votes.annotator] - support) / workload
        largest = np.abs(passed).max()
        if largest < 1e-9:  # too little overlap for the messages to go any further
            break
        # Messages grow without bound and have no sign of their own, so most of the trust is taken to be positive.
        previous = trust
        trust = passed / np.copysign(largest, passed.sum())
        if np.abs(trust - previous).max() < 1e-4:
            break
    return MethodOutput(signed_shares(votes, trust), {"reliability": mean_by_annotator(votes, trust)})
