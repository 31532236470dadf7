"""`replay`, `compare` and `simulate`: what would we have saved, which method is best, what overlap should we buy?"""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from label_studio_dav.cli.file_options import reads_files
from label_studio_dav.errors import InputError

if TYPE_CHECKING:
    from label_studio_dav.files import ReadOptions
    from label_studio_dav.studies.compare import Comparison

_Source = Annotated[
    list[Path],
    typer.Argument(metavar="PROJECT_ID | VOTES...", help="A connected project, or files of votes as for `aggregate`."),
]
_Tasks = Annotated[Path | None, typer.Option(metavar="FILE", help="A row a task, with its content.")]
_Gold = Annotated[Path | None, typer.Option(metavar="FILE", help="Right answers to score on. No method sees them.")]
_Model = Annotated[Path | None, typer.Option(metavar="FILE", help="Your own model's probabilities, a column a class.")]
_Alpha0 = Annotated[float | None, typer.Option(metavar="VOTES", help="The weight of the domain vote in `dav`.")]
_Voter = Annotated[str | None, typer.Option(metavar="NAME", help="The domain voter, as for `aggregate`.")]
_Limit = Annotated[int, typer.Option(min=10, metavar="N", help="Use a sample if there are more tasks than this.")]
_Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
_SHARING = "{:.0%} of the votes repeat a first impression of their task, so mistakes are shared. --shared changes that."
_OPTIMISTIC = "Real annotators make the same mistakes on hard tasks, so expect less from each further vote."


@reads_files
def replay(
    source: _Source,
    *,
    tasks: _Tasks = None,
    gold: _Gold = None,
    domain_votes: _Model = None,
    method: Annotated[str | None, typer.Option(metavar="NAME", help="By default the project's, or auto.")] = None,
    alpha0: _Alpha0 = None,
    voter: _Voter = None,
    chart: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the chart.")] = Path("replay.svg"),
    max_tasks: _Limit = 5_000,
    as_json: _Json = False,
    options: ReadOptions,
) -> None:
    """Show accuracy against votes spent on your own history."""
    from label_studio_dav.cli.progress import show_progress
    from label_studio_dav.studies.chart import replay_chart
    from label_studio_dav.studies.replay import replay as run

    if chart.suffix.lower() != ".svg" or not chart.parent.is_dir():
        raise InputError(f"--chart must name an .svg file in a folder that exists, not {chart}.")
    with show_progress() as progress:
        arguments, notes = _load(source, options, progress, tasks=tasks, gold=gold, domain_votes=domain_votes)
        result = run(**arguments | _settings(method, alpha0, voter), max_tasks=max_tasks, progress=progress)
    try:
        chart.write_text(replay_chart(result), encoding="utf-8")
    except OSError as error:
        raise InputError(f"{chart} could not be written: {error.strerror}.") from None
    if not as_json:
        rows = [
            (name, f"{p.votes:,}", f"{p.votes / result.tasks:.2f}", f"{p.accuracy:.1%}", f"{p.low:.1%} to {p.high:.1%}")
            for name, p in result.rows()
        ]
        _print_table(("Strategy", "Votes", "Votes a task", result.measure, "95% interval"), rows)
    lines = [json.dumps(result.to_json(), indent=2)] if as_json else [result.summary, f"Wrote {chart}"]
    _finish(lines, [*result.notes, *notes], as_json)


@reads_files
def compare(
    source: _Source,
    *,
    tasks: _Tasks = None,
    gold: _Gold = None,
    domain_votes: _Model = None,
    methods: Annotated[str | None, typer.Option(metavar="A,B", help="Only these, beside the one in use.")] = None,
    alpha0: _Alpha0 = None,
    voter: _Voter = None,
    max_tasks: _Limit = 20_000,
    as_json: _Json = False,
    options: ReadOptions,
) -> None:
    """Run every method on your own votes, and rank them on gold."""
    from label_studio_dav.cli.progress import show_progress
    from label_studio_dav.studies.compare import compare as run

    names = None if methods is None else methods.replace(",", " ").split()
    with show_progress() as progress:
        arguments, notes = _load(source, options, progress, tasks=tasks, gold=gold, domain_votes=domain_votes)
        arguments |= _settings(None, alpha0, voter)
        result = run(**arguments, methods=names, max_tasks=max_tasks, progress=progress)
    if not as_json:
        _print_comparison(result)
    _finish([json.dumps(result.to_json(), indent=2) if as_json else result.summary], [*result.notes, *notes], as_json)


