"""Worker agreement with aggregate, as Crowd-Kit has it (Ustalov, Pavlichenko and Tseitlin, 2024).

A vote weighs its annotator's share of agreement with majority vote, or with gold where there is some.

Example:
    >>> from label_studio_dav import aggregate
    >>> import pandas as pd
    >>> votes = pd.DataFrame({"task": [1, 1, 1, 2, 2, 2], "annotator": list("abcabc"), "label": list("xxyyyy")})
    >>> aggregate(votes, method="wawa").labels.label.tolist()
    ['x', 'y']
"""

from label_studio_dav.consensus.classification.method import MethodInput, MethodOutput
from label_studio_dav.consensus.classification.weighting import mean_by_annotator, signed_shares
from label_studio_dav.consensus.core.array_ops import normalise, row_maxima


def wawa(given: MethodInput) -> MethodOutput:
    """One round of reweighting."""
    votes = given.votes
    counts = votes.counts()
    leaders = normalise((counts == row_maxima(counts)[:, None]).astype(float))
    agreement = mean_by_annotator(votes, votes.with_gold(leaders)[votes.task, votes.label])
    return MethodOutput(signed_shares(votes, agreement[votes.annotator]), {"agreement": agreement})
