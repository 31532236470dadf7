"""A fit with outside models, for every kind.

On a task that people have answered, each group of models that err together votes as one more annotator. Any other
task takes the answer that is likeliest to be right, a model's or the domain vote's, with the confidence it has earned.
"""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import objects
from label_studio_dav.answers.fitting import Merging, fit_tables
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.model_answers import ModelAnswers, check_labels
from label_studio_dav.answers.model_record import ModelRecord, same_answers
from label_studio_dav.answers.result import Result
from label_studio_dav.answers.vote_table import VoteTable
from label_studio_dav.consensus.core.outside import LEAST_COMPARED
from label_studio_dav.consensus.core.votes import NONE

_SILENT = np.array(None)


class TakingModels(Merging, Protocol):
    """What this needs of a `Kind`."""

    @property
    def columns(self) -> tuple[str, ...]: ...

    def answer_in(self, rows: list[dict[str, Any]]) -> Any: ...

    def models_vote(self, inputs: FitInputs) -> bool: ...


def fit_with_models(kind: TakingModels, inputs: FitInputs, frame: pd.DataFrame | None) -> Result:
    """`fit_tables`, with a tidy table of the models' answers in which they are annotators."""
    if frame is None or frame.empty:
        return fit_tables(kind, inputs)
    check_labels(frame, inputs.votes, inputs.classes)
    models = ModelAnswers.of(frame, inputs.index, kind.answer_in, one_row=kind.one_row)
    if inputs.learned is None:
        record = ModelRecord.learn(kind, inputs, models)
    else:
        record = ModelRecord.from_json(inputs.learned.get("models"), models.names)
    accuracy = record.accuracy(kind.distance, models)
    unseen = models.answered & ~_seen(kind, inputs, models) & record.has_enough("compared")[:, None]

    if kind.models_vote(inputs):
        voting = record.has_enough("checked")
        result = _fit_beside_people(kind, inputs, models, record, np.where(unseen & voting[:, None], accuracy, np.nan))
    else:
        voting = record.has_enough("compared") & (inputs.method == "auto")
        known = replace(models, answer=np.where(unseen, models.answer, _SILENT))
        result = fit_tables(kind, replace(inputs, models=known if unseen.any() else None))

    # Until a model has earned a confidence, its own only decides which model speaks.
    speaker = _likeliest(np.where(np.isnan(accuracy), np.nan_to_num(models.confidence, nan=1) / 2, accuracy), models)
    result = _with_disputes(kind, result, models, speaker, accuracy)
    result = _with_lone_answers(kind, inputs, result, models, record, speaker, accuracy)
    saved = inputs.learned["models"] if inputs.learned else record.to_json()
    return replace(
        result,
        models=record.report(models, voting),
        notes=result.notes + (() if inputs.learned else _notes(record, voting | (not kind.models_vote(inputs)))),
        learned=result.learned and {**result.learned, "models": saved},
    )


def _likeliest(scores: np.ndarray, models: ModelAnswers) -> np.ndarray:
    """For each task, the model with the highest score among those that answered and have one; or `NONE`."""
    scores = np.where(models.answered, np.nan_to_num(scores, nan=-1), -1)
    return np.where(scores.max(axis=0) >= 0, scores.argmax(axis=0), NONE)


def _seen(kind: TakingModels, inputs: FitInputs, models: ModelAnswers) -> np.ndarray:
    """Models by tasks: whether a vote may have begun from that answer, and so already speaks for it."""
    votes = inputs.votes
    task = inputs.index.get_indexer(votes["task"])
    seen = np.zeros(models.answer.shape, bool)
    if "kept" in votes:
        seen[:, task[votes["kept"].isin([True]).to_numpy()]] = True
    if "shown" in votes:
        prefilled = votes["shown"].notna().to_numpy()
        shown = objects([kind.answer_in([{"label": label}]) for label in votes["shown"][prefilled].tolist()])
        for model, answers in enumerate(models.answer[:, task[prefilled]]):
            seen[model, task[prefilled][same_answers(kind.distance, answers, shown, 1e-9)]] = True
    return seen


