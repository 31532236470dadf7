"""How a project's outside models are doing, and what the LLM has spent and would spend."""

from typing import Any

from label_studio_dav.consensus.metrics.intervals import share_interval
from label_studio_dav.models.voter import Interview
from label_studio_dav.pipeline.audit import Audit
from label_studio_dav.pipeline.fit_record import FitSummary
from label_studio_dav.pipeline.llm_setup import ASKING, LlmSetup, token_account
from label_studio_dav.pipeline.model_votes import ModelVotes
from label_studio_dav.pipeline.state import State
from label_studio_dav.store import ProjectStore

_SAMPLE = 200


def model_figures(stored: ProjectStore, control: str) -> list[dict[str, Any]]:
    """The latest fit's `Result.models`, with an interval for each agreement and the models that it is `related` to."""
    fitted = FitSummary.load(stored).controls.get(control)
    rows = fitted.models if fitted else []

    def figures(row: dict[str, Any]) -> dict[str, Any]:
        share = row["agreement"]
        compared = row["compared"]
        related = [other["model"] for other in rows if other is not row and other["group"] == row["group"]]
        interval = None if share is None else (share, *share_interval(round(share * compared), compared))
        return row | {"agreement": interval, "related": related}

    return list(map(figures, rows))


def audit_records(stored: ProjectStore, state: State, models: ModelVotes) -> dict[str, dict[str, Any]]:
    """By model, `Audit.model_record` over all the tasks that it answers, however sure it says that it is."""
    if not models.guesses:
        return {}
    audit = Audit(stored, state)
    return {
        model: audit.model_record(
            {task: {name: (guess[0], 1.0) for name, guess in said.get(task, {}).items()} for task in audit.reviewed}
        )
        for model, said in models.guesses.items()
    }


def llm_status(stored: ProjectStore, state: State) -> dict[str, Any] | None:
    """How far the LLM is, as of its job's latest run, with its `notes` on what went wrong. None while it is off."""
    if (setup := LlmSetup.load(stored, state)) is None:
        return None
    job = stored.job(ASKING)
    found = job.result or {}
    return {
        "model": setup.model,
        "answered": found.get("answered", 0),
        "unasked": found.get("unasked"),
        "faults": found.get("faults", {}),
        "notes": [f"The LLM has stopped. {job.problem}"] if job.problem else found.get("notes", []),
    }


def llm_spending(stored: ProjectStore, state: State) -> dict[str, int]:
    """The LLM's line in the ledger."""
    return {"llm_tokens": stored.llm.spent(token_account(stored, state))}


def llm_estimate(stored: ProjectStore, interview: Interview) -> tuple[int, int]:
    """About how many tasks would be sent, and the tokens that they would take, going by an even sample."""
    ids = stored.tasks.ids()
    sample = stored.tasks.get(ids[:: len(ids) // _SAMPLE + 1]).values()
    asks = {ask.key: ask for task in sample for ask in [interview.ask(task["id"], task["data"])]}
    known = stored.llm.replies(list(asks))
    unasked = [ask for key, ask in asks.items() if key not in known]
    scale = len(ids) / max(len(sample), 1)
    return round(scale * len(unasked)), round(scale * sum(interview.tokens(ask.shown) for ask in unasked))
