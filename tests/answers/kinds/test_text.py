from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from crowdkit.aggregation import ROVER, TextHRRASA, TextRASA
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from label_studio_dav import InputError, aggregate
from label_studio_dav.answers import KINDS
from label_studio_dav.consensus.text.alignment import Sequences, align
from tests.answers.kinds import crowds


def merge(*texts, **options):
    votes = pd.DataFrame({"task": 1, "annotator": range(len(texts)), "label": texts})
    return aggregate(votes, kind="text", **options).labels.label[1]


def errors(labels, truth):
    return np.mean([KINDS["text"].distance(*pair) for pair in zip(labels, truth, strict=True)])


@pytest.mark.parametrize(
    ("texts", "merged"),
    [
        (["Hello, Dr. Who!", "Hello, Dr. Hu!", "hallo dr who"], "Hello, Dr. Who!"),
        (["A b c.", "A b d.", "a b c e"], "A b c."),
        (["one\ntwo  three", "one\ntwo  tree", "won\ntwo  three"], "one\ntwo  three"),
        (["我喜欢猫。", "我喜欢狗。", "他喜欢猫。"], "我喜欢猫。"),
        (["It is -5", "It is 5", "It is -5"], "It is -5"),
        (["किताब", "कताब", "किताब"], "किताब"),
        (["", "noise", ""], ""),
        (["None", "NA", "None"], "None"),
        (["?", "?", "!"], "?"),
    ],
)
def test_the_default_merges_words_and_keeps_their_spelling(texts, merged):
    assert merge(*texts) == merged


def test_the_default_beats_rover_on_planted_truth():
    votes, truth = crowds.text(1000)
    ours, rover = (errors(aggregate(votes, kind="text", method=m).labels.label, truth.label) for m in ("auto", "rover"))
    assert ours < 0.9 * rover


def as_crowd_kit(votes):
    return votes.assign(worker=votes.annotator, text=votes.label.str.lower().str.rstrip("."))


def test_rover_agrees_with_crowd_kit():
    votes = crowds.text(60, 5)[0]
    theirs = ROVER(str.split, " ".join).fit_predict(as_crowd_kit(votes))
    assert errors(aggregate(votes, kind="text", method="rover").labels.label, theirs) < 0.01


@pytest.mark.parametrize(("method", "peer"), [("rasa", TextRASA), ("hrrasa", TextHRRASA)])
def test_rasa_agrees_with_crowd_kit(method, peer):
    votes = crowds.text(40, 5)[0]
    frame = as_crowd_kit(votes)
    counts = CountVectorizer(ngram_range=(1, 2)).fit_transform(frame.text).toarray()
    vectors = dict(zip(frame.text, counts / np.linalg.norm(counts, axis=1, keepdims=True), strict=True))
    ours = aggregate(votes, kind="text", method=method).labels.label
    assert set(ours) <= set(votes.label)
    if method == "rasa":
        theirs = peer(vectors.get).fit_predict(frame, None)
    else:  # its own cast of the mean vectors to floats fails under pandas 3
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("crowdkit.aggregation.HRRASA._aggregate_embeddings", staticmethod(weighted_means))
            theirs = peer(vectors.get).fit_predict(frame, None)
    assert errors(ours, theirs) < 0.01


def weighted_means(data, weights, _):
    data = data.join(weights, on=["task", "worker"])
    return (data.weight * data.embedding).groupby(data.task).apply(np.sum) / data.weight.groupby(data.task).sum()


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.lists(st.integers(1, 3), max_size=12), min_size=1, max_size=4), min_size=1, max_size=4))
def test_an_alignment_keeps_every_word_in_its_order(tasks):
    votes = [vote for task in tasks for vote in task]
    task = np.arange(len(tasks)).repeat(list(map(len, tasks)))
    words = np.array([word for vote in votes for word in vote], int)
    cells = align(Sequences(task, np.array(list(map(len, votes))), words), np.zeros(len(votes)))
    for number, vote in enumerate(votes):
        own = np.flatnonzero(cells.vote == number)
        assert len(own) == (cells.slot_task == task[number]).sum()
        assert [word for word in cells.word[own[np.argsort(cells.slot[own])]] if word] == vote


def test_limits_are_refused():
    with pytest.raises(InputError, match="5,001 words"):
        merge("a " * 5001)
    with pytest.raises(InputError, match="50,000 words together"):
        merge(*["a " * 5000] * 11)
    with pytest.raises(InputError, match="501 answers"):
        merge(*["a"] * 501)


def test_answers_that_barely_line_up_are_not_spliced_into_nonsense():
    texts = [
        "It has been raining heavily since the morning.",
        "It is raining heavily since morning.",
        "The rain has been heavy since the morning.",
        "Since this morning it is raining hard.",
        "It has rained heavily from the morning.",
    ]
    for count in 3, 4, 5:
        for chosen in combinations(texts, count):
            merged = merge(*chosen).lower().rstrip(".").split()
            written = {pair for text in chosen for pair in pairwise(text.lower().rstrip(".").split())}
            assert set(pairwise(merged)) <= written


def test_a_sentence_that_nobody_wrote_wins_where_each_slipped_elsewhere():
    assert merge("won two three four", "one two tree four", "one two three for") == "one two three four"


def test_one_bad_join_does_not_cost_the_corrections_in_the_rest_of_a_text():
    merged = merge("we x y and won two three", "we x z and one too three", "we w q and one two tree", "we v q and one")
    assert "x q" not in merged
    assert merged.endswith("and one two three")
