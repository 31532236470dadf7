"""Where answers in words differ. Only what they share is ever left out."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import Indel

ALIKE = 0.5
"""Texts that share less than this of their words differ plainly, and marking them would hide the finer differences."""

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"\s*(?:[^\W{_UNSPACED}]+(?:[.,'’][^\W{_UNSPACED}]+)*|\S)")
_BRIEF = 160


class Piece(NamedTuple):
    """A stretch of a text. One that `differs` and is empty stands where another text has more."""

    text: str
    differs: bool = False


def marked(texts: Sequence[str], around: int = 15, alike: float = ALIKE) -> list[list[Piece]]:
    """Each text in pieces, set against those that are like it, with `around` shared words beside each difference."""
    tokens = [_TOKEN.findall(text) for text in texts]
    words = [[token.lstrip() for token in each] for each in tokens]
    groups: dict[int, list[int]] = {}
    for number, own in enumerate(words):
        like = (first for first in groups if Indel.normalized_similarity(words[first], own) >= alike)
        groups.setdefault(next(like, number), []).append(number)
    found = [[Piece(text)] for text in texts]
    for first, members in groups.items():
        places = [_places(words[first], words[member]) for member in members]
        shared = sorted(set(places[0]).intersection(*places))
        anchors = [
            [-1, *(own[place] for place in shared), len(words[member])]
            for member, own in zip(members, places, strict=True)
        ]
        contested = [any(own[n + 1] - own[n] > 1 for own in anchors) for n in range(len(shared) + 1)]
        if any(contested):
            for member, own in zip(members, anchors, strict=True):
                found[member] = list(_pieces(tokens[member], own, contested, around))
    return found


def contrast(first: str, second: str) -> tuple[str, str]:
    """Two texts in words that fit a table's cells, and that show the first place where they differ."""
    if max(len(first), len(second)) > _BRIEF:
        first, second = ("".join(piece.text for piece in each) for each in marked([first, second], 4, 0))
    return _cut(first), _cut(second)


def _places(first: list[str], second: list[str]) -> dict[int, int]:
    """Where the words of one text are in another, for those of their longest common subsequence."""
    blocks = Indel.opcodes(first, second).as_matching_blocks()
    return {block.a + step: block.b + step for block in blocks for step in range(block.size)}


def _pieces(tokens: list[str], anchors: list[int], contested: list[bool], around: int) -> Iterator[Piece]:
    start = 0
    for (before, after), differs in zip(pairwise(anchors), contested, strict=True):
        if differs:
            own = "".join(tokens[before + 1 : after])
            shared = _folded(tokens[start : before + 1], around if start else 0, around)
            yield Piece(shared + own.removesuffix(own.lstrip()))
            yield Piece(own.lstrip(), differs=True)
            start = after
    yield Piece(_folded(tokens[start:], around, 0))


def _folded(tokens: list[str], head: int, tail: int) -> str:
    if len(tokens) <= 2 * (head + tail):
        return "".join(tokens)
    return "".join([*tokens[:head], " …" if head else "…", *tokens[len(tokens) - tail :]])


def _cut(text: str) -> str:
    return text if len(text) <= _BRIEF else text[: _BRIEF - 1] + "…"
