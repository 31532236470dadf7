"""Texts as TF-IDF terms and sentence embeddings, and pairs of texts by how they relate."""

import re
import unicodedata
from itertools import pairwise

import numpy as np
from scipy import sparse

from label_studio_dav.consensus.blocks import Block
from label_studio_dav.errors import DavError
from label_studio_dav.features.cache import Cache
from label_studio_dav.features.embedding import embed
from label_studio_dav.settings import Environment

MAX_CHARACTERS = 20_000
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# A character of a script without spaces, a word with its combining marks, or a sign such as "?" or an emoji.
_TOKEN = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0590-\u0dff])+|[^\w\s.,'\"()-]")


def text_blocks(
    columns: dict[str, list[str]], cache: Cache | None, model: str | None = None
) -> tuple[list[Block], list[str]]:
    """The blocks for these columns of text, and notes. `model` defaults to the environment's."""
    model = model or Environment().text_model
    blocks, notes = [], []
    for name, texts in sorted(columns.items()):
        if (terms := tf_idf([_terms(text) for text in texts])).nnz:
            blocks.append(Block(f"{name} terms", "terms", terms))
        if model.lower() != "none" and not notes:
            try:
                blocks.append(Block(f"{name} embedding", "embedding", embed(texts, model, cache)))
            except DavError as error:
                notes.append(f"The text model {model!r} could not be loaded, so TF-IDF alone is used: {error}")
    return blocks, notes


def tf_idf(documents: list[list[str]]) -> sparse.csr_array:
    """Rows of unit length over hashed terms."""
    from sklearn.feature_extraction import FeatureHasher
    from sklearn.feature_extraction.text import TfidfTransformer

    counts = FeatureHasher(2**20, input_type="string", alternate_sign=False, dtype=np.float32).transform(documents)
    weighted = sparse.csr_array(TfidfTransformer(sublinear_tf=True).fit_transform(counts))
    return weighted[:, np.flatnonzero(np.bincount(weighted.indices) > 1)]


def _terms(text: str) -> list[str]:
    words = _TOKEN.findall(unicodedata.normalize("NFKC", text[:MAX_CHARACTERS]).casefold())
    return words + [f"{first} {second}" for first, second in pairwise(words)]
