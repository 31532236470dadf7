"""`aggregate`: a consensus from files, with no server."""

import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from label_studio_dav.cli.file_options import reads_files
from label_studio_dav.cli.printing import printable
from label_studio_dav.errors import InputError

if TYPE_CHECKING:
    from label_studio_dav.answers.kind import Item
    from label_studio_dav.answers.result import Result
    from label_studio_dav.features import Cache
    from label_studio_dav.files import Inputs, ReadOptions

_DETAILS = ("annotators", "labels", "models", "regions", "scores")


@reads_files
def aggregate(
    votes: Annotated[
        list[Path], typer.Argument(help="Label Studio exports, other platforms' results, tables, or folders of them.")
    ],
    *,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help=".csv, .tsv, .xlsx, .jsonl, .parquet, or .json to import into Label Studio. `-` prints CSV.",
        ),
    ],
    tasks: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table with one row per task, holding its content.")
    ] = None,
    gold: Annotated[Path | None, typer.Option(metavar="FILE", help="Right answers for a random sample.")] = None,
    domain_votes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own model's probabilities, one column per class.")
    ] = None,
    models: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Models' answers: task, model, the answer, and optionally confidence."),
    ] = None,
    llm: Annotated[bool, typer.Option("--llm", help="Send each task to the LLM at DAV_LLM_URL for its vote.")] = False,
    instructions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For --llm: what you would tell an annotator.")
    ] = None,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="For --llm: show the estimated cost, and send nothing.")
    ] = False,
    method: Annotated[str, typer.Option(metavar="NAME", help="Such as auto, dav, majority or dawid_skene.")] = "auto",
    alpha0: Annotated[
        str, typer.Option(metavar="VOTES", help="How many votes the content model's vote is worth, or auto.")
    ] = "auto",
    voter: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="The content model: auto, knn, logistic, forest, or a scikit-learn classifier such as 'SVC(C=3)'.",
        ),
    ] = "auto",
    target_accuracy: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of the settled labels that must be right.")
    ] = 0.95,
    error_cost: Annotated[
        float,
        typer.Option(
            metavar="VOTES",
            help="How many votes you would pay to fix one wrong label. A higher number asks for more votes in the "
            "column `next`.",
        ),
    ] = 18,
    with_data: Annotated[
        bool | None,
        typer.Option("--with-data/--without-data", help="Also write the tasks' data. This is the default for exports."),
    ] = None,
    save: Annotated[
        list[str] | None,
        typer.Option(metavar="TABLE=FILE", help=f"Also write one of these tables: {', '.join(_DETAILS)}."),
    ] = None,
    cache: Annotated[
        bool, typer.Option("--cache", help="Keep embeddings and descriptors in the store, for the next run.")
    ] = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Show only notes and errors.")] = False,
    options: ReadOptions,
) -> None:
    """Merge the votes in files into one label per task."""
    from label_studio_dav import aggregation, files
    from label_studio_dav.cli.classifiers import named_classifier
    from label_studio_dav.cli.progress import show_progress

    if (instructions or estimate) and not llm:
        raise InputError("--instructions and --estimate are for --llm.")
    details = dict(map(_detail, save or ()))
    if "models" in details and not (models or llm):
        raise InputError("--save models=FILE reports on the models of --models or --llm. Pass one of those.")
    printing = str(output) == "-"
    targets = [*([] if printing else [output]), *details.values()]
    for target in targets:
        files.check_output(
            target, inputs=filter(None, [*votes, tasks, gold, domain_votes, models, instructions, options.config])
        )
    if len({target.resolve() for target in targets}) < len(targets):
        raise InputError("Each output needs a file of its own.")
    settings: dict[str, Any] = {"method": method, "alpha0": _number(alpha0), "voter": named_classifier(voter)}

    with show_progress(quiet) as progress:
        inputs = files.load_inputs(
            votes,
            tasks=tasks,
            gold=gold,
            domain_votes=domain_votes,
            models=models,
            options=replace(options, for_llm=llm),
            progress=progress,
        )
        # With no votes this only checks the settings, before the slow reading of content.
        check = inputs.votes.iloc[:0]
        aggregation.aggregate(check, kind=inputs.kind.name, method=method, alpha0=settings["alpha0"])
        if llm:
            from label_studio_dav.cli.llm import add_llm

            add_llm(
                inputs, options, instructions, progress, say=None if quiet and not estimate else _say, send=not estimate
            )
            if estimate:
                return
        content = inputs.content(progress, _stored_features() if cache else None)
        progress(f"Merging {len(inputs.votes):,} rows of votes")
        result = aggregation.aggregate(
            inputs.votes,
            content,
            gold=inputs.gold,
            domain_votes=inputs.domain_votes,
            models=inputs.models,
            kind=inputs.kind.name,
            classes=inputs.classes,
            target_accuracy=target_accuracy,
            error_cost=error_cost,
            **settings,
        )
        if absent := [name for name in details if getattr(result, name) is None]:
            raise InputError(f"Answers of kind {inputs.kind.name!r} have no {absent[0]} to save.")
        progress("Writing the labels")
        table = files.result_table(inputs.kind, result)
        importing = output.suffix.lower() == ".json"
        with_data = (importing or inputs.by_row or bool(inputs.studio_ids)) if with_data is None else with_data
        inputs.notes += files.write_table(
            table,
            sys.stdout.buffer if printing else output,
            "csv" if printing else None,
            data=inputs.data if with_data and "task" in table else None,
            results=_annotations(inputs, result) if importing else None,
        )
        for name, path in details.items():
            detail = getattr(result, name)
            inputs.notes += files.write_table(detail.reset_index(drop=name == "regions"), path)

    lines = [] if quiet else [*_summary(inputs, result), *(f"Wrote {target}" for target in targets)]
    for line in [*lines, *(f"Note: {note}" for note in dict.fromkeys([*inputs.notes, *result.notes]))]:
        typer.echo(printable(line), err=printing or quiet)


