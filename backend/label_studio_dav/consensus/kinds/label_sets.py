"""Sets of labels from a hierarchy: a yes or no for each label, then the likeliest set that the hierarchy allows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from label_studio_dav.consensus.core.calibration import calibrate
from label_studio_dav.consensus.kinds.panel import BLIND_SPOT, GOLD_WEIGHT, SHARED_MISTAKES, Panel, total

ROOT = -1
_ROUNDS = 10
_PRIOR_VOTES = 10


@dataclass(frozen=True)
class Tree:
    """Labels, each after its `parent`. A chosen label with no chosen child ends a path.

    Attributes:
        can_end: Whether a path may end at each label. The last entry says whether choosing nothing is allowed.
        most: How many paths an answer may have.
    """

    parent: np.ndarray
    can_end: np.ndarray
    most: int

    def ends(self, chosen: np.ndarray) -> np.ndarray:
        """Tasks by labels: where the chosen paths end."""
        ends = np.pad(chosen, ((0, 0), (0, 1)))
        task, label = np.nonzero(chosen)
        ends[task, self.parent[label]] = False
        return ends[:, :-1]

    def families(self) -> list[tuple[int, np.ndarray]]:
        """Each label that has children, and those; parents first."""
        return [(parent, np.flatnonzero(self.parent == parent)) for parent in np.unique(self.parent).tolist()]


@dataclass(frozen=True)
class Ticks:
    """The votes' `evidence` for each label and its `base` rate, as log-odds; and each annotator's rates."""

    evidence: np.ndarray
    base: np.ndarray
    recall: np.ndarray
    precision: np.ndarray


def weigh(panel: Panel, ticked: sparse.csr_array, trust: np.ndarray) -> Ticks:
    """Learn how often each annotator ticks each label when it applies and when it does not.

    `ticked` is votes by labels. Only votes with a `trust` of 1 teach anything.
    """
    n_labels, (vote, label) = ticked.shape[1], ticked.nonzero()
    teaches, shape = panel.shared & ~panel.gold & (trust == 1), (panel.n_tasks, panel.n_annotators)
    # Each tick's place in the flat matrices of tasks by labels, and of annotators by labels.
    spot, cell = panel.task[vote] * n_labels + label, panel.annotator[vote] * n_labels + label
    present = sparse.csr_array((trust, (panel.task, panel.annotator)), shape=shape)
    taught = sparse.csr_array((teaches * 1.0, (panel.annotator, panel.task)), shape=shape[::-1])
    voted, seen = (panel.size > 0) * 1.0, panel.by_annotator(teaches)[:, None]
    tick_teaches, tick_trust = teaches[vote] * 1.0, trust[vote]

    def by_cell(values: np.ndarray) -> np.ndarray:
        return total(cell, values, panel.n_annotators * n_labels).reshape(panel.n_annotators, n_labels)

    belief, ticks = shares(panel, ticked), by_cell(tick_teaches)
    for _ in range(_ROUNDS):
        base = (voted @ belief + 0.5) / (voted.sum() + 1)
        applies, hits = taught @ belief, by_cell(belief.take(spot) * tick_teaches)
        finds = _rates(hits, applies, 0.85)
        invents = np.minimum(_rates(ticks - hits, seen - applies, 0.1 * base / (1 - 0.9 * base)), 0.95 * finds)
        yes, no = np.log(finds / invents), np.log((1 - finds) / (1 - invents))
        yes[-1], no[-1] = GOLD_WEIGHT, -GOLD_WEIGHT
        evidence = present @ no + total(spot, (yes - no).take(cell) * tick_trust, belief.size).reshape(belief.shape)
        belief = expit(evidence + logit(base))
    crowd = (hits.sum() + 8.5) / (np.array([applies.sum(), ticks.sum()]) + 10)
    recall = (hits.sum(axis=1) + _PRIOR_VOTES * crowd[0]) / (applies.sum(axis=1) + _PRIOR_VOTES)
    precision = (hits.sum(axis=1) + _PRIOR_VOTES * crowd[1]) / (ticks.sum(axis=1) + _PRIOR_VOTES)
    return Ticks(evidence, logit(base), recall, precision)


def shares(panel: Panel, ticked: sparse.csr_array) -> np.ndarray:
    """Tasks by labels: the share of the votes that tick each, or the gold answer."""
    shape = panel.n_tasks, len(panel)
    weight = np.where((panel.by_task(panel.gold) > 0)[panel.task], panel.gold, 1 / panel.size[panel.task])
    by_task = sparse.csr_array((weight, np.arange(len(panel)), np.append(0, panel.size.cumsum())), shape)
    return (by_task @ ticked).toarray()


def prior_odds(ticks: Ticks, domain: np.ndarray | None, taught: np.ndarray) -> np.ndarray:
    """Tasks by labels: the domain vote, calibrated label by label against the votes; the base rate without one."""
    prior = np.broadcast_to(ticks.base, ticks.evidence.shape).copy()
    if domain is None:
        return prior
    for label, guess in enumerate(domain.T):
        known = ~np.isnan(guess)
        rows = np.flatnonzero(known & taught)[:20_000]
        belief = ticks.base[label]
        for _ in range(3):
            line = calibrate(guess[rows], expit(ticks.evidence[rows, label] + belief))
            belief = logit(line(guess[rows]))
        prior[known, label] = logit(line(guess[known])).clip(-9, 9)
    return prior


def choose(tree: Tree, odds: np.ndarray) -> np.ndarray:
    """Tasks by labels: those with positive `odds` under a chosen parent, as far as the tree allows."""
    chosen = np.zeros((len(odds), len(tree.parent) + 1), bool)
    chosen[:, ROOT] = True
    for parent, children in tree.families():
        rows = np.flatnonzero(chosen[:, parent])
        own = odds[np.ix_(rows, children)]
        best = own.argmax(axis=1)[:, None] == np.arange(len(children))
        wanted = (own > 0) & (best if tree.most == 1 else True)
        forced = ~wanted.any(axis=1, keepdims=True) & ~tree.can_end[parent]
        chosen[np.ix_(rows, children)] = wanted | (best & forced)
    chosen, ends = chosen[:, :-1], tree.ends(chosen[:, :-1])
    for task in np.flatnonzero(ends.sum(axis=1) > tree.most):
        labels = np.flatnonzero(ends[task])
        labels = labels[np.argsort(-odds[task, labels], kind="stable")[: tree.most]]
        chosen[task] = False
        while len(labels := labels[labels != ROOT]):
            chosen[task, labels] = True
            labels = tree.parent[labels]
    return chosen


def chance_of(tree: Tree, odds: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """For each task, the probability that exactly the chosen labels apply."""
    chance, odds = np.ones(len(odds)), odds.clip(-30, 30)
    for parent, children in tree.families():
        rows = np.arange(len(odds)) if parent == ROOT else np.flatnonzero(chosen[:, parent])
        own, picked = np.exp(odds[np.ix_(rows, children)]), chosen[np.ix_(rows, children)]
        # Each set of children is as likely as the product of their odds, among the sets that are allowed.
        others = own.sum(axis=1) if tree.most == 1 else np.expm1(np.log1p(own).sum(axis=1).clip(max=600))
        chance[rows] *= np.exp((np.log(own) * picked).sum(axis=1).clip(max=600)) / (others + tree.can_end[parent])
    return chance.clip(0, 1)


def tempered(panel: Panel, ticks: Ticks, prior: np.ndarray) -> tuple[np.ndarray, float]:
    """The log-odds of each label, allowing for shared mistakes; and the share of answers that escape a blind spot."""
    odds = prior + ticks.evidence * panel.size.clip(1)[:, None] ** -(SHARED_MISTAKES / 2)
    return odds, 1 - BLIND_SPOT / 2 * (1 - ticks.recall[-1] * ticks.precision[-1])


def _rates(hits: np.ndarray, tries: np.ndarray, usual: np.ndarray | float) -> np.ndarray:
    """Annotators by labels: each rate, shrunk toward the label's, shifted by how the annotator does overall."""
    label = (hits.sum(axis=0) + _PRIOR_VOTES * usual) / (tries.sum(axis=0) + _PRIOR_VOTES)
    expected, got, tried = tries @ label, hits.sum(axis=1), tries.sum(axis=1)
    shift = np.log((got + 2) / (expected + 2) * (tried - expected + 2) / (tried - got + 2))
    prior = expit(logit(label) + shift[:, None])
    return ((hits + 3 * _PRIOR_VOTES * prior) / (tries + 3 * _PRIOR_VOTES)).clip(1e-6, 1 - 1e-6)
