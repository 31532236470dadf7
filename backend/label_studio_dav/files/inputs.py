"""From the files on a command line to the arguments of `aggregate`."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from label_studio_dav.answers import KINDS
from label_studio_dav.answers.kind import Kind
from label_studio_dav.errors import InputError
from label_studio_dav.features import Cache, Content, read_content
from label_studio_dav.files import cells, platforms, shapes, task_data
from label_studio_dav.files.answers import read_gold, read_ids, task_column
from label_studio_dav.files.exports import keyed_tasks, merge_exports
from label_studio_dav.files.formats import recognised
from label_studio_dav.files.formats.platform_table import PlatformTable
from label_studio_dav.files.media import FileFetcher
from label_studio_dav.files.model_answers import read_models
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.output import PROBABILITY
from label_studio_dav.files.questions import choose_question, infer_config, why_not_merged
from label_studio_dav.files.reading import read_file, read_text
from label_studio_dav.files.repeats import REPEATS, without_repeats
from label_studio_dav.files.sources import Source, open_sources, table_votes
from label_studio_dav.files.spellings import respell
from label_studio_dav.files.table import LABEL, STRING, Export, Table, listed
from label_studio_dav.files.values import reader_for
from label_studio_dav.studio.config import Config, Question, parse_config
from label_studio_dav.studio.votes import gold_table, vote_table


@dataclass
class Inputs:
    """What the files hold. Tasks, annotators and labels have the same type and spelling in every table.

    Attributes:
        votes, gold, domain_votes, models, classes: As `aggregate` takes them.
        data: Everything known about the tasks, indexed by task. It may hold hidden answers.
        fields: The columns of `data` that are content, each with its type where the labelling config fixes one.
        question: The control, where there is an export or a labelling config.
        paths: Every file that was read.
        folder: Where relative paths to images and recordings start.
        studio_ids: The tasks' ids in Label Studio, by their keys as text.
        by_row: Whether the tasks are numbered by their rows, so that only their data says which is which.
        notes: What a person should know about how the files were read, in sentences.
    """

    kind: Kind
    votes: pd.DataFrame
    paths: list[Path]
    folder: Path
    gold: pd.DataFrame | None = None
    domain_votes: pd.DataFrame | None = None
    models: pd.DataFrame | None = None
    classes: tuple[Any, ...] | None = None
    data: pd.DataFrame | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    question: Question | None = None
    studio_ids: dict[str, Any] = field(default_factory=dict)
    by_row: bool = False
    notes: list[str] = field(default_factory=list)

    def content(self, progress: Callable[[str], None] | None = None, cache: Cache | None = None) -> Content | None:
        """The `tasks` argument of `aggregate`. This is the slow part: it embeds text and fetches files."""
        if self.data is None:
            return None
        tasks = task_data.select_fields(self.data, self.fields if self.kind.uses_content else {})
        types = {name: declared for name, declared in self.fields.items() if declared and name in tasks}
        with FileFetcher(self.folder, self.studio_ids) as fetch:
            return read_content(tasks, types=types, fetch=fetch, cache=cache, progress=progress)


def load_inputs(
    votes: Sequence[Path],
    *,
    tasks: Path | None = None,
    gold: Path | None = None,
    domain_votes: Path | None = None,
    models: Path | None = None,
    options: ReadOptions | None = None,
    progress: Callable[[str], None] | None = None,
) -> Inputs:
    """Read files of votes, and of the tasks' content, gold answers and models' answers.

    Raises:
        InputError: If a file cannot be used or is ambiguous. The message names the cause and the fix.
    """
    options = options or ReadOptions()
    if options.kind is not None and options.kind not in KINDS:
        raise InputError(f"There is no kind {options.kind!r}. Choose from: {', '.join(KINDS)}.")
    if options.repeats not in (None, *REPEATS):
        raise InputError(f"--repeats must be one of {', '.join(REPEATS)}.")
    if not votes or len({path.resolve() for path in votes}) < len(votes):
        raise InputError("Name each file of votes once.")

    def read(path: Path) -> Table | Export:
        if progress:
            progress(f"Reading {path.name}")
        return read_file(path, options)

    with _no_garbage_collection():
        others = [path for path in (tasks, gold, domain_votes, models, options.config) if path]
        config = given = parse_config(read_text(options.config)) if options.config else None
        notes: list[str] = []
        sources = open_sources(votes, others, options, given, progress or (lambda _: None), notes)
        if config is None and (exports := [source for source in sources if isinstance(source, Export)]):
            config = infer_config(exports, options.kind)
        inputs = _read_votes(sources, list(votes), config, options, notes)
        inputs.paths += others
        if tasks:
            _add_tasks(inputs, read(tasks), options)
        if gold:
            file = read(gold)
            _add_gold(inputs, recognised(file, options, given) if isinstance(file, Table) else file, options)
        if domain_votes:
            inputs.domain_votes = _read_domain_votes(read(domain_votes), options)
            _require_shared(inputs, inputs.domain_votes.index, domain_votes)
        if models:
            inputs.models = read_models(read(models), inputs.kind, options)
            if "task" in inputs.models:
                _require_shared(inputs, pd.Index(inputs.models["task"]), models)
        _align_labels(inputs, options)
        _choose_fields(inputs, config, options)
        _align_ids(inputs, options)
        _check_overlap(inputs, options)
    return inputs


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """An export is millions of objects and no cycles; looking for those would take longer than reading it."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _read_votes(
    sources: list[Source], paths: list[Path], config: Config | None, options: ReadOptions, notes: list[str]
) -> Inputs:
    question = choose_question(config, _usual_control(sources, config, options, notes)) if config else None
    reports = [source for source in sources if isinstance(source, PlatformTable)]
    column = platforms.choose_column(reports, options) if reports else question.name if question else None
    shown_kind = None if question or options.kind or not reports else platforms.infer_kind(reports, column or "")
    kind = question.kind if question else KINDS[options.kind or shown_kind or "choice"]
    inputs = Inputs(kind, pd.DataFrame(), paths, paths[0].parent, question=question, notes=notes)
    frames = []
    data = []
    gold = []
    if config and question and (exports := [source for source in sources if isinstance(source, Export)]):
        merged = merge_exports(exports, question, options)
        frames.append(vote_table(kind, merged.votes).astype({"task": STRING, "annotator": STRING}))
        data.append(task_data.export_data(merged.data))
        gold.append(gold_table(kind, merged.gold))
        inputs.studio_ids = merged.ids
        notes += merged.notes
        notes += [why_not_merged(control, options) for control in config.unsupported[:5] if not options.control]
    for found in table_votes(sources, kind, column, options):
        frames.append(found.frame)
        data += [] if found.data is None else [found.data]
        gold.append(found.gold)
        notes += [note for note in found.notes if note not in notes]
        inputs.by_row |= found.by_row
    if not (frames := [frame for frame in frames if len(frame)]):
        raise InputError(" ".join([f"There are no votes in {', '.join(path.name for path in paths)}.", *notes]))
    # One table keeps its rows' numbers, which messages about an answer then cite.
    inputs.votes = pd.concat(frames, ignore_index=len(frames) > 1)
    if golden := [frame for frame in gold if frame is not None]:
        joined = pd.concat(golden, keys=range(len(golden))).reset_index(level=0, names="file")
        inputs.gold = joined[joined["file"] == joined.groupby("task")["file"].transform("max")].drop(columns="file")
    if data:
        joined = pd.concat(data)
        inputs.data = joined[~joined.index.duplicated()] if len(data) > 1 else joined
        inputs.fields = {name: None for report in reports for name in report.shown if name in joined}
    return inputs


