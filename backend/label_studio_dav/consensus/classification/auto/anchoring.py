"""What votes that began from a prefill say about the people who cast them.

The pull of a prefill is how much more often somebody gives its answer when it is shown than when it is not. Prefilled
tasks are the easy ones, and models err where people do, so it is measured on votes alone, between tasks that are alike.
"""

import numpy as np
from scipy.special import pdtr

from label_studio_dav.consensus.classification.auto.annotators import AnnotatorModel
from label_studio_dav.consensus.core.array_ops import group_sum, row_maxima, row_sums
from label_studio_dav.consensus.core.prefills import changes
from label_studio_dav.consensus.core.votes import NONE, Votes

_LEAST_PREFILLS = 20
_LEAST_COMPARED = 5
_OUR_PREFILLS = 0.8
"""The prefills are taken to be the domain vote's if it still gives this share of them."""
_STRATA = np.array([0.05, 0.25, 0.5, 0.75])
"""Quantiles of the domain vote's certainty on the prefilled tasks. Tasks below the first are left out."""


def anchoring_columns(
    votes: Votes, annotators: AnnotatorModel, independent: np.ndarray, domain: np.ndarray | None
) -> dict[str, np.ndarray]:
    """For each annotator: `prefilled`, `anchoring` within `anchoring_low` and `anchoring_high`, and `accepts_all`.

    `independent` is each task's posterior without any vote that began from a prefill.
    """
    prefilled = votes.prefilled
    count = prefilled.per_annotator
    agreeing = row_sums(independent[prefilled.task] * annotators.likelihood(prefilled.annotator, prefilled.shown))
    changed, expected = changes(prefilled, agreeing)
    is_prefilled = votes.shown != NONE
    agrees, weight = _on_blind_tasks(votes, domain) or _on_the_same_tasks(votes)
    shown, shown_size = _share(votes, agrees, weight * is_prefilled)
    blind, blind_size = _share(votes, agrees, weight * ~is_prefilled)
    known = np.where(np.minimum(shown_size, blind_size) >= _LEAST_COMPARED, 0, np.nan)

    # Agresti and Caffo's 95% interval for a difference: each side gets one more success and one more failure.
    sizes = np.array([shown_size, blind_size]) + 2
    shares = (np.array([shown, blind]) * (sizes - 2) + 1) / sizes
    margin = 1.96 * np.sqrt((shares * (1 - shares) / sizes).sum(axis=0))
    return {
        "prefilled": count,
        "anchoring": shown - blind + known,
        "anchoring_low": np.maximum(shares[0] - shares[1] - margin, -1) + known,
        "anchoring_high": np.minimum(shares[0] - shares[1] + margin, 1) + known,
        "accepts_all": (count >= _LEAST_PREFILLS) & (changed <= 0.1 * expected) & (pdtr(changed, expected) < 0.01),
    }


def _on_blind_tasks(votes: Votes, domain: np.ndarray | None) -> tuple[np.ndarray, np.ndarray] | None:
    """Whether each vote agrees with the domain vote, and a weight that makes blind tasks as easy as the prefilled.

    None if the prefills are some other model's, or if no task was kept blind.
    """
    if domain is None:
        return None
    is_prefilled = votes.shown != NONE
    answer = np.where(np.isnan(domain[:, 0]), NONE, domain.argmax(axis=1))[votes.task]
    ours = is_prefilled & (votes.shown == answer)
    if ours.sum() < _OUR_PREFILLS * is_prefilled.sum():
        return None
    certainty = np.nan_to_num(row_maxima(domain)).round(6)[votes.task]
    stratum = np.digitize(certainty, np.quantile(certainty[ours], _STRATA))
    least = np.full(votes.n_classes, np.inf)
    np.minimum.at(least, answer[ours], certainty[ours])
    alike = (stratum > 0) & (certainty >= least[answer])
    # A task counts once, since the doubtful ones get more votes.
    blind = (votes.prefilled.per_task[votes.task] == 0) / votes.per_task[votes.task] * alike
    if not blind.any():
        return None
    on_prefilled, on_blind = (group_sum(stratum, side, len(_STRATA) + 1) for side in (ours, blind))
    weight = ours * (on_blind > 0)[stratum] + blind * (on_prefilled / on_blind.clip(1e-9))[stratum]
    return votes.label == answer, weight


def _on_the_same_tasks(votes: Votes) -> tuple[np.ndarray, np.ndarray]:
    """Whether each vote agrees with its task's prefill, and whether that task has votes of both sorts."""
    prefill = np.full(votes.n_tasks, NONE)
    prefill[votes.prefilled.task] = votes.prefilled.shown
    has_both = (prefill != NONE) & (votes.blind.per_task > 0)
    return votes.accepted | (votes.shown == NONE) & (votes.label == prefill[votes.task]), has_both[votes.task] * 1.0


def _share(votes: Votes, agrees: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each annotator's weighted share of agreement, and the effective number of votes behind it."""
    total = votes.by_annotator(weight).clip(1e-12)
    return votes.by_annotator(weight * agrees) / total, total**2 / votes.by_annotator(weight**2).clip(1e-12)
