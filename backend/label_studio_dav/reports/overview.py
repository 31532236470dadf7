"""The figures that take a look at every vote, worked out ahead so that a page only has to show them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.kind import Answer, Kind
from label_studio_dav.pipeline.audit import Audit, audit_summary, tolerances
from label_studio_dav.pipeline.evidence import Evidence
from label_studio_dav.pipeline.fit_record import FitSummary
from label_studio_dav.pipeline.reviewed import as_exported
from label_studio_dav.pipeline.state import State
from label_studio_dav.reports.annotators import annotator_figures, audited_accuracy
from label_studio_dav.reports.coaching import Judged, judged_votes, mistakes, trend
from label_studio_dav.reports.comparisons import Comparisons
from label_studio_dav.reports.differences import contrast
from label_studio_dav.reports.models import audit_records
from label_studio_dav.reports.requirement import audit_top_up
from label_studio_dav.store import ProjectStore
from label_studio_dav.store.connection import batches

CONFUSIONS = 5
EXAMPLES = 3
LISTED = 200
"""Labels that are listed as differing from majority vote. All are counted."""
_BRIEF = 80

ByTask = dict[str, dict[int, Answer]]


def project_report(
    stored: ProjectStore, state: State, report_progress: Callable[[str], None] = lambda _: None
) -> dict[str, Any]:
    """`vote_figures`, and the `top_up` that the audit needs now that so many tasks are `drawn`."""
    figures = vote_figures(stored, state, report_progress)
    summary = audit_summary(stored)
    size = 0
    if summary["accuracy"] is not None:
        report_progress("Working out what the audit needs")
        tasks, _, _ = stored.tasks.totals()
        size = audit_top_up(Audit(stored, state), tasks, state.settings.target_accuracy)
    return figures | {"top_up": {"size": size, "drawn": summary["drawn"]}}


def vote_figures(stored: ProjectStore, state: State, report_progress: Callable[[str], None]) -> dict[str, Any]:
    """For each control: agreement, what is confused, what differs from majority vote, and the annotators."""
    report_progress("Reading the votes")
    evidence = Evidence(stored, state, stored.tasks.pages())
    delivered, guesses = delivered_answers(stored, list(evidence.briefs))
    prefills = {name: control.model_dump()["prefills"] for name, control in FitSummary.load(stored).controls.items()}
    allowed = tolerances(stored, state)
    controls = {}
    for name, ballots in evidence.ballots.items():
        report_progress(f"Comparing the votes on {name}")
        compared = Comparisons(ballots, evidence.briefs)
        kind = ballots.question.kind
        people = annotator_figures(compared, guesses.get(name, {}), prefills.get(name, {}))
        audited = audited_accuracy(ballots, set(stored.reviews.sample()), allowed[name])
        people = [person | {"audited": audited.get(person["id"])} for person in people]
        judged = judged_votes(ballots, allowed[name])
        controls[name] = {
            "classes": [brief(kind, answer) for answer in compared.answers] if compared.has_classes else None,
            "shared": len(np.unique(compared.sample.task[compared.couples.first])),
            "sampled": not compared.sample.whole,
            "alpha": compared.alpha(),
            "confusions": _confusions(compared) if compared.has_classes else [],
            "furthest": _furthest(compared),
            "majority": _against_majority(compared, delivered.get(name, {}), ballots.gold),
            "unknown_labels": ballots.unknown_labels.most_common(50),
            "annotators": [person | _coaching(kind, judged.get(person["id"], [])) for person in people],
        }
    return {"controls": controls, "models": audit_records(stored, state, evidence.models)}


def delivered_answers(stored: ProjectStore, tasks: list[int]) -> tuple[ByTask, ByTask]:
    """The consensus, and the domain vote's own answer, by control and task."""
    delivered: ByTask = {}
    guesses: ByTask = {}
    for part in batches(tasks):
        for task, outcome in stored.outcomes.get(part).items():
            for name, verdict in as_exported(outcome)["answers"].items():
                delivered.setdefault(name, {})[task] = verdict["answer"]
                if "model" in verdict:
                    guesses.setdefault(name, {})[task] = verdict["model"][0]
    return delivered, guesses


def brief(kind: Kind, answer: Answer) -> str:
    """An answer in words that fit a table's cell."""
    words = kind.describe(answer)
    return words if len(words) <= _BRIEF else words[: _BRIEF - 1] + "…"


def _coaching(kind: Kind, judged: list[Judged]) -> dict[str, Any]:
    """A person's `trend`, and their `mistakes`: a task, their answer, the other one, and whether that is gold."""
    listed = [
        (each.vote.task, brief(kind, each.vote.answer), brief(kind, each.reference), each.is_gold)
        for each in mistakes(judged)
    ]
    return {"trend": trend(judged), "mistakes": listed}


def _confusions(compared: Comparisons) -> list[dict[str, Any]]:
    """The pairs of classes that most often meet on a task. The examples are the most evenly split ones."""
    counts = compared.table.value_counts(["task", "answer"]).reset_index()
    counts = counts[counts.duplicated("task", keep=False)]
    met = counts.merge(counts, on="task")
    met = met[met["answer_x"] < met["answer_y"]]
    met = met.assign(split=-np.minimum(met["count_x"], met["count_y"])).sort_values(["split", "task"])
    pairs = met.groupby(["answer_x", "answer_y"])["task"]
    return [
        {"classes": [int(code) for code in pair], "tasks": size, "examples": pairs.get_group(pair)[:EXAMPLES].tolist()}
        for pair, size in pairs.size().nlargest(CONFUSIONS).to_dict().items()
    ]


def _furthest(compared: Comparisons) -> list[int]:
    """The tasks whose answers lie furthest apart."""
    apart = pd.Series(compared.distance).groupby(compared.sample.task[compared.couples.first]).mean()
    return list(compared.sample.ids[apart[apart > 0].nlargest(2 * EXAMPLES).index].tolist())


def _against_majority(
    compared: Comparisons, delivered: Mapping[int, Answer], gold: Mapping[int, Answer]
) -> dict[str, Any]:
    """Where one answer has the most votes and the label is another. Gold is counted apart: it is not our doing."""
    counts = compared.table.value_counts(["task", "answer"]).reset_index()
    leaders = counts[counts["count"] == counts.groupby("task")["count"].transform("max")]
    clear = leaders.drop_duplicates("task", keep=False).sort_values("task")
    kind = compared.question.kind
    answers = compared.answers
    differing = [
        (task, answers[code])
        for task, code in zip(clear["task"].tolist(), clear["answer"].tolist(), strict=True)
        if task in delivered and delivered[task] != answers[code] and kind.distance(delivered[task], answers[code])
    ]
    ours = [(task, answer) for task, answer in differing if task not in gold]
    return {
        "led": len(clear),
        "tied": leaders["task"].nunique() - len(clear),
        "differ": len(ours),
        "by_gold": len(differing) - len(ours),
        "changes": [(task, *contrast(*map(kind.describe, (led, delivered[task])))) for task, led in ours[:LISTED]],
    }
