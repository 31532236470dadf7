"""Count, precision and recall by class, from the audit.

The audit takes more of the tasks whose label, without any review, is a rare class. So each class's tasks are a stratum
with a uniform sample of its own, and what is found in a sample is weighted by the size of its stratum.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from label_studio_dav.answers.kind import Answer
from label_studio_dav.consensus.metrics.certificate import LEAST_SAMPLE, AuditedLabels
from label_studio_dav.pipeline.audit import Audit
from label_studio_dav.pipeline.audit_sample import unreviewed_answer
from label_studio_dav.studio.config import Question


def class_figures(
    question: Question, audit: Audit, delivered: Mapping[int, Answer], titles: Mapping[str, str]
) -> list[dict[str, Any]]:
    """A row for each class of a control, commonest first, given its labels by task and the `titles` of aliases.

    `precision` and `recall` are an `estimate` and a one-sided 95% bound `at_least`, or None where fewer than
    `LEAST_SAMPLE` random reviews speak for the class.
    Regions and items are only counted, as their audit is about whole tasks.
    """
    counts = Counter(name for answer in delivered.values() for name in _classes(question, answer))
    offered = map(str, question.kind.classes(question.control) or ())
    names = [*(name for name, _ in counts.most_common()), *(name for name in offered if name not in counts)]
    strata = _Strata(question, audit, delivered) if question.kind.one_row and names else None
    unmeasured = {"audited": 0, "precision": None, "recall": None}
    return [
        {
            "label": name,
            "title": titles.get(name),
            "count": counts[name],
            **((strata and strata.measure(name)) or unmeasured),
        }
        for name in names
    ]


def _classes(question: Question, answer: Answer) -> list[str]:
    """The classes that an answer holds. Free text, numbers, comparisons and a task's own options have none."""
    kind = question.kind
    control = question.control
    if answer is None:
        return []
    if kind.draws:
        return [str(region["label"]) for region in answer if region["label"] is not None]
    if not kind.one_row:
        return [str(part["label"]) for part in answer] if kind.classes(control) else []
    if kind.classes(control):
        return [kind.describe(answer)]
    is_several = isinstance(answer, list) and control.tag in ("choices", "taxonomy") and not control.varies
    return [kind.describe([label]) for label in answer] if is_several else []


class _Strata:
    """One control's labels as sets of rows of `Audit.table`, by class: as delivered, and as they were before review."""

    def __init__(self, question: Question, audit: Audit, delivered: Mapping[int, Answer]) -> None:
        self._delivered: dict[str, list[int]] = defaultdict(list)
        self._before: dict[str, list[int]] = defaultdict(list)
        self._labelled = audit.table.index.isin(list(delivered))
        self._single = bool(question.kind.classes(question.control))
        for row, task in enumerate(audit.table.index.tolist()):
            answer = before = delivered.get(task)
            if task in audit.reviewed:
                before = unreviewed_answer(audit.reviewed[task]["answers"].get(question.name, {}))
            for name in _classes(question, answer):
                self._delivered[name].append(row)
            for name in _classes(question, before):
                self._before[name].append(row)
        self._labels = audit.labels
        self._open = self._labelled & ~audit.labels.reviewed

    def measure(self, name: str) -> dict[str, Any] | None:
        """The class's figures, if it has enough of a sample or an expert has seen every label."""
        if self._open.any() and (self._labels.drawn & self._labels.reviewed)[self._before[name]].sum() < LEAST_SAMPLE:
            return None
        has = self._mask(self._delivered[name])
        had = self._mask(self._before[name])
        precision = self._judged(had & ~has).accuracy(has, had)
        if precision.estimate is None or ((has & self._open).any() and precision.audited < LEAST_SAMPLE):
            return None
        missed, at_most = self._misses(has, had)
        found = precision.estimate * precision.labels
        at_least = precision.at_least * precision.labels
        recall = {"estimate": found / max(found + missed, 1), "at_least": at_least / max(at_least + at_most, 1)}
        return {
            "audited": precision.audited,
            "precision": {"estimate": precision.estimate, "at_least": precision.at_least},
            "recall": recall,
        }

    def _misses(self, has: np.ndarray, had: np.ndarray) -> tuple[float, float]:
        """How many unreviewed tasks belong to a class and lack its label: the estimate, and a bound."""
        others = self._labelled & ~had
        labels = self._judged(has & ~had)
        if not (waiting := others & self._open).any():
            return 0, 0
        # The confidence is about any error, and so cannot say where to cut for the errors of one class.
        uncut = replace(labels, confidence=np.ones(len(has)))
        at_most = (1 - uncut.accuracy(waiting, others).at_least) * waiting.sum()
        sampled_misses = labels.wrong & labels.drawn
        strata = [self._mask(rows) for rows in self._before.values() if self._single and sampled_misses[rows].any()]
        missed = 0.0
        for stratum in strata if self._single else [others]:
            found = labels.accuracy(stratum & waiting, stratum)
            missed += 0 if found.estimate is None else (1 - found.estimate) * found.labels
        return min(missed, float(at_most)), float(at_most)

    def _judged(self, wrong: np.ndarray) -> AuditedLabels:
        return replace(self._labels, wrong=wrong & self._labels.reviewed)

    def _mask(self, rows: list[int]) -> np.ndarray:
        mask = np.zeros(len(self._labelled), bool)
        mask[rows] = True
        return mask
