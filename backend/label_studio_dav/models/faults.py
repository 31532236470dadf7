"""Why a task has no answer from the LLM."""

from collections import Counter
from enum import StrEnum

from label_studio_dav.plurals import count


class Fault(StrEnum):
    """The values are stored."""

    REFUSED = "refused"
    MALFORMED = "malformed"
    CUT_OFF = "cut_off"
    EMPTY = "empty"
    TOO_LARGE = "too_large"
    UNREADABLE = "unreadable"
    REJECTED = "rejected"
    RATE_LIMITED = "rate_limited"
    OUTAGE = "outage"
    TIMEOUT = "timeout"
    DENIED = "denied"
    NOT_FOUND = "not_found"


FINAL = frozenset({Fault.REFUSED, Fault.MALFORMED, Fault.CUT_OFF, Fault.EMPTY, Fault.TOO_LARGE})
"""Asking again would only repeat these. The others pass."""
OF_THE_TASK = frozenset({Fault.REFUSED, Fault.EMPTY, Fault.TOO_LARGE, Fault.UNREADABLE})
"""However many of these come in a row, they say nothing against the endpoint."""

CAUSES = {
    Fault.REFUSED: "it refused to answer",
    Fault.MALFORMED: "its reply did not fit the labelling config",
    Fault.CUT_OFF: "its reply was longer than DAV_LLM_REPLY_TOKENS",
    Fault.EMPTY: "the shown fields are empty",
    Fault.TOO_LARGE: "there is too much text, or too many images, to send",
    Fault.UNREADABLE: "an image could not be read",
    Fault.REJECTED: "the endpoint rejected the request; the model may lack the context length or the sight for it",
    Fault.RATE_LIMITED: "the endpoint's rate limit or quota was reached (429)",
    Fault.OUTAGE: "the endpoint could not be reached, or failed",
    Fault.TIMEOUT: "no reply came within DAV_LLM_TIMEOUT_SECONDS",
    Fault.DENIED: "the endpoint did not accept DAV_LLM_API_KEY",
    Fault.NOT_FOUND: "the endpoint has no such address or model; check DAV_LLM_URL and DAV_LLM_MODEL",
}


def fault_notes(faults: dict[str, int]) -> list[str]:
    """A sentence for each fault, the commonest first."""
    return [
        f"The LLM has no vote on {count(tasks, 'task')}: {CAUSES[Fault(fault)]}."
        for fault, tasks in Counter(faults).most_common()
    ]
