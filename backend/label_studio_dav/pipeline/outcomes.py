"""From the result for each control to one outcome a task."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.result import Result
from label_studio_dav.pipeline.evidence import Brief, Evidence
from label_studio_dav.pipeline.state import digest
from label_studio_dav.settings import ProjectSettings
from label_studio_dav.store.outcomes import Outcome, Verdict
from label_studio_dav.studio.config import Question
from label_studio_dav.studio.results import PREFILL, visible_questions, write_result


def is_blind(task: int, created_at: str, settings: ProjectSettings) -> bool:
    """Whether the task is in the share that is never prefilled. The draw depends on nothing that we learn."""
    return int(digest([task, created_at]), 16) < settings.blind_share * 16**16


def verdicts(evidence: Evidence, question: Question, result: Result) -> dict[int, Verdict]:
    """One control's result, by task."""
    answers, labels = question.kind.answers(result), result.labels
    columns = (labels[name].tolist() for name in ("confidence", "votes", "status", "source", "priority"))
    found = {
        task: Verdict(
            answer=answers.get(task),
            confidence=confidence,
            votes=votes,
            status=status,
            source=source if isinstance(source, str) else None,
            priority=priority,
        )
        for task, confidence, votes, status, source, priority in zip(labels.index.tolist(), *columns, strict=True)
    }
    for task, verdict in found.items():
        by_votes = verdict["source"] in ("single", "consensus") and verdict["answer"] is not None
        if by_votes and evidence.is_contested(task, question.name, verdict["answer"], result.tolerance or 0):
            verdict["status"] = "disputed"
    if question.kind.incremental:
        for task, shares in _by_class(result.probabilities, 4).items():
            found[task]["probabilities"] = shares
        for task, shares in _by_class(result.domain_votes, 7).items():
            found[task]["domain"] = shares
    if result.prefills is not None:
        confidences = result.prefills["confidence"].to_dict()
        for task, answer in question.kind.prefills(result).items():
            found[task]["model"] = answer, confidences[task]
    if result.unreviewed is not None and question.kind.incremental:
        for task, answer in result.unreviewed["label"].dropna().to_dict().items():
            found[task]["unreviewed"] = answer
    return found


def outcome(evidence: Evidence, task: int, found: Mapping[str, Verdict]) -> Outcome:
    """Join a task's verdicts. It is settled when each control that its answers leave visible is.

    Where people have voted, a control that they all left blank has no answer, whatever the model thinks. Unless it is
    required, two such people or a review settle that.
    """
    brief, config = evidence.briefs[task], evidence.config
    for name in set(evidence.rejected(task)) & set(found):
        found[name]["status"] = "disputed"
    by_people = {name: verdict for name, verdict in found.items() if verdict["source"] not in (None, "model")}
    usable = by_people or {name: verdict for name, verdict in found.items() if verdict["source"]}
    visible = visible_questions(config, {name: verdict["answer"] for name, verdict in usable.items()}, brief.data)
    answers = {question.name: usable[question.name] for question in visible if question.name in usable}
    sources = {verdict["source"] for verdict in answers.values()}
    statuses = {verdict["status"] for verdict in answers.values()}
    confirmed = brief.voters > 1 or sources == {"gold"}
    blank = [q.name for q in visible if q.name not in answers and (q.control.flag("required") or not confirmed)]
    counted = [*answers.values(), *(found[name] for name in blank if name in found)]
    is_settled = statuses == {"settled"} and not (blank or brief.unclaimed)
    return Outcome(
        task=task,
        created_at=brief.created_at,
        status="disputed" if "disputed" in statuses else "settled" if is_settled else "open",
        source=next((source for source in ("model", "single", "consensus", "gold") if source in sources), None),
        confidence=math.prod(verdict["confidence"] for verdict in answers.values()) if answers else 0.0,
        votes=brief.voters,
        priority=sum(verdict["priority"] for verdict in counted),
        content=brief.content,
        prefill=None if by_people else _prefill(evidence, task, brief, found),
        answers=answers,
        spare={name: v["domain"] for name, v in found.items() if name not in answers and "domain" in v},
    )


def _prefill(evidence: Evidence, task: int, brief: Brief, found: Mapping[str, Verdict]) -> dict[str, Any] | None:
    """The confident domain votes. Only a task's first annotator gets them, so that a second vote is independent."""
    settings = evidence.settings
    if not settings.prefill or brief.annotated or is_blind(task, brief.created_at, settings):
        return None
    sure = {
        name: verdict["model"]
        for name, verdict in found.items()
        if "model" in verdict and verdict["model"][1] >= settings.prefill_confidence
    }
    result = write_result(evidence.config, {name: guess[0] for name, guess in sure.items()}, brief.data, PREFILL)
    offered = {item["from_name"] for item in result}
    return {"result": result, "score": math.prod(sure[name][1] for name in offered & set(sure))} if result else None


def _by_class(frame: pd.DataFrame | None, digits: int) -> dict[int, dict[str, float]]:
    if frame is None:
        return {}
    known = frame.dropna()
    classes = [str(name) for name in known.columns]
    rows = np.round(known.to_numpy(float), digits).tolist()
    return {
        task: {name: share for name, share in zip(classes, row, strict=True) if share}
        for task, row in zip(known.index.tolist(), rows, strict=True)
    }
