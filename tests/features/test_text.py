"""Text as content: terms in any script, embeddings, and pairs of texts."""

import numpy as np
import pandas as pd
import pytest

from label_studio_dav import aggregate
from label_studio_dav.features.cache import MemoryCache
from label_studio_dav.features.terms import words
from label_studio_dav.features.text import text_blocks


@pytest.fixture
def terms_alone(monkeypatch):
    monkeypatch.setenv("DAV_TEXT_MODEL", "none")


def accuracy_on_the_rest(truth, **columns):
    """Of the domain vote on the second half of the tasks, given one right vote on each of the first."""
    half = len(truth) // 2
    votes = pd.DataFrame({"task": range(half), "worker": "a", "label": truth[:half]})
    labels = aggregate(votes, pd.DataFrame({"task": range(len(truth)), **columns})).labels["label"]
    return (labels[half:] == truth[half:]).mean()


def test_words_keep_their_marks_and_fold_case():
    assert words("Straße, ＣＡＦÉ? हिन्दी 好吃") == ["strasse", "café", "?", "हिन्दी", "好", "吃"]


@pytest.mark.parametrize(
    ("gap", "fillers", "cues"),
    [
        (" ", "это был наш новый дом там утром снова", ["отличный отличная отличное", "ужасный ужасная ужасное"]),
        ("", "今天 我们 这家 餐厅 觉得 真的 朋友 晚上", ["好吃 满意 推荐", "难吃 失望 糟糕"]),
    ],
)
def test_other_scripts_are_learned_without_a_model(terms_alone, gap, fillers, cues):
    random = np.random.default_rng(0)
    truth = random.integers(2, size=200)
    texts = [gap.join([*random.choice(fillers.split(), 6), random.choice(cues[label].split())]) for label in truth]
    assert accuracy_on_the_rest(truth, text=texts) > 0.95


def test_two_texts_are_judged_by_how_they_relate(terms_alone):
    random = np.random.default_rng(0)
    names = ["".join(letters) for letters in random.choice(list("abcdefghijklmnopqrstuvwxyz"), (400, 7))]
    truth = random.integers(2, size=200)
    first = [f"the {name} camera in black" for name in names[:200]]
    second = [f"{names[task + 200 * (1 - same)].upper()} digital camera" for task, same in enumerate(truth)]
    assert accuracy_on_the_rest(truth, first=first, second=second) > 0.95


def test_empty_and_broken_texts_give_finite_blocks():
    blocks, notes = text_blocks({"a": ["", "...", "x \ud800 y", "x " * 50_000], "b": ["", "", "x", "y"]}, None, "none")
    assert blocks and not notes
    assert all(block.matrix.shape[0] == 4 and np.isfinite(block.matrix.sum()) for block in blocks)


def test_a_model_that_cannot_be_loaded_leaves_the_terms(tmp_path):
    blocks, notes = text_blocks({"text": ["a cat", "a dog"]}, MemoryCache(), str(tmp_path))
    assert [block.geometry for block in blocks] == ["terms"]
    assert "TF-IDF alone" in notes[0]


def test_embeddings_know_meaning_and_ignore_their_neighbours():
    texts = ["The film was wonderful.", "A superb movie.", "Reset the router.", ""]
    blocks, notes = text_blocks({"text": texts}, MemoryCache())
    if notes:
        pytest.skip(notes[0])
    vectors = blocks[-1].matrix
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3
    assert not vectors[3].any()
    assert np.array_equal(text_blocks({"text": texts[:1]}, MemoryCache())[0][-1].matrix[0], vectors[0])


def test_a_long_text_is_embedded_passage_by_passage():
    film, router = ("The film was wonderful. " * 20).ljust(501), "Reset the router and the modem. " * 15
    blocks, notes = text_blocks({"text": [film, router, film + router]}, MemoryCache())
    if notes:
        pytest.skip(notes[0])
    first, second, both = blocks[-1].matrix
    mean = len(film) * first + len(router) * second
    assert both == pytest.approx(mean / np.linalg.norm(mean), abs=1e-4)
