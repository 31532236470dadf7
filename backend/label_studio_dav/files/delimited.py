"""CSV and TSV, with whichever separator and whatever stands above the header. Arrow does the parsing."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from label_studio_dav.errors import InputError
from label_studio_dav.files.table import HEAD_ROWS, STRING, Table, find_header, table_under

_SEPARATORS = ",;\t|"
_HEAD = re.compile(rf"(?:[^\r\n]*+(?:\r\n?|\n|$)){{,{4 * HEAD_ROWS}}}")
_HEAD_CHARACTERS = 2**20
_MAX_ROW_BYTES = 2**27
_QUOTED = r'"(?:[^"]++|"")*+'


def read_delimited(path: Path, text: str, landmarks: Collection[str]) -> Table:
    """The table in the text of a file."""
    if text.startswith("```"):  # pasted from Markdown; the opening fence passes for a title
        text = text.rstrip().removesuffix("```")
    head = next(_HEAD.finditer(text[:_HEAD_CHARACTERS]))[0]
    if "\0" in head[:64]:
        raise InputError(f"{path.name} is not UTF-8 text. If it is UTF-16, pass --encoding utf-16.")
    if not head.strip():
        raise InputError(f"{path.name} is empty.")
    try:
        separators = [separator for separator in _SEPARATORS if separator in head] or [","]
        samples = {separator: _first_rows(head, separator) for separator in separators}
        separator = max(samples, key=lambda separator: _fit(samples[separator], landmarks))
        (_, width), header = find_header(samples[separator], landmarks)
        if not width:
            raise InputError(f"{path.name} is empty.")
        rows = _all_rows(path, text, separator, width)
    except pa.ArrowInvalid as error:
        raise InputError(f"{path.name} is not a readable table: {error}") from None
    table = table_under(path, rows, header, landmarks)
    for _, beyond in rows.iloc[header + 1 :, width:].items():
        if len(filled := beyond.index[beyond.str.strip() != ""]):
            raise InputError(
                f"{path.name}, row {filled[0]}: there are more cells than the {width} that the header names. "
                f"Put quotation marks around text that holds {separator!r}."
            )
    return table


def _fit(rows: list[list[str]], landmarks: Collection[str]) -> tuple[int, ...]:
    """How well a separator cuts the rows. Commas in the text cut many of them too, but not the header."""
    (marked, width), header = find_header(rows, landmarks)
    cut = sum(any(row[1:]) for row in rows[header:])
    return marked, width > 1, width if marked else cut, width


def _first_rows(head: str, separator: str) -> list[list[str]]:
    quoted = separator != "\t" or _is_well_quoted(head.encode(), separator)
    rows = _parse(_without_padding(head, separator).encode(), separator, 1, quoted=quoted, most=HEAD_ROWS)
    return [[cell.strip('"') for cell in row] for row in rows.to_numpy().tolist()]


def _all_rows(path: Path, text: str, separator: str, width: int) -> pd.DataFrame:
    """Arrow forgives a stray quotation mark by joining rows, so the quoting is checked first."""
    content = text.encode()
    if '"' not in text:
        return _parse(content, separator, width, quoted=False)
    if _is_well_quoted(content, separator) or _is_well_quoted(
        content := _without_padding(text, separator).encode(), separator
    ):
        rows = _parse(content, separator, width)
        if separator != "\t" or not _joins_whole_rows(text, len(rows), width):
            return rows
    if separator == "\t":  # many programs never quote in TSV
        return _parse(text.encode(), separator, width, quoted=False)
    edge = re.escape(separator) + r"\r\n"
    cells = re.finditer(rf'(?<![^{edge}]) *{_QUOTED}(" *(?![^{edge}]))?', text)
    start = next((cell.start() for cell in cells if not cell[1]), 0)
    row = len(_parse(f"{text[:start]}.".encode(), separator, width))
    raise InputError(f"{path.name}, row {row}: a quotation mark is not closed or doubled.")


def _is_well_quoted(content: bytes, separator: str) -> bool:
    """Whether each cell that starts with a quotation mark ends with one, and doubles those within."""
    edge = re.escape(separator) + r"\r\n"
    cell = rf'(?:"(?:[^"]|"")*"| *(?:[^ "{edge}][^{edge}]*)?)'
    return bool(
        pc.match_substring_regex(pa.scalar(content, pa.large_binary()), rf"^{cell}(?:[{edge}]{cell})*$").as_py()
    )


def _joins_whole_rows(text: str, rows: int, width: int) -> bool:
    """Whether two stray marks pass for a quoted cell: it takes several lines, yet every line is a whole row."""
    if text.count("\n") + (not text.endswith("\n")) <= rows:
        return False
    return all(line.count("\t") == width - 1 for line in text.split("\n") if "\t" in line or '"' in line)


def _without_padding(text: str, separator: str) -> str:
    edge = re.escape(separator) + r"\r\n"
    return re.sub(rf'(?<![^{edge}]) *+({_QUOTED}") *+(?![^{edge}])', r"\1", text)


def _parse(content: bytes, separator: str, width: int, *, quoted: bool = True, most: int | None = None) -> pd.DataFrame:
    """Rows of text, numbered from 1. Arrow reads rows of one length, so those of each other length go in again."""
    uneven: dict[int, dict[int, str]] = defaultdict(dict)

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.actual_columns][row.number] = row.text
        return "skip"

    def read(content: bytes, width: int) -> pa.Table:
        names = [str(at) for at in range(width)]
        return pyarrow.csv.read_csv(
            pa.py_buffer(content),
            pyarrow.csv.ReadOptions(column_names=names, block_size=_MAX_ROW_BYTES, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                quote_char='"' if quoted else False,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        )

    rows = read(content, width)
    numbers = pd.RangeIndex(1, len(rows) + sum(map(len, uneven.values())) + 1)
    if uneven:
        aside = [number for texts in uneven.values() for number in texts]
        parts = [read("\n".join(texts.values()).encode() + b"\n", length) for length, texts in list(uneven.items())]
        order = numbers.difference(aside).append(pd.Index(aside)).argsort()
        rows = pa.concat_tables([rows, *parts], promote_options="default").take(order[:most])
        rows = pa.table([column.fill_null("") for column in rows.columns], rows.column_names)
    return rows[:most].to_pandas(types_mapper=lambda _: STRING).set_axis(numbers[:most])
