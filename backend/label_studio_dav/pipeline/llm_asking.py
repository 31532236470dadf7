"""The background jobs that put a project's tasks to the LLM. Passes only read the replies, so none waits for it."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice, takewhile
from typing import Any

from label_studio_dav.errors import DavError
from label_studio_dav.models.faults import CAUSES, Fault, fault_notes
from label_studio_dav.models.voter import Ask, Interview, LlmVoter, cap_note
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.llm_setup import LlmSetup, token_account
from label_studio_dav.pipeline.state import State
from label_studio_dav.store import ProjectStore
from label_studio_dav.store.lease import Lease
from label_studio_dav.store.llm import Reply
from label_studio_dav.studio.media import MediaFetcher

TRIAL_TASKS = 10
RUN_SECONDS = 20.0
"""How long a run sends tasks before other jobs get a turn, unless looking for them took over a tenth of that."""
HALT_SECONDS = 60.0
"""The wait after the cap was reached or the endpoint given up on."""
_MOST_A_RUN = 5000
_ANNOUNCE_SECONDS = 1.0


def ask_tasks(context: Context, lease: Lease) -> dict[str, Any] | None:
    """Send tasks that lack a reply, for a while. With the argument `again`, failed replies are dropped first."""
    stored = context.store.project(lease.job.key.project)
    state = State.load(stored)
    setup = LlmSetup.load(stored, state)
    if not (state.connected and setup):
        return None
    began = time.monotonic()
    backlog = _Backlog(stored, setup.interview, again=lease.job.argument == "again" and bool(lease.job.asked_at))
    if backlog.due and (cause := setup.outdated(state, context.environment)):
        lease.run_again(10 * HALT_SECONDS)
        return backlog.summary(f"The LLM is paused, since {cause}. Turn it on again in the console, under Models.")

    until = time.monotonic() + max(RUN_SECONDS, 10 * (time.monotonic() - began))
    announced_at = time.monotonic()
    answered: list[int] = []
    with _voter(context, stored, state, setup) as voter:
        sending = takewhile(lambda _: time.monotonic() < until, backlog.due)
        for ask, reply in voter.replies(sending) if backlog.due else ():
            backlog.record(ask.task, reply)
            answered += [ask.task] * bool(reply["answers"])
            if time.monotonic() - announced_at > _ANNOUNCE_SECONDS:
                stored.announce(answered)
                answered = []
                announced_at = time.monotonic()
                lease.report_progress(f"{backlog.answered:,} of {backlog.tasks:,} tasks answered")
                lease.check()
                state = State.load(stored)
                if LlmSetup.load(stored, state) != setup or setup.outdated(state, context.environment):
                    until = 0
    stored.announce(answered)

    halt = cap_note(context.environment) if voter.capped else None
    if voter.broken_by:
        halt = f"The LLM rests for a minute at a time, since {CAUSES[voter.broken_by]}."
    if halt or backlog.unasked:
        lease.run_again(HALT_SECONDS if halt else 0)
    elif backlog.retries:
        lease.run_again(max(min(backlog.retries.values()) - time.time(), 0))
    return backlog.summary(halt)


def try_prompt(context: Context, lease: Lease) -> dict[str, Any]:
    """The answers to a few tasks, annotated ones first, under the `LlmSetup` that is the job's argument."""
    stored, state = context.connected(lease.job.key.project)
    setup = LlmSetup.model_validate(lease.job.argument)
    if cause := setup.outdated(state, context.environment):
        raise DavError(f"Nothing was sent, since {cause}.")
    interview = setup.interview
    annotated = (task for page in stored.tasks.pages() for task in page if task["annotations"])
    tasks = {task["id"]: task for task in islice(annotated, TRIAL_TASKS)}
    tasks |= stored.tasks.get([task for task in stored.tasks.ids()[: 2 * TRIAL_TASKS] if task not in tasks])
    asks = [interview.ask(task["id"], task["data"]) for task in islice(tasks.values(), TRIAL_TASKS)]
    replies = stored.llm.replies([ask.key for ask in asks])
    unasked = [(ask, None) for ask in asks if ask.key not in replies or replies[ask.key]["fault"]]
    with _voter(context, stored, state, setup) as voter:
        for done, (ask, reply) in enumerate(voter.replies(unasked), 1):
            replies[ask.key] = reply
            lease.report_progress(f"{done} of {len(unasked)} tasks")
    stored.announce([ask.task for ask, _ in unasked])
    outcomes = stored.outcomes.get([ask.task for ask in asks])
    kinds = {question.name: question.kind for question in interview.questionnaire.questions}

    def row(ask: Ask, reply: Reply) -> dict[str, Any]:
        verdicts = outcomes[ask.task]["answers"] if ask.task in outcomes else {}
        ours = {name: v["answer"] for name, v in verdicts.items() if v["source"] != "model" and name in kinds}
        return {
            "task": ask.task,
            "said": {name: (kinds[name].describe(answer), sure) for name, (answer, sure) in reply["answers"].items()},
            "ours": {name: kinds[name].describe(answer) for name, answer in ours.items() if answer is not None},
            "fault": reply["fault"] and CAUSES[Fault(reply["fault"])],
            "tokens": reply["tokens"],
        }

    rows = [row(ask, replies[ask.key]) for ask in asks if ask.key in replies]
    return {"rows": rows, "halt": cap_note(context.environment) if voter.capped else None}