def _usual_control(sources: list[Source], config: Config, options: ReadOptions, notes: list[str]) -> ReadOptions:
    """In Label Studio's tables, as in any other, a column with a usual name holds the answers."""
    names = [question.name for question in config.questions]
    flat = all(isinstance(source, Export) and source.flat for source in sources)
    usual = [name for name in LABEL if name in names]
    if options.control or options.config or not (flat and usual and len(names) > 1):
        return options
    notes.append(f"Of the controls {listed(names)}, {usual[0]!r} is merged. Choose another with --control.")
    return replace(options, control=usual[0])


def _add_tasks(inputs: Inputs, file: Table | Export, options: ReadOptions) -> None:
    if isinstance(file, Export):
        data = task_data.export_data({key: task["data"] for key, task in keyed_tasks(file, options)})
        inputs.fields = dict.fromkeys(data.columns) if data.shape[1] == 1 and not options.config else {}
    else:
        data = task_data.listed_tasks(file, task_column(file, options))
        inputs.fields = {} if options.config else dict.fromkeys(data.columns)
    _require_shared(inputs, data.index, file.path)
    if inputs.data is not None:
        data = data.join(inputs.data[inputs.data.columns.difference(data.columns, sort=False)], how="outer")
    inputs.data = data
    inputs.folder = file.path.parent


