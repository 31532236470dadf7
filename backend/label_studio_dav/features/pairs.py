"""How two texts of a task relate: a premise and a hypothesis, two product names, a sentence and a term in it."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd
from rapidfuzz import fuzz

from label_studio_dav.features.terms import count_terms, tf_idf, words

_PUNCTUATION = re.compile(r"[^\w\s]")
_CHARACTERS = 1000


def relation(first: list[str], second: list[str], embeddings: tuple[np.ndarray, np.ndarray] | None) -> np.ndarray:
    """Tasks by measures of how much the two texts share, and of what each has that the other lacks."""
    codes, texts = pd.factorize(np.array(first + second, object), sort=True)
    left = codes[: len(first)]
    right = codes[len(first) :]
    tokens = [words(_PUNCTUATION.sub("", text[:_CHARACTERS])) for text in texts]
    joined = ["".join(text) for text in tokens]
    views = {
        "stems": [[word[:5] if word.isalpha() else word for word in text] for text in tokens],
        "phrases": [[f"{a} {b}" for a, b in pairwise(text)] for text in tokens],
        "letters": [[text[i : i + 4] for i in range(len(text) - 3)] for text in joined],
        "codes": [[word for word in text if not word.isalpha()] for text in tokens],
    }
    measures = []
    similarities = []
    for documents in views.values():
        weights = tf_idf(count_terms(documents))
        a = weights[left]
        b = weights[right]
        similarities.append((a * b).sum(axis=1))
        for one, other in (a, b), (b, a):
            shared = one * (other > 0)
            measures.append((shared * shared).sum(axis=1))
    if embeddings:
        similarities.append(np.einsum("ij,ij->i", *embeddings))
    marks = views["codes"]
    pairs = zip(left, right, strict=True)
    similarities.append(np.array([max(_found(marks[a], joined[b]), _found(marks[b], joined[a])) for a, b in pairs]))
    overall = np.mean(similarities, axis=0)
    lengths = np.log1p([len(text) for text in joined])
    for side in left, right:
        lead = _lead(overall, side)
        measures += [lengths[side], lead, np.tanh(20 * lead)]
    return np.column_stack(similarities + measures)


def _lead(similarity: np.ndarray, text: np.ndarray) -> np.ndarray:
    """How far each pair is ahead of its text's best other partner: often only the best match is a match."""
    order = np.lexsort((-similarity, text))
    ranked = similarity[order]
    first = np.diff(text[order], prepend=-1) != 0
    rival = ranked[np.maximum.accumulate(np.where(first, np.arange(len(order)), 0))]
    rival[first] = np.where(np.append(first[1:], True), np.median(similarity), np.roll(ranked, -1))[first]
    return (ranked - rival)[np.argsort(order)]


def _found(codes: list[str], text: str) -> float:
    """How nearly the longest code, such as a model number, occurs in the text."""
    return fuzz.partial_ratio(max(codes, key=len), text) / 100 if codes else 0.5


def context(text: str, mentions: list[str]) -> list[str]:
    """Terms for where shorter texts stand within a text: their order, and the words beside and between them."""
    tokens = words(text)
    for number, mention in sorted(enumerate(map(words, mentions)), key=lambda item: -len(item[1])):
        starts = (i for i, token in enumerate(tokens) if mention and token == mention[0])
        if (start := next((i for i in starts if tokens[i : i + len(mention)] == mention), None)) is not None:
            tokens[start : start + len(mention)] = [f"<{number}>"]
    places = [i for i, token in enumerate(tokens) if len(token) > 2 and token[0] == "<"]
    terms = []
    for place in places:
        terms += [f"{word[:5]} {tokens[place]}" for word in tokens[max(place - 2, 0) : place]]
        terms += [f"{tokens[place]} {word[:5]}" for word in tokens[place + 1 : place + 3]]
    for start, end in pairwise(places):
        order = tokens[start] + tokens[end]
        between = [word[:5] for word in tokens[start + 1 : end]]
        terms += [order, f"{order} {len(between).bit_length()}", *between, *(f"{order} {word}" for word in between)]
    return terms
