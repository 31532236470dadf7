"""How each annotator answers, given a task's true class.

    P(vote v | class c, annotator a)  ∝  exp(pattern[c, v] + bias[a, v] + skill[a] · [v = c])

The pattern of mistakes is shared, so a newcomer has sensible confusions from the first vote. Someone with many
votes departs from this form as far as their own counts demand.

That holds on a clear task. A share of the tasks is hard for everyone, and there most votes are guesses that follow
the annotator's habits. Without that, split votes would be put down to some rarely chosen class.

A vote that began from a prefill is, with probability `copying[a]`, a copy of it, and otherwise the annotator's own.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from label_studio_dav.consensus.classification.auto.hyperparameters import HYPER
from label_studio_dav.consensus.core.array_ops import group_sum, log, log_sum_of_halves, normalise, row_sums
from label_studio_dav.consensus.core.prefills import PRIOR_COPYING, own_share
from label_studio_dav.consensus.core.votes import NONE, Votes

_MOST_COUNTS = 500_000  # of annotators times classes²; beyond it the counts are too thin to matter
_PRIOR_PREFILLS = 2
_COPYING_STEPS = 10
_PRIOR_HABIT = 10  # votes in the crowd's shares


class ExpectedCounts(NamedTuple):
    """For each (annotator, label) pair, how often it was that person's own answer to a clear task of each class."""

    annotator: np.ndarray
    label: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True)
