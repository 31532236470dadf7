"""Which predictions a task should have in Label Studio."""

from typing import Any, NamedTuple

from label_studio_dav.store.outcomes import Outcome
from label_studio_dav.studio.config import Config
from label_studio_dav.studio.results import CONSENSUS, PREFILL, write_result
from label_studio_dav.studio.tasks import Prediction, Task

# How much a write matters. Each level is written before the one below it.
LABEL, STATUS, SCORE = 3, 2, 1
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
    consensus = [prediction for prediction in task["predictions"] if prediction["version"].startswith(CONSENSUS)]
    writes = [Write(LABEL, extra, None) for extra in consensus[1:]]
    wanted = None
    if outcome["source"] not in (None, "model"):
        answers = {name: verdict["answer"] for name, verdict in outcome["answers"].items()}
        result = write_result(config, answers, task["data"], CONSENSUS)
        wanted = _prediction(f"{CONSENSUS}-{outcome['status']}", outcome["confidence"], result)
    writes += _change(consensus[0] if consensus else None, wanted)
    # Label Studio stores a prefill when it asks for one. We empty it rather than delete it: an annotator who
    # has the task open could no longer submit if its prediction were gone.
    offer = outcome["prefill"] or {"score": 0.0, "result": []}
    for prediction in task["predictions"]:
        if prediction["version"] == PREFILL:
            writes += _change(prediction, _prediction(PREFILL, offer["score"], offer["result"]))
    return writes


def _prediction(version: str, score: float, result: list[Any]) -> Prediction:
    return Prediction(id=None, version=version, score=round(score, 4), result=result)


def _change(old: Prediction | None, new: Prediction | None) -> list[Write]:
    if old is None or new is None:
        return [] if old is new else [Write(LABEL, old, new)]
    if old["result"] != new["result"]:
        return [Write(LABEL, old, new)]
    if old["version"] != new["version"]:
        return [Write(STATUS, old, new)]
    return [Write(SCORE, old, new)] if abs((old["score"] or 0) - (new["score"] or 0)) > SCORE_TOLERANCE else []
