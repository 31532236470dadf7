import csv
import gzip
import io
import json
from contextlib import suppress
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from label_studio_dav.errors import InputError
from label_studio_dav.files import ReadOptions, cells, delimited, load_inputs, reading
from label_studio_dav.files.table import STRING, TASK, Table

CLEAN = "task,annotator,label\n1,ann,cat\n1,Zoë,cat\n2,ann,dog\n2,Zoë,cat\n"
VOTES = {(1, "ann", "cat"), (1, "Zoë", "cat"), (2, "ann", "dog"), (2, "Zoë", "cat")}
fuzz = settings(max_examples=150, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))


def votes_in(*paths, **options):
    return set(load_inputs(paths, options=ReadOptions(**options)).votes.itertuples(index=False, name=None))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";") + ";;\n;;\n",
        CLEAN.replace(",", " , ").replace("cat", '"cat"'),
        CLEAN.replace("\n", ",\n"),
        "Pets, second round\nTask,pets\n\n" + CLEAN.replace("\n2,ann", "\n\n2,ann"),
        "who,,what\n" + CLEAN.replace("label\n", "label\n-,(name),-\n"),
        CLEAN.replace("task,annotator,label", "Task ID ,WORKER,Answer"),
        CLEAN.replace("\n2,ann", "\ntask,annotator,label\n2,ann"),
        CLEAN.replace("1,ann,cat", "1.0,ann, CAT. "),
        CLEAN.replace("2,Zoë", "2,Zoe\u0308"),
        f"```csv\n{CLEAN}```\n",
        pd.read_csv(io.StringIO(CLEAN)).to_csv(),
        "task,ann,Zoë\n1,cat,cat\n2,dog,cat\n",
        "id,text,ann,Zoë,bob,gold\n1,It purrs.,cat,cat,,dog\n2,It barks.,dog,cat,#N/A,cat\n",
    ],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(save, text):
    assert votes_in(save(text)) == VOTES


@pytest.mark.parametrize("rows", [4, 30_000])
@pytest.mark.parametrize("closing", ['"late', 'late"'])
def test_stray_quotation_marks_in_tsv_lose_no_row(save, rows, closing):
    texts = ['"early', *["plain"] * (rows - 2), closing]
    lines = [f"{task}\t{text}\tann\tcat\n" for task, text in enumerate(texts)]
    assert len(votes_in(save("task\ttext\tannotator\tlabel\n" + "".join(lines), "votes.tsv"))) == rows


def test_a_stray_quotation_mark_in_a_large_csv_is_named(save):
    lines = [f"{task},{'' if task % 20_000 else chr(34)}text,ann,cat\n" for task in range(1, 50_000)]
    with pytest.raises(InputError, match=r"row 20001.*quotation mark"):
        votes_in(save("task,text,annotator,label\n" + "".join(lines)))


def test_short_rows_keep_their_place(save):
    text = 'task,x,y\n1,"a\nb"\n\n2,c,d\n3\n4,e,f,,\n'
    frame = delimited.read_delimited(Path("t.csv"), text, TASK).frame
    assert list(frame.itertuples(name=None)) == [
        (2, "1", "a\nb", ""),
        (4, "2", "c", "d"),
        (5, "3", "", ""),
        (6, "4", "e", "f"),
    ]


def test_every_format_reads_alike(save, tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN))
    frame.set_index("task").astype("category").to_parquet(tmp_path / "indexed.parquet")
    frame.astype({"task": float}).to_parquet(tmp_path / "floats.parquet")
    with pd.ExcelWriter(tmp_path / "book.XLSX") as book:
        pd.DataFrame({"Notes": ["Second round"]}).to_excel(book, sheet_name="Read me", index=False)
        frame.to_excel(book, sheet_name="Votes", index=False, startrow=2, startcol=1)
    save(frame.to_json(orient="records"), "rows.json")
    save(frame.to_json(orient="records", lines=True), "rows.jsonl")
    save(gzip.compress(CLEAN.encode()), "packed.csv.gz")
    assert [votes_in(path) for path in tmp_path.iterdir()] == [VOTES] * 6


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("task,annotator,label\n", "no votes"),
        (CLEAN.encode("cp1252"), "line 3.*--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (CLEAN.replace("task", "file"), "'file'.*--key"),
        (CLEAN.replace("label", "pet"), "'pet'.*--control"),
        (CLEAN.replace("annotator", "judge"), "row 3.*--annotator"),
        (CLEAN.replace("2,ann", ",ann"), "row 4.*no 'task'"),
        (CLEAN.replace("dog", "dog, big"), "row 4.*more cells"),
        (CLEAN.replace("dog", '"dog'), "row 4.*quotation mark"),
        (CLEAN.replace("\n2,", "\n1.23457E+15,"), "row 4.*rounded"),
        (CLEAN.replace("annotator", "label"), "two columns"),
        (CLEAN.replace("cat", "y").replace("dog", "Y"), "--exact"),
        ("task,a,b,c\n1,cat,cat,NA\n2,dog,dog,cat\n", "row 2.*--missing=NA"),
        ("id,annotator,label,annotation_id,lead_time\n1,1,cat,1,\n1,1,dog,2,\n", "as JSON"),
    ],
)
def test_a_table_that_is_ambiguous_or_broken_names_the_cause(save, content, cause):
    with pytest.raises(InputError, match=cause):
        votes_in(save(content))