def simulate(
    table: Annotated[
        Path | None, typer.Argument(help="A row a task, with its right answer. Without it, accuracy is calculated.")
    ] = None,
    reliability: Annotated[float, typer.Option(metavar="SHARE", help="How often an annotator is right.")] = 0.7,
    overlap: Annotated[int, typer.Option(metavar="N", help="The most votes a task.")] = 6,
    shared: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="With a table: votes that repeat a first impression; by default 0.4."),
    ] = None,
    alpha0: Annotated[float, typer.Option(metavar="VOTES", help="The weight of the domain vote in `dav`.")] = 1,
    domain_accuracy: Annotated[
        float | None, typer.Option(metavar="SHARE", help="No table: how often the domain voter is right.")
    ] = None,
    classes: Annotated[
        int | None, typer.Option(max=1000, metavar="N", help="No table: how many; by default 2.")
    ] = None,
    label: Annotated[str | None, typer.Option(metavar="NAME", help="The column of right answers.")] = None,
    key: Annotated[str | None, typer.Option(metavar="NAME", help="The column that identifies a task.")] = None,
    fields: Annotated[str | None, typer.Option(metavar="A,B", help="The columns that are content, or `none`.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="The encoding of a CSV or TSV file.")] = "utf-8",
    drop: Annotated[float, typer.Option(metavar="SHARE", help="Configuration B: tasks that get no vote.")] = 0,
    concentration: Annotated[
        float | None, typer.Option(metavar="C", help="Configuration C: lose half the votes, unevenly if C is small.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="For another draw of votes.")] = 0,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FOLDER", help="Write votes.csv, tasks.csv and truth.csv.")
    ] = None,
) -> None:
    """Plan an overlap, by calculation or with simulated annotators."""
    if table is None:
        if any((label, key, fields, sheet, drop, seed, output)) or (concentration, shared) != (None, None):
            raise InputError("Simulated votes need a labelled table. Name one, as in: simulate labelled.csv")
        return _calculate(overlap, reliability, domain_accuracy, alpha0, 2 if classes is None else classes)
    if (domain_accuracy, classes) != (None, None):
        raise InputError("--domain-accuracy and --classes cannot apply to a table, which has its own.")

    from label_studio_dav.cli.progress import show_progress
    from label_studio_dav.features import read_content
    from label_studio_dav.files import ReadOptions
    from label_studio_dav.files.labelled import load_labelled
    from label_studio_dav.files.media import FileFetcher
    from label_studio_dav.studies import simulate as study
    from label_studio_dav.studies.expectation import check_crowd

    check_crowd(overlap, reliability)
    shared = study.USUALLY_SHARED if shared is None else shared
    named = None if fields is None else () if fields == "none" else tuple(map(str.strip, fields.split(",")))
    reading = ReadOptions(key=key, control=label, fields=named, sheet=sheet, encoding=encoding)
    with show_progress() as progress, FileFetcher(table.parent, {}) as fetch:
        truth, tasks, notes = load_labelled(table, reading)
        measured = study.measured_tasks(truth)
        content = read_content(tasks[tasks["task"].isin(measured)], fetch=fetch, progress=progress)
        progress("Finding which classes are easily confused")
        confusions = study.forest_confusions(truth, content)
        votes = study.simulate(truth, confusions, reliability=reliability, overlap=overlap, shared=shared, seed=seed)
        votes = study.thin(votes, drop=drop, concentration=concentration, seed=seed)
        written = _write_folder(output, votes=votes, tasks=tasks, truth=truth) if output else []
        found = study.accuracy_by_overlap(votes, truth, content, alpha0=alpha0, progress=progress)
    rows = [(n, f"{spent:.2f}", *(f"{share:.1%}" for share in shares)) for n, spent, *shares in found.itertuples()]
    _print_table(("Overlap", "Votes a task", "majority", f"dav, alpha0={alpha0:g}", "auto"), rows)
    summary = f"Accuracy on {len(measured):,} of {len(truth):,} tasks, with {reliability:.0%} of simulated votes right."
    _finish([summary, *written], [*notes, *content.notes, _SHARING.format(shared) if shared else _OPTIMISTIC])


def _calculate(overlap: int, reliability: float, domain_accuracy: float | None, alpha0: float, classes: int) -> None:
    from label_studio_dav.studies.expectation import check_crowd, expected_accuracy

    check_crowd(overlap, reliability)
    domain = reliability if domain_accuracy is None else domain_accuracy
    found = {
        n: expected_accuracy(n, reliability, domain, alpha0=alpha0, classes=classes) for n in range(1, overlap + 1)
    }
    rows = [(n, f"{expected.majority:.1%}", f"{expected.dav:.1%}") for n, expected in found.items()]
    _print_table(("Overlap", "majority", f"dav, alpha0={alpha0:g}"), rows)
    summary = (
        f"Expected accuracy on {classes} classes, if annotators are {reliability:.0%} right "
        f"and the domain voter {domain:.0%}."
    )
    _finish([summary], [_OPTIMISTIC])


def _write_folder(folder: Path, **tables: Any) -> list[str]:
    """Only into new files: these names are the ones that real votes are likeliest to have."""
    from label_studio_dav.files import write_table

    paths = {folder / f"{name}.csv": table for name, table in tables.items()}
    if taken := [path for path in paths if path.exists()]:
        raise InputError(f"{taken[0]} exists already. Choose another folder for --output.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"The folder {folder} could not be made: {error.strerror}.") from None
    for path, table in paths.items():
        write_table(table, path)
    return [f"Wrote {path}" for path in paths]


def _load(
    source: list[Path], options: ReadOptions, progress: Callable[[str], None], **paths: Path | None
) -> tuple[dict[str, Any], list[str]]:
    """The arguments of `aggregate` for a project or for files, and notes on how they were read."""
    from label_studio_dav.files import ReadOptions, load_inputs

    name = str(source[0])
    if len(source) == 1 and name.isdecimal() and len(name) < 19:
        from label_studio_dav.pipeline.context import Context
        from label_studio_dav.pipeline.evidence import project_tables

        if any(paths.values()) or options != ReadOptions(control=options.control):
            raise InputError("A project has its own tasks and gold. Of the options for files, only --control applies.")
        progress(f"Reading project {name}")
        return project_tables(Context(), int(name), options.control), []
    inputs = load_inputs(source, **paths, options=options, progress=progress)
    notes = list(inputs.notes)

    def content(keep: Any) -> Any:
        data = None if inputs.data is None else inputs.data[inputs.data.index.isin(keep)]
        found = replace(inputs, data=data).content(progress)
        notes.extend(found.notes if found else ())
        return found

    arguments = {"votes": inputs.votes, "tasks": content, "gold": inputs.gold, "domain_votes": inputs.domain_votes}
    return arguments | {"kind": inputs.kind.name, "classes": inputs.classes}, notes


def _settings(method: str | None, alpha0: float | None, voter: str | None) -> dict[str, Any]:
    """What was asked for, to lay over a project's settings. Its method and its α₀ are replaced together."""
    from label_studio_dav.cli.classifiers import named_classifier

    settings = {} if voter is None else {"voter": named_classifier(voter)}
    if method is not None or alpha0 is not None:
        settings |= {"method": method or "auto", "alpha0": "auto" if alpha0 is None else alpha0}
    return settings


def _print_comparison(result: Comparison) -> None:
    figure = "{:.1%}".format if result.measure == "accuracy" else "{:.3f}".format
    by_class = any(entry.worst_class for entry in result.entries)
    rows = []
    for entry in result.entries:
        row = [entry.method, f"{entry.agreement[result.current]:.1%}", f"{entry.seconds:.2f}"]
        if by_class:
            row.insert(1, f"{entry.worst_class}, {entry.worst_recall:.0%} found")
        if result.measure:
            interval = "" if entry.low is None else f"{figure(entry.low)} to {figure(entry.high)}"
            row[1:1] = [str(entry.rank), figure(entry.score), interval, "yes" if entry.behind else "no"]
        rows.append(row)
    scored = ["Rank", result.measure.capitalize(), "95% interval", "Clearly behind"] if result.measure else []
    _print_table(["Method", *scored, *["Worst class"] * by_class, f"Same as {result.current}", "Seconds"], rows)


def _print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    lines = [list(map(str, row)) for row in (header, *rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for name, *cells in lines:
        typer.echo("  ".join([name.ljust(first), *map(str.rjust, cells, widths, strict=True)]))
    typer.echo()


def _finish(lines: list[str], notes: list[str], notes_apart: bool = False) -> None:
    typer.echo("\n".join(lines))
    for note in notes:
        typer.echo("Note: " + "".join(c if c.isprintable() else " " for c in note), err=notes_apart)
