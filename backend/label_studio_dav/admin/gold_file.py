"""Match the rows of an expert's file with a project's tasks and controls."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from label_studio_dav.admin.typed_answers import typed_answer
from label_studio_dav.answers.kind import Answer, field_value
from label_studio_dav.errors import InputError
from label_studio_dav.files import ReadOptions, cells
from label_studio_dav.files.answers import read_gold, read_ids, task_column
from label_studio_dav.files.exports import keyed_tasks
from label_studio_dav.files.reading import read_file
from label_studio_dav.files.table import TRUTH, Export, Table, listed, spelling
from label_studio_dav.pipeline.evidence import find_question
from label_studio_dav.pipeline.rules import load_rules
from label_studio_dav.pipeline.state import State
from label_studio_dav.store import ProjectStore
from label_studio_dav.studio.config import Config, Question
from label_studio_dav.studio.rules import Rules
from label_studio_dav.studio.tasks import Task, parse_task
from label_studio_dav.studio.titles import Titles
from label_studio_dav.studio.votes import Ballots

_OWN_EXPORT = ("confidence", "votes", "status", "source")


@dataclass
class GoldFile:
    """What a file says about a project's tasks.

    Attributes:
        tasks: Those that it names, with or without an answer.
        places: Where it first names each, for messages.
        answers: By task and control.
        marked: The tasks that its column `random` marks, if it has one.
        problems: What keeps it from being loaded, in sentences.
    """

    tasks: dict[int, Task] = field(default_factory=dict)
    places: dict[int, str] = field(default_factory=dict)
    answers: dict[int, dict[str, Answer]] = field(default_factory=dict)
    marked: set[int] | None = None
    problems: list[str] = field(default_factory=list)
    refused: set[int] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    def sample(self, *, random: bool) -> set[int]:
        """The tasks that were drawn at random, if the file is said to be `random`."""
        return set() if not random else set(self.tasks) if self.marked is None else self.marked

    def add(self, task: int, control: str, answer: Answer) -> None:
        """Note an answer, which a task may repeat but not change."""
        if self.answers.setdefault(task, {}).setdefault(control, answer) != answer:
            self.refuse(task, f"the task has two different answers to {control!r}.")

    def refuse(self, task: int, why: str) -> None:
        """Note a problem with a task."""
        self.refused.add(task)
        self.problems.append(f"{self.places[task]}: {why}")


def read_gold_file(stored: ProjectStore, state: State, path: Path, options: ReadOptions) -> GoldFile:
    """Raises `InputError` for what is wrong with the file as a whole, and lists what is wrong with its rows."""
    questions = state.config.questions
    if options.control or len(questions) < 2:
        questions = (find_question(state, options.control),)
    source = read_file(path, options)
    found = GoldFile()
    if isinstance(source, Export):
        _read_export(found, stored, source, questions, options, load_rules(stored, state))
    else:
        _read_table(found, stored, source, questions, options, state.config)
    return found


def _match(found: GoldFile, stored: ProjectStore, places: dict[str, str], key: str | None) -> dict[str, int]:
    """The task that each key names. `places` says where in the file each stands."""
    matches: dict[str, list[int]] = defaultdict(list)
    for name, number in _project_keys(stored, key):
        if name in places:
            matches[name].append(number)
    numbers = {}
    for name, place in places.items():
        described = f"the {key or 'id'} {name[:60]!r}"
        if len(matches[name]) == 1:
            numbers[name] = matches[name][0]
            found.places[numbers[name]] = place
        elif matches[name]:
            found.problems.append(f"{place}: the tasks {listed(matches[name], 3)} all have {described}.")
        else:
            found.problems.append(f"{place}: no task has {described}.")
    if places and not any(matches.values()) and key is None:
        raise InputError(
            f"No task of the project has an id such as {listed(list(places)[:3])}. If the file names tasks by a "
            "field of their data, name that field with --key."
        )
    found.tasks = stored.tasks.get(list(numbers.values()))
    return numbers


def _project_keys(stored: ProjectStore, key: str | None) -> Iterable[tuple[str, int]]:
    """Each task's key, in the form that a table's cell would be read in."""
    if key is None:
        return [(str(number), number) for number in stored.tasks.ids()]
    options = ReadOptions(key=key)
    tasks = [{"id": task["id"], "data": task["data"]} for page in stored.tasks.pages() for task in page]
    having = [task for task in tasks if field_value(task["data"], key) not in (None, "")]
    if not having and key in ("id", "task"):
        return _project_keys(stored, None)
    if not having:
        fields = listed(tasks[0]["data"] if tasks else ())
        raise InputError(f"The project's tasks have no field {key!r}. They have: {fields}.")
    names = [name for name, _ in keyed_tasks(Export(Path("the project"), having), options)]
    tidy = cells.names(Table(Path("the project"), pd.DataFrame({key: names})), key)
    return zip(tidy.tolist(), [task["id"] for task in having], strict=True)


def _read_export(
    found: GoldFile,
    stored: ProjectStore,
    export: Export,
    questions: Iterable[Question],
    options: ReadOptions,
    rules: Rules,
) -> None:
    """Every annotation is the expert's, but for one that only repeats our consensus."""
    keyed = list(keyed_tasks(export, options))
    numbers = _match(found, stored, {name: f"Task {name[:60]}" for name, _ in keyed}, options.key)
    for question in questions:
        ballots = Ballots(question, Rules(renames=rules.renames, renamed_controls=rules.renamed_controls))
        for name, raw in keyed:
            if (number := numbers.get(name)) is None or number in found.refused:
                continue
            data = found.tasks[number]["data"]
            if options.key is None and data and not any(raw["data"].get(key) == value for key, value in data.items()):
                found.refuse(number, "the project's task of that id has other data. Match them by a field, with --key.")
                continue
            try:
                votes = ballots.add(parse_task({**raw, "id": number, "data": data}))
            except TypeError, AttributeError:
                raise InputError(f"The annotations of task {name[:60]} are not as Label Studio exports them.") from None
            if number in ballots.misread:
                why = [f"it has no label {label!r}" for label in ballots.unknown_labels] or list(ballots.unreadable)
                found.refuse(number, f"the answer to {question.name!r} cannot be used: {why[0]}.")
                ballots.unknown_labels.clear()
                ballots.unreadable.clear()
            for vote in votes:
                found.add(number, question.name, vote.answer)
        if ballots.echoes:
            found.notes.append(f"Left out, as they only repeat our consensus: {ballots.echoes:,} of the annotations.")


