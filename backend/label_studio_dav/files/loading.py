"""From the files on a command line to the arguments of `aggregate`."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from label_studio_dav.answers import KINDS
from label_studio_dav.errors import InputError
from label_studio_dav.files import cells, platforms, shapes, task_data
from label_studio_dav.files.alignment import align_ids, align_labels
from label_studio_dav.files.answers import read_gold, read_ids, task_column
from label_studio_dav.files.exports import keyed_tasks, merge_exports
from label_studio_dav.files.formats import recognised
from label_studio_dav.files.formats.platform_table import PlatformTable
from label_studio_dav.files.inputs import Inputs
from label_studio_dav.files.model_answers import read_models
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.output import PROBABILITY
from label_studio_dav.files.questions import choose_question, infer_config, why_not_merged
from label_studio_dav.files.reading import read_file, read_text
from label_studio_dav.files.repeats import REPEATS, without_repeats
from label_studio_dav.files.sources import Source, open_sources, table_votes
from label_studio_dav.files.table import LABEL, STRING, Export, Table, listed
from label_studio_dav.studio.config import Config, parse_config
from label_studio_dav.studio.votes import gold_table, vote_table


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
        align_labels(inputs, options)
        _choose_fields(inputs, config, options)
        align_ids(inputs, options)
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