def _say(line: str) -> None:
    typer.echo(line, err=True)


def _detail(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if name not in _DETAILS or not path:
        raise InputError(f"--save takes TABLE=FILE, where TABLE is one of: {', '.join(_DETAILS)}.")
    return name, Path(path).expanduser()


def _stored_features() -> Cache:
    from label_studio_dav.settings import load_environment
    from label_studio_dav.store.database import Store

    return Store.from_environment(load_environment()).features


def _number(text: str) -> float | str:
    with suppress(ValueError):
        return float(text)
    return text


def _annotations(inputs: Inputs, result: Result) -> dict[Any, list[Item]] | None:
    """The consensus as annotations, marked so that they never count as votes when they are read back."""
    from label_studio_dav.studio.config import Config
    from label_studio_dav.studio.results import CONSENSUS, write_result

    if inputs.question is None:
        return None
    # Whoever voted saw the control, whichever other answer it depends on.
    question = replace(inputs.question, control=replace(inputs.question.control, conditions=()))
    config = Config((question,), (), {})
    data = {} if inputs.data is None else inputs.data.to_dict("index")
    return {
        task: write_result(config, {question.name: answer}, data.get(task, {}), CONSENSUS)
        for task, answer in inputs.kind.answers(result).items()
    }


def _summary(inputs: Inputs, result: Result) -> list[str]:
    from label_studio_dav.cli.gold_summary import accuracy_lines
    from label_studio_dav.files.table import listed

    labels = result.labels
    votes = int(result.annotators["votes"].sum())
    subject = f"{len(labels):,} {'tasks' if labels.index.nlevels == 1 else 'pairs'}"
    lines = [f"{subject}, {votes:,} votes, {len(result.annotators):,} annotators; method {result.method}"]
    if inputs.fields and result.domain_votes is not None:
        worth = "" if result.alpha0 is None else f"; weight in votes: {result.alpha0:.2f}"
        lines.append(f"Content: {listed(inputs.fields, 6)}{worth}")
    for name, model in {} if result.models is None else result.models.to_dict("index").items():
        known = f"agrees with people or gold on {model['agreement']:.1%} of {model['compared']:,}"
        lines.append(f"Model {name}: {model['answers']:,} answers; {known if model['agreement'] >= 0 else 'unchecked'}")
    if len(labels):
        counts = labels["status"].value_counts()
        lines.append(", ".join(f"{counts.get(status, 0):,} {status}" for status in ("settled", "open", "disputed")))
        lines += accuracy_lines(inputs.kind, result, inputs.gold)
    return lines
