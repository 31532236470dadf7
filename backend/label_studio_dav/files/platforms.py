"""The votes in a platform's results: which question, of which kind, and less the work that the platform rejects."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from label_studio_dav.answers.kind import Kind
from label_studio_dav.files import cells, shapes
from label_studio_dav.files.answers import TableVotes, read_gold, read_votes
from label_studio_dav.files.formats.platform_table import PlatformTable
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.table import Table, listed
from label_studio_dav.files.values import reader_for
from label_studio_dav.plurals import count

_REMARK = re.compile(r"comment|feedback|remark|notes?$", re.IGNORECASE)
_MOST_CLASSES = 30


def choose_column(reports: Sequence[PlatformTable], options: ReadOptions) -> str:
    """The one question that `--control` names, or that is no box for remarks."""
    if options.control:
        return reports[0].table.require([options.control])
    asked = [name for report in reports for name in report.answers if cells.filled(report.table, name).any()]
    asked = list(dict.fromkeys(asked or reports[0].answers))
    questions = [name for name in asked if not _REMARK.search(name)] or asked
    if len(questions) != 1:
        raise reports[0].table.error(f"there are these questions: {listed(questions)}. Choose one with --control.")
    return questions[0]


def infer_kind(reports: Sequence[PlatformTable], column: str) -> str:
    """The kind that the platform states, or that the answers show."""
    first = reports[0]
    given = pd.concat([_answers(report, column) for report in reports if column in report.table.frame])
    given = given[given != ""]
    kind = first.kind or shapes.kind_in(given.unique()) or "choice"
    if kind not in ("choice", "multi") or first.kind:
        return kind
    labels = {str(label) for cell in given.unique() for label in cells.labels_in(cells.structure(cell) or [cell]) or ()}
    if len(labels) > max(_MOST_CLASSES, len(given) / 3):
        raise first.table.error(
            f"{column!r} has {len(labels):,} different answers in {len(given):,} rows. Say what they are with "
            f"--kind text, --kind number, --kind option or --kind {kind}."
        )
    return kind


def _answers(report: PlatformTable, column: str) -> pd.Series:
    """The column as text, with JSON where the platform has its own way to write several labels."""
    text = cells.as_text(report.table.frame[column]).str.strip()
    plain = text[[cells.structure(cell) is None for cell in text]]
    if plain.str.fullmatch(r"\[[^\[\]]+\](?:\s*\[[^\[\]]+\])+").any():
        return cells.as_text(cells.lists(report.table, column))
    if report.separator and plain.str.contains(report.separator, regex=False).any():
        parts = plain[plain != ""].str.split(report.separator, regex=False)
        text.update(cells.as_text(parts.map(lambda labels: [label.strip() for label in labels])))
    return text


def read_platform(
    report: PlatformTable, column: str, kind: Kind, options: ReadOptions, owner: str | None
) -> TableVotes:
    """The votes on the question in `column`, and the gold for it, which somebody picked by hand."""
    table = report.table
    notes = [f"Read as results from {report.platform}, with the answers in {column!r}."]
    golden = report.gold.get(column := table.require([column]))
    for name in filter(None, [column, golden]):
        if reader_for(kind) in (cells.names, cells.lists):
            table = table.with_columns({name: _answers(report, name)})
        else:  # a list of one text or number
            table = table.with_columns({name: table.frame[name].map(_unlisted).astype(object)})
    if reader_for(kind) is cells.lists and not cells.as_text(table.frame[column]).str.startswith("[").any():
        table = table.with_columns({column: [[cell] if cell else None for cell in table.frame[column]]})
    key = table.require([options.key]) if options.key else ",".join(report.key) or table.require(["task"])
    if key not in table.frame:
        table = table.with_columns({key: cells.joined(table, report.key)})
    annotator = table.require([options.annotator]) if options.annotator else report.annotator
    asked = [found for name in options.fields or () if (found := table.find([name]))]
    kept = table.frame[list(dict.fromkeys(filter(None, [key, annotator, column, *report.data, *asked])))]
    for reason, rows in report.left_out.items():
        if left_out := int(rows[kept.index].sum()):
            notes.append(f"{table.name}: {count(left_out, 'answer')} left out as {reason}.")
            kept = kept[~rows[kept.index]]
    options = replace(options, kind=kind.name, key=key, annotator=annotator, control=column)
    votes = read_votes(replace(table, frame=kept), kind, options, owner)
    gold = _gold(table, key, golden, kind, options, notes) if golden and kind.needs_task else None
    notes += [*votes.notes, *(f"{table.name}: {note}" for note in report.notes if options.blank is None)]
    return replace(votes, gold=gold, notes=notes)


def _unlisted(cell: object) -> object:
    value = cells.structure(cell)
    return "\n".join(map(str, value)) if isinstance(value, list) and all(isinstance(v, str) for v in value) else cell


def _gold(
    table: Table, key: str, column: str, kind: Kind, options: ReadOptions, notes: list[str]
) -> pd.DataFrame | None:
    frame = pd.DataFrame({"task": table.frame[key], "gold": cells.as_text(table.frame[column])})
    frame = frame[frame["gold"] != ""].drop_duplicates()
    unclear = frame.duplicated("task", keep=False)
    if reader_for(kind) is not cells.lists and not kind.draws:
        unclear |= frame["gold"].isin([cell for cell in frame["gold"] if shapes.kind_in([cell]) != "choice"])
    if unclear.any():
        notes.append(f"{table.name}: test questions that accept several answers are no gold.")
    if unclear.all():
        return None
    return read_gold(Table(table.path, frame[~unclear]), kind, replace(options, key="task")).assign(random=False)
