"""Which columns of a table with a row a task are annotators, unlike the text, remarks and formulas beside them."""

import re
from collections.abc import Callable, Iterator
from itertools import takewhile

import numpy as np
import pandas as pd

from label_studio_dav.errors import InputError
from label_studio_dav.files import cells, shapes
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.table import ANNOTATOR, LABEL, TASK, TRUTH, Table, listed, spelling

Reader = Callable[[Table, str], pd.Series]

ANSWER_NAMES = (*TRUTH, "label", "labels", "class", "target", "majority", "consensus", "final", "final_label")
"""Columns with these names hold somebody's verdict, which is neither an annotator's vote nor content."""

_VERDICT = re.compile(
    r"(?<![a-z])(gold|truth|majority|consensus|final|adjudicat[a-z]*|resolved|(dis)?agree[a-z]*|mode|mean|average|avg"
    r"|median|sum|total|summary)(?![a-z])"
)
_TWO_WORDS = re.compile(r"(.+)[\s_.:-]+([^\s_.:-]+)")
_NUMBERED = re.compile(r"(\D+)\d+")
_SAMPLE = 2000
_MOST_FORMULAS = 5
_LIKELY = 3
_SURE = 10
"""On how many contested rows a column must follow a formula. A good annotator follows the majority on a few."""


