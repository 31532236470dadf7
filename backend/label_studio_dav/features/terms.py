"""Words in any script, and their TF-IDF weights."""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import count, pairwise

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
    """Documents by the terms that occur."""
    return _occurring(_hashed(documents))


def count_phrases(texts: Iterable[str]) -> sparse.csr_array:
    """Texts by the terms that occur: words, their pieces, and pairs of words. A word is taken apart only once."""
    vocabulary: defaultdict[str, int] = defaultdict(count().__next__)
    numbers = array("i")
    ends = [0]

    def pairs(text: str) -> Iterable[str]:
        found = words(text)
        numbers.extend(map(vocabulary.__getitem__, found))
        ends.append(len(numbers))
        return map(" ".join, pairwise(found))

    phrases = _hashed(map(pairs, texts))
    if not vocabulary:
        return _occurring(phrases)
    used = sparse.csr_array((np.ones(len(numbers), np.float32), numbers, np.array(ends, np.int32)))
    used.sum_duplicates()
    pieces = used @ _hashed(map(_pieces, vocabulary))
    return _occurring(phrases + pieces.tocsc().tocsr())  # the quickest way to put each row's terms in order


def _pieces(word: str) -> list[str]:
    """The word and its runs of four letters, which link inflections, compounds and misspellings."""
    padded = f"<{word[:30]}>"
    return [word, *(f"#{padded[start : start + 4]}" for start in range(len(padded) - 3) if len(word) > 2)]


def _hashed(documents: Iterable[Iterable[str]]) -> sparse.csr_array:
    """Documents by hashed terms, so that no list of all the terms is kept in memory."""
    from sklearn.feature_extraction import FeatureHasher

    hasher = FeatureHasher(2**20, input_type="string", alternate_sign=False, dtype=np.float32)
    return sparse.csr_array(hasher.transform(documents))


def _occurring(counts: sparse.csr_array) -> sparse.csr_array:
    return counts[:, np.flatnonzero(np.bincount(counts.indices))]


def tf_idf(counts: sparse.csr_array) -> sparse.csr_array:
    """Rows of unit length, in which rare terms weigh more."""
    from sklearn.feature_extraction.text import TfidfTransformer

    return sparse.csr_array(TfidfTransformer(sublinear_tf=True).fit_transform(counts)) if counts.nnz else counts
