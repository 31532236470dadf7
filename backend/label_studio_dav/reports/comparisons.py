"""One control's votes set against each other, for any kind of answer."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.consensus.core.votes import NONE, Votes
from label_studio_dav.consensus.metrics import agreement
from label_studio_dav.consensus.metrics.accuracy import MAX_CELLS, AnnotatorAccuracy, annotator_accuracy
from label_studio_dav.errors import InputError
from label_studio_dav.pipeline.evidence import Brief
from label_studio_dav.studio.votes import Ballots, Vote

MAX_MEASURED = 15_000
"""Couples of votes whose distance is measured one by one. Beyond that, tasks are sampled."""
_CHANCE_COUPLES = 3_000


@dataclass(frozen=True)
class _Sample:
    """The votes that share a task with another or with gold, in order of task, and then one row for each gold answer.

    Gold has the code after the last annotator's.
    """

    task: np.ndarray
    annotator: np.ndarray
    answer: np.ndarray
    prefilled: np.ndarray
    ids: np.ndarray
    size: int
    whole: bool


class Comparisons:
    """Where the control has fixed classes, distances come from a small table; else the kind measures each.

    Attributes:
        table: A row a vote: `task`, `annotator` and `answer` as codes, `prefilled`, `day` and `seconds`.
        answers: By code, as are `annotators`.
    """

    def __init__(self, ballots: Ballots, briefs: Mapping[int, Brief]) -> None:
        self.question = ballots.question
        self._briefs = briefs
        self._random = np.random.default_rng(0)
        kind = self.question.kind
        control = self.question.control
        offered = kind.options(control, {})
        self.has_classes = offered == kind.classes(control)
        self.answers: list[Any] = []
        self._codes: dict[Any, int] = {}
        given = [vote.answer for vote in ballots.votes] + list(ballots.gold.values())
        used = set(given) if self.has_classes else set()
        for option in offered if self.has_classes else ():
            if option in used:
                self.code(option)
        codes = np.array([self.code(answer) for answer in given], np.int64)
        votes = pd.DataFrame(ballots.votes, columns=Vote._fields)
        annotator, names = pd.factorize(votes["annotator"], sort=True)
        self.annotators: list[str] = names.tolist()
        self.table = pd.DataFrame(
            {
                "task": votes["task"].to_numpy(np.int64),
                "annotator": annotator,
                "answer": codes[: len(votes)],
                "prefilled": votes["shown"].notna(),
                "day": votes["at"].astype(str).str[:10],
                "seconds": pd.to_numeric(votes["seconds"], errors="coerce"),
            }
        )
        self.sample = self._draw(pd.Series(codes[len(votes) :], np.array(list(ballots.gold), np.int64)))
        self.couples = agreement.vote_pairs(self.sample.task[: self.sample.size])
        self._measured: dict[tuple[int, int], float] = {}
        self.distance = self._distances(self.couples.first, self.couples.second)

    def code(self, answer: Any) -> int:
        """The same number for equal answers."""
        key = json.dumps(answer, sort_keys=True) if isinstance(answer, list | dict) else answer
        if key not in self._codes:
            self._codes[key] = len(self.answers)
            self.answers.append(answer)
        return self._codes[key]

    def alpha(self) -> float | None:
        """Krippendorff's alpha under the kind's own distance."""
        paired = np.unique(self.couples.first)
        if not len(paired):
            return None
        if self.has_classes:
            counts = np.bincount(self.sample.answer[paired], minlength=len(self._between))
            expected = agreement.expected_disagreement(counts.astype(float), self._between)
        else:
            first, step = (self._random.integers(least, len(paired), _CHANCE_COUPLES) for least in (0, 1))
            expected = float(self._distances(paired[first], paired[(first + step) % len(paired)]).mean())
        return agreement.alpha(self.couples, self.distance, expected)

    def standing(self) -> agreement.AnnotatorAgreement:
        """Each annotator against gold where a task has some, and else against the others."""
        sample = self.sample
        couples = self.couples
        gold = np.full(len(sample.ids), NONE)
        gold[sample.task[sample.size :]] = np.arange(sample.size, len(sample.task))
        graded = np.flatnonzero(gold[sample.task[: sample.size]] != NONE)
        peers = gold[sample.task[couples.first]] == NONE
        first = np.concatenate([couples.first[peers], graded])
        second = np.concatenate([couples.second[peers], gold[sample.task[graded]]])
        # By chance, a vote meets the same partner's answer to another task that the two have shared.
        pair = sample.annotator[first] * (len(self.annotators) + 1) + sample.annotator[second]
        _, pair, shared = np.unique(pair, return_inverse=True, return_counts=True)
        group = np.where(shared[pair] >= agreement.LEAST_FOR_FLAG, pair, -1)
        chance = np.zeros(len(first))
        rounds = int(np.clip(100_000 // (len(first) + 1), 1, 20 if self.has_classes else 1))
        for _ in range(rounds):
            other = np.empty_like(second)
            other[np.argsort(group, kind="stable")] = second[np.lexsort((self._random.random(len(group)), group))]
            chance += self._distances(first, other) / rounds
        distance = np.concatenate([self.distance[peers], self._distances(graded, gold[sample.task[graded]])])
        return agreement.annotator_agreement(
            sample.annotator[: sample.size], len(self.annotators), first, sample.annotator[second], distance, chance
        )

    def skill(self, guesses: Mapping[int, Any]) -> AnnotatorAccuracy | None:
        """Accuracy, where there are classes, with a `reference` for each vote of the sample.

        The domain vote's `guesses` join in as one more annotator's, but not where somebody was shown them.
        """
        sample = self.sample
        size = self.sample.size
        count = len(self.annotators)
        if not (self.has_classes and size and len(self._between) > 1):
            return None
        guess = np.array([self._codes.get(guesses.get(task), NONE) for task in sample.ids.tolist()])
        guess[sample.task[:size][sample.prefilled]] = NONE
        guessed = np.flatnonzero((guess != NONE) & (guess < len(self._between)))
        task = np.concatenate([sample.task[:size], guessed])
        order = np.argsort(task, kind="stable")
        gold = np.full(len(sample.ids), NONE)
        gold[sample.task[size:]] = sample.answer[size:]
        who = np.concatenate([sample.annotator[:size], np.full(len(guessed), count)])[order]
        label = np.concatenate([sample.answer[:size], guess[guessed]])[order]
        votes = Votes(task[order], who, label, np.full(len(who), NONE), gold, count + 1, len(self._between))
        found = annotator_accuracy(votes, who < count)
        return AnnotatorAccuracy(found.accuracy[:-1], found.low[:-1], found.high[:-1], found.reference[who < count])

    def _draw(self, gold: pd.Series) -> _Sample:
        table = self.table
        sizes = table["task"].value_counts().sort_index()
        sizes = sizes[(sizes > 1) | sizes.index.isin(gold.index)]
        sizes = sizes.iloc[self._random.permutation(len(sizes))]
        cost = (sizes + 1) * len(self.answers) / MAX_CELLS if self.has_classes else sizes**2 / MAX_MEASURED
        ids = np.sort(sizes.index[(cost.cumsum() - cost) < 1].to_numpy())
        votes = table[table["task"].isin(ids)]
        gold = gold[gold.index.isin(ids)]
        votes = votes.iloc[np.lexsort((self._random.random(len(votes)), votes["task"]))]
        return _Sample(
            task=np.searchsorted(ids, np.concatenate([votes["task"], gold.index])),
            annotator=np.concatenate([votes["annotator"], np.full(len(gold), len(self.annotators))]),
            answer=np.concatenate([votes["answer"], gold]),
            prefilled=votes["prefilled"].to_numpy(bool),
            ids=ids,
            size=len(votes),
            whole=len(ids) == len(sizes),
        )

    @cached_property
    def _between(self) -> np.ndarray:
        """Classes by classes."""
        distance = self.question.kind.distance
        count = len(self.answers)
        return np.array([distance(a, b) for a in self.answers for b in self.answers], float).reshape(count, count)

    def _distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Between rows of the sample."""
        sample = self.sample
        if self.has_classes:
            return self._between[sample.answer[first], sample.answer[second]]
        columns = (sample.answer[first], sample.answer[second], *sample.ids[sample.task[np.stack([first, second])]])
        return np.array([self._measure(*row) for row in zip(*(c.tolist() for c in columns), strict=True)], float)

    def _measure(self, own: int, other: int, task: int, other_task: int) -> float:
        kind = self.question.kind
        control = self.question.control
        try:
            if task != other_task:
                # An answer can name its task's content, as "this text is the better one" does. What could have been
                # given here by chance is the same clicks.
                items = kind.write(control, self.answers[other], self._briefs[other_task].data)
                moved = kind.read(control, items, self._briefs[task].data)
                other = other if moved is None else self.code(moved)
            key = (min(own, other), max(own, other))
            if key not in self._measured:
                self._measured[key] = 0.0 if own == other else kind.distance(self.answers[own], self.answers[other])
        except InputError:
            return 1.0
        return self._measured[key]
