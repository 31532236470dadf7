"""What votes that began from a prefill say about the people who cast them."""

import numpy as np
from scipy.special import pdtr

from label_studio_dav.consensus.crowd import PRIOR_COPYING, Crowd
from label_studio_dav.consensus.rows import row_maxima, row_sums
from label_studio_dav.consensus.votes import NONE, Votes

_PRIOR_CHANGES = 1.0
_LEAST_PREFILLS = 20


def copying(prefilled: Votes, crowd: Crowd, independent: np.ndarray) -> np.ndarray:
    """How often each annotator keeps a prefill unexamined: the share of the expected changes that they did not make.

    `independent` is what is believed of each task without any vote that began from a prefill.
    """
    changed, expected = _changes(prefilled, crowd, independent)
    return np.clip(1 - (changed + _PRIOR_CHANGES * (1 - PRIOR_COPYING)) / (expected + _PRIOR_CHANGES), 0, 0.99)


def report(votes: Votes, crowd: Crowd, independent: np.ndarray, domain: np.ndarray | None) -> dict[str, np.ndarray]:
    """The columns `prefilled`, `anchoring` and `accepts_all`, with a value for each annotator."""
    prefilled = votes.where(votes.shown != NONE)
    count = prefilled.per_annotator
    changed, expected = _changes(prefilled, crowd, independent)
    shown = np.where(count > 0, count, np.nan)
    # Agreement when blind is counted on tasks as easy as the prefilled ones, and starts from what is expected.
    agreed, blind = 10 * (1 - expected / shown), np.full(votes.n_annotators, 10.0)
    if domain is not None and len(prefilled):
        certainty = np.nan_to_num(row_maxima(domain))
        least = max(np.quantile(certainty[prefilled.task], 0.05), 1e-9)
        alike = votes.where((votes.shown == NONE) & (certainty[votes.task] >= least))
        agreed += np.bincount(alike.annotator, alike.label == domain.argmax(axis=1)[alike.task], len(count))
        blind += alike.per_annotator
    return {
        "prefilled": count,
        "anchoring": 1 - changed / shown - agreed / blind,
        "accepts_all": (count >= _LEAST_PREFILLS) & (changed <= 0.1 * expected) & (pdtr(changed, expected) < 0.01),
    }


def _changes(prefilled: Votes, crowd: Crowd, independent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many prefills each annotator changed, and how many they would have had they answered blind."""
    agreeing = row_sums(independent[prefilled.task] * crowd.likelihood(prefilled.annotator, prefilled.shown))
    people = prefilled.n_annotators
    return np.bincount(prefilled.annotator, ~prefilled.accepted, people), np.bincount(
        prefilled.annotator, 1 - agreeing, people
    )