def _fit_beside_people(
    kind: TakingModels, inputs: FitInputs, models: ModelAnswers, record: ModelRecord, accuracy: np.ndarray
) -> Result:
    """Each group's likeliest answer joins the votes. The result counts the people alone."""
    votes = VoteTable.of(inputs.index, inputs.votes, None, one_row=kind.one_row).votes.per_task
    welcome = votes > np.where(record.table["peer"], 0, 1)[:, None]
    groups = record.table["group"].to_numpy()
    added = np.zeros(len(votes), int)
    frames = {}
    for group in np.unique(groups):
        speaker = _likeliest(np.where((groups == group)[:, None] & welcome, accuracy, np.nan), models)
        if (speaker != NONE).any():
            frames[f"(models of group {group})"] = models.rows_of(speaker)
            added += speaker != NONE
    if not frames:
        return fit_tables(kind, inputs)
    rows = [inputs.votes.astype({"annotator": object}), *(own.assign(annotator=name) for name, own in frames.items())]
    result = fit_tables(kind, replace(inputs, votes=pd.concat(rows, ignore_index=True)))
    labels = result.labels.assign(votes=result.labels["votes"] - added)
    labels.loc[(labels["source"] == "consensus") & (labels["votes"] == 1), "source"] = "single"
    people = result.annotators.drop(index=list(frames))
    outlook = result.outlook and replace(result.outlook, spent=int(votes.sum()))
    return replace(result, labels=labels, annotators=people.set_axis(people.index.infer_objects()), outlook=outlook)


def _with_disputes(
    kind: TakingModels, result: Result, models: ModelAnswers, speaker: np.ndarray, accuracy: np.ndarray
) -> Result:
    """Dispute the unsettled labels that the best model speaks against, since their reviews show whom to believe."""
    labels = result.labels
    is_open = ((labels["status"] == "open") & (labels["votes"] > 0)).to_numpy()
    rows = np.flatnonzero(is_open & (speaker != NONE) & ~(accuracy[speaker, np.arange(len(speaker))] < 0.5))
    ours = objects(labels["label"].iloc[rows].tolist())
    differing = rows[~same_answers(kind.distance, models.answer[speaker[rows], rows], ours, result.tolerance)]
    worth = np.maximum(labels["review_priority"].to_numpy()[differing], 0.5)
    return replace(result, labels=_put(labels, differing, status="disputed", review_priority=worth))


