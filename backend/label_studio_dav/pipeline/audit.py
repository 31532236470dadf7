"""How accurate the labels are, as they would be exported now, from reviews of a random sample.

Each review is set against the answers that its task would have today without it. Reviewed tasks are right, and the
sample says how many of the others are not. See `certificate.AuditedLabels`.
"""

import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.consensus.metrics.certificate import Accuracy, AuditedLabels, errors_at_most_anytime
from label_studio_dav.pipeline.audit_sample import audit_table, draw_as_work_goes, unreviewed_answer
from label_studio_dav.pipeline.context import Run
from label_studio_dav.pipeline.fit_record import FitSummary
from label_studio_dav.pipeline.state import State, digest
from label_studio_dav.store import ProjectStore
from label_studio_dav.store.outcomes import Outcome

_DIGITS = 4
"""Of the confidence, so that rounding errors do not set reviewed tasks apart from their equals."""
_ENDLESS = 10**7
"""A model's bound is for any number of tasks to come."""


class Audit:
    """A project's labels and their reviews.

    Attributes:
        table: `audit_table`, with `reviewed`, `wrong` and `has_label`. `confidence` is that without the review.
        reviewed: The outcomes of the tasks that an expert has answered, or found wrong, on every control.
        tolerances: By control, how far a right answer may lie from the expert's.
    """

    def __init__(self, stored: ProjectStore, state: State, table: pd.DataFrame | None = None) -> None:
        table = audit_table(stored, state) if table is None else table
        self._state = state
        self._kinds = {question.name: question.kind for question in state.config.questions}
        self.tolerances = tolerances(stored, state)
        golden = stored.outcomes.get(table.index[table["source"] == "gold"].tolist())
        self.reviewed: dict[int, Outcome] = {task: outcome for task, outcome in golden.items() if outcome["review"]}
        rejected = {task for task, outcome in self.reviewed.items() if outcome["review"] == "rejected"}
        wrong = [task for task, outcome in self.reviewed.items() if task in rejected or self._was_wrong(outcome)]
        before = {task: _unreviewed_confidence(outcome) for task, outcome in self.reviewed.items()}
        self.table = table.assign(
            confidence=pd.Series(before, dtype=float).reindex(table.index).fillna(table["confidence"]).round(_DIGITS),
            reviewed=table.index.isin(list(self.reviewed)),
            wrong=table.index.isin(wrong),
            has_label=table["source"].notna() & ~table.index.isin(list(rejected)),
        )
        columns = ("key", "drawn", "confidence", "reviewed", "wrong")
        self.labels = AuditedLabels(*(self.table[name].to_numpy() for name in columns))

    def accuracy(self, counted: pd.Series, within: np.ndarray | None = None) -> Accuracy:
        """Of the labels that a mask over `table` picks. See `AuditedLabels.accuracy`."""
        frame = self.table["source"].notna().to_numpy() & (True if within is None else within)
        return self.labels.accuracy((counted & self.table["has_label"]).to_numpy(), frame)

    def is_right(self, control: str, answer: Any, truth: Any) -> bool:
        """Whether an answer is the expert's, within the control's tolerance."""
        if answer is None or answer == truth:
            return bool(answer == truth)
        return self._kinds[control].distance(answer, truth) <= self.tolerances[control]

    def model_record(self, guesses: Mapping[int, Mapping[str, tuple[Any, float]]]) -> dict[str, Any]:
        """How a model did alone where it was as sure as the target, given its answers and confidences by task.

        It `could_work_alone` once a bound on that proves the target.
        """
        target = self._state.settings.target_accuracy
        right = []
        for task in self.table.index[self.labels.sample(self.table["source"].notna().to_numpy())]:
            verdicts = self.reviewed[task]["answers"]
            said = guesses.get(task, {})
            if math.prod(said[name][1] if name in said else 0 for name in verdicts) >= target:
                right.append(all(self._confirms(name, verdict, said[name][0]) for name, verdict in verdicts.items()))
        at_least = 1 - errors_at_most_anytime(_ENDLESS, len(right), right.count(False)) / _ENDLESS
        return {
            "reviewed": len(right),
            "right": sum(right),
            "at_least": at_least,
            "could_work_alone": at_least >= target,
        }

    def groups(self) -> dict[str, Accuracy]:
        """The accuracy of `all` labels, and of the `expert`'s, the `settled` and the `other` ones."""
        table = self.table
        settled = ~table["reviewed"] & (table["status"] == "settled")
        other = ~table["reviewed"] & ~settled & table["has_label"]
        return {
            "all": self.accuracy(table["has_label"]),
            "expert": self.accuracy(table["reviewed"]),
            "settled": self.accuracy(settled, self.labels.as_sure_as(settled.to_numpy())),
            "other": self.accuracy(other, self.labels.as_unsure_as(other.to_numpy())),
        }

    def certificate(self) -> dict[str, Any]:
        """The `groups`, and what else the audit has found, as plain JSON."""
        table = self.table
        guesses = {
            task: {name: verdict["model"] for name, verdict in outcome["answers"].items() if "model" in verdict}
            for task, outcome in self.reviewed.items()
        }
        return {
            **{name: asdict(accuracy) for name, accuracy in self.groups().items()},
            "unlabelled": int((~table["has_label"]).sum()),
            "confirmed": int((table["drawn"] & table["reviewed"] & ~table["wrong"]).sum()),
            "tolerances": {name: tolerance for name, tolerance in self.tolerances.items() if tolerance},
            "model": self.model_record(guesses),
        }

    def _was_wrong(self, outcome: Outcome) -> bool:
        verdicts = outcome["answers"].items()
        return not all(self._confirms(name, verdict, unreviewed_answer(verdict)) for name, verdict in verdicts)

    def _confirms(self, control: str, verdict: Mapping[str, Any], answer: Any) -> bool:
        is_gold = verdict["source"] == "gold"
        return control not in self._kinds or (is_gold and self.is_right(control, answer, verdict["answer"]))