class AnnotatorModel:
    """The annotators' parameters.

    Attributes:
        base: Classes by labels: the log-probabilities expected of anyone before any evidence.
        pattern: Classes by labels: how this crowd departs from `base`.
        level: The skill of a typical annotator.
        skill: A value for each annotator, as is `copying`.
        bias: Annotators by labels.
        counts: Annotators by labels by classes: the expected counts of their own answers. May have no labels.
        habits: Annotators by labels: how often each person gives each label.
        hard: The share of the tasks that are hard.
    """

    base: np.ndarray
    pattern: np.ndarray
    level: float
    skill: np.ndarray
    bias: np.ndarray
    copying: np.ndarray
    counts: np.ndarray
    habits: np.ndarray
    hard: float

    @classmethod
    def unknown(cls, votes: Votes, shares: np.ndarray) -> AnnotatorModel:
        """People who mostly know the class, and otherwise guess labels as often as they occur.

        Guesses in these `shares` keep a rare class from being explained away as slips.
        """
        size = len(shares)
        n_annotators = votes.n_annotators
        said = np.bincount(votes.annotator * size + votes.label, minlength=n_annotators * size)
        guessing = (1 - HYPER.prior_accuracy) / (1 - 1 / size)
        return cls(
            base=np.log((1 - guessing) * np.eye(size) + guessing * shares),
            pattern=np.zeros((size, size)),
            level=0.0,
            skill=np.zeros(n_annotators),
            bias=np.zeros((n_annotators, size)),
            copying=np.full(n_annotators, PRIOR_COPYING),
            counts=np.zeros((n_annotators, size if n_annotators * size**2 <= _MOST_COUNTS else 0, size)),
            habits=normalise(said.reshape(-1, size) + _PRIOR_HABIT * shares),
            hard=HYPER.hard_share,
        )

    @classmethod
    def from_json(cls, saved: dict[str, Any], known: np.ndarray, shares: np.ndarray) -> AnnotatorModel:
        """The annotators at the `known` places of an earlier crowd; a typical newcomer for `NONE`."""
        size = len(saved["base"])
        counted = len(saved["counts"][0]) if saved["counts"] else 0
        return cls(
            base=np.array(saved["base"]),
            pattern=np.array(saved["pattern"]),
            level=saved["level"],
            skill=saved_rows(saved["skill"], known, np.array(saved["level"])),
            bias=saved_rows(saved["bias"], known, np.zeros(size)),
            copying=saved_rows(saved["copying"], known, np.array(PRIOR_COPYING)),
            counts=saved_rows(saved["counts"], known, np.zeros((counted, size))),
            habits=saved_rows(saved["habits"], known, shares),
            hard=saved["hard"],
        )

    def to_json(self) -> dict[str, Any]:
        """Plain values."""
        return {field.name: np.round(getattr(self, field.name), 6).tolist() for field in fields(self)}

    def likelihood(self, annotator: np.ndarray, label: np.ndarray) -> np.ndarray:
        """For each annotator and label given, the chance under each class that this is their own answer.

        It holds on a clear task.
        """
        form = self._form
        chance = form.by_label[label]
        chance *= form.leaning[annotator, label][:, None]
        chance /= form.total[annotator]
        chance[np.arange(len(label)), label] = form.right[annotator, label]
        if not self.counts.size:
            return chance
        seen = self.counts.sum(axis=1)
        return (self.counts[annotator, label] + HYPER.form_strength * chance) / (seen[annotator] + HYPER.form_strength)

    def evidence(self, votes: Votes) -> np.ndarray:
        """Tasks by classes: the log-likelihood of the votes."""
        return _in_blocks(votes, lambda part: log_sum_of_halves(self._joint_evidence(part, float)))

    def joint_evidence(self, votes: Votes, dtype: type = float) -> np.ndarray:
        """The two parts of `evidence`, side by side: with the task being clear, and with it being hard."""
        return _in_blocks(votes, lambda part: self._joint_evidence(part, dtype))

    def _joint_evidence(self, votes: Votes, dtype: type) -> np.ndarray:
        scores = votes.own.pairs.single @ log(self._by_difficulty(votes.own, dtype))
        if len(kept := votes.unchanged):
            copying = self.copying[kept.pairs.annotator, None]
            scores += kept.pairs.single @ log(copying + (1 - copying) * self._by_difficulty(kept)).astype(dtype)
        scores += log(np.array([1 - self.hard, self.hard], dtype)).repeat(len(self.base))
        return scores

    def with_copying(self, votes: Votes, posterior: np.ndarray) -> AnnotatorModel:
        """The M-step for `copying`. `posterior` has the classes twice: on a clear task, and then on a hard one."""
        pairs = votes.unchanged.pairs
        counts = pairs.matrix.T @ posterior
        chance = self._by_difficulty(votes.unchanged)
        copying = self.copying
        for _ in range(_COPYING_STEPS):
            copied = row_sums(counts * (1 - own_share(copying[pairs.annotator, None], chance)))
            copies = group_sum(pairs.annotator, copied, len(copying)) + _PRIOR_PREFILLS * PRIOR_COPYING
            copying = copies / (votes.prefilled.per_annotator + _PRIOR_PREFILLS)
        return replace(self, copying=copying)

    def _by_difficulty(self, votes: Votes, dtype: type = float) -> np.ndarray:
        """`likelihood` for the pairs of these votes, twice side by side: on a clear task, and on a hard one."""
        pairs = votes.pairs
        knowing: np.ndarray = self.likelihood(pairs.annotator, pairs.label).astype(dtype, copy=False)
        guessing: np.ndarray = (HYPER.guessing * self.habits[pairs.annotator, pairs.label]).astype(dtype)
        return np.hstack([knowing, (1 - HYPER.guessing) * knowing + guessing[:, None]])

    def accuracy(self, shares: np.ndarray) -> np.ndarray:
        """How often each annotator's own answer is right, where classes occur in these shares."""
        right = self._form.right
        if self.counts.size:
            own = np.einsum("acc->ac", self.counts)
            right = (own + HYPER.form_strength * right) / (self.counts.sum(axis=1) + HYPER.form_strength)
        return self._with_guesses(right, self.habits) @ shares

    def typical(self, activity: np.ndarray) -> np.ndarray:
        """Classes by labels: the confusions of the next vote, if annotators take part as in `activity`."""
        form = self._form
        weights = (activity + 1) / (activity + 1).sum()
        if not len(activity):
            return np.exp(self.base)
        clear = form.mistakes * ((weights[:, None] / form.total).T @ form.leaning) + np.diag(weights @ form.right)
        return self._with_guesses(clear, weights @ self.habits)

    def expected_counts(self, votes: Votes, clear: np.ndarray) -> ExpectedCounts:
        """`clear` is tasks by classes: the posterior that the task is clear and of that class."""
        own = votes.own.pairs
        if not len(votes.unchanged):
            return ExpectedCounts(own.annotator, own.label, own.single.T @ clear)
        kept = votes.unchanged.pairs
        examined = own_share(self.copying[kept.annotator, None], self.likelihood(kept.annotator, kept.label))
        return ExpectedCounts(
            np.concatenate([own.annotator, kept.annotator]),
            np.concatenate([own.label, kept.label]),
            np.vstack([own.matrix.T @ clear, (kept.matrix.T @ clear) * examined]),
        )

    def updated(self, expected: ExpectedCounts, checked: float) -> AnnotatorModel:
        """One M-step: a Newton step on each group of parameters.

        Lone votes cannot tell the annotators' confusions from a model's. So toward confusions between classes, the
        counts weigh only as much as the share of the tasks that are `checked` by a second vote or gold.
        """
        annotator, label, counts = expected
        people, size = self.bias.shape
        seen = group_sum(annotator, counts, people).astype(float)
        cell = annotator * size + label
        right = np.bincount(annotator, counts[np.arange(len(label)), label], people)
        said = np.bincount(cell, row_sums(counts), people * size).reshape(people, size)
        model = self._with_skill(seen, right)._with_bias(seen, said)
        pattern = model._next_pattern(checked * seen, checked * group_sum(label, counts, size).T.astype(float))
        counts = group_sum(cell, counts, people * size).reshape(self.counts.shape) if self.counts.size else self.counts
        return replace(model, pattern=pattern, counts=checked * counts.astype(float))

    def _with_guesses(self, clear: np.ndarray, habits: np.ndarray) -> np.ndarray:
        return clear + self.hard * HYPER.guessing * (habits - clear)

    @cached_property
    def _form(self) -> _Form:
        leaning = np.exp(self.bias)
        shared = np.exp(self.base + self.pattern)
        mistakes = shared - np.diag(np.diag(shared))
        right = leaning * np.diag(shared) * np.exp(self.skill)[:, None]
        total = leaning @ mistakes.T + right
        return _Form(leaning, mistakes, right / total, total)

    def _with_skill(self, seen: np.ndarray, right: np.ndarray) -> AnnotatorModel:
        expected = seen * self._form.right
        surplus = right - row_sums(expected)
        variance = row_sums(expected * (1 - self._form.right))
        # The level moves with the skills solved out, since the two are nearly interchangeable.
        slack = 1 / (1 + variance * HYPER.skill_width**2)
        pull = slack @ (surplus + variance * (self.skill - self.level))
        level = float(_newton(np.array(self.level), pull, slack @ variance, HYPER.level_width))
        return replace(
            self, level=level, skill=level + _newton(self.skill - level, surplus, variance, HYPER.skill_width)
        )

    def _with_bias(self, seen: np.ndarray, said: np.ndarray) -> AnnotatorModel:
        form = self._form
        size = said.shape[1]
        expected = form.leaning * (seen / form.total @ form.mistakes) + seen * form.right
        squares = form.leaning**2 * (seen / form.total**2 @ form.mistakes**2) + seen * form.right**2
        variance = (expected - squares) * size / (size - 1)  # the labels compete, so each moves less than alone
        return replace(self, bias=_newton(self.bias, said - expected, variance, HYPER.bias_width))

    def _next_pattern(self, seen: np.ndarray, pooled: np.ndarray) -> np.ndarray:
        form = self._form
        size = len(pooled)
        expected = form.mistakes * ((seen / form.total).T @ form.leaning) + np.diag((seen * form.right).sum(axis=0))
        squares = form.mistakes**2 * ((seen / form.total**2).T @ form.leaning**2)
        variance = (expected - squares - np.diag((seen * form.right**2).sum(axis=0))) * size / (size - 1)
        return _newton(self.pattern, pooled - expected, variance, HYPER.pattern_width)


