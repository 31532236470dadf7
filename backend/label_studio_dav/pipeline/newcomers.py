"""Whose vote may close a task alone, and which known tasks measure the others.

The stream serves an open task to anybody who has not had it, so known tasks cannot be dealt to one person. A few stay
open, and reach each person once. They are the oldest, which a stream in order, or with an overlap, serves first.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from label_studio_dav.pipeline.context import Run
from label_studio_dav.pipeline.queue_plan import SHARED_TASKS, Slot
from label_studio_dav.store.jobs import JobKey

VOTES_A_CHECK = 50
"""After their first known tasks, a person gets one more for so many votes."""
REPORT_GROWTH = 1.1
"""Annotators are checked for flags each time that the votes have grown by this factor."""
_SEARCHED = 300


def proven_annotators(run: Run, compared: Counter[str]) -> set[str]:
    """Those with enough votes that could be `compared` with another or with gold, and no flag in the latest report."""
    if run.state.settings.budget != "steer":
        return set()
    job = run.stored.job("report")
    annotations = run.stored.tasks.totals()[2]
    if compared and not job.pending and annotations >= REPORT_GROWTH * (run.stored.get("flags_checked_at") or 0):
        run.stored.put(flags_checked_at=annotations)
        run.context.store.jobs.ask(JobKey(run.id, "report"))
    return {name for name, votes in compared.items() if votes >= SHARED_TASKS} - flagged_annotators(job.result)


def flagged_annotators(report: Mapping[str, Any] | None) -> set[str]:
    """Those who have a flag on any control, in the result of the job `report`."""
    controls = report["controls"].values() if report else ()
    return {person["id"] for control in controls for person in control["annotators"] if person["flags"]}


def known_tasks(run: Run, slots: Sequence[Slot]) -> list[int]:
    """The tasks with gold to keep open: the first few, and one more for each person who is due for a check.

    They are tasks that the team had right. So they are fair to a newcomer, and further votes on them cannot make the
    audit look better.
    """
    size = run.state.settings.known_tasks
    golden = [slot for slot in slots if slot.source == "gold"]
    if not (size and golden):
        return []
    outcomes = run.stored.outcomes.get([slot.id for slot in golden[:_SEARCHED]])
    fair = [
        slot
        for slot in golden[:_SEARCHED]
        if (answers := outcomes[slot.id]["answers"].values())
        and all(verdict["source"] == "gold" and verdict.get("unreviewed") == verdict["answer"] for verdict in answers)
    ]
    chosen = {slot.id for slot in fair[:size]}
    done = Counter(user for slot in slots for user in slot.voters)
    checked = Counter(user for slot in golden for user in slot.visitors)
    for user, votes in done.items():
        if checked[user] < size + votes // VOTES_A_CHECK:
            chosen.update([slot.id for slot in fair if user not in slot.visitors][:1])
    return sorted(chosen)
