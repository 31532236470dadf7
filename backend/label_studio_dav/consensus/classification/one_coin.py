"""The one-coin form of Dawid and Skene (1979): one accuracy for each annotator.

    P(vote | c, annotator) = accuracy if the vote is c, and otherwise (1 - accuracy) / (classes - 1)

Example:
    >>> from label_studio_dav import aggregate
    >>> import pandas as pd
    >>> votes = pd.DataFrame({"task": [1, 1, 1, 2, 2, 2], "annotator": list("abcabc"), "label": list("xxyyyy")})
    >>> aggregate(votes, method="one_coin").labels.label.tolist()
    ['x', 'y']
"""

import numpy as np

from label_studio_dav.consensus.classification.dawid_skene import fit_confusions
from label_studio_dav.consensus.classification.method import MethodInput, MethodOutput
from label_studio_dav.consensus.core.array_ops import row_sums
from label_studio_dav.consensus.core.votes import Votes


def one_coin(given: MethodInput) -> MethodOutput:
    """EM from majority vote."""
    return fit_confusions(given.votes, _even_mistakes)


def _even_mistakes(votes: Votes, counts: np.ndarray) -> np.ndarray:
    pairs = votes.pairs
    right = np.bincount(pairs.annotator, counts[np.arange(len(counts)), pairs.label], votes.n_annotators)
    seen = np.bincount(pairs.annotator, row_sums(counts), votes.n_annotators)
    accuracy = (right / np.maximum(seen, 1))[pairs.annotator, None]
    is_label = pairs.label[:, None] == np.arange(votes.n_classes)
    return np.where(is_label, accuracy, (1 - accuracy) / max(votes.n_classes - 1, 1))
