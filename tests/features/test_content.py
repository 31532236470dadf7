import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from label_studio_dav.errors import InputError
from label_studio_dav.features import read_content
from label_studio_dav.features.cache import MemoryCache, cached_vectors
from label_studio_dav.features.columns import split_column
from label_studio_dav.features.markup import visible_text


def content(**columns):
    frame = pd.DataFrame(columns)
    return read_content(frame.assign(task=range(len(frame))))


def matrix(**columns):
    (block,) = content(**columns).features.blocks
    return block.matrix


@pytest.mark.parametrize(
    ("values", "found"),
    [
        (["1,5", "2,25", "n/a"], "table"),
        (["red", "Red", "blue"] * 2, "table"),
        (["2026-01-02", "2026-03-04"], "table"),
        (["A-1", "A-2", "A-3"], "identifier"),
        (["It purrs all day.", "It barks."], "text"),
        (["https://files.test/a.JPG?signature=1", "/data/upload/1/b.png"], "image"),
        ([["a.png", "b.png"], ["c.png"]], "image"),
        (["s3://bucket/a.flac", "b.mp3"], "audio"),
        ([[0.5, 1], [2, 3]], "vector"),
        (["[0.5, 1e-3]", "[2, 3]"], "vector"),
    ],
)
def test_the_values_say_what_a_column_holds(values, found):
    assert [column.type for column in split_column("x", pd.Series(values))] == [found]


def test_numbers_as_people_write_them_are_the_same_numbers():
    plain = matrix(x=[1234.5, 2.25, np.nan, 7])
    for typed in ["1,234.5", "2.25", "n/a", "7"], ["1.234,5 €", "2,25 €", "", "7 €"]:
        np.testing.assert_allclose(matrix(x=typed), plain)


def test_a_mixed_table_is_finite_centred_and_independent_of_row_order():
    rng = np.random.default_rng(0)
    columns = pd.DataFrame(
        {
            "size": np.where(rng.random(60) < 0.2, np.nan, rng.normal(size=60)),
            "colour": rng.choice(["red", "blue", None], 60),
            "seen": pd.date_range("2026-01-01", periods=60, freq="31h").astype(str),
            "nested": [{"depth": n % 7, "tame": n % 2 == 0} for n in range(60)],
        }
    )
    forward = matrix(**columns)
    np.testing.assert_allclose(forward.mean(axis=0), 0, atol=1e-5)
    np.testing.assert_allclose(matrix(**columns[::-1])[::-1], forward, atol=1e-6)


def test_one_wild_value_does_not_flatten_the_others():
    assert matrix(x=[*np.linspace(0, 1, 199), 999_999])[:-1].std() > 0.5


def test_a_bad_vector_costs_only_its_own_task():
    vectors = np.random.default_rng(0).normal(size=(5, 64)).tolist()
    found = content(x=[*vectors[:3], vectors[3][:9], [np.nan] * 64])
    assert found.features.readable.tolist() == [True, True, True, False, False]
    assert found.unreadable[3] == "x: 9 numbers where other tasks have 64"
    np.testing.assert_allclose(np.linalg.norm(found.features.blocks[0].matrix, axis=1), [1, 1, 1, 0, 0], atol=1e-6)


def test_html_gives_the_words_that_a_browser_shows():
    html = "<style>p {}</style><p>Fish &amp; <b>ch</b>ips</p><script>hidden()</script><!-- cat --><p>to go</p>"
    assert visible_text(html) == "Fish & chips to go"


def test_plain_numbers_load_no_heavy_library():
    script = """import sys, pandas
from label_studio_dav.features import read_content
read_content(pandas.DataFrame({"task": [1, 2], "x": [1, 2]}))
print(sorted({"skrub", "sklearn", "PIL", "soundfile", "fastembed"} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize("tasks", [{"id": [1]}, {"task": [1, 1]}, {"task": [1, None]}])
def test_each_task_needs_one_row(tasks):
    with pytest.raises(InputError, match="task"):
        read_content(pd.DataFrame(tasks))


def test_the_cache_computes_each_content_once_and_stays_within_its_size():
    cache, computed = MemoryCache(max_bytes=8), []

    def lengths(contents):
        computed.extend(contents)
        return np.array([[len(content)] for content in contents])

    for contents in ["aa", "b", "aa"], ["aa", "ccc"], ["ccc", "b"]:
        assert cached_vectors(cache, "length", contents, lengths)[:, 0].tolist() == list(map(len, contents))
    assert computed == ["b", "aa", "ccc", "b"]


CELLS = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", "1,5", "2026-01-02", "31/12/2026", "[1, 2]", "<p>a</p>", "<![x", "A-1", "red", "１"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(CELLS, min_size=1, max_size=5), st.sampled_from([None, "text", "html", "table", "vector"]))
def test_any_task_data_gives_finite_features(no_text_model, cells, declared):
    tasks = pd.DataFrame({"task": range(len(cells)), "x": pd.Series(cells, dtype=object)})
    for block in read_content(tasks, types={"x": declared} if declared else None).features.blocks:
        assert block.matrix.shape[0] == len(cells)
        assert np.isfinite(block.matrix.sum())


@pytest.fixture(scope="module")
def no_text_model():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DAV_TEXT_MODEL", "none")
        yield
