"""Gather from the store what `next_step` decides by."""

from collections.abc import Mapping
from typing import Any

from label_studio_dav.pipeline.newcomers import flagged_annotators
from label_studio_dav.pipeline.state import State
from label_studio_dav.reports.next_step import Confusion, Progress
from label_studio_dav.store import ProjectStore

_REMEMBERED = 50


def read_progress(
    stored: ProjectStore, state: State, status: Mapping[str, Any], census: list[Any], revision: Mapping[str, Any]
) -> Progress:
    """The progress of a project with this `status`, count of outcomes and `revision`."""
    audit = status["audit"]
    ledger = status["ledger"]
    queue = state.queue
    steering = state.settings.budget == "steer"
    requests = {request.what for request in stored.requests()}
    is_moving = steering != queue.steering or queue.moves > 0
    deliveries = (stored.job(name).result for name in ("export", "delivery"))
    report = stored.job("report").result
    return Progress(
        failing=status["error"] is not None,
        updating=revision["unread"] or "settings" in requests or not revision["inputs"],
        behind=bool(revision["dirty"] or requests) or is_moving or state.sync.scan_after is not None,
        refitting=state.fit.changed > 0,
        has_questions=bool(state.config.questions),
        tasks=status["tasks"],
        annotations=status["annotations"],
        shared=sum(row.tasks for row in census if row.votes > 1),
        overlap=state.project.overlap,
        steering=steering,
        queued=stored.tasks.count_queued(),
        stranded=queue.stranded > 0,
        saving=ledger["saved_at_finish"] / max(ledger["fixed_total"], 1),
        confusion=_worst_confusion(report),
        flagged=tuple(map(state.name, sorted(flagged_annotators(report)))),
        to_audit=audit["drawn"] - audit["reviewed"],
        to_decide=stored.reviews.count_disputes(),
        unlabelled=(stored.get("certificate") or {}).get("unlabelled", 0),
        target=state.settings.target_accuracy,
        accuracy=audit["accuracy"],
        all_by_experts=audit["all_by_experts"],
        at_least=audit["at_least"] or 0,
        delivered=all(made and made["revision"] == revision for made in deliveries),
        dismissed=frozenset(dismissed_steps(stored, state)),
    )


def dismissed_steps(stored: ProjectStore, state: State) -> list[str]:
    """The keys of the steps that the lead has passed over, oldest first."""
    found = stored.get("dismissed_steps")
    return list(found["keys"]) if found and found["created_at"] == state.project.created_at else []


def save_dismissed_steps(stored: ProjectStore, state: State, keys: list[str]) -> None:
    """Replace them."""
    stored.put(dismissed_steps={"created_at": state.project.created_at, "keys": keys[-_REMEMBERED:]})


def _worst_confusion(report: Mapping[str, Any] | None) -> Confusion | None:
    """From the latest figures, which are worked out while somebody looks at the console."""
    found = [
        Confusion(name, (control["classes"][first], control["classes"][second]), pair["tasks"], control["shared"])
        for name, control in (report["controls"] if report else {}).items()
        for pair in control["confusions"][:1]
        for first, second in [pair["classes"]]
    ]
    return max(found, key=lambda confusion: confusion.tasks, default=None)
