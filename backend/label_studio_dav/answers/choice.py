"""One option out of several: single-choice `Choices`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.class_codes import class_names, class_votes, given_votes, model_votes
from label_studio_dav.answers.fitting import MergedAnswers
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.kind import Answer, Control, Item, Kind
from label_studio_dav.answers.vote_table import VoteTable
from label_studio_dav.consensus.classification.fit import Classification, classify
from label_studio_dav.consensus.classification.registry import METHODS
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.status import TaskEstimates
from label_studio_dav.consensus.core.votes import NONE, Votes
from label_studio_dav.consensus.voters.registry import find_voter
from label_studio_dav.consensus.voters.sources import DomainSources
from label_studio_dav.errors import InputError, UnknownLabel


class Choice(Kind):
    """An answer is the option's stored name."""

    name = "choice"
    uses_content = True
    categorical = True

    @property
    def methods(self) -> tuple[str, ...]:
        return tuple(METHODS)

    def merge(self, table: VoteTable, inputs: FitInputs, state: LearnedState) -> MergedAnswers:
        votes, classes = class_votes(table, inputs, state)
        if not len(classes):
            return _nothing(table)
        given = given_votes(inputs.domain_votes, table.index, classes)
        models = {}
        if inputs.models is not None and inputs.method == "auto":
            cast = model_votes(inputs.models, classes)
            cast[:, votes.per_task == 0] = np.nan  # such a task takes a model's answer as it stands
            models = dict(zip(map(str, inputs.models.names), cast, strict=True)) if len(votes) else {}
        elif given is None and inputs.models is not None and METHODS[inputs.method].uses_domain:
            cast = model_votes(inputs.models, classes)
            speaking = (~np.isnan(cast)).sum(axis=0)
            given = np.nansum(cast, axis=0) / np.where(speaking, speaking, np.nan) if speaking.any() else None
        sources = DomainSources(table.keys, inputs.features, find_voter(inputs.voter), given, models=models)
        found = classify(votes, sources, inputs.method, inputs.fixed_alpha0, table.audited, state)

        extras = {
            "probabilities": pd.DataFrame(votes.with_gold(found.probabilities), table.index, classes, copy=False),
            "alpha0": found.alpha0,
            "convergence": found.convergence,
        }
        if found.domain is not None:
            rows = found.prefill != NONE
            guesses = {"label": class_names(found.prefill[rows], classes), "confidence": found.prefill_confidence[rows]}
            extras["prefills"] = pd.DataFrame(guesses, table.index[rows])
            extras["domain_votes"] = pd.DataFrame(found.domain, table.index, classes)
        return MergedAnswers(
            label=class_names(np.where(votes.is_gold, votes.gold, found.label), classes),
            estimates=found.estimates,
            annotators=annotator_columns(found, inputs),
            extras=extras,
            notes=choice_notes(found, votes, inputs, classes),
            incremental=METHODS[inputs.method].incremental,
            unreviewed=class_names(found.label[votes.is_gold], classes),
        )

    def models_vote(self, inputs: FitInputs) -> bool:
        return False

    def handles(self, control: Control) -> bool:
        several = control.attributes.get("choice") == "multiple" or control.flag("allownested")
        return control.tag == "choices" and control.whole_task and not (several or control.varies)

    def read(self, control: Control, items: list[Item], data: Mapping[str, Any]) -> Answer | None:
        chosen = [label for item in items for label in item["value"]["choices"]]
        if not chosen:
            return None
        if any(label != chosen[0] for label in chosen):
            raise InputError("several answers to a single choice")
        if (chosen[0],) not in control.offered(data):
            raise UnknownLabel(str(chosen[0]))
        return chosen[0]

    def write(self, control: Control, answer: Answer, data: Mapping[str, Any]) -> list[Item]:
        return [control.item({"choices": [answer]})] if (answer,) in control.offered(data) else []

    def options(self, control: Control, data: Mapping[str, Any]) -> tuple[Answer, ...]:
        return tuple(dict.fromkeys(path[0] for path in control.offered(data)))

    def classes(self, control: Control) -> tuple[Any, ...] | None:
        return control.labels


def annotator_columns(found: Classification, inputs: FitInputs) -> dict[str, np.ndarray]:
    """A table with a `shown` column always gets the columns about prefills, even if nobody saw one."""
    pull = dict.fromkeys(["anchoring", "anchoring_low", "anchoring_high"], np.nan)
    unshown = {"accuracy": np.nan, "prefilled": 0, **pull, "accepts_all": False}
    count = len(found.annotators["accuracy"])
    blank = {name: np.full(count, value) for name, value in unshown.items() if "shown" in inputs.votes}
    return blank | found.annotators


def choice_notes(found: Classification, votes: Votes, inputs: FitInputs, classes: Any) -> tuple[str, ...]:
    """What a person should know about the fit. `classes` names the codes, or the first of them."""
    notes = []
    if len(votes) and votes.label.min() == votes.label.max() < len(classes):
        notes.append(f"Every vote is for {classes[votes.label[0]]}, so the votes say little about accuracy.")
    if ties := int((found.estimates.tied & ~votes.is_gold).sum()):
        notes.append(f"{ties:,} of {votes.n_tasks:,} tasks are tied, and marked as disputed.")
    if found.domain is None and inputs.features is not None:
        notes.append("Too few tasks have votes to learn from the content, so the labels come from the votes alone.")
    elif found.domain is None and (inputs.method == "dav" or inputs.voter != "auto"):
        notes.append("There is no usable content for a domain vote, so the labels come from the votes alone.")
    if not METHODS[inputs.method].uses_domain and (inputs.domain_votes is not None or inputs.voter != "auto"):
        notes.append(
            f"Method {inputs.method!r} takes its labels from the votes alone. The domain vote serves for prefills."
        )
    return tuple(notes)


def _nothing(table: VoteTable) -> MergedAnswers:
    """Without a vote or a list of classes, every task waits for its first vote."""
    return MergedAnswers(
        label=np.full(len(table.index), None),
        estimates=TaskEstimates.unanswered(len(table.index)),
        annotators={"accuracy": np.zeros(0)},
        extras={"probabilities": pd.DataFrame(index=table.index)},
    )
