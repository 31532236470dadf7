"""A project's consensus as a table: one row a task, with its data."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from label_studio_dav.errors import DavError
from label_studio_dav.files import write_table
from label_studio_dav.files.output import PROBABILITY
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.state import State
from label_studio_dav.reports.health import condition
from label_studio_dav.store import ProjectStore
from label_studio_dav.studio.config import Config, Question
from label_studio_dav.studio.remarks import task_remarks
from label_studio_dav.studio.results import CONSENSUS, write_result
from label_studio_dav.studio.tasks import Task

PATIENCE_SECONDS = 5.0
"""How long an export waits for a worker to take up changes that are still pending."""

_UNANSWERED = {"confidence": 0.0, "votes": 0, "status": "open", "source": None}


def export_project(
    context: Context,
    project: int,
    target: Path | BinaryIO,
    format: str | None = None,
    report_progress: Callable[[str], None] = lambda _: None,
) -> tuple[int, list[str]]:
    """Write every task, as `files.write_table` does. Returns how many, and what a person should know about them.

    With several controls, each has columns under its own name, and the plain ones are about the task as a whole.
    """
    stored, _ = context.connected(project)
    notes = (
        []
        if _catch_up(stored, report_progress)
        else ["No worker has taken in the latest changes, so they are missing."]
    )
    state = State.load(stored)
    if not (state.sync.mirrored and state.fit.finished_at):
        raise DavError(f"Project {project} has no consensus yet. `label-studio-dav status` shows how far it is.")
    if error := condition(stored, state, behind=False).error:
        notes.append(f"The labels may be out of date. {error}")
    config = state.config
    importing = (format or Path(str(target)).suffix.removeprefix(".")).lower() == "json"
    parts, results = [], {}
    data: dict[int, Any] = {}
    for page in stored.tasks.pages():
        report_progress(f"Reading tasks: {len(data):,} so far")
        found = stored.outcomes.get([task["id"] for task in page])
        outcomes: list[Any] = []
        for task in page:
            outcome = found.get(task["id"])
            outcomes.append(outcome if outcome and outcome["created_at"] == task["created_at"] else {})
            data[task["id"]] = task["data"]
            # An annotation that no person is behind would pass for somebody's work.
            if importing and outcomes[-1].get("source") not in (None, "model"):
                answers = {name: verdict["answer"] for name, verdict in outcomes[-1]["answers"].items()}
                results[task["id"]] = write_result(
                    config, answers | task_remarks(task, config), task["data"], CONSENSUS
                )
        parts.append(_rows(page, outcomes, config))
    table = pd.concat(parts or [_rows([], [], config)], ignore_index=True)
    table = table.drop(columns=[name for name in table if name.startswith(PROBABILITY) and table[name].isna().all()])
    report_progress(f"Writing {len(table):,} rows")
    beside = pd.DataFrame(list(data.values()), index=list(data), dtype=object)
    write_table(table, target, format, data=beside, results=results)
    return len(table), notes


def _catch_up(stored: ProjectStore, report_progress: Callable[[str], None]) -> bool:
    """Wait until what was decided, changed or voted before now is in the outcomes. False if no worker comes."""
    waiting = {request.id for request in stored.requests()}
    taken_at = seen_at = time.time()
    while True:
        if waiting:
            waiting &= {request.id for request in stored.requests()}
            taken_at = time.time()
        job, state = stored.job(), State.load(stored)
        working = job.running
        settled = not working and state.fit.inputs and not stored.tasks.count_dirty()
        if not waiting and (settled or ((job.finished_at or 0) > taken_at and (state.fit.inputs or job.error))):
            return True
        seen_at = time.time() if working else seen_at
        if time.time() - seen_at > PATIENCE_SECONDS:
            return False
        report_progress("Waiting for the worker to take in the latest changes")
        time.sleep(0.1)


def _rows(tasks: list[Task], outcomes: list[Any], config: Config) -> pd.DataFrame:
    columns: dict[str, Any] = {"task": pd.Series([task["id"] for task in tasks], dtype="int64")}
    is_alone = len(config.questions) + len(config.remarks) == 1
    if not is_alone:
        columns |= _standing(outcomes)
    for question in config.questions:
        verdicts = [outcome.get("answers", {}).get(question.name, {}) for outcome in outcomes]
        prefix = "" if is_alone else f"{question.name}."
        labels = pd.Series([_label(question, verdict.get("answer")) for verdict in verdicts], dtype=object)
        own = {"label": labels, **_standing(verdicts if prefix else outcomes)}
        columns |= {prefix + name: column for name, column in own.items()}
        shares = [verdict.get("probabilities") for verdict in verdicts]
        for name in map(str, question.kind.classes(question.control) or ()):
            column = [None if share is None else share.get(name, 0) for share in shares]
            columns[PROBABILITY + prefix + name] = pd.Series(column, dtype=float)
    remarks = [task_remarks(task, config) for task in tasks]
    for box in config.remarks:
        columns[f"{box.name}.label"] = pd.Series([written.get(box.name) for written in remarks], dtype=object)
    return pd.DataFrame(columns)


def _standing(records: list[Any]) -> dict[str, pd.Series]:
    columns = {name: [record.get(name, blank) for record in records] for name, blank in _UNANSWERED.items()}
    return {
        "confidence": pd.Series(columns["confidence"], dtype=float).round(6),
        "votes": pd.Series(columns["votes"], dtype="int64"),
        "status": pd.Series(columns["status"], dtype=object),
        "source": pd.Series(columns["source"], dtype=object),
    }


def _label(question: Question, answer: Any) -> Any:
    """What `aggregate` has in its `label` column."""
    return answer if answer is None or question.kind.draws else next(iter(question.kind.rows(answer)))["label"]
