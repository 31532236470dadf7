"""One of the options that the task itself offers: single-choice `Choices` that take them from task data."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import code, json_names, objects
from label_studio_dav.answers.choice import Choice, annotator_columns, choice_notes
from label_studio_dav.answers.fitting import MergedAnswers
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.kind import Control, Kind
from label_studio_dav.answers.vote_table import VoteTable
from label_studio_dav.consensus.classification.fit import classify, keep_to_votes
from label_studio_dav.consensus.classification.registry import METHODS
from label_studio_dav.consensus.core.learned import LearnedState, NeedsRefit
from label_studio_dav.consensus.core.votes import NONE
from label_studio_dav.consensus.voters.registry import find_voter
from label_studio_dav.consensus.voters.sources import DomainSources

_COMMON_TASKS = 10
_MOST_COMMON = 100
_LEAST_SLOTS = 4


class Option(Choice):
    """A single choice whose label is always one that somebody gave to that task, and so one that it offers.

    Options that many tasks share are classes, and get a domain vote. The rest take turns in a few nameless slots.
    """

    name = "option"
    categorical = False

    def models_vote(self, inputs: FitInputs) -> bool:
        return Kind.models_vote(self, inputs)

    def handles(self, control: Control) -> bool:
        return control.varies and super().handles(replace(control, options_key=None, paths=()))

    def classes(self, control: Control) -> tuple[Any, ...] | None:
        return None

    def merge(self, table: VoteTable, inputs: FitInputs, state: LearnedState) -> MergedAnswers:
        inputs.refuse(self.name, "classes", *([] if state.fitted else ["domain_votes"]))
        slots = _Slots(table, state)
        if not slots.n_classes:
            return super().merge(table, inputs, state)
        votes = table.coded(slots.of_votes, slots.of_prefills, slots.n_classes).without_expert()
        given = slots.domain(inputs.domain_votes, table.index)
        sources = DomainSources(table.keys, inputs.features, find_voter(inputs.voter), given)
        found = classify(votes, sources, inputs.method, inputs.fixed_alpha0, table.audited, state)
        label, estimates = keep_to_votes(found, votes)

        extras: dict[str, Any] = {"alpha0": found.alpha0, "convergence": found.convergence}
        if found.domain is not None:
            rows = (found.prefill != NONE) & (found.prefill < len(slots.common))
            guesses = {"label": slots.common[found.prefill[rows]], "confidence": found.prefill_confidence[rows]}
            extras["prefills"] = pd.DataFrame(guesses, table.index[rows])
            extras["domain_votes"] = pd.DataFrame(found.domain[:, : len(slots.common)], table.index, slots.common)
        return MergedAnswers(
            label=pd.Series(slots.names(np.where(votes.is_gold, votes.gold, label)), table.index, object),
            estimates=estimates,
            annotators=annotator_columns(found, inputs),
            extras=extras,
            notes=choice_notes(found, votes, inputs, slots.common),
            incremental=METHODS[inputs.method].incremental,
            unreviewed=slots.names(label)[votes.is_gold],
        )


class _Slots:
    """A class for each option that a task's votes, prefills or gold name.

    Attributes:
        common: The options that have a class to themselves: the first classes.
        of_votes: The class of each vote's answer, as `of_prefills` has that of its prefill, or `NONE`.
    """

    def __init__(self, table: VoteTable, state: LearnedState) -> None:
        votes = table.votes
        shown = objects(table.column("shown"))
        prefilled = np.flatnonzero(pd.notna(shown))
        option, names = code([*table.column("label"), *shown[prefilled]])
        span = max(len(names), 1)
        keys, entry = np.unique(np.append(votes.task, votes.task[prefilled]) * span + option, return_inverse=True)
        self._task, option = np.divmod(keys, span)
        self._names = objects(names)[option]

        def find_common() -> list[Any]:
            tasks = np.bincount(option[np.unique(entry[: len(votes)])], minlength=len(names))
            commonest = np.argsort(-tasks, kind="stable")[:_MOST_COMMON]
            return json_names(objects(names)[np.sort(commonest[tasks[commonest] >= _COMMON_TASKS])])

        common = state.shared("options", find_common)
        known = json_names(names)
        own = dict(zip(known, names, strict=True))
        self.common = objects([own.get(name, name) for name in common])
        place = {name: number for number, name in enumerate(common)}
        self._slot = np.array([place.get(name, NONE) for name in known], int)[option]

        rare = self._slot == NONE
        turn = np.arange(rare.sum()) - np.searchsorted(self._task[rare], self._task[rare])
        needed = int(turn.max(initial=-1)) + 1
        n_slots = state.shared("slots", lambda: needed and max(needed, _LEAST_SLOTS))
        if needed > n_slots:
            raise NeedsRefit("A task has more options than any in the earlier fit.")
        # Each task starts at a slot of its own, so that no slot comes to look likelier than the others.
        start = (table.keys % 997).astype(np.int64)
        self._slot[rare] = len(common) + (start[self._task[rare]] + turn) % max(n_slots, 1)
        self.n_classes = len(common) + n_slots
        self.of_votes = self._slot[entry[: len(votes)]]
        self.of_prefills = np.full(len(votes), NONE)
        self.of_prefills[prefilled] = self._slot[entry[len(votes) :]]

    def names(self, classes: np.ndarray) -> np.ndarray:
        """The option that each task's class stands for there; None for `NONE`."""
        found = np.full(len(classes), None)
        chosen = self._slot == classes[self._task]
        found[self._task[chosen]] = self._names[chosen]
        return found

    def domain(self, frame: pd.DataFrame | None, index: pd.Index) -> np.ndarray | None:
        """Tasks by classes, from an earlier domain vote on the common options. The slots share what is left."""
        if frame is None or not len(self.common):
            return None
        shares = frame.reindex(index=index, columns=self.common).to_numpy(float)
        if np.isnan(shares).all():
            return None
        n_slots = self.n_classes - len(self.common)
        left = (1 - shares.sum(axis=1, keepdims=True)).clip(0) / max(n_slots, 1)
        return np.hstack([shares, left.repeat(n_slots, axis=1)])