def _read_table(
    found: GoldFile,
    stored: ProjectStore,
    table: Table,
    questions: tuple[Question, ...],
    options: ReadOptions,
    config: Config,
) -> None:
    key = task_column(table, options, strict=True)
    if table.frame.empty:
        return
    filled = table.frame.apply(lambda column: cells.as_text(column).str.strip() != "").any(axis=1)
    names = read_ids(table, key, filled)
    first = names[(names != "") & ~names.duplicated()]
    numbers = _match(found, stored, {name: f"Row {row}" for row, name in first.items()}, options.key)
    for question, part in _parts_by_control(table, key, questions):
        gold = read_gold(part, question.kind, ReadOptions(missing=("",)))
        if "random" in gold:
            found.marked = {numbers[name] for name in gold["task"][gold["random"]] if name in numbers}
        for name, rows in gold.groupby("task", sort=False):
            if (number := numbers.get(str(name))) is None:
                continue
            data = found.tasks[number]["data"]
            for each in [rows] if question.kind.draws else [rows.iloc[[n]] for n in range(len(rows))]:
                try:
                    found.add(number, question.name, typed_answer(question, each, data, Titles(config, question, data)))
                except InputError as error:
                    found.refuse(number, str(error))


def _parts_by_control(table: Table, key: str, questions: tuple[Question, ...]) -> Iterator[tuple[Question, Table]]:
    """For each control that the table answers, a table of `task` and that answer."""
    alone = len(questions) == 1
    checked = {q.name: table.find([f"{q.name}.gold", *(TRUTH if alone else ())]) for q in questions}
    if not any(checked.values()) and all(table.find([name]) for name in _OWN_EXPORT):
        wanted = "gold" if alone else f"{questions[0].name}.gold"
        raise table.error(
            f"this is an export of the consensus, which would pass for an expert's work. Put the expert's answers in a "
            f"new column {wanted!r}, empty where they did not check. If they checked every row, delete `source`."
        )
    columns = checked if any(checked.values()) else {q.name: table.find([f"{q.name}.label", q.name]) for q in questions}
    keyed = replace(table, frame=table.frame.drop(columns=key)).with_columns({"task": table.frame[key]})
    random = [column for column in table.frame if spelling(column) == "random"]
    if not (alone or any(columns.values())):
        raise table.error(
            f"no column is named after a control ({listed(question.name for question in questions)}). "
            f"It has: {listed(table.frame)}. If it answers one control, name that with --control."
        )
    for question in questions:
        column = columns[question.name]
        if alone and (column is None or (question.kind.draws and table.find(question.kind.columns[:1]))):
            yield question, keyed if column is None else keyed.with_columns({"gold": table.frame[column]})
        elif column and (cells.as_text(table.frame[column]).str.strip() != "").any():
            yield question, replace(keyed, frame=keyed.frame[["task", *random, column]])