def is_verdict(name: str) -> bool:
    """Whether a column or a sheet is named for a conclusion."""
    return bool(_VERDICT.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def annotator_columns(table: Table, key: str | None, reader: Reader, options: ReadOptions) -> list[str]:
    """The columns that give the same sort of answers as each other; none if there are not two."""
    excluded = set(map(spelling, [key, *options.key_parts, *TASK, *ANSWER_NAMES, *(options.fields or ())]))
    answers = {}
    for column in table.frame:
        if spelling(column) not in excluded and (found := _vocabulary(table, column, reader, options)) is not None:
            answers[column] = found
    for is_other in is_verdict, lambda column: _identifies(table, column, reader):
        if len(rest := [column for column in answers if not is_other(column)]) > 1:
            answers = {column: answers[column] for column in rest}
    columns_with = pd.Series([answer for found in answers.values() for answer in found.index]).value_counts()
    shared = columns_with.index[columns_with > 1]
    chosen = [column for column, found in answers.items() if found[found.index.isin(shared)].sum() > 0.1]
    if len(chosen) < 2 or (reader is cells.verbatim and len(chosen) < len(answers)):
        return []
    groups: list[tuple[set[str], list[str]]] = []
    for column in chosen:
        words = set(answers[column].index)
        alike = [group for group in groups if group[0] & words]
        groups = [group for group in groups if group not in alike]
        groups.append((words.union(*(w for w, _ in alike)), [*(c for _, names in alike for c in names), column]))
    if len(groups) > 1 and max(len(names) for _, names in groups) * len(groups) < 2 * len(chosen):
        choices = _choices([names for _, names in groups[:5]])
        raise table.error(f"its columns answer several questions. Choose one with {choices}.")
    return chosen


def _choices(groups: list[list[str]]) -> str:
    return " or ".join(f'--annotators "{",".join(columns)}"' for columns in groups)


def require_one_question(table: Table, columns: list[str]) -> None:
    """Stop where the names pair each of some words with each of some others, as people are paired with questions."""
    words = {column: match.groups() for column in columns if (match := _TWO_WORDS.fullmatch(column))}
    firsts = {first for first, _ in words.values()}
    lasts = {last for _, last in words.values()}
    if len(firsts) > 1 and len(lasts) > 1 and len(firsts) * len(lasts) == len(words):
        sample = next(iter(words.values()))
        groups = [[column for column in words if words[column][at] == sample[at]] for at in (1, 0)]
        raise table.error(
            f"its columns may answer several questions. Name those of one, as in {_choices(groups)}. "
            f"If each is a person, pass {_choices([columns])}."
        )


def refuse_named_votes(table: Table) -> None:
    """Stop at `worker_1, label_1, worker_2, label_2`, where a column is not one person's."""
    stems = {column: match[1] for column in table.frame if (match := _NUMBERED.fullmatch(spelling(column)))}
    people = [column for column, stem in stems.items() if stem in map(spelling, ANNOTATOR)]
    answers = [column for column, stem in stems.items() if stem in LABEL]
    if len(people) == len(answers) > 1:
        raise table.error(
            f"{listed(people)} seem to say who gave {listed(answers)}. Give each vote a row, with 'task', "
            f"'annotator' and 'label'. To take each column for one person, pass {_choices([answers])}."
        )


def _vocabulary(table: Table, column: str, reader: Reader, options: ReadOptions) -> pd.Series | None:
    """The share of each answer in a column; None if it has none. Any number is the same answer as any other."""
    text = cells.as_text(table.frame[column]).str.strip()
    text = text[~text.isin(["", *options.missing, *cells.NO_VALUE])]
    shares = text.value_counts(normalize=True).iloc[:_SAMPLE]
    shares = shares[~shares.index.str.lower().isin(cells.MAYBE_NO_VALUE)]
    if shares.empty:
        return None
    if shares.index.str.lower().isin(cells.MARKS).all():
        return pd.Series({"x": 1.0})
    if shapes.regions_in(max(shares.index[:5], key=len)):
        return pd.Series({"regions": 1.0})
    distinct = Table(table.path, shares.index.to_frame(index=False, name=column))
    if reader is cells.numbers:
        return pd.Series({"a number": 1.0}) if shares.index.str.fullmatch(r"[-+−\d., eE]+").mean() >= 0.5 else None
    try:
        answers = reader(distinct, column).explode().dropna()
    except InputError:
        answers = distinct.frame[column]
    return shares.iloc[answers.index].groupby([cells.folded(str(answer)) for answer in answers]).sum()


def _identifies(table: Table, column: str, reader: Reader) -> bool:
    """Whether the column counts the rows or, where answers are classes, never repeats."""
    text = cells.as_text(table.frame[column].iloc[:_SAMPLE])
    figures = cells.plain_numbers(text)
    enough = len(text) > (2 if column == table.frame.columns[0] and not table.find(TASK) else 7)
    counts = figures is not None and enough and (figures.diff().iloc[1:] == 1).all()
    return counts or (reader is cells.names and len(text) > 9 and text.is_unique)


def without_formulas(table: Table, columns: list[str], notes: list[str]) -> list[str]:
    """The columns, less those at either end that are computed from the others, such as a majority or a mean."""
    sample = table.frame[columns].iloc[:_SAMPLE]
    text = sample.apply(lambda column: cells.as_text(column).str.strip().str.lower().str.removesuffix(".0"))
    text = text.mask(text.isin(["", "nan", *cells.MAYBE_NO_VALUE])).astype(object)
    if _are_counts(text.apply(_figures)):
        raise table.error(
            f"{listed(columns)} add up to the same in each row, like counts of votes, which do not say who "
            f'voted. Pass the single votes or, if these are people, --annotators "{",".join(columns)}".'
        )
    splits = [(columns[:at], columns[at:]) for at in range(max(len(columns) - _MOST_FORMULAS, 2), len(columns))]
    for people, others in [*splits, (columns[1:], columns[:1])] if len(columns) > 2 else ():
        contested = int((text[people].nunique(axis=1) > 1).sum())
        formulas = list(_formulas(text[people])) if contested else []
        if not all(any(follows(text[column]) for follows in formulas) for column in others):
            continue
        letters = zip(*map(spelling, people), strict=False)
        stem = "".join(same[0] for same in takewhile(lambda same: len(set(same)) == 1, letters))
        odd = bool(stem) and not any(spelling(column).startswith(stem) for column in others)
        said = f"{listed(others)} can be computed from {listed(people)}"
        if contested >= _SURE or (odd and len(stem) > 2):
            notes.append(f"{table.name}: {said}, and so is no annotator.")
            return without_formulas(table, people, notes)
        if contested >= _LIKELY and (odd or not stem):
            raise table.error(
                f'{said}. If it is a formula, pass --annotators "{",".join(people)}". '
                f'If it is a person, pass --annotators "{",".join(columns)}".'
            )
    return columns


def _are_counts(figures: pd.DataFrame) -> bool:
    totals = figures.sum(axis=1).round(2)
    return totals.nunique() == 1 and len(figures.dropna().drop_duplicates()) > 1 and len(figures) > 3


def _formulas(votes: pd.DataFrame) -> Iterator[Callable[[pd.Series], bool]]:
    """For each usual summary of a row of votes, a test of whether a column holds it."""
    counts = votes.stack().dropna().groupby(level=0).value_counts()
    top = counts.groupby(level=0).max().reindex(votes.index)
    leaders = counts[counts.to_numpy() == top.loc[counts.index.get_level_values(0)].to_numpy()].index.to_frame()
    leaders = leaders.drop_duplicates(leaders.columns[0], keep=False).iloc[:, 1].droplevel(1)
    if votes.shape[1] > 2 and len(leaders):  # two people have no majority where it would tell
        yield lambda column: bool((column.loc[leaders.index] == leaders).all())
    unanimous = votes.nunique(axis=1) == 1
    yield lambda column: column.nunique() == 2 and bool((column.groupby(unanimous).nunique(dropna=False) == 1).all())
    figures = votes.apply(_figures)
    summaries = [top, top / votes.count(axis=1), *((votes == label).sum(axis=1) for label in leaders.unique()[:20])]
    if figures.count().sum() == votes.count().sum():
        summaries += [getattr(figures, name)(axis=1) for name in ("mean", "median", "sum", "min", "max", "std")]
        summaries += [figures.std(axis=1, ddof=0), figures.max(axis=1) - figures.min(axis=1)]
    yield lambda column: any(_rounds_to(summary, column) for summary in summaries)


def _figures(column: pd.Series) -> pd.Series:
    return pd.to_numeric(column.str.replace(",", "."), errors="coerce").astype(float)


def _rounds_to(summary: pd.Series, column: pd.Series) -> bool:
    decimals = column.str.extract(r"[.,](\d+)$")[0].str.len().fillna(0).max()
    off = (summary - _figures(column)).abs()[summary.notna()]
    return bool(len(off) and np.all(off <= (0.5 * 10.0**-decimals if decimals else 0) + 1e-9))
