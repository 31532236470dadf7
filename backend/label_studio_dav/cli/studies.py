"""`replay` and `compare`: what would we have saved, and which method is best?"""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from label_studio_dav.cli.file_options import reads_files
from label_studio_dav.cli.printing import print_summary, print_table
from label_studio_dav.errors import InputError

if TYPE_CHECKING:
    from label_studio_dav.files import ReadOptions
    from label_studio_dav.studies.compare import Comparison

_Source = Annotated[
    list[Path],
    typer.Argument(metavar="PROJECT_ID | VOTES...", help="A connected project, or files of votes as for `aggregate`."),
]
_Tasks = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table with one row per task, holding its content.")
]
_Gold = Annotated[Path | None, typer.Option(metavar="FILE", help="Right answers, used only to score the methods.")]
_Model = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Your own model's probabilities, one column per class.")
]
_Alpha0 = Annotated[
    float | None, typer.Option(metavar="VOTES", help="How many votes the content model is worth in `dav`.")
]
_Voter = Annotated[str | None, typer.Option(metavar="NAME", help="The content model, as for `aggregate`.")]
_Limit = Annotated[int, typer.Option(min=10, metavar="N", help="Use a sample if there are more tasks than this.")]
_Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@reads_files
def replay(
    source: _Source,
    *,
    tasks: _Tasks = None,
    gold: _Gold = None,
    domain_votes: _Model = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="The merging method. By default the project's, or auto.")
    ] = None,
    alpha0: _Alpha0 = None,
    voter: _Voter = None,
    chart: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the chart.")] = Path("replay.svg"),
    max_tasks: _Limit = 5_000,
    as_json: _Json = False,
    options: ReadOptions,
) -> None:
    """Show how accuracy grows with more votes, using your own past annotations."""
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
        print_table(("Strategy", "Votes", "Votes a task", result.measure, "95% interval"), rows)
    lines = [json.dumps(result.to_json(), indent=2)] if as_json else [result.summary, f"Wrote {chart}"]
    print_summary(lines, [*result.notes, *notes], as_json)


@reads_files
def compare(
    source: _Source,
    *,
    tasks: _Tasks = None,
    gold: _Gold = None,
    domain_votes: _Model = None,
    methods: Annotated[
        str | None, typer.Option(metavar="A,B", help="Compare only these methods and the one in use.")
    ] = None,
    alpha0: _Alpha0 = None,
    voter: _Voter = None,
    max_tasks: _Limit = 20_000,
    as_json: _Json = False,
    options: ReadOptions,
) -> None:
    """Run every method on your own votes, and rank the methods by how well they match gold."""
    from label_studio_dav.cli.progress import show_progress
    from label_studio_dav.studies.compare import compare as run

    names = None if methods is None else methods.replace(",", " ").split()
    with show_progress() as progress:
        arguments, notes = _load(source, options, progress, tasks=tasks, gold=gold, domain_votes=domain_votes)
        arguments |= _settings(None, alpha0, voter)
        result = run(**arguments, methods=names, max_tasks=max_tasks, progress=progress)
    if not as_json:
        _print_comparison(result)
    print_summary(
        [json.dumps(result.to_json(), indent=2) if as_json else result.summary], [*result.notes, *notes], as_json
    )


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
    print_table(["Method", *scored, *["Worst class"] * by_class, f"Same as {result.current}", "Seconds"], rows)
