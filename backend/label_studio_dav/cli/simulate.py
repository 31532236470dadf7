"""`simulate`: what overlap should we buy?"""

from pathlib import Path
from typing import Annotated, Any

import typer

from label_studio_dav.cli.printing import print_summary, print_table
from label_studio_dav.errors import InputError

_SHARING = "{:.0%} of the votes repeat a first impression of their task, so mistakes are shared. --shared changes that."
_OPTIMISTIC = "Real annotators make the same mistakes on hard tasks, so expect less from each further vote."


def simulate(
    table: Annotated[
        Path | None,
        typer.Argument(help="One row per task, with its right answer. Without a table, accuracy is calculated."),
    ] = None,
    reliability: Annotated[float, typer.Option(metavar="SHARE", help="How often an annotator is right.")] = 0.7,
    overlap: Annotated[int, typer.Option(metavar="N", help="The maximum votes per task.")] = 6,
    shared: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            help="With a table: the share of votes that repeat one common first impression, so that annotators share "
            "mistakes. By default 0.4.",
        ),
    ] = None,
    alpha0: Annotated[
        float, typer.Option(metavar="VOTES", help="How many votes the content model is worth in `dav`.")
    ] = 1,
    domain_accuracy: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Without a table: how often the content model is right.")
    ] = None,
    classes: Annotated[
        int | None, typer.Option(max=1000, metavar="N", help="Without a table: the number of classes. By default 2.")
    ] = None,
    label: Annotated[str | None, typer.Option(metavar="NAME", help="The column of right answers.")] = None,
    key: Annotated[str | None, typer.Option(metavar="NAME", help="The column that identifies a task.")] = None,
    fields: Annotated[str | None, typer.Option(metavar="A,B", help="The columns that are content, or `none`.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="The encoding of a CSV or TSV file.")] = "utf-8",
    drop: Annotated[
        float,
        typer.Option(metavar="SHARE", help="The share of tasks that get no vote (the DAV paper's configuration B)."),
    ] = 0,
    concentration: Annotated[
        float | None,
        typer.Option(
            metavar="C", help="Drop half the votes, unevenly if C is small (the DAV paper's configuration C)."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Change it to get other random votes.")] = 0,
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
    print_table(("Overlap", "Votes a task", "majority", f"dav, alpha0={alpha0:g}", "auto"), rows)
    summary = f"Accuracy on {len(measured):,} of {len(truth):,} tasks, with {reliability:.0%} of simulated votes right."
    print_summary([summary, *written], [*notes, *content.notes, _SHARING.format(shared) if shared else _OPTIMISTIC])


def _calculate(overlap: int, reliability: float, domain_accuracy: float | None, alpha0: float, classes: int) -> None:
    from label_studio_dav.studies.expectation import check_crowd, expected_accuracy

    check_crowd(overlap, reliability)
    domain = reliability if domain_accuracy is None else domain_accuracy
    found = {
        n: expected_accuracy(n, reliability, domain, alpha0=alpha0, classes=classes) for n in range(1, overlap + 1)
    }
    rows = [(n, f"{expected.majority:.1%}", f"{expected.dav:.1%}") for n, expected in found.items()]
    print_table(("Overlap", "majority", f"dav, alpha0={alpha0:g}"), rows)
    summary = (
        f"Expected accuracy on {classes} classes, if annotators are {reliability:.0%} right "
        f"and the domain voter {domain:.0%}."
    )
    print_summary([summary], [_OPTIMISTIC])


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
