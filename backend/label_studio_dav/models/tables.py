"""The LLM's answers to a table of tasks, for Python and the `aggregate` command."""

import hashlib
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers import KINDS
from label_studio_dav.answers.cells import several
from label_studio_dav.answers.kind import Control
from label_studio_dav.errors import DavError, InputError
from label_studio_dav.features.columns import split_column
from label_studio_dav.features.media import Fetch, is_address, read_local
from label_studio_dav.models.endpoint import require_endpoint
from label_studio_dav.models.faults import CAUSES, FINAL, fault_notes
from label_studio_dav.models.questionnaire import Questionnaire
from label_studio_dav.models.voter import Ask, Interview, LlmVoter, cap_note, cost
from label_studio_dav.plurals import count
from label_studio_dav.settings import load_environment
from label_studio_dav.store import Store
from label_studio_dav.store.llm import LlmStore
from label_studio_dav.studio.config import Question, parse_config

_PLAIN_CONTROLS = {"choice": "choices", "multi": "taxonomy", "number": "number", "text": "textarea"}


def ask_llm(
    tasks: pd.DataFrame,
    *,
    instructions: str = "",
    kind: str = "choice",
    classes: Iterable[Any] | None = None,
    config: str | None = None,
    control: str | None = None,
    fetch: Fetch | None = None,
) -> pd.DataFrame:
    """The answers of the LLM that `DAV_LLM_URL` and `DAV_LLM_MODEL` name, as `aggregate` takes them in `models`.

    Replies are kept in the store, so a second call pays only for new tasks. A task that gets no answer has no row,
    and a warning says why.

    Args:
        tasks: `task`, and the columns to send: text, other values, or paths to images.
        instructions: What you would tell an annotator.
        kind: `choice`, `multi`, `number` or `text`.
        classes: The options, for `choice` and `multi`.
        config: A labelling config as XML, in place of `kind` and `classes`. Only the fields that it shows are sent.
        control: The control to answer, if the config has several.
        fetch: As in `read_content`.

    Raises:
        InputError: If no endpoint is set, or the question cannot be put to an LLM.
    """
    if not isinstance(tasks, pd.DataFrame) or "task" not in tasks or tasks["task"].duplicated().any():
        raise InputError("`tasks` must be a pandas DataFrame with a `task` column and one row a task.")
    data = tasks.set_index("task")
    request = TableRequest.of(
        data, instructions, kind=kind, classes=classes, config=config, control=control, fetch=fetch
    )
    table, notes = request.run()
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return table


