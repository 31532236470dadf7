"""Starting a project from an earlier one."""

import json
from itertools import accumulate
from typing import Any

from label_studio_dav.answers.kind import field_value
from label_studio_dav.errors import InputError
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.evidence import Evidence
from label_studio_dav.pipeline.state import State

MOST_TASKS = 2000
"""Enough to train on, and few enough for the new project's own votes to outweigh them."""
MOST_BYTES = 32 * 2**20


def candidates(context: Context, project: int) -> dict[int, str]:
    """The titles of the other connected projects, newest first."""
    states = {number: State.load(context.store.project(number)) for number in context.store.projects()[::-1]}
    return {number: state.project.title for number, state in states.items() if number != project and state.connected}


def start_from(context: Context, project: int, source: int | None) -> None:
    """Copy the latest annotated tasks of another project, which may then be deleted. None drops the copy."""
    stored, state = context.connected(project)
    if source is None:
        stored.put(earlier=None, earlier_tasks=None)
    else:
        if (title := candidates(context, project).get(source)) is None:
            raise InputError(f"Project {source} is not another connected project.")
        tasks = _copied(context, source, state)
        origin = {"created_at": state.project.created_at, "title": title, "tasks": len(tasks)}
        stored.put(earlier=origin, earlier_tasks=tasks)
    context.store.request([(project, "rules")])


def _copied(context: Context, source: int, into: State) -> list[dict[str, Any]]:
    stored, state = context.connected(source)
    wanted = {question.name: question.kind for question in into.config.questions}
    shared = [question.name for question in state.config.questions if wanted.get(question.name) is question.kind]
    annotated = [row.id for row in stored.tasks.queue() if row.annotations or row.source == "gold"]
    evidence = Evidence(stored, state, [list(stored.tasks.get(annotated[-MOST_TASKS:]).values())])
    keys = [*into.config.fields, *(into.settings.fields or ())]
    tasks: dict[int, dict[str, Any]] = {}

    def copy(task: int) -> dict[str, Any]:
        data = evidence.briefs[task].data
        kept = data if any(q.control.varies for q in into.config.questions) else {k: field_value(data, k) for k in keys}
        return tasks.setdefault(task, {"data": kept, "votes": {}, "gold": {}})

    for name in shared:
        for vote in evidence.ballots[name].votes:
            copy(vote.task)["votes"].setdefault(name, []).append((vote.annotator, vote.answer, vote.shown))
        for task, answer in evidence.ballots[name].gold.items():
            copy(task)["gold"][name] = answer
    if not tasks:
        raise InputError(
            f"Project {source} has no votes on a control with the name and kind of one here: {', '.join(wanted)}."
        )
    newest = [tasks[task] for task in sorted(tasks, reverse=True)]
    sizes = accumulate(len(json.dumps(task)) for task in newest)
    return [task for task, size in zip(newest, sizes, strict=True) if size <= MOST_BYTES]
