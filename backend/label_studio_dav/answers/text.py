"""Free text: `TextArea`. Words are compared without case or punctuation, and the consensus keeps both."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from rapidfuzz.distance import Levenshtein

from label_studio_dav.answers.cells import code, objects
from label_studio_dav.answers.fitting import MergedAnswers
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.kind import Answer, Control, Item, Kind
from label_studio_dav.answers.vote_table import VoteTable
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.votes import NONE, Votes
from label_studio_dav.consensus.core.whole_answers import SLACK
from label_studio_dav.consensus.text.alignment import GAP, Sequences
from label_studio_dav.consensus.text.fit import METHODS, TextConsensus, choose_spellings, merge_texts
from label_studio_dav.errors import InputError

MAX_WORDS = 5_000
MAX_ANSWERS = 500
MAX_TASK_WORDS = 50_000

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Japanese and Chinese put no spaces between words, so each character counts as one."""
_TOKEN = re.compile(rf"\s*(?:[{_UNSPACED}][^\w\s]*|[^\s{_UNSPACED}]+)")
_TAIL = re.compile(r"(?<=[^\s.,;:!?…。、，！？])[.,;:!?…。、，！？]+$")
_PUNCTUATION = re.compile(r"[^\w'\u0300-\u036f\u0900-\u0963\u0966-\u0eff]")


@dataclass(frozen=True)
class _Words:
    """The votes as word ids, and each word's `spelling`: a place in `spellings`, with its space and punctuation."""

    sequences: Sequences
    spelling: np.ndarray
    spellings: list[str]


class Text(Kind):
    """An answer is a string. The entries of a `TextArea` that takes several are its lines."""

    name = "text"
    methods = METHODS

    def tidy(self, frame: pd.DataFrame, table: str) -> pd.DataFrame:
        frame = frame[frame["label"].notna()]
        return frame.assign(label=[str(text).strip() for text in frame["label"].tolist()])

    def merge(self, table: VoteTable, inputs: FitInputs, state: LearnedState) -> MergedAnswers:
        inputs.refuse(self.name, "classes")
        texts = table.column("label")
        words = _words(table, texts)
        found = merge_texts(table.with_kept(), words.sequences, inputs.method, state)
        whole = found.whole != NONE
        spliced = found.estimates.answered & ~whole
        label = np.full(len(whole), None)
        if spliced.any():
            label[spliced] = _spell(table.votes, found, words)[spliced]
        label[whole] = objects(texts)[found.whole[whole]]
        return MergedAnswers(label, found.estimates, {"accuracy": found.accuracy}, tolerance=SLACK)

    def handles(self, control: Control) -> bool:
        return control.tag == "textarea" and control.whole_task

    def read(self, control: Control, items: list[Item], data: Mapping[str, Any]) -> Answer | None:
        entries = [item["value"]["text"] for item in items]
        text = "\n".join(entry if isinstance(entry, str) else "\n".join(entry) for entry in entries).strip()
        if len(text) > MAX_WORDS and len(_TOKEN.findall(text)) > MAX_WORDS:
            raise InputError(f"a text of more than {MAX_WORDS:,} words")
        return None if not text and control.flag("required") else text

    def write(self, control: Control, answer: Answer, data: Mapping[str, Any]) -> list[Item]:
        one_entry = control.attributes.get("rows", "1") != "1" or control.attributes.get("maxsubmissions") == "1"
        return [control.item({"text": [answer] if one_entry else answer.split("\n")})] if answer else []

    def describe(self, answer: Answer) -> str:
        return answer or "nothing"

    def distance(self, first: Answer, second: Answer) -> float:
        """Word edits, as a share of the longer text."""
        return Levenshtein.normalized_distance(*(list(map(_word, _TOKEN.findall(text))) for text in (first, second)))


def _tokens(text: str) -> list[str]:
    """The words of a text, each with the space before it."""
    if text.isascii() and text.isprintable() and "  " not in text:  # the same, several times as fast
        return f" {text}".replace(" ", "\0 ").split("\0")[1:] if text else []
    return _TOKEN.findall(" " + text)


def _word(token: str) -> str:
    """What is compared of a token. One that is all punctuation stands for itself."""
    word = token.strip().lower()
    return word if word.isalnum() else _PUNCTUATION.sub("", word.replace("’", "'")) or word


def _words(table: VoteTable, texts: list[str]) -> _Words:
    votes = table.votes
    tokens: list[str] = []
    length = np.empty(len(texts), np.int64)
    for vote, own in enumerate(map(_tokens, texts)):
        tokens += own
        length[vote] = len(own)
    if length.max(initial=0) > MAX_WORDS:
        task = table.index[votes.task[length.argmax()]]
        raise InputError(f"An answer to task {task} has {length.max():,} words, and the limit is {MAX_WORDS:,}.")
    if votes.per_task.max(initial=0) > MAX_ANSWERS:
        task = table.index[votes.per_task.argmax()]
        raise InputError(f"Task {task} has {votes.per_task.max():,} answers, and the limit is {MAX_ANSWERS:,}.")
    if (written := votes.by_task(length)).max(initial=0) > MAX_TASK_WORDS:
        task = table.index[written.argmax()]
        raise InputError(f"The answers to task {task} have over {MAX_TASK_WORDS:,} words together, which is the limit.")
    spelling, spellings = code(tokens)
    word, vocabulary = code(list(map(_word, spellings)))
    # Longer words get higher ids, and so win ROVER's ties.
    ids = np.argsort(np.argsort(list(map(len, vocabulary)), kind="stable"))[word[spelling]] + 1
    return _Words(Sequences(votes.task, length, ids), spelling, spellings)


def _spell(votes: Votes, found: TextConsensus, words: _Words) -> np.ndarray:
    """Each task's reading as a text."""
    tails = [match[0] if (match := _TAIL.search(token)) else "" for token in words.spellings]
    body, bodies = code([token.removesuffix(tail) for token, tail in zip(words.spellings, tails, strict=True)])
    tail, tails = code(tails)
    body, tail = choose_spellings(votes, words.sequences, found, body[words.spelling], tail[words.spelling])
    tokens = objects(bodies)[body] + objects(tails)[tail]
    ends = np.cumsum(np.bincount(found.cells.slot_task[found.reading.word != GAP], minlength=votes.n_tasks)).tolist()
    return objects(["".join(tokens[start:end]).strip() for start, end in zip([0, *ends], ends, strict=False)])
