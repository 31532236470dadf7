"""What votes that began from a prefill say about the people who cast them."""

import numpy as np
from scipy.special import pdtr

from label_studio_dav.consensus.classification.auto.annotators import AnnotatorModel
from label_studio_dav.consensus.core.array_ops import row_maxima, row_sums
from label_studio_dav.consensus.core.prefills import changes
from label_studio_dav.consensus.core.votes import NONE, Votes

_LEAST_PREFILLS = 20


def blind_agreement(prefilled: Votes, annotators: AnnotatorModel, independent: np.ndarray) -> np.ndarray:
    """For each vote, the chance that its annotator would have given the prefill's label without seeing it.

    `independent` is each task's posterior without any vote that began from a prefill.
    """
    return row_sums(independent[prefilled.task] * annotators.likelihood(prefilled.annotator, prefilled.shown))


def anchoring_columns(
    votes: Votes, annotators: AnnotatorModel, independent: np.ndarray, domain: np.ndarray | None
) -> dict[str, np.ndarray]:
    """The columns `prefilled`, `anchoring` and `accepts_all`, with a value for each annotator."""
    prefilled = votes.where(votes.shown != NONE)
    count = prefilled.per_annotator
    changed, expected = changes(prefilled, blind_agreement(prefilled, annotators, independent))
    shown = np.where(count > 0, count, np.nan)
    # Agreement when blind is counted on tasks as easy as the prefilled ones, and starts from what is expected.
    agreed = 10 * (1 - expected / shown)
    blind = np.full(votes.n_annotators, 10.0)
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