@dataclass(frozen=True)
class _Form:
    """The log-linear form in factors, which take annotators times classes of memory and not classes².

    A wrong vote has probability `leaning[a, v] * mistakes[c, v] / total[a, c]`, and a right one `right[a, c]`.
    """

    leaning: np.ndarray
    mistakes: np.ndarray
    right: np.ndarray
    total: np.ndarray

    @cached_property
    def by_label(self) -> np.ndarray:
        """`mistakes`, laid out as labels by classes."""
        return np.ascontiguousarray(self.mistakes.T)


def _in_blocks(votes: Votes, compute: Callable[[Votes], np.ndarray]) -> np.ndarray:
    """A row for each task. With many classes, a row for every (annotator, label) pair at once would not fit."""
    if len(votes.pairs.label) * votes.n_classes <= _MOST_COUNTS:
        return compute(votes)
    for rows, part in votes.blocks:
        block = compute(part)
        if not rows.start:
            found = np.empty((votes.n_tasks, block.shape[1]), block.dtype)
        found[rows] = block
    return found


def saved_rows(saved: list[Any], known: np.ndarray, newcomer: np.ndarray) -> np.ndarray:
    """The entries of a saved list at the `known` places, and `newcomer` for `NONE`."""
    rows = [newcomer if place == NONE else np.reshape(saved[place], newcomer.shape) for place in known]
    return np.array(rows, float).reshape(len(known), *newcomer.shape)


def _newton(value: np.ndarray, gradient: np.ndarray, curvature: np.ndarray, width: float) -> np.ndarray:
    return value + np.clip((gradient - value / width**2) / (curvature + 1 / width**2), -1, 1)