def test_options_settle_what_a_file_leaves_open(save):
    renamed = CLEAN.replace("task,annotator,label", "file,judge,pet").encode("utf-16")
    assert votes_in(save(renamed), key="file", annotator="judge", control="pet", encoding="utf-16") == VOTES
    wide = save("task,ann,Zoë,bob\n1,cat,cat,NA\n2,dog,cat,NA\n")
    assert votes_in(wide, missing=("NA",)) == votes_in(wide, annotators=("ann", "zoë")) == VOTES
    assert {label for *_, label in votes_in(save(CLEAN.replace("dog", "Cat")), exact=True)} == {"cat", "Cat"}


def test_a_workbook_with_two_tables_asks_which(tmp_path):
    book = openpyxl.Workbook()
    for name, text in ("old", CLEAN.replace("dog", "cat")), ("new", CLEAN):
        sheet = book.create_sheet(name)
        for line in text.splitlines():
            sheet.append(line.split(","))
    book.save(tmp_path / "votes.xlsx")
    with pytest.raises(InputError, match=r"'old', 'new'.*--sheet"):
        votes_in(tmp_path / "votes.xlsx")
    assert votes_in(tmp_path / "votes.xlsx", sheet="new") == VOTES


def test_ids_and_labels_that_only_look_like_numbers_or_gaps_are_kept(save):
    text = "task,annotator,label\n007,a,None\n7,a,NA\n1.10,a,01\n1.1,a,1\n"
    assert votes_in(save(text)) == {("007", "a", "None"), ("7", "a", "NA"), ("1.10", "a", "01"), ("1.1", "a", "1")}


def test_a_file_an_annotator_takes_its_name(save):
    files = save("task,label\n1,cat\n2,dog\n", "ann.csv"), save("Label;Task\ncat;2\ncat;1\n", "Zoë.csv")
    assert votes_in(*files) == VOTES
    with pytest.raises(InputError, match="once"):
        votes_in(files[0], files[0])


def test_votes_that_do_not_count_and_a_likely_wrong_key_are_remarked_on(save):
    assert "last counts" in load_inputs([save(CLEAN + "1,ann,dog\n")]).notes[0]
    assert "--key" in load_inputs([save("id,annotator,label\n1,ann,cat\n2,bob,cat\n")]).notes[0]


def test_tasks_gold_and_probabilities_share_ids_and_labels_with_the_votes(save):
    inputs = load_inputs(
        [save(CLEAN)],
        tasks=save("id;size\n2;1,5\n1;2,5\nx3;0,5\n", "tasks.csv"),
        gold=save('[{"task": 1, "truth": "Cat"}]', "gold.json"),
        domain_votes=save("task,CAT,dog\n2.0,0.25,0.75\n", "model.csv"),
    )
    assert set(inputs.votes["task"]) == {"1", "2"}
    assert inputs.gold.to_dict("records") == [{"task": "1", "label": "cat"}]
    assert inputs.domain_votes.to_dict("index") == {"2": {"cat": 0.25, "dog": 0.75}}
    assert inputs.content().features.blocks[0].matrix[:, 0].argsort().tolist() == [2, 0, 1]


@pytest.mark.parametrize("role", ["tasks", "gold", "domain_votes"])
def test_a_file_about_other_tasks_is_refused(save, role):
    with pytest.raises(InputError, match=r"No task of other.csv.*'001'"):
        load_inputs([save(CLEAN)], **{role: save("task,label\n001,1\n", "other.csv")})