def _add_gold(inputs: Inputs, file: Source, options: ReadOptions) -> None:
    if isinstance(file, PlatformTable):
        votes = platforms.read_platform(file, platforms.choose_column([file], options), inputs.kind, options, "gold")
        file = Table(file.table.path, votes.frame.drop(columns="annotator", errors="ignore").dropna())
        file = replace(file, frame=file.frame.rename(columns={"regions": "label"}))
    if isinstance(file, Export):
        question = inputs.question or choose_question(infer_config([file], inputs.kind.name), options)
        answers: dict[Any, Any] = {}
        for vote in merge_exports([file], question, replace(options, ground_truth="ignore")).votes:
            if answers.setdefault(vote.task, vote.answer) != vote.answer:
                raise InputError(f"{file.path.name}: task {vote.task} has two different gold answers.")
        gold = gold_table(inputs.kind, answers, random=answers)
    else:
        gold = read_gold(file, inputs.kind, options)
    if gold is None or gold.empty:
        raise InputError(f"There are no gold answers in {file.path.name}.")
    if "task" in gold:
        _require_shared(inputs, pd.Index(gold["task"]), file.path)
    if inputs.gold is not None and "task" in gold:
        flagged = inputs.gold[~inputs.gold["task"].isin(gold["task"])]
        gold = pd.concat([flagged, gold if "random" in gold else gold.assign(random=True)], ignore_index=True)
    inputs.gold = gold


def _read_domain_votes(file: Table | Export, options: ReadOptions) -> pd.DataFrame:
    if isinstance(file, Export):
        raise InputError(f"{file.path.name} must be a table with a `task` column and a column a class.")
    task = task_column(file, options)
    others = [column for column in file.frame if column != task]
    columns = [column for column in others if column.startswith(PROBABILITY)] or others
    frame = pd.DataFrame({column.removeprefix(PROBABILITY): cells.numbers(file, column) for column in columns})
    return frame.assign(task=read_ids(file, task)).set_index("task")


def _require_shared(inputs: Inputs, tasks: pd.Index, path: Path) -> None:
    """Tables that name their tasks differently would silently go unused."""
    if "task" not in inputs.votes:
        return
    voted = inputs.votes["task"]
    if not (cells.any_shared(voted, tasks) or (inputs.data is not None and cells.any_shared(inputs.data.index, tasks))):
        raise InputError(
            f"No task of {path.name} has a vote: it names tasks such as {listed(tasks[:3])}, and the votes "
            f"such as {listed(voted.unique()[:3])}. Name the column that they share with --key."
        )


def _align_labels(inputs: Inputs, options: ReadOptions) -> None:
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


def _choose_fields(inputs: Inputs, config: Config | None, options: ReadOptions) -> None:
    """Only what annotators saw or the person names is content, so that a hidden answer cannot leak in."""
    shown = config.fields if config else {}
    data = pd.DataFrame() if inputs.data is None else inputs.data
    if not (inputs.kind.uses_content or options.for_llm):
        if options.fields:
            raise InputError(f"--fields cannot apply to answers of kind {inputs.kind.name!r}, which use no content.")
        inputs.fields = {}
    elif options.fields is not None:
        if absent := [name for name in options.fields if not task_data.has_field(data, name)]:
            raise InputError(f"--fields names {absent[0]!r}, which the tasks do not have. They have: {listed(data)}.")
        inputs.fields = {name: shown.get(name) for name in options.fields}
    else:
        if inputs.fields:
            labels = cells.as_text(inputs.votes["label"].iloc[:10_000]).unique()
            people = inputs.votes["annotator"].unique()
            inputs.fields = dict.fromkeys(task_data.unsuspected(data[[*inputs.fields]], labels, people, inputs.notes))
        unused = [name for name in data if name not in inputs.fields]
        inputs.fields |= {name: declared for name, declared in shown.items() if task_data.has_field(data, name)}
        if unused and not inputs.fields:
            inputs.notes.append(
                f"No content is used, since it is not known which of {listed(unused, 12)} the annotators saw. "
                "Name those with --fields, or pass the labelling config with --config."
            )


def _check_overlap(inputs: Inputs, options: ReadOptions) -> None:
    """A wrong guess at the columns shows as tasks with no content or no overlap, or as votes that do not count."""
    votes = inputs.votes
    kind = inputs.kind
    if inputs.fields and inputs.data is not None:
        tasks = pd.Index(votes["task"].unique())
        if len(absent := tasks[inputs.data.index.get_indexer(tasks) < 0]):
            inputs.notes.append(f"No content was given for {len(absent):,} of the tasks, such as {listed(absent[:3])}.")
    if "regions" in votes:
        inputs.votes = shapes.a_row_each(without_repeats(votes, "regions", options, inputs.notes), kind.columns)
    elif "task" in votes and not kind.draws:
        inputs.votes = without_repeats(votes, "label", options, inputs.notes)


def _align_ids(inputs: Inputs, options: ReadOptions) -> None:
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
