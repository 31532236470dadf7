"""All the files of votes as one table: exports, platforms' results, tables, and a sheet or a file an annotator."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from label_studio_dav.answers.kind import Kind
from label_studio_dav.errors import InputError
from label_studio_dav.files import cells, platforms
from label_studio_dav.files.answers import TableVotes, read_votes
from label_studio_dav.files.exports import file_names
from label_studio_dav.files.formats import label_studio, recognised
from label_studio_dav.files.formats.platform_table import PlatformTable
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.reading import files_in, read_sheets, several_sheets
from label_studio_dav.files.table import ANNOTATOR, LABEL, MEDIA, TASK, Export, Table, listed, spelling
from label_studio_dav.files.wide import is_verdict
from label_studio_dav.studio.config import Config

Source = Table | PlatformTable | Export
_SAMPLE = 2000
_MOSTLY = 0.9


def open_sources(
    paths: Sequence[Path],
    others: Collection[Path],
    options: ReadOptions,
    config: Config | None,
    progress: Callable[[str], None],
    notes: list[str],
) -> list[Source]:
    """What the files, folders and archives hold. The `others`, such as the gold, are no votes if a folder has them."""
    found: list[Table | Export] = []
    elsewhere = {path.resolve() for path in others}
    for path in paths:
        progress(f"Reading {path.name}")
        with files_in(path) as files:
            for file in files:
                if file == path or file.resolve() not in elsewhere:
                    sheets = read_sheets(file, options)
                    tables = [sheet for sheet in sheets if isinstance(sheet, Table)]
                    found += sheets if len(sheets) == 1 or options.sheet else _a_sheet_each(tables, options, notes)
    exports = label_studio.joined([file for file in found if isinstance(file, Export)])
    return [*exports, *(recognised(file, options, config) for file in found if isinstance(file, Table))]


def _a_sheet_each(tables: list[Table], options: ReadOptions, notes: list[str]) -> list[Table]:
    """The sheets that each hold one annotator's answers. Any other workbook of several tables is ambiguous."""

    def header(table: Table) -> frozenset[str]:
        return frozenset(spelling(column).replace(spelling(table.sheet), "") for column in table.frame)

    answer = [options.control] if options.control else LABEL
    people = [table for table in tables if not is_verdict(table.sheet or "")]
    usual = Counter(map(header, people)).most_common(1)
    answering = [table for table in people if table.find(answer)]
    people = answering if len(answering) > 1 else [table for table in people if header(table) >= usual[0][0]]
    column = [options.annotator] if options.annotator else ANNOTATOR
    named = [name for table in people if (at := table.find(column)) for name in cells.names(table, at).unique()]
    if len(people) < 2 or len(set(named)) < len(named):
        raise several_sheets(tables)
    if left_out := [table.sheet for table in tables if all(table is not each for each in people)]:
        notes.append(f"{tables[0].path.name}: the sheets {listed(left_out)} are left out. Name others with --sheet.")
    return people


def table_votes(sources: Sequence[Source], kind: Kind, column: str | None, options: ReadOptions) -> list[TableVotes]:
    """The votes in the sources that are no exports. `column` is the question, where a platform or a config has one."""
    paths = [(source.table if isinstance(source, PlatformTable) else source).path for source in sources]
    found = []
    tables = []
    with_ids = []
    for source, name in zip(sources, file_names(paths), strict=True):
        if isinstance(source, PlatformTable):
            owner = source.table.sheet or (name if len(sources) > 1 else None)
            found.append(platforms.read_platform(source, column or "", kind, options, owner))
        elif isinstance(source, Table):
            owner = name if source.sheet is None else source.sheet if len(set(paths)) == 1 else f"{name}:{source.sheet}"
            control = options.control if column is None else source.find([column])
            votes = read_votes(source, kind, replace(options, control=control), owner if len(sources) > 1 else None)
            if votes.wide and source.sheet and not options.sheet:
                raise several_sheets([each for each in sources if isinstance(each, Table) and each.path == source.path])
            found.append(votes)
            tables += [(source, votes)] if votes.by_row else []
            with_ids += [(source, votes.data)] if votes.data is not None and not (votes.by_row or options.key) else []
    _require_same_rows(tables)
    _require_same_ids(with_ids)
    _require_same_content(found, {name for each in sources if isinstance(each, PlatformTable) for name in each.shown})
    return found


def _require_same_content(found: list[TableVotes], shown: set[str]) -> None:
    """Each installation of a platform numbers its tasks anew."""
    for name in sorted(shown):
        columns = [votes.data[name] for votes in found if votes.data is not None and name in votes.data]
        if len(columns) > 1 and (cells.as_text(pd.concat(columns)).groupby(level=0).nunique() > 1).any():
            raise InputError(f'The files have a different {name!r} under one id. Match them with --key "{name}".')


def _require_same_ids(tables: list[tuple[Table, pd.DataFrame]]) -> None:
    """Tables that were numbered apart, or after a shuffle, have other content under one id."""
    for table, theirs in tables[1:]:
        first, ours = tables[0]
        ids = ours.index[:_SAMPLE].intersection(theirs.index)
        for column in ours.columns.intersection(theirs.columns):
            one, other = (cells.as_text(data[column].loc[ids]).map(cells.folded) for data in (ours, theirs))
            if cells.plain_numbers(one) is not None or one.nunique() < _MOSTLY * len(ids):
                continue  # a time taken or a remark, which is each person's own
            changed = other[(one != other) & (one != "") & (other != "")]
            moved = changed.isin(one).sum()
            if moved > max(len(changed) / 2, 1) or (spelling(column) in MEDIA and len(changed) > len(ids) / 2):
                raise InputError(
                    f"{first.name} and {table.name} have a different {column!r} under the id {changed.index[0]}. "
                    f'Match them with --key "{column}" or, if the ids are right, with --key "{table.find(TASK)}".'
                )


def _require_same_rows(tables: list[tuple[Table, TableVotes]]) -> None:
    """Tables with no column for the task are matched row by row, which holds only if they list the same things."""
    for table, votes in tables[1:]:
        first = tables[0][0]
        ours = tables[0][1].data
        theirs = votes.data
        if ours is not None and theirs is not None and len(shared := ours.columns.intersection(theirs.columns)):
            column = str(ours[shared].apply(cells.as_text).nunique().idxmax())
            both = pd.concat([ours[column], theirs[column]], axis=1, join="inner").map(
                lambda cell: cells.folded(str(cell))
            )
            if (both.iloc[:, 0] != both.iloc[:, 1]).any():
                raise InputError(
                    f"{first.name} and {table.name} do not list the same {column!r} row by row. "
                    f'Name the column that identifies a task, as in --key "{column}".'
                )
        elif votes.wide or votes.frame["task"].iloc[-1:].tolist() != tables[0][1].frame["task"].iloc[-1:].tolist():
            raise InputError(f"The rows of {first.name} and {table.name} cannot be matched. Give each a column 'task'.")