def tolerances(stored: ProjectStore, state: State) -> dict[str, float]:
    """None but for a free number, which two people seldom type alike, unless the settings give one."""
    fitted = {name: control.tolerance for name, control in FitSummary.load(stored).controls.items()}
    found = {}
    for question in state.config.questions:
        default = fitted.get(question.name, 0) if question.control.tag == "number" else 0
        found[question.name] = state.settings.audit_tolerance.get(question.name, default)
    return found


def update_audit(run: Run) -> None:
    """After a fit or a review, draw what is due and work the certificate out again, for a fifth of the time at most."""
    state = run.state
    stored = run.stored
    started = time.time()
    earlier = stored.get("certificate") or {}
    if earlier.get("inputs") == _inputs(run):
        return
    if started < earlier.get("next_at", 0) <= started + 600:
        return run.again(earlier["next_at"] - started)
    began = time.thread_time()
    table = audit_table(stored, state)
    if draw_as_work_goes(stored, state, table):
        table["drawn"] = table.index.isin(stored.reviews.drawn())
    inputs = _inputs(run)
    found = Audit(stored, state, table).certificate()
    found["settled_now"] = int((table["status"] == "settled").sum())
    has_begun = bool(len(stored.reviews.to_audit()) < table["drawn"].sum())
    found["settled_before"] = earlier.get("settled_before") if has_begun else found["settled_now"]
    seconds = time.thread_time() - began
    run.save(certificate=found | {"inputs": inputs, "next_at": started + 5 * seconds * (seconds > 0.5)})


def audit_summary(stored: ProjectStore) -> dict[str, Any]:
    """The audit's progress, and what the worker last made of it."""
    found = stored.get("certificate") or {}
    whole = found.get("all", {})
    model = found.get("model", {})
    drawn = len(stored.reviews.drawn())
    estimate = whole.get("estimate")
    return {
        "drawn": drawn,
        "reviewed": drawn - len(stored.reviews.to_audit()),
        "right": found.get("confirmed", 0),
        "accuracy": estimate,
        "at_least": None if estimate is None else whole["at_least"],
        "interval": None if estimate is None else (whole["at_least"], 1.0),
        "all_by_experts": estimate is not None and not whole["audited"],
        "settled": found.get("settled"),
        "tolerances": found.get("tolerances", {}),
        "model_reviewed": model.get("reviewed", 0),
        "model_right": model.get("right", 0),
        "backs_model": model.get("could_work_alone", False),
    }


def _inputs(run: Run) -> str:
    state = run.state
    finished = [bool(state.queue.moves), state.queue.exhausted, state.project.overlap, state.sync.scanned_at]
    return digest([state.fit.count, finished, run.stored.reviews.revision(), run.stored.tasks.count_dirty()])


def _unreviewed_confidence(outcome: Outcome) -> float:
    verdicts: Iterable[Any] = outcome["answers"].values()
    return math.prod(v.get("unreviewed_confidence", 0) if v["source"] == "gold" else v["confidence"] for v in verdicts)
