"""The fit for comparisons: a pair's winner comes from its own votes, with the items' other comparisons as a prior."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit, log_ndtr, logit

from label_studio_dav.consensus.core.array_ops import group_sum, look_up
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.status import TaskEstimates
from label_studio_dav.consensus.core.votes import GOLD_WEIGHT, NONE
from label_studio_dav.consensus.core.whole_answers import SHARED_MISTAKES, SLACK, close_enough, estimate_tasks
from label_studio_dav.consensus.pairwise.bradley_terry import bradley_terry
from label_studio_dav.consensus.pairwise.comparisons import ItemScores, PairedItems
from label_studio_dav.consensus.pairwise.noisy_bradley_terry import SCORE_SPREAD, noisy_bradley_terry

METHODS: dict[str, Callable[[PairedItems], ItemScores]] = {
    "auto": noisy_bradley_terry,
    "bradley_terry": bradley_terry,
    "noisy_bradley_terry": partial(noisy_bradley_terry, shrink=0.05),
}
_TRANSITIVE = 0.5
"""The share of the other comparisons' log-odds that holds up, as tastes are not quite one scale."""
_SHARED_TASTE = 0.5
"""The share of a crowd's wrong preferences that no number of votes would put right."""
_USUAL_ACCURACY = 0.8
_ROUNDS = 15


@dataclass(frozen=True)
class TaskPairs:
    """The pairs of items that each task's votes compare.

    Attributes:
        of_comparison: The pair of each comparison; `first` is one comparison of each pair.
        task: For each pair, as are its items `one` and `other`, and whether it is `ranked` among more.
    """

    of_comparison: np.ndarray
    first: np.ndarray
    task: np.ndarray
    one: np.ndarray
    other: np.ndarray
    ranked: np.ndarray

    @classmethod
    def of(cls, data: PairedItems, is_ranking: np.ndarray) -> TaskPairs:
        """`is_ranking` has a value for each task."""
        low = np.minimum(data.left, data.right)
        high = np.maximum(data.left, data.right)
        task = data.votes.task[data.vote]
        distinct, items = np.unique(low * data.n_items + high, return_inverse=True)
        _, first, pair = np.unique(task * len(distinct) + items, return_index=True, return_inverse=True)
        return cls(pair, first, task[first], low[first], high[first], is_ranking[task[first]])

    def sum(self, values: np.ndarray) -> np.ndarray:
        """The sum of one value a comparison, for each pair."""
        return group_sum(self.of_comparison, values, len(self.task))


@dataclass(frozen=True)
class Preferences:
    """The consensus. `lead` is that of each pair's `one` over its `other`: from 1 to 2 if it wins, or the negative."""

    lead: np.ndarray
    tied: np.ndarray
    score: np.ndarray
    estimates: TaskEstimates
    annotators: dict[str, np.ndarray]


def merge_comparisons(
    data: PairedItems, pairs: TaskPairs, task_keys: np.ndarray, item_keys: np.ndarray, method: str, state: LearnedState
) -> Preferences:
    """Merge by one of the `METHODS`. Under the named ones the higher score wins, which takes a fit of all the votes.

    The keys are hashes of names, by which a later call knows the tasks and items again.
    """
    votes = data.votes
    pair = pairs.of_comparison
    sign = data.sign * np.where(data.left == pairs.one[pair], 1, -1)
    # JSON keeps whole numbers of 53 bits.
    pair_keys = ((task_keys[pairs.task] + 3 * item_keys[pairs.one] + 5 * item_keys[pairs.other]) >> 11).astype(np.int64)
    item_keys = (item_keys >> 11).astype(np.int64)
    columns: dict[str, np.ndarray] = {}
    if state.fitted:
        score, prior = _earlier_prior(pairs, pair_keys, item_keys, state)
    else:
        scores = METHODS[method](data) if len(data.vote) else ItemScores(np.zeros(data.n_items), np.zeros(0), {})
        score = scores.score
        columns = scores.annotators
        prior = _fresh_prior(data, scores, pairs, pair_keys, item_keys, state)

    odds, accuracy = _pair_odds(data, pairs, sign, prior, state)
    by_score = ((method != "auto") & ~votes.is_gold[pairs.task]) | (np.abs(odds) < 1e-9)
    wins = np.where(by_score, score[pairs.one] >= score[pairs.other], odds > 0)
    right = expit(np.where(wins, odds, -odds)) * (1 - _SHARED_TASTE * (1 - accuracy[-1]))
    tied, right = _with_ties(data, pairs, right)
    against = group_sum(data.vote, sign != (np.where(wins, 1, -1) * ~tied)[pair], len(votes))
    estimates = estimate_tasks(
        votes,
        state,
        answered=votes.per_task > 0,
        confidence=close_enough(pairs.task, right, np.bincount(pairs.task, minlength=votes.n_tasks)),
        agrees=against <= SLACK * np.bincount(data.vote, minlength=len(votes)),
        conflict=votes.by_task(against) > 0,
        kept=votes.accepted,
    )
    return Preferences(np.where(wins, 1, -1) * (1 + right), tied, score, estimates, {"accuracy": accuracy, **columns})