class _Backlog:
    """Where each of a project's tasks stands with the LLM.

    Attributes:
        due: The tasks to send, with any earlier reply. Those that have failed before come last.
        faults: By task, as is the time of the next of `retries`.
    """

    def __init__(self, stored: ProjectStore, interview: Interview, *, again: bool) -> None:
        self.tasks = 0
        self.answered = 0
        self.faults: dict[int, str] = {}
        self.retries: dict[int, float] = {}
        fresh: list[tuple[Ask, Reply | None]] = []
        failed: list[tuple[Ask, Reply | None]] = []
        for page in stored.tasks.pages():
            asks = [interview.ask(task["id"], task["data"]) for task in page]
            replies = stored.llm.replies([ask.key for ask in asks])
            if again:
                stored.llm.forget([key for key, reply in replies.items() if reply["fault"]])
                replies = {key: reply for key, reply in replies.items() if not reply["fault"]}
            self.tasks += len(asks)
            for ask in asks:
                if reply := replies.get(ask.key):
                    self.record(ask.task, reply)
                waiting = failed if reply else fresh
                is_due = reply is None or (reply["retry_at"] is not None and reply["retry_at"] <= time.time())
                if is_due and len(waiting) < _MOST_A_RUN:
                    waiting.append((ask, reply))
        self.due = fresh + failed

    @property
    def unasked(self) -> int:
        return self.tasks - self.answered - len(self.faults)

    def record(self, task: int, reply: Reply) -> None:
        self.faults.pop(task, None)
        self.retries.pop(task, None)
        self.answered += not reply["fault"]
        if reply["fault"]:
            self.faults[task] = reply["fault"]
        if reply["retry_at"] is not None:
            self.retries[task] = reply["retry_at"]

    def summary(self, halt: str | None) -> dict[str, Any]:
        faults = Counter(self.faults.values())
        counts = {"answered": self.answered, "unasked": self.unasked, "faults": faults}
        return {**counts, "halted": bool(halt), "notes": [halt] * bool(halt) + fault_notes(faults)}


@contextmanager
def _voter(context: Context, stored: ProjectStore, state: State, setup: LlmSetup) -> Iterator[LlmVoter]:
    with closing(MediaFetcher(context.studio, context.environment.media_allow)) as fetch:
        yield LlmVoter(setup.interview, context.environment, stored.llm, fetch, token_account(stored, state))