@dataclass(frozen=True)
class TableRequest:
    """One question about every task of a table. `names` has the caller's own value for each option's name."""

    interview: Interview
    asks: list[Ask]
    fetch: Fetch
    names: Mapping[str, Any]

    @classmethod
    def of(
        cls,
        data: pd.DataFrame,
        instructions: str,
        *,
        kind: str,
        classes: Iterable[Any] | None,
        config: str | None,
        control: str | None,
        fetch: Fetch | None,
    ) -> TableRequest:
        """For `data` indexed by task, and the other arguments of `ask_llm`."""
        environment = load_environment()
        require_endpoint(environment)
        options = () if classes is None else several(classes, "classes")
        paths = [tuple(label) if isinstance(label, list | tuple) else (label,) for label in options]
        questionnaire = _of_config(config, control) if config else _of_columns(data, kind, paths)
        interview = Interview(str(environment.llm_model), questionnaire.prompt(instructions), questionnaire)
        fetch = fetch or (lambda _, reference: read_local(reference))
        asks = []
        for task, row in data.to_dict("index").items():
            values = {str(name): _plain(value) for name, value in row.items()}
            ask = interview.ask(task, values)
            files = _local_files(ask, fetch)
            asks.append(interview.ask(task, values, files) if files else ask)
        return cls(interview, asks, fetch, {} if config else {str(step): step for path in paths for step in path})

    def estimate(self) -> str:
        """What `run` would send and spend, in a sentence."""
        environment = load_environment()
        store = LlmStore(Store.from_environment(environment).database)
        known = store.replies([ask.key for ask in self.asks])
        unasked = {ask.key: ask for ask in self.asks if not _is_final(known.get(ask.key))}
        tokens = sum(self.interview.tokens(ask.shown) for ask in unasked.values())
        left = max(environment.llm_token_cap - store.spent(), 0)
        return (
            f"{count(len(unasked), 'task')} to send to {self.interview.model} at {require_endpoint(environment)}, with "
            f"{', '.join(self.interview.questionnaire.fields)}: about {cost(tokens, environment)}. "
            f"This month's cap leaves {count(left, 'token')}."
        )

    def run(self, progress: Callable[[str], None] | None = None) -> tuple[pd.DataFrame, list[str]]:
        """The table of answers, and what a person should know about those that are missing."""
        environment = load_environment()
        store = LlmStore(Store.from_environment(environment).database)
        replies = store.replies([ask.key for ask in self.asks])
        unasked = [(ask, replies.get(ask.key)) for ask in self.asks if not _is_final(replies.get(ask.key))]
        voter = LlmVoter(self.interview, environment, store, self.fetch)
        for done, (ask, reply) in enumerate(voter.replies(unasked) if unasked else (), 1):
            replies[ask.key] = reply
            if progress:
                progress(f"Asking the LLM: {done:,} of {len(unasked):,} tasks")

        (question,) = self.interview.questionnaire.questions
        got = [(ask.task, replies[ask.key]) for ask in self.asks if ask.key in replies]
        answers = [(task, *reply["answers"][question.name]) for task, reply in got if reply["answers"]]
        rows = [(task, self.interview.model, self._named(answer), confidence) for task, answer, confidence in answers]
        notes = fault_notes(Counter(reply["fault"] for _, reply in got if reply["fault"]))
        if voter.broken_by and len(got) < len(self.asks):
            notes.append(f"{count(len(self.asks) - len(got), 'task')} went unasked, since {CAUSES[voter.broken_by]}.")
        if voter.capped:
            notes.append(cap_note(environment))
        return pd.DataFrame(rows, columns=["task", "model", "label", "confidence"]).astype({"confidence": float}), notes

    def _named(self, answer: Any) -> Any:
        return list(map(self._named, answer)) if isinstance(answer, list) else self.names.get(answer, answer)


def _of_config(xml: str, control: str | None) -> Questionnaire:
    whole = Questionnaire.of(parse_config(xml), xml)
    questions = tuple(question for question in whole.questions if control in (None, question.name))
    if len(questions) != 1:
        names = ", ".join(question.name for question in whole.questions)
        raise InputError(
            f"Name one of the controls that an LLM can answer: {names}."
            if names
            else "An LLM answers choices, taxonomies, numbers and text about text and images. The config has none."
        )
    return replace(whole, questions=questions)


def _of_columns(data: pd.DataFrame, kind: str, paths: list[tuple[Any, ...]]) -> Questionnaire:
    if kind not in _PLAIN_CONTROLS:
        raise InputError(f"An LLM cannot give answers of kind {kind!r}. It gives: {', '.join(_PLAIN_CONTROLS)}.")
    kind = "choice" if kind == "number" and paths else kind  # such as stars
    tag = _PLAIN_CONTROLS[kind]
    if tag in ("choices", "taxonomy") and not paths:
        raise InputError("The LLM needs the options to choose from: give `classes` or a labelling config.")
    fields = {}
    for name, values in data.reset_index(drop=True).items():
        types = {column.type for column in split_column(str(name), values, None)}
        if not types & {"audio", "vector"}:
            fields[str(name)] = "image" if "image" in types else "text"
    if not fields:
        raise InputError("The tasks have no text or images to show to the LLM.")
    control = Control("label", tag, "task", paths=tuple(tuple(map(str, path)) for path in paths))
    return Questionnaire((Question(control, KINDS[kind]),), fields)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    return None if pd.api.types.is_scalar(value) and pd.isna(value) else value


def _is_final(reply: Any) -> bool:
    return reply is not None and reply["fault"] in (None, *FINAL)


def _local_files(ask: Ask, fetch: Fetch) -> str:
    """A digest of the task's local images, since a path may name another file next time."""
    try:
        files = [fetch(ask.task, reference) for reference in ask.shown.images if not is_address(reference)]
    except DavError, OSError:
        return "unreadable"
    return " ".join(hashlib.sha256(file).hexdigest() for file in files)
