"""Qualtrics' export: a row a respondent, below a row of the questions' texts and a row of their `ImportId`."""

from dataclasses import replace

from label_studio_dav.files import cells
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.table import Table

_MARK = '{"ImportId":'


def as_survey(table: Table, options: ReadOptions) -> Table:
    """Such an export as a plain survey, of the respondent and the questions. Any other table stays as it is."""
    if len(table.frame) < 2 or not (ids := cells.as_text(table.frame.iloc[1])).str.startswith(_MARK).all():
        return table
    questions = [column for column, held in ids.items() if '"QID' in held]
    named = [table.find([name]) for name in filter(None, [options.annotator, options.key, *options.annotators])]
    survey = table.frame.iloc[2:]
    frame = survey[list(dict.fromkeys(filter(None, [*named, *questions])))]
    if not options.annotator and (respondent := table.find(["ResponseId"])):
        frame = frame.assign(annotator=survey[respondent])
    return replace(table, frame=frame)
