"""Texts as TF-IDF terms and sentence embeddings, and pairs of texts by how they relate."""

from itertools import combinations

import numpy as np
from scipy import sparse

from label_studio_dav.consensus.core.features import Block
from label_studio_dav.errors import DavError
from label_studio_dav.features.cache import Cache
from label_studio_dav.features.embedding import embed
from label_studio_dav.features.pairs import context, relation
from label_studio_dav.features.terms import count_phrases, count_terms, tf_idf
from label_studio_dav.features.vectors import measurement_block
from label_studio_dav.settings import Environment

MAX_RELATED = 3
"""How many of the longest columns are compared with one another."""


def text_blocks(
    columns: dict[str, list[str]], cache: Cache | None, model: str | None = None
) -> tuple[list[Block], list[str]]:
    """The blocks for these columns of text, and notes. `model` defaults to the environment's."""
    model = model or Environment().text_model
    names = sorted(columns, key=lambda name: (-sum(map(len, columns[name])), name))
    blocks = [_term_block(f"{name} terms", count_phrases(columns[name])) for name in names]
    notes = []
    vectors = {}
    if model.lower() != "none":
        try:
            vectors = {name: embed(columns[name], model, cache) for name in names}
        except DavError as error:
            notes.append(f"The text model {model!r} could not be loaded, so TF-IDF alone is used: {error}")
    blocks += [Block(f"{name} embedding", "embedding", matrix) for name, matrix in vectors.items()]

    if len(related := names[:MAX_RELATED]) > 1:
        measures = [
            relation(columns[first], columns[second], (vectors[first], vectors[second]) if vectors else None)
            for first, second in combinations(related, 2)
        ]
        blocks.append(measurement_block("text relation", np.hstack(measures)))
        rows = zip(*(columns[name] for name in related), strict=True)
        blocks.append(_term_block("text context", count_terms(context(text, mentions) for text, *mentions in rows)))
    return [block for block in blocks if block is not None], notes


def _term_block(name: str, counts: sparse.csr_array) -> Block | None:
    weights = tf_idf(counts)
    shared = weights[:, np.flatnonzero(np.bincount(weights.indices) > 1)]  # a term of one task teaches nothing
    return Block(name, "terms", shared) if shared.nnz else None
