"""The sets of labels that a hierarchy allows: the likeliest one, and its probability."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

ROOT = -1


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

    @cached_property
    def families(self) -> list[tuple[int, np.ndarray]]:
        """Each label that has children, and those; parents first."""
        return [(parent, np.flatnonzero(self.parent == parent)) for parent in np.unique(self.parent).tolist()]


def choose(tree: Tree, odds: np.ndarray) -> np.ndarray:
    """Tasks by labels: those with positive `odds` under a chosen parent, as far as the tree allows."""
    chosen = np.zeros((len(odds), len(tree.parent) + 1), bool)
    chosen[:, ROOT] = True
    for parent, children in tree.families:
        if not len(rows := np.flatnonzero(chosen[:, parent])):
            continue
        own = odds[np.ix_(rows, children)]
        best = own.argmax(axis=1)[:, None] == np.arange(len(children))
        wanted = (own > 0) & (best if tree.most == 1 else True)
        forced = ~wanted.any(axis=1, keepdims=True) & ~tree.can_end[parent]
        chosen[np.ix_(rows, children)] = wanted | (best & forced)
    ends = tree.ends(chosen[:, :-1])
    chosen = chosen[:, :-1]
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
    chance = np.ones(len(odds))
    for parent, children in tree.families:
        rows = np.arange(len(odds)) if parent == ROOT else np.flatnonzero(chosen[:, parent])
        if not len(rows):
            continue
        own = np.exp(odds[np.ix_(rows, children)].clip(-30, 30))
        picked = chosen[np.ix_(rows, children)]
        # Each set of children is as likely as the product of their odds, among the sets that are allowed.
        others = own.sum(axis=1) if tree.most == 1 else np.expm1(np.log1p(own).sum(axis=1).clip(max=600))
        chance[rows] *= np.exp((np.log(own) * picked).sum(axis=1).clip(max=600)) / (others + tree.can_end[parent])
    return chance.clip(0, 1)
