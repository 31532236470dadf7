"""A project's consensus as a table: one row a task, with its data."""

import json
import time
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from label_studio_dav.errors import DavError, InputError
from label_studio_dav.files import write_table
from label_studio_dav.files.output import PROBABILITY
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.reviewed import as_exported
from label_studio_dav.pipeline.state import State
from label_studio_dav.reports.health import condition
from label_studio_dav.store import ProjectStore
from label_studio_dav.studio.config import Config, Question
from label_studio_dav.studio.remarks import task_remarks
from label_studio_dav.studio.results import CONSENSUS, write_result
from label_studio_dav.studio.tasks import Task

STATUSES = ("settled", "open", "disputed")
PATIENCE_SECONDS = 5.0
"""How long an export waits for a worker to take up changes that are still pending."""

_UNANSWERED = {"confidence": 0.0, "votes": 0, "status": "open", "source": None}


def export_project(
    context: Context,
    project: int,
    target: Path | BinaryIO,
    format: str | None = None,
    report_progress: Callable[[str], None] = lambda _: None,
    statuses: Collection[str] = STATUSES,
) -> tuple[int, list[str]]:
    """Write the tasks, as `files.write_table` does. Returns how many, and what a person should know about them.

    With several controls, each has columns under its own name, and the plain ones are about the task as a whole.
    """
    stored, state, notes = current_project(context, project, report_progress)
    config = state.config
    importing = (format or Path(str(target)).suffix.removeprefix(".")).lower() == "json"
    parts = []
    results = {}
    data: dict[int, Any] = {}
    for page in stored.tasks.pages():
        report_progress(f"Reading tasks: {len(data):,} so far")
        found = [pair for pair in _with_outcomes(stored, page) if pair[1].get("status", "open") in statuses]
        for task, outcome in found:
            data[task["id"]] = task["data"]
            # An annotation that no person is behind would pass for somebody's work.
            if importing and outcome.get("source") not in (None, "model"):
                answers = {name: verdict["answer"] for name, verdict in outcome["answers"].items()}
                answers |= task_remarks(task, config)
                results[task["id"]] = write_result(config, answers, task["data"], CONSENSUS)
        parts += [_rows(found, config)] if found else []
    table = pd.concat(parts or [_rows([], config)], ignore_index=True)
    table = table.drop(columns=[name for name in table if name.startswith(PROBABILITY) and table[name].isna().all()])
    report_progress(f"Writing {len(table):,} rows")
    beside = pd.DataFrame(list(data.values()), index=list(data), dtype=object)
    notes += write_table(table, target, format, data=beside, results=results)
    return len(table), notes


def label_page(stored: ProjectStore, state: State, statuses: Collection[str], after: int, limit: int) -> dict[str, Any]:
    """Rows of the export as plain JSON, each with its `data`, and the `after` of the next page if there is one."""
    ids = stored.outcomes.ids(statuses, after, limit + 1)
    tasks = sorted(stored.tasks.get(ids[:limit]).values(), key=lambda task: task["id"])
    table = _rows(_with_outcomes(stored, tasks), state.config)
    table["data"] = pd.Series([task["data"] for task in tasks], dtype=object)
    rows = json.loads(table.to_json(orient="records", double_precision=15))  # which makes NaN null
    return {"labels": rows, "next": ids[limit - 1] if len(ids) > limit else None}


def checked_statuses(given: Iterable[str]) -> tuple[str, ...]:
    """The statuses that some texts name, perhaps between commas. None at all stands for every one."""
    named = [name.strip().lower() for text in given for name in text.split(",")]
    if strange := [name for name in named if name not in STATUSES]:
        raise InputError(f"There is no status {strange[0][:40]!r}. Choose from: {', '.join(STATUSES)}.")
    return tuple(name for name in STATUSES if name in named) or STATUSES


def current_project(
    context: Context, project: int, report_progress: Callable[[str], None]
) -> tuple[ProjectStore, State, list[str]]:
    """A project once its outcomes follow all that has happened before now, with notes if they may not."""
    stored, _ = context.connected(project)
    caught_up = _catch_up(stored, report_progress)
    notes = [] if caught_up else ["No worker has taken in the latest changes, so they are missing."]
    state = State.load(stored)
    if not (state.sync.mirrored and state.fit.finished_at):
        raise DavError(f"Project {project} has no consensus yet. `label-studio-dav status` shows how far it is.")
    if error := condition(stored, state, behind=False).error:
        notes.append(f"The labels may be out of date. {error}")
    return stored, state, notes


def _with_outcomes(stored: ProjectStore, tasks: list[Task]) -> list[tuple[Task, Any]]:
    """Each task with its outcome, less what a review rejected, which is empty if it has none yet."""
    found: dict[int, Any] = stored.outcomes.get([task["id"] for task in tasks])
    current = {task["id"] for task in tasks if found.get(task["id"], {}).get("created_at") == task["created_at"]}
    return [(task, as_exported(found[task["id"]]) if task["id"] in current else {}) for task in tasks]


def _catch_up(stored: ProjectStore, report_progress: Callable[[str], None]) -> bool:
    """Wait until what was decided, changed or voted before now is in the outcomes. False if no worker comes."""
    waiting = {request.id for request in stored.requests()}
    taken_at = seen_at = time.time()
    while True:
        if waiting:
            waiting &= {request.id for request in stored.requests()}
            taken_at = time.time()
        job = stored.job()
        state = State.load(stored)
        working = job.running
        settled = not working and state.fit.inputs and not stored.tasks.count_dirty()
        if not waiting and (settled or ((job.finished_at or 0) > taken_at and (state.fit.inputs or job.error))):
            return True
        seen_at = time.time() if working else seen_at
        if time.time() - seen_at > PATIENCE_SECONDS:
            return False
        report_progress("Waiting for the worker to take in the latest changes")
        time.sleep(0.1)


def _rows(found: list[tuple[Task, Any]], config: Config) -> pd.DataFrame:
    tasks = [task for task, _ in found]
    outcomes = [outcome for _, outcome in found]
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
    return answer if answer is None or not question.kind.one_row else next(iter(question.kind.rows(answer)))["label"]