def _with_lone_answers(
    kind: TakingModels,
    inputs: FitInputs,
    result: Result,
    models: ModelAnswers,
    record: ModelRecord,
    speaker: np.ndarray,
    accuracy: np.ndarray,
) -> Result:
    """Let the best model prefill, and label the tasks without votes, wherever the domain vote is no surer."""
    tasks = np.arange(len(speaker))
    answer = np.where(speaker == NONE, _SILENT, models.answer[speaker, tasks])
    earned = accuracy[speaker, tasks]
    unchecked = np.isnan(earned)
    prefills = pd.DataFrame({"label": [], "confidence": []}) if result.prefills is None else result.prefills
    prefills = prefills.astype({"label": object}).reindex(inputs.index)
    domain = prefills["confidence"].fillna(0).to_numpy(float)
    speaks = (speaker != NONE) & np.where(unchecked, domain < max(inputs.confidence_floor, 1e-9), earned > domain)

    own = np.nan_to_num(earned)
    surer = np.where(speaks, own, domain)
    rival = np.where(speaks, domain, own)
    differ = ~same_answers(kind.distance, answer, prefills["label"].to_numpy(), record.tolerance)
    confidence = np.where(differ, surer * (1 - rival) / (1 - surer * rival).clip(1e-9), surer)

    labels = result.labels
    lone = (labels["votes"] == 0).to_numpy() & (labels["source"] != "gold").to_numpy(bool, na_value=True)
    beside = [name for name in kind.columns if name in labels and name != "label"]  # such as a comparison's sides
    sides = models.rows_of(speaker).drop_duplicates("task").set_index("task")[beside].reindex(inputs.index)

    def spoken(rows: np.ndarray) -> dict[str, np.ndarray]:
        return {"label": answer[rows], **{side: sides[side].to_numpy(object)[rows] for side in sides}}

    rows = np.flatnonzero(speaks)
    claimed = np.where(unchecked, np.nan_to_num(models.confidence[speaker, tasks], nan=1), np.nan)
    prefills = prefills.assign(confidence=confidence, model=None, unchecked=np.nan, **dict.fromkeys(sides))
    names = models.names.to_numpy(object)
    prefills = _put(prefills, rows, **spoken(rows), model=names[speaker[rows]], unchecked=claimed[rows])

    # Only gold shows accuracy, so only a model that has met enough of it settles a label.
    is_sure = confidence >= max(inputs.target_accuracy, inputs.confidence_floor)
    settled = is_sure & np.where(speaks, record.has_enough("audited")[speaker], labels["status"] == "settled")
    rows = np.flatnonzero(lone & (speaks | ((speaker != NONE) & labels["label"].notna().to_numpy())))
    labels = _put(labels, rows, confidence=confidence[rows], status=np.where(settled[rows], "settled", "open"))
    labels = _put(labels, rows, next=np.where(settled[rows], "none", "vote"), review_priority=1 - confidence[rows])
    rows = np.flatnonzero(lone & speaks)
    labels = _put(labels, rows, **spoken(rows), source="model")
    outvoted = pd.Series(lone & speaks, inputs.index)
    return replace(
        result,
        labels=labels,
        prefills=prefills[prefills["label"].notna()],
        probabilities=None if result.probabilities is None else result.probabilities.mask(outvoted, axis=0),
        regions=None if result.regions is None else _with_regions(result.regions, labels.iloc[rows]),
    )


def _with_regions(regions: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    added = [
        {"task": task, **region, "confidence": confidence, "votes": 0}
        for task, answer, confidence in zip(labels.index, labels["label"], labels["confidence"], strict=True)
        for region in answer
    ]
    return pd.concat([regions, pd.DataFrame(added)], ignore_index=True) if added else regions


def _put(frame: pd.DataFrame, rows: np.ndarray, **columns: Any) -> pd.DataFrame:
    """The frame with other values in some rows. A column's type follows its values."""
    if not len(rows):
        return frame
    changed = {}
    for name, values in columns.items():
        cells = frame[name].to_numpy(object, copy=True)
        cells[rows] = values
        column = pd.Series(cells, frame.index, object)
        changed[name] = column if column.hasnans and frame[name].dtype == object else column.infer_objects()
    return frame.assign(**changed)


def _notes(record: ModelRecord, heard: np.ndarray) -> tuple[str, ...]:
    def listed(which: np.ndarray) -> str:
        return ", ".join(map(repr, record.table.index[which].tolist()))

    notes = []
    if (unknown := ~record.has_enough("compared")).any():
        notes.append(
            f"Fewer than {LEAST_COMPARED} tasks with blind votes or gold speak for {listed(unknown)}. Until more do, "
            "a model has no stated accuracy, casts no vote and settles nothing."
        )
    if (waiting := ~unknown & ~heard).any():
        notes.append(
            f"Where {listed(waiting)} and one person differ, nothing shows who is right, so the person prevails. "
            f"A model votes once {LEAST_COMPARED} of its tasks have gold or a second blind vote."
        )
    groups = record.table["group"].to_numpy()
    for group in np.unique(groups):
        if (members := (groups == group) & ~unknown).sum() > 1:
            notes.append(f"{listed(members)} may share their mistakes, so they do not count as independent.")
    return tuple(notes)