def test_gold_in_another_coding_is_refused(save):
    with pytest.raises(InputError, match=r"'cat', 'dog'.*'0', '1'"):
        load_inputs([save(CLEAN)], gold=save("task,label\n1,0\n2,1\n", "gold.csv"))


def test_a_label_is_the_same_with_and_without_a_decimal_zero(save):
    assert {label for *_, label in votes_in(save("task,a,b\n1,1.0,1.0\n2,1.5,1.0\n"))} == {"1", "1.5"}


def test_tasks_that_the_tasks_file_lacks_are_named(save):
    assert "such as '2'" in load_inputs([save(CLEAN)], tasks=save("task,size\n1,3\n02,4\n", "tasks.csv")).notes[0]


def test_columns_that_look_like_answers_are_no_content_unless_named(save):
    votes, tasks = save(CLEAN), save("task,size,Ground Truth,species,ann\n1,3,0,Cat,1\n2,4,1,Dog,0\n", "tasks.csv")
    inputs = load_inputs([votes], tasks=tasks)
    assert list(inputs.fields) == ["size"]
    assert "'Ground Truth', 'species', 'ann'" in inputs.notes[0]
    assert list(load_inputs([votes], tasks=tasks, options=ReadOptions(fields=("species",))).fields) == ["species"]


def test_a_file_past_the_limit_is_refused_even_if_it_is_packed(save, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 1000)
    for path in save(CLEAN * 100), save(gzip.compress(CLEAN.encode() * 100), "votes.csv.gz"):
        with pytest.raises(InputError, match="limit"):
            votes_in(path)


def column(*typed):
    return Table(Path("t.csv"), pd.DataFrame({"x": pd.array(typed, STRING)})), "x"


def test_numbers_take_the_decimal_mark_of_their_column():
    for typed in ("1234.5", "-2"), ("1,234.5", "−2"), ("1.234,5", "-2,0"), ("1\xa0234,5", " -２ "):
        assert cells.numbers(*column(*typed)).tolist() == [1234.5, -2]
    for typed, cause in ("1,234", "decimals or thousands"), ("about 3", "not a number"), ("inf", "not a number"):
        with pytest.raises(InputError, match=f"row 1.*{cause}"):
            cells.numbers(*column("5", typed))


def test_lists_are_read_in_the_forms_that_programs_write():
    typed = '["a", "b"]', "['a', 'b']", '{"choices": ["a", "b"]}', "a, b", "[]", ""
    assert cells.lists(*column(*typed)).tolist() == [["a", "b"]] * 4 + [[], None]


@fuzz
@given(st.lists(st.text("12.,-e '[]{}\"a;", max_size=8), min_size=1, max_size=4))
def test_any_cells_are_read_or_refused(typed):
    for reader in cells.names, cells.numbers, cells.lists:
        with suppress(InputError):
            assert len(reader(*column(*typed))) == len(typed)


@fuzz
@given(
    st.lists(st.text("a é,;\t\"'\n|", max_size=6), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_the_parser_returns_what_a_csv_writer_was_given(texts, separator, quoting):
    rows = [[str(number), text, "end"] for number, text in enumerate(texts)]
    csv.writer(file := io.StringIO(), delimiter=separator, quoting=quoting).writerows([["task", "x", "y"], *rows])
    frame = delimited.read_delimited(Path("t.csv"), file.getvalue(), TASK).frame
    assert frame["x"].str.lstrip(" ").tolist() == [text.lstrip(" ") for text in texts]
    assert frame.index.tolist() == list(range(2, len(rows) + 2))


def samples():
    frame, workbook = pd.read_csv(io.StringIO(CLEAN)), io.BytesIO()
    frame.to_excel(workbook, index=False)
    return [
        ("votes.csv", CLEAN.encode()),
        ("votes.tsv", b"id\ta\tb\n1\tcat\tcat\n2\tdog\tcat\n"),
        ("votes.json", json.dumps(frame.to_dict("records")).encode()),
        ("votes.parquet", frame.to_parquet()),
        ("votes.xlsx", workbook.getvalue()),
    ]


@fuzz
@given(st.sampled_from(samples()), st.floats(0, 1), st.integers(0, 9), st.text(',;"\n\r\t\0[]{}a1é ', max_size=3))
def test_a_damaged_file_is_read_or_refused(save, sample, place, cut, inserted):
    name, content = sample
    at = int(place * len(content))
    with suppress(InputError):
        votes = load_inputs([save(content[:at] + inserted.encode() + content[at + cut :], name)]).votes
        assert votes[["task", "annotator"]].notna().all(axis=None)
