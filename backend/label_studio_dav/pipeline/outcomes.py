"""From the result for each control to one outcome a task."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.result import Result
from label_studio_dav.pipeline.evidence import Brief, Evidence
from label_studio_dav.pipeline.needs import with_needs
from label_studio_dav.pipeline.reviewed import with_review
from label_studio_dav.pipeline.state import digest
from label_studio_dav.settings import ProjectSettings
from label_studio_dav.store.outcomes import Outcome, Verdict
from label_studio_dav.studio.config import Question
from label_studio_dav.studio.repeater import folded
from label_studio_dav.studio.results import PREFILL, item_name, visible_questions, write_result

_COLUMNS = ("confidence", "votes", "status", "source", "priority", "next", "review_priority")
_MOST_LABELS = 50
"""Of a domain vote on labels that do not exclude each other, only so many of the likeliest are kept."""


def is_blind(task: int, created_at: str, settings: ProjectSettings) -> bool:
    """Whether the task is in the share that is never prefilled. The draw depends on nothing that we learn."""
    return int(digest([task, created_at]), 16) < settings.blind_share * 16**16


def verdicts(evidence: Evidence, question: Question, result: Result) -> dict[int, Verdict]:
    """One control's result, by task."""
    answers = question.kind.answers(result)
    labels = result.labels
    columns = (labels[name].tolist() for name in _COLUMNS)
    found = {
        task: Verdict(
            answer=answers.get(task),
            confidence=confidence,
            votes=votes,
            status=status,
            source=source if isinstance(source, str) else None,
            priority=priority,
            next=step,
            review_priority=worth,
        )
        for task, confidence, votes, status, source, priority, step, worth in zip(
            labels.index.tolist(), *columns, strict=True
        )
    }
    for task, verdict in found.items():
        by_votes = verdict["source"] in ("single", "consensus") and verdict["answer"] is not None
        if by_votes and evidence.is_contested(task, question.name, verdict["answer"], result.tolerance or 0):
            verdict["status"] = "disputed"
            verdict["contested"] = True
    if question.kind.categorical:
        for task, shares in _by_class(result.probabilities, 4).items():
            found[task]["probabilities"] = shares
    for task, shares in _by_class(result.domain_votes, 7, None if question.kind.categorical else _MOST_LABELS).items():
        found[task]["domain"] = shares
    if result.prefills is not None:
        confidences = result.prefills["confidence"].to_dict()
        for task, answer in question.kind.prefills(result).items():
            found[task]["model"] = answer, confidences[task]
        for task, claimed in result.prefills.get("unchecked", pd.Series()).dropna().to_dict().items():
            found[task]["unchecked"] = claimed
    if result.unreviewed is not None:
        confidences = result.unreviewed["confidence"].to_dict()
        for task, answer in question.kind.answers(replace(result, labels=result.unreviewed)).items():
            found[task]["unreviewed"] = answer
            found[task]["unreviewed_confidence"] = confidences[task]
    return found


def outcome(evidence: Evidence, task: int, found: Mapping[str, Verdict]) -> Outcome:
    """Join a task's verdicts. It is settled when each control that its answers leave visible is.

    Where people have voted, a control that they all left blank has no answer, whatever the model thinks. Unless it is
    required, two such people or a review settle that.
    """
    brief = evidence.briefs[task]
    config = evidence.config
    by_people = {name: verdict for name, verdict in found.items() if verdict["source"] not in (None, "model")}
    usable = by_people or {name: verdict for name, verdict in found.items() if verdict["source"]}
    visible = visible_questions(config, {name: verdict["answer"] for name, verdict in usable.items()}, brief.data)
    answers = {question.name: usable[question.name] for question in visible if question.name in usable}
    sources = {verdict["source"] for verdict in answers.values()}
    statuses = {verdict["status"] for verdict in answers.values()}
    confirmed = brief.voters > 1 or sources == {"gold"}
    blank = [q.name for q in visible if q.name not in answers and (q.control.flag("required") or not confirmed)]
    counted = [*answers.values(), *(found[name] for name in blank if name in found)]
    awaits_vote = not by_people and not evidence.settings.close_on_model
    is_settled = statuses == {"settled"} and not (blank or brief.unclaimed or awaits_vote)
    # Pages show a verdict's domain vote as shares of the classes, so any other is kept beside the verdicts.
    shown = {question.name for question in config.questions if question.kind.categorical} & set(answers)
    spare = {
        name: verdict.pop("domain") for name, verdict in found.items() if name not in shown and "domain" in verdict
    }
    joined = Outcome(
        task=task,
        created_at=brief.created_at,
        status="disputed" if "disputed" in statuses else "settled" if is_settled else "open",
        source=next((source for source in ("model", "single", "consensus", "gold") if source in sources), None),
        confidence=math.prod(verdict["confidence"] for verdict in answers.values()) if answers else 0.0,
        votes=brief.voters,
        priority=sum(verdict["priority"] for verdict in counted),
        next="none",
        review_priority=0,
        content=brief.content,
        prefill=None if by_people else _prefill(evidence, task, brief, found),
        answers=answers,
        spare=spare,
        review=None,
        decided_at=None,
    )
    return with_needs(evidence, with_review(evidence, joined), has_blanks=bool(blank))


def stored_domain_vote(old: Outcome, name: str) -> dict[str, float] | None:
    """The domain vote that an outcome holds for a control."""
    return old["spare"].get(name, old["answers"][name].get("domain") if name in old["answers"] else None)


def _prefill(evidence: Evidence, task: int, brief: Brief, found: Mapping[str, Verdict]) -> dict[str, Any] | None:
    """The models' confident answers. Only a task's first annotator gets them, so that a second vote is independent."""
    settings = evidence.settings
    if not settings.prefill or brief.annotated or is_blind(task, brief.created_at, settings):
        return None
    sure = {
        name: verdict["model"]
        for name, verdict in found.items()
        if "model" in verdict and verdict.get("unchecked", verdict["model"][1]) >= settings.prefill_confidence
    }
    result = write_result(evidence.config, {name: guess[0] for name, guess in sure.items()}, brief.data, PREFILL)
    offered = set(map(item_name, folded(result, evidence.config.repeated)))
    return {"result": result, "score": math.prod(sure[name][1] for name in offered & set(sure))} if result else None


def _by_class(frame: pd.DataFrame | None, digits: int, most: int | None = None) -> dict[int, dict[str, float]]:
    if frame is None:
        return {}
    known = frame.dropna()
    classes = [str(name) for name in known.columns]
    values = np.round(known.to_numpy(float), digits)
    if most is not None and len(classes) > most:
        np.put_along_axis(values, np.argpartition(values, -most)[:, :-most], 0, axis=1)
    found: dict[int, dict[str, float]] = {task: {} for task in known.index.tolist()}
    rows, columns = np.nonzero(values)
    for task, column, share in zip(
        known.index[rows].tolist(), columns.tolist(), values[rows, columns].tolist(), strict=True
    ):
        found[task][classes[column]] = share
    return found
