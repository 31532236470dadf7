"""Majority vote: the probability of a class is its share of the task's votes.

Example:
    >>> from label_studio_dav import aggregate
    >>> import pandas as pd
    >>> votes = pd.DataFrame({"task": [1, 1, 1, 2, 2, 2], "annotator": list("abcabc"), "label": list("xxyyyy")})
    >>> aggregate(votes, method="majority").labels.label.tolist()
    ['x', 'y']
"""

from label_studio_dav.consensus.classification.method import MethodInput, MethodOutput
from label_studio_dav.consensus.core.array_ops import normalise


def majority(given: MethodInput) -> MethodOutput:
    """Each class's share of the votes."""
    return MethodOutput(normalise(given.votes.counts()))
