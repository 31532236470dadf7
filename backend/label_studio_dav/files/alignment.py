"""Give labels, annotators and tasks the same spelling and type in every table that was read."""

import pandas as pd

from label_studio_dav.errors import InputError
from label_studio_dav.files import cells
from label_studio_dav.files.inputs import Inputs
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.spellings import respell
from label_studio_dav.files.table import STRING, listed
from label_studio_dav.files.values import reader_for


def align_labels(inputs: Inputs, options: ReadOptions) -> None:
    """Give the labels one spelling and one type. Those of Label Studio stay as they are."""
    question = inputs.question
    probabilities = inputs.domain_votes
    if question and (options.config or question.control.tag == "rating"):
        inputs.classes = inputs.kind.classes(question.control)
    if options.classes:
        if inputs.kind.name not in ("choice", "multi"):
            raise InputError(f"--classes cannot apply to answers of kind {inputs.kind.name!r}.")
        inputs.classes = options.classes
    if reader_for(inputs.kind) is cells.lists and not options.exact:
        _align_lists(inputs)
    if reader_for(inputs.kind) is not cells.names:
        return
    places = [
        (frame, column)
        for frame in (inputs.votes, inputs.gold, inputs.models)
        if frame is not None
        for column in ("label", "shown", "left", "right")
        if column in frame and pd.api.types.infer_dtype(frame[column]) == "string"
    ]
    columns = [frame[column].astype(STRING) for frame, column in places]
    if probabilities is not None:
        columns.append(pd.Series(probabilities.columns, dtype=STRING))
    if inputs.kind.needs_task and not options.exact:
        typed = [label for column in columns for label in cells.commonest_first(column)]
        if question is None and (gaps := _gaps(list(dict.fromkeys(typed)), probabilities, inputs.notes)):
            columns = [column.mask(column.isin(gaps)) for column in columns]
            typed = [label for label in typed if label not in gaps]
        changes = respell(typed, question.control.labels if question else options.classes, "labels", inputs.notes)
        columns = [column.replace(changes) for column in columns] if changes else columns
    if question is None and inputs.kind.columns == ("label",) and not options.classes:
        _require_shared_labels(columns)
    if question is None:
        *columns, classes = cells.whole_numbers([*columns, pd.Series(options.classes, dtype=STRING)])
        inputs.classes = tuple(classes.tolist()) or None
    for (frame, name), column in zip(places, columns, strict=False):
        frame[name] = column
    if probabilities is not None:
        probabilities.columns = pd.Index(columns[-1].tolist())


def _gaps(labels: list[str], probabilities: pd.DataFrame | None, notes: list[str]) -> list[str]:
    """The labels that stand for no vote."""
    gaps = [gap for gap in cells.gaps_among_numbers(labels) if probabilities is None or gap not in probabilities]
    if gaps:
        notes.append(f"Among numbers, {listed(gaps)} counts as no vote. Pass --exact if it is a label.")
    elif unclear := [label for label in labels if label.lower() in cells.MAYBE_NO_VALUE]:
        notes.append(f"{unclear[0]!r} counts as a label. Pass --missing={unclear[0]} if it is no vote.")
    return gaps


def _require_shared_labels(columns: list[pd.Series]) -> None:
    """Gold or probabilities in another coding, such as 0 and 1 for no and yes, would pass for further classes."""
    for column in columns[1:]:
        if column.nunique() > 1 and not cells.any_shared(columns[0].dropna(), column):
            raise InputError(
                f"The votes have the labels {listed(cells.commonest_first(columns[0]), 5)}, and another file has "
                f"{listed(cells.commonest_first(column), 5)}. Write them alike."
            )


def _align_lists(inputs: Inputs) -> None:
    frames = [frame for frame in (inputs.votes, inputs.gold, inputs.models) if frame is not None]
    ticked = [label for frame in frames for labels in frame["label"].dropna() for label in labels]
    typed = cells.commonest_first(pd.Series([label for label in ticked if isinstance(label, str)], dtype=STRING))
    if changes := respell(typed, inputs.question.control.labels if inputs.question else (), "labels", inputs.notes):
        for frame in frames:
            frame["label"] = frame["label"].map(
                lambda labels: [changes.get(str(label), label) for label in labels], na_action="ignore"
            )


def align_ids(inputs: Inputs, options: ReadOptions) -> None:
    """Give each annotator one spelling, and make ids numbers where all of them are."""
    votes = inputs.votes
    annotators = votes["annotator"].astype(STRING)
    if not options.exact and (changes := respell(cells.commonest_first(annotators), (), "annotators", inputs.notes)):
        annotators = annotators.replace(changes)
    (votes["annotator"],) = cells.whole_numbers([annotators])

    keyed = [frame for frame in (votes, inputs.gold, inputs.models) if frame is not None and "task" in frame]
    indexed = [frame for frame in (inputs.data, inputs.domain_votes) if frame is not None]
    ids = [frame["task"] for frame in keyed] + [pd.Series(frame.index) for frame in indexed]
    ids = cells.whole_numbers([column.astype(STRING) for column in ids])
    for frame, column in zip(keyed, ids, strict=False):
        frame["task"] = column
    for frame, column in zip(indexed, ids[len(keyed) :], strict=True):
        frame.index = pd.Index(column, name="task")
