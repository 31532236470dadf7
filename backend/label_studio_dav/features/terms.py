"""Words in any script, and their TF-IDF weights."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
from scipy import sparse

MAX_CHARACTERS = 20_000
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# A character of a script without spaces, a word with its combining marks, or a sign such as "?" or an emoji.
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0590-\u0dff])+|[^\w\s.,'\"()-]")
_ASCII_WORD = re.compile(r"\w+|[^\w\s.,'\"()-]", re.ASCII)


def words(text: str) -> list[str]:
    """The words of a text, in lower case."""
    text = text[:MAX_CHARACTERS]
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return _WORD.findall(unicodedata.normalize("NFKC", text.encode(errors="replace").decode()).casefold())


def count_terms(documents: Iterable[list[str]]) -> sparse.csr_array:
    """Documents by the terms that occur. Terms are hashed, so no vocabulary is kept in memory."""
    from sklearn.feature_extraction import FeatureHasher

    hasher = FeatureHasher(2**20, input_type="string", alternate_sign=False, dtype=np.float32)
    counts = sparse.csr_array(hasher.transform(documents))
    return counts[:, np.flatnonzero(np.bincount(counts.indices))]


def tf_idf(counts: sparse.csr_array) -> sparse.csr_array:
    """Rows of unit length, in which rare terms weigh more."""
    from sklearn.feature_extraction.text import TfidfTransformer

    return sparse.csr_array(TfidfTransformer(sublinear_tf=True).fit_transform(counts)) if counts.nnz else counts