def _with_ties(data: PairedItems, pairs: TaskPairs, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which pairs the gold or most votes call a tie, and the chance that each pair's label is `right`."""
    votes = data.votes
    counts = votes.by_expert[data.vote] | ~votes.is_gold[votes.task[data.vote]]
    ties = pairs.sum(counts & (data.sign == 0))
    size = pairs.sum(counts)
    tied = 2 * ties > size
    chance = (ties + 1) / (size + 2) * (ties > 0)  # the rule of succession
    return tied, np.where(tied, chance, right * (1 - chance))


def rank_items(pairs: TaskPairs, lead: np.ndarray, n_items: int) -> tuple[np.ndarray, np.ndarray]:
    """Each task's items by how they fare against the rest, task after task: the task, and the item."""
    entries = np.tile(pairs.task, 2) * n_items + np.append(pairs.one, pairs.other)
    keys, entry = np.unique(entries, return_inverse=True)
    task, item = np.divmod(keys, max(n_items, 1))
    return task, item[np.lexsort((-group_sum(entry, np.append(lead, -lead), len(keys)).round(9), task))]


def _fresh_prior(
    data: PairedItems,
    scores: ItemScores,
    pairs: TaskPairs,
    pair_keys: np.ndarray,
    item_keys: np.ndarray,
    state: LearnedState,
) -> np.ndarray:
    gap = scores.score[data.left] - scores.score[data.right]
    information = expit(gap) * expit(-gap) / 2 + 0.01
    by_item = data.by_item(information, 1)
    pull = pairs.sum(scores.pull * np.where(data.left == pairs.one[pairs.of_comparison], 1, -1))
    prior = _outside_odds(pairs, scores.score, by_item, pairs.sum(information), pull)

    # Only the items that are on several tasks can tell a later call anything.
    told = prior != 0
    kept = np.bincount(np.append(pairs.one[told], pairs.other[told]), minlength=data.n_items) > 0
    state.shared("pairs", lambda: [pair_keys[told].tolist(), prior[told].round(6).tolist()])
    state.shared(
        "items", lambda: [item_keys[kept].tolist(), *np.round([scores.score[kept], by_item[kept]], 6).tolist()]
    )
    return prior


def _earlier_prior(
    pairs: TaskPairs, pair_keys: np.ndarray, item_keys: np.ndarray, state: LearnedState
) -> tuple[np.ndarray, np.ndarray]:
    """The items' scores, and each pair's prior. A pair that the fit did not have took no part in the scores."""
    known, *columns = state["items"]
    score, information = (look_up(np.array(known, np.int64), np.array(column), item_keys) for column in columns)
    known, priors = state["pairs"]
    of_new = _outside_odds(pairs, score, information, 0, 0)
    return score, look_up(np.array(known, np.int64), np.array(priors), pair_keys, of_new)


def _outside_odds(
    pairs: TaskPairs, score: np.ndarray, information: np.ndarray, own: np.ndarray | float, pull: np.ndarray | float
) -> np.ndarray:
    """For each pair, the log-odds that `one` beats `other`, going by their other comparisons alone.

    `information` is on each item's score. Of that, `own` came from the pair's votes, which had this `pull` on the gap.
    """
    on_one = information[pairs.one] - own
    on_other = information[pairs.other] - own
    variance = 1 / (on_one + SCORE_SPREAD**-2) + 1 / (on_other + SCORE_SPREAD**-2)
    lead = (score[pairs.one] - score[pairs.other] - variance * pull) / np.sqrt(variance + 1)
    met_others = np.maximum(on_one, on_other) > 1e-9
    return (met_others & ~pairs.ranked) * (log_ndtr(lead) - log_ndtr(-lead)).clip(-4, 4)


def _pair_odds(
    data: PairedItems, pairs: TaskPairs, sign: np.ndarray, prior: np.ndarray, state: LearnedState
) -> tuple[np.ndarray, np.ndarray]:
    """The log-odds of each pair's `one`, from the `prior` and the votes' signs; and each annotator's accuracy."""
    votes = data.votes
    pair = pairs.of_comparison
    who = votes.annotator[data.vote]
    size = pairs.sum(data.discount).round(9)
    checked = ((size > 1) | (prior != 0))[pair] * np.abs(sign) / np.bincount(data.vote)[data.vote]
    trials = group_sum(data.vote, checked, len(votes))
    # Comparisons on other tasks check a vote as well as a second vote does.
    company = replace(votes, task=np.zeros(len(votes), np.int64), gold=np.full(1, NONE))

    def evidence(accuracy: np.ndarray) -> np.ndarray:
        worth = logit(accuracy).clip(0.05)
        worth[-1] = GOLD_WEIGHT
        return pairs.sum(sign * worth[who] * data.discount)

    accuracy = state.by_em(
        "accuracy",
        e_step=lambda accuracy: expit(sign * (prior + evidence(accuracy))[pair]),
        m_step=lambda right: company.rate(
            group_sum(data.vote, right * checked, len(votes)), trials, _USUAL_ACCURACY, 6
        ),
        start=lambda: np.full(votes.n_annotators, _USUAL_ACCURACY),
        steps=_ROUNDS,
    )
    return _TRANSITIVE * prior + evidence(accuracy) * size.clip(1) ** -SHARED_MISTAKES, accuracy
