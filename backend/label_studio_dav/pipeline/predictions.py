"""Which predictions a task should have in Label Studio.

The labelling stream's Previous and Next arrows fill the editor from any prediction of a task, whatever its version.
So a task has its consensus only while it is out of the queue.

What has to go is emptied under another version, and not deleted: an annotator who began from a prediction could no
longer submit if it were gone.
"""

from typing import Any, NamedTuple

from label_studio_dav.pipeline.reviewed import delivered
from label_studio_dav.store.outcomes import Outcome
from label_studio_dav.studio.config import Config
from label_studio_dav.studio.remarks import task_remarks
from label_studio_dav.studio.results import CONSENSUS, PREFILL, PREFILL_ONCE, WITHDRAWN, WITHHELD, write_result
from label_studio_dav.studio.tasks import Prediction, Task

# How much a write matters. Each level is written before the one below it.
LEVELS = LEAK, LABEL, STATUS, SCORE = 4, 3, 2, 1
SCORE_TOLERANCE = 0.03


class Write(NamedTuple):
    """Create `new`, change `old` into it, or delete `old`."""

    level: int
    old: Prediction | None
    new: Prediction | None


def writes_for(task: Task, outcome: Outcome | None, config: Config) -> list[Write]:
    """What it takes for a task to have the one consensus and the prefill that its outcome calls for."""
    if outcome is None or outcome["created_at"] != task["created_at"]:
        return []
    return _consensus_writes(task, outcome, config) + _prefill_writes(task, outcome)


def _consensus_writes(task: Task, outcome: Outcome, config: Config) -> list[Write]:
    ours = [each for each in task["predictions"] if each["version"].startswith((CONSENSUS, WITHHELD))]
    old = ours[0] if ours else None
    writes = [Write(LABEL, extra, None) for extra in ours[1:]]
    if not task["is_labeled"]:
        is_shown = old is not None and old["version"] != WITHHELD
        return [*writes, Write(LEAK, old, _prediction(WITHHELD, 0, []))] if is_shown else writes
    if (answers := delivered(outcome)) is None:
        return [*writes, Write(LABEL, old, None)] if old else writes
    result = write_result(config, answers | task_remarks(task, config), task["data"], CONSENSUS)
    return writes + _change(old, _prediction(f"{CONSENSUS}-{outcome['status']}", outcome["confidence"], result))


def _prefill_writes(task: Task, outcome: Outcome) -> list[Write]:
    """Label Studio stores a prefill when it asks for one. It stays only while it can reach no second annotator."""
    offer = outcome["prefill"]
    writes = []
    for old in task["predictions"]:
        if old["version"] not in (PREFILL, PREFILL_ONCE):
            continue
        if offer and (task["overlap"] <= 1 or old["version"] == PREFILL_ONCE):
            writes += _change(old, _prediction(old["version"], offer["score"], offer["result"]))
        else:
            writes.append(Write(SCORE if task["is_labeled"] else LEAK, old, _prediction(WITHDRAWN, 0, [])))
    return writes


def _prediction(version: str, score: float, result: list[Any]) -> Prediction:
    return Prediction(id=None, version=version, score=round(score, 4), result=result)


def _change(old: Prediction | None, new: Prediction) -> list[Write]:
    if old is None or old["result"] != new["result"] or old["version"] == WITHHELD:
        return [Write(LABEL, old, new)]
    if old["version"] != new["version"]:
        return [Write(STATUS, old, new)]
    return [Write(SCORE, old, new)] if abs((old["score"] or 0) - (new["score"] or 0)) > SCORE_TOLERANCE else []
