"""Merge word sequences slot by slot: plain ROVER, and a default that weighs the annotators."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from label_studio_dav.consensus.kinds.alignment import GAP, Alignment
from label_studio_dav.consensus.kinds.panel import GOLD_WEIGHT, Panel, best_in, total

_GAP_WORTH = 0.65
"""People leave words out more readily than they invent them, so a gap is the weaker vote."""
_PRIOR_SLIPS = 3
_PRIOR_WORDS = 10


@dataclass(frozen=True)
class Reading:
    """The `word` of each slot, or `GAP`, and the `weight` that each vote had."""

    word: np.ndarray
    weight: np.ndarray


def rover(panel: Panel, cells: Alignment) -> Reading:
    """The commonest word of each slot. A tie goes to the highest word id."""
    weight = np.where(panel.gold, GOLD_WEIGHT, 1.0)
    slot, word, candidate = _candidates(cells)
    return Reading(word[best_in(slot, total(candidate, weight[cells.vote], len(slot)))], weight)


def weighted_rover(panel: Panel, cells: Alignment, stray: np.ndarray) -> Reading:
    """Each annotator counts by how few slips they make, compared with the others on the same tasks.

    `stray` is each vote's distance from the others on its task, which breaks ties.
    """
    slot, word, candidate = _candidates(cells)
    worth, weight = np.where(word == GAP, _GAP_WORTH, 1), np.ones(len(panel))
    for _ in range(4):
        used = np.where(panel.gold, GOLD_WEIGHT, weight * (1 - 0.01 * stray))
        winner = word[best_in(slot, worth * total(candidate, used[cells.vote], len(slot)))]
        slips = total(cells.vote, cells.word != winner[cells.slot], len(panel))
        usual = (panel.by_task(slips) / panel.by_task(~panel.gold).clip(1))[panel.task]
        skill = (panel.by_annotator(usual) + _PRIOR_SLIPS) / (panel.by_annotator(slips) + _PRIOR_SLIPS)
        weight = np.log1p(skill)[panel.annotator]
    return Reading(winner, used)


def slot_chances(panel: Panel, cells: Alignment, reading: Reading) -> np.ndarray:
    """The probability that each slot's word is right, from its lead and from how hard its task proved."""
    n_slots, agrees = len(reading.word), cells.word == reading.word[cells.slot]
    words = total(cells.slot_task, reading.word != GAP, panel.n_tasks).clip(1)
    # With few votes the consensus is made of their own words, which hides some of their slips.
    slips = total(cells.vote, ~agrees, len(panel)) * (panel.size / (panel.size - 0.9).clip(1))[panel.task]
    rate = panel.rate(np.minimum(slips, words[panel.task]), words[panel.task], 0.1, 50)[panel.annotator]
    read = panel.by_task(words[panel.task] * panel.shared + _PRIOR_WORDS)
    rate = panel.by_task(slips * panel.shared + _PRIOR_WORDS * rate) / read.clip(1)
    rate, size = rate.clip(1e-3, 0.45)[cells.slot_task], panel.size[cells.slot_task]
    weight = reading.weight / (panel.by_task(reading.weight) / panel.size.clip(1))[panel.task]
    lead = total(cells.slot, np.where(agrees, 1, -0.5) * weight[cells.vote], n_slots)
    # People mishear alike, so more votes add little; but a word that is wrong has many rivals to lose to.
    return expit(np.log((1 - rate) / rate) * lead / size**0.75 + 0.8 * (size > 1) + (reading.word == GAP))


def _candidates(cells: Alignment) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct words of each slot: their slot and word, and each cell's place among them."""
    span = cells.word.max(initial=0) + 1
    keys, candidate = np.unique(cells.slot * span + cells.word, return_inverse=True)
    return keys // span, keys % span, candidate
