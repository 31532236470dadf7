import csv
import io
import json
import os

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from label_studio_dav.errors import InputError
from label_studio_dav.files import FORMATS, check_output, load_inputs, output, write_table

TABLE = pd.DataFrame({"task": [1, 2, 3], "label": ["=1+1", 'Zoë, "b"', None], "confidence": [0.5, -0.25, 0.0]})


def written(table, format, **more):
    write_table(table, stream := io.BytesIO(), format, **more)
    return io.BytesIO(stream.getvalue())


def test_formats_for_programs_hold_the_table_as_it_is():
    pd.testing.assert_frame_equal(pd.read_parquet(written(TABLE, "parquet")), TABLE)
    pd.testing.assert_frame_equal(pd.read_json(written(TABLE, "jsonl"), lines=True), TABLE)


def test_a_spreadsheet_gets_no_formula_and_keeps_its_numbers():
    table = TABLE.assign(**{"@head": ["-5", " +cmd", "-a"]})
    rows = list(csv.reader(io.TextIOWrapper(written(table, "csv"), "utf-8")))
    assert rows[0][-1] == "'@head"
    assert rows[1:] == [["1", "'=1+1", "0.5", "-5"], ["2", 'Zoë, "b"', "-0.25", "' +cmd"], ["3", "", "0", "'-a"]]
    cell = openpyxl.load_workbook(written(table, "xlsx")).active["B2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.text("=+-@\t\r\n ,\"'a1", min_size=1, max_size=5))
def test_no_text_opens_as_a_formula(text):
    (cell,) = list(csv.reader(io.TextIOWrapper(written(pd.DataFrame({"x": [text]}), "csv"), "utf-8", newline="")))[1]
    assert cell in (text, "'" + text)
    assert not cell.lstrip().startswith(tuple("=+-@")) or float(cell.replace(",", ".")) == float(text.replace(",", "."))


@pytest.mark.parametrize("format", ["csv", "tsv", "xlsx", "jsonl", "parquet"])
def test_what_we_write_we_read_back(tmp_path, format):
    votes = pd.DataFrame({"task": [2**60, 2**60], "annotator": ["@ann", "Zoë"], "label": ["=a", "+"]})
    write_table(votes, path := tmp_path / f"votes.{format}")
    assert load_inputs([path]).votes.to_dict("list") == votes.to_dict("list")


@pytest.mark.parametrize("format", FORMATS)
def test_any_task_data_can_be_written(format):
    data = pd.DataFrame({"label": [{}, {}], "mixed": [1, ["a", {"b": None}]], "text": ["a\0\x1b", None]}, [1, 2])
    assert written(TABLE, format, data=data).getvalue()
    assert written(TABLE.iloc[:0], format, data=data).getvalue() or format == "jsonl"


def test_task_data_goes_beside_its_task_without_hiding_our_columns():
    rows = pd.read_csv(written(TABLE, "csv", data=pd.DataFrame({"label": [["b"], "a"]}, [2, 1])))
    assert rows.columns.tolist() == ["task", "data.label", "label", "confidence"]
    assert rows["data.label"].tolist()[:2] == ["a", '["b"]']


def test_the_import_json_holds_annotations_and_never_predictions():
    data = pd.DataFrame({"text": ["a", "b", "c"]}, [1, 2, 3])
    first, _, last = json.load(written(TABLE, "json", data=data, results={1: [{"type": "choices"}]}))
    assert first == {
        "data": {"text": "a", "dav_task": 1, "dav_label": "=1+1", "dav_confidence": 0.5},
        "annotations": [{"result": [{"type": "choices"}], "ground_truth": False}],
    }
    assert last == {"data": {"text": "c", "dav_task": 3, "dav_label": None, "dav_confidence": 0.0}}


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def fill_the_disk(_, stream):
        stream.write(b"half")
        raise OSError(28, "No space left on device")

    (path := tmp_path / "labels.csv").write_text("old")
    monkeypatch.setitem(output._WRITERS, "csv", fill_the_disk)
    with pytest.raises(InputError, match="No space left"):
        write_table(TABLE, path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_an_input_is_not_overwritten_under_any_name(tmp_path):
    (votes := tmp_path / "votes.csv").write_text("")
    os.link(votes, tmp_path / "linked.csv")
    for path in votes, tmp_path / "linked.csv", tmp_path / ".." / tmp_path.name / "votes.csv":
        with pytest.raises(InputError, match="one of the inputs"):
            check_output(path, inputs=[votes])
