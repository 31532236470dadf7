"""From an LLM's reply to answers that fit the config, each with the probability of its tokens."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from label_studio_dav.answers.kind import Answer
from label_studio_dav.models.endpoint import Completion, Token
from label_studio_dav.models.forms import Form, checked_answer
from label_studio_dav.studio.config import Question

_DECODER = json.JSONDecoder()
_BEFORE_KEY = re.compile(r"\s*[{,]\s*")
_BEFORE_VALUE = re.compile(r"\s*:\s*")


def read_answers(
    completion: Completion, questions: tuple[Question, ...], forms: Mapping[str, Form], data: Mapping[str, Any]
) -> dict[str, tuple[Answer, float | None]]:
    """By control, the answer and the LLM's own confidence in it. A control without a valid answer is left out."""
    said = {name: value for name, value, _ in _members(completion.text)}
    spelled = b"".join(token.piece for token in completion.tokens).decode(errors="replace")
    spans = {name: span for name, value, span in _members(spelled) if name in said and value == said[name]}
    answers = {}
    for question in questions:
        name = question.name
        answer = checked_answer(question, forms[name], said[name], data) if name in said else None
        if answer is not None:
            known = forms[name].scored and name in spans
            answers[name] = answer, _confidence(completion.tokens, spans[name], forms[name]) if known else None
    return answers


def _members(text: str) -> list[tuple[str, Any, tuple[int, int]]]:
    """The members of the JSON object in a text, each with where its value lies in bytes. Reasoning may come first."""
    place = text.find("{", max(text.rfind("</think>"), 0))
    members = []
    try:
        end = _DECODER.raw_decode(text, place)[1] if place >= 0 else place
        while place < end and (before := _BEFORE_KEY.match(text, place)):
            name, place = _DECODER.raw_decode(text, before.end())
            colon: Any = _BEFORE_VALUE.match(text, place)
            value, place = _DECODER.raw_decode(text, colon.end())
            members.append((name, value, (len(text[: colon.end()].encode()), len(text[:place].encode()))))
    except ValueError, RecursionError:
        return []
    return members


def _confidence(tokens: list[Token], span: tuple[int, int], form: Form) -> float | None:
    """The probability of the value's tokens. For one of a few options, that is among the tokens that lead to any."""
    start, end = span
    spelled = b"".join(token.piece for token in tokens)
    value = spelled[start:end]
    options = [json.dumps(option, ensure_ascii=False).encode() for option in form.schema.get("enum", ())]
    probability = 1.0
    for offset, token in _within(tokens, start, end):
        if value not in options:
            probability *= token.odds[token.piece]
            continue
        lead = spelled[offset:start]
        so_far = spelled[start:offset]
        mine = valid = 0.0
        for piece, odds in token.odds.items():
            begun = so_far + piece[len(lead) :]
            fitting = [option for option in options if option.startswith(begun) or begun.startswith(option)]
            if piece.startswith(lead) and fitting:
                valid += odds
                mine += odds * (value in fitting)
        probability *= mine / valid if valid else 1
    return round(probability, 6) if math.isfinite(probability) else None


def _within(tokens: list[Token], start: int, end: int) -> Iterator[tuple[int, Token]]:
    offset = 0
    for token in tokens:
        if offset < end and offset + len(token.piece) > start:
            yield offset, token
        offset += len(token.piece)
