"""Merge word sequences slot by slot: plain ROVER, and a default that weighs the annotators."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from label_studio_dav.consensus.core.array_ops import group_argmax, group_sum
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.prefills import kept_weights
from label_studio_dav.consensus.core.votes import GOLD_WEIGHT, Votes
from label_studio_dav.consensus.text.alignment import GAP, Alignment

_GAP_WORTH = 0.65
"""People leave words out more readily than they invent them, so a gap is the weaker vote."""
_ROUNDS = 3
_PRIOR_SLIPS = 3
_PRIOR_WORDS = 10


@dataclass(frozen=True)
class Reading:
    """The `word` of each slot, or `GAP`, and the `weight` that each vote had."""

    word: np.ndarray
    weight: np.ndarray

    def slips(self, cells: Alignment) -> np.ndarray:
        """For each vote, the slots in which it differs."""
        return group_sum(cells.vote, cells.word != self.word[cells.slot], len(self.weight))


def rover(votes: Votes, cells: Alignment) -> Reading:
    """The commonest word of each slot. A tie goes to the highest word id."""
    weight = np.where(votes.by_expert, GOLD_WEIGHT, 1.0)
    slot, word, candidate = _candidates(cells)
    return Reading(word[group_argmax(slot, group_sum(candidate, weight[cells.vote], len(slot)))], weight)


def weighted_rover(votes: Votes, cells: Alignment, stray: np.ndarray, state: LearnedState) -> Reading:
    """Each annotator counts by how few slips they make, compared with the others on the same tasks.

    `stray` is each vote's distance from the others on its task, which breaks ties.
    """
    slot, word, candidate = _candidates(cells)
    worth = np.where(word == GAP, _GAP_WORTH, 1)
    discount = kept_weights(votes.accepted, votes.task, votes.per_task) * (1 - 0.01 * stray)

    def weigh(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each vote's weight, and each candidate's support."""
        weight = np.where(votes.by_expert, GOLD_WEIGHT, weights[votes.annotator] * discount)
        return weight, worth * group_sum(candidate, weight[cells.vote], len(slot))

    def reweigh(reading: Reading) -> np.ndarray:
        own = ~votes.by_expert & ~votes.accepted
        slips = reading.slips(cells) * own
        usual = (votes.by_task(slips) / votes.by_task(own).clip(1))[votes.task] * own
        return np.log1p((votes.by_annotator(usual) + _PRIOR_SLIPS) / (votes.by_annotator(slips) + _PRIOR_SLIPS))

    def learn() -> np.ndarray:
        weights = np.ones(votes.n_annotators)
        for _ in range(_ROUNDS):
            weight, support = weigh(weights)
            weights = reweigh(Reading(word[group_argmax(slot, support)], weight))
        return weights

    weight, support = weigh(state.per_annotator("weights", learn))
    return Reading(_best_path(votes, cells, candidate, support), weight)


def _best_path(votes: Votes, cells: Alignment, candidate: np.ndarray, support: np.ndarray) -> np.ndarray:
    """The word of each slot on the best-supported path through its task's answers, by Viterbi's algorithm.

    A path follows one answer, and may change to another only at a word that both have. So it never joins two words
    that nobody wrote side by side, as the slots' separate winners do where the answers barely line up.
    """
    column = cells.slot - np.searchsorted(cells.slot_task, np.arange(votes.n_tasks))[votes.task[cells.vote]]
    order = np.argsort(column * len(support) + candidate, kind="stable")
    columns = np.split(order, np.flatnonzero(np.diff(column[order])) + 1)
    score = np.zeros(len(votes))  # of the best path that now follows each vote
    came_from = cells.vote.copy()
    for here in columns:
        score[cells.vote[here]] += support[candidate[here]]
        said = here[cells.word[here] != GAP]
        vote = cells.vote[said]
        same_word = np.cumsum(np.diff(candidate[said], prepend=-1) != 0) - 1
        came_from[said] = vote[group_argmax(same_word, score[vote])][same_word]
        score[vote] = score[came_from[said]]

    last = group_argmax(votes.task, score)
    followed = np.zeros(votes.n_tasks, np.int64)
    followed[votes.task[last]] = last
    word = np.full(len(cells.slot_task), GAP)
    for here in reversed(columns):
        taken = here[cells.vote[here] == followed[cells.slot_task[cells.slot[here]]]]
        word[cells.slot[taken]] = cells.word[taken]
        followed[votes.task[cells.vote[taken]]] = came_from[taken]
    return word


def slot_chances(votes: Votes, cells: Alignment, reading: Reading, state: LearnedState) -> np.ndarray:
    """The probability that each slot's word is right, from its lead and from how hard its task proved."""
    n_slots = len(reading.word)
    agrees = cells.word == reading.word[cells.slot]
    words = group_sum(cells.slot_task, reading.word != GAP, votes.n_tasks).clip(1)
    # With few votes the consensus is made of their own words, which hides some of their slips.
    slips = reading.slips(cells) * (votes.per_task / (votes.per_task - 0.9).clip(1))[votes.task]
    due = words[votes.task]
    discount = kept_weights(votes.accepted, votes.task, votes.per_task)
    witnesses = votes.by_task(discount).round(9).clip(1)
    checked = (witnesses > 1)[votes.task] * discount
    rate = state.per_annotator("slip_rate", lambda: votes.rate(np.minimum(slips, due), due, 0.1, 50))[votes.annotator]
    read = votes.by_task(due * checked + _PRIOR_WORDS)
    rate = votes.by_task(slips * checked + _PRIOR_WORDS * rate) / read.clip(1)
    rate = rate.clip(1e-3, 0.45)[cells.slot_task]
    size = witnesses[cells.slot_task]
    weight = reading.weight / (votes.by_task(reading.weight) / witnesses)[votes.task]
    lead = group_sum(cells.slot, np.where(agrees, 1, -0.5) * weight[cells.vote], n_slots)
    # People mishear alike, so more votes add little; but a word that is wrong has many rivals to lose to.
    return expit(np.log((1 - rate) / rate) * lead / size**0.75 + 0.8 * (size > 1) + (reading.word == GAP))


def _candidates(cells: Alignment) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct words of each slot: their slot and word, and each cell's place among them."""
    span = cells.word.max(initial=0) + 1
    keys, candidate = np.unique(cells.slot * span + cells.word, return_inverse=True)
    return keys // span, keys % span, candidate
