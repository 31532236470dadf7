"""The steps that every kind's fit takes: code the tables, merge, check against gold, finish, and build the result."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import json_names, objects
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.result import Result
from label_studio_dav.answers.vote_table import VoteTable
from label_studio_dav.consensus.core.learned import LearnedState, NeedsRefit
from label_studio_dav.consensus.core.status import AuditSample, CodedColumn, QualityTargets, TaskEstimates, finish
from label_studio_dav.consensus.core.votes import NONE


@dataclass(frozen=True)
class MergedAnswers:
    """What a kind makes of the votes.

    Attributes:
        label: For each task, with gold where there is some. None or NaN where there is no answer.
        annotators: `accuracy` and any further columns, with a value for each annotator.
        extras: Further fields of the `Result`.
        columns: Further columns of `Result.labels`.
        tolerance: The `distance` up to which an answer is close enough, which is what `confidence` is about.
        incremental: Whether the learned state can label other votes.
        unreviewed: The label of each gold task without its gold, if `estimates` leave gold aside too. Otherwise the
            votes on those tasks are merged once more.
    """

    label: Any
    estimates: TaskEstimates
    annotators: dict[str, np.ndarray]
    extras: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    tolerance: float = 0.0
    incremental: bool = True
    unreviewed: Any = None


class Merging(Protocol):
    """What a fit needs of a `Kind`."""

    name: ClassVar[str]
    one_row: ClassVar[bool]

    def merge(self, table: VoteTable, inputs: FitInputs, state: LearnedState) -> MergedAnswers: ...

    def distance(self, first: Any, second: Any) -> float: ...


def fit_tables(kind: Merging, inputs: FitInputs) -> Result:
    """Merge tidy tables of votes and gold."""
    table = VoteTable.of(inputs.index, inputs.votes, inputs.gold, one_row=kind.one_row)
    state = _state(kind, inputs, table.annotators)
    merged = kind.merge(table, inputs, state)

    is_gold = table.votes.is_gold
    tolerance = merged.tolerance and merged.tolerance + 1e-9  # for rounding
    blind, estimated, answered = _without_gold(kind, table, inputs, state, merged)
    checked = table.audited[is_gold] & answered
    pairs = zip(objects(blind["label"][checked]), objects(merged.label[is_gold][checked]), strict=True)
    right = [found is not None and kind.distance(found, gold) <= tolerance for found, gold in pairs]
    audit = AuditSample(estimated[checked], np.array(right, bool))

    votes = table.votes.without_expert()
    targets = QualityTargets(inputs.target_accuracy, inputs.confidence_floor, inputs.error_cost)
    columns, calibration, outlook = finish(merged.estimates, votes, table.keys, audit, targets, state)
    labels = {"label": merged.label, **{name: _decoded(column) for name, column in columns.items()}, **merged.columns}
    unreviewed = {"label": blind["label"], "confidence": calibration(estimated) * answered, **blind}
    annotators = {name: column[: votes.n_annotators] for name, column in merged.annotators.items()}
    extras: dict[str, Any] = {"convergence": state.convergence, **merged.extras}
    notes = merged.notes
    if len(votes) and table.votes.per_task.max() == 1:
        notes += ("No task has a second vote or gold, so the annotators' accuracy is unverified.",)
    return Result(
        labels=pd.DataFrame(labels, table.index),
        annotators=pd.DataFrame({"votes": votes.per_annotator, **annotators}, table.annotators),
        method=inputs.method,
        unreviewed=pd.DataFrame(unreviewed, table.index[is_gold]),
        outlook=outlook,
        tolerance=tolerance,
        notes=() if state.fitted else notes,
        learned=state.values if merged.incremental else {},
        **extras,
    )


def _state(kind: Merging, inputs: FitInputs, annotators: pd.Index) -> LearnedState:
    """A state to learn into, or the earlier one as it holds for these annotators."""
    names = json_names(annotators.tolist())
    learned = inputs.learned
    if learned is None:
        state = LearnedState()
        state.values.update(kind=kind.name, method=inputs.method, annotators=names)
        return state
    if (learned.get("kind"), learned.get("method")) != (kind.name, inputs.method):
        raise NeedsRefit(f"`learned` is not from a fit of kind {kind.name!r} with method {inputs.method!r}.")
    places = {name: place for place, name in enumerate(learned["annotators"])}
    return LearnedState(learned, np.array([places.get(name, NONE) for name in names], int))


def _without_gold(
    kind: Merging, table: VoteTable, inputs: FitInputs, state: LearnedState, merged: MergedAnswers
) -> tuple[dict[str, Any], np.ndarray, np.ndarray]:
    """What the gold tasks would have had from their votes alone: columns, confidence, and whether there is a label."""
    is_gold = table.votes.is_gold
    rows = is_gold
    if merged.unreviewed is None and is_gold.any():
        inputs = replace(inputs, gold=None)
        if merged.incremental:
            index = table.index[is_gold]
            domain = merged.extras.get("domain_votes")
            inputs = replace(
                inputs,
                votes=inputs.votes[inputs.votes["task"].isin(index)],
                index=index,
                features=None,
                domain_votes=None if domain is None else domain[is_gold],
                learned=state.values,
            )
            rows = np.ones(len(index), bool)
        table = VoteTable.of(inputs.index, inputs.votes, None, one_row=kind.one_row)
        merged = kind.merge(table, inputs, _state(kind, inputs, table.annotators))
    columns = {name: column[rows] for name, column in merged.columns.items()}
    label = merged.label[rows] if merged.unreviewed is None else merged.unreviewed
    return {"label": label, **columns}, merged.estimates.confidence[rows], merged.estimates.answered[rows]


def _decoded(column: np.ndarray | CodedColumn) -> Any:
    return pd.Series(column.names).array.take(column.codes) if isinstance(column, CodedColumn) else column
