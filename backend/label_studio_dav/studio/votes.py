"""Which annotations count as whose votes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import pandas as pd

from label_studio_dav.answers.kind import Answer, Item, Kind
from label_studio_dav.errors import InputError, UnknownLabel
from label_studio_dav.studio.config import Question
from label_studio_dav.studio.results import CONSENSUS, PREFILL, mark, read_answer
from label_studio_dav.studio.tasks import Annotation, Task


class Vote(NamedTuple):
    """One annotator's latest answer to a question, and the prefill that they were `shown`, if any.

    `annotator` is a user id. Imported annotations that name nobody get the importer's id and a number: `7#2`.
    """

    task: Any
    annotator: str
    answer: Answer
    shown: Answer | None
    at: str
    seconds: float | None


@dataclass(frozen=True)
class Rules:
    """What the admin has said about the annotations.

    Attributes:
        ground_truth: Whose ground-truth flags are gold. Label Studio flags every imported annotation by itself,
            so `marked` leaves those out.
        model_version: Another model that votes too, and that an annotation begun from it must not confirm.
        exclusions: `annotator`, with `start` and `end` as inclusive ISO dates in UTC, or None for no bound.
        renames: New names of labels, by control and old name.
        added: When controls joined the config. Their absence from an earlier annotation does not mean "none".
    """

    ground_truth: Literal["ignore", "marked", "all"] = "ignore"
    model_version: str | None = None
    exclusions: Sequence[Mapping[str, Any]] = ()
    renames: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    added: Mapping[str, str] = field(default_factory=dict)

    def excludes(self, annotator: str, at: str) -> bool:
        """Whether work by this annotator at this time is left out."""
        return any(
            rule["annotator"] in (annotator, annotator.partition("#")[0])
            and (rule["start"] or "") <= at[:10] <= (rule["end"] or "9999")
            for rule in self.exclusions
        )


class Ballots:
    """The votes and gold for one question, gathered task by task, with a count of what could not be used."""

    def __init__(self, question: Question, rules: Rules | None = None) -> None:
        self.question = question
        self.rules = rules or Rules()
        self.votes: list[Vote] = []
        self.gold: dict[Any, Answer] = {}
        self.unknown_labels: Counter[str] = Counter()
        self.unreadable: Counter[str] = Counter()
        self.echoes = 0
        self.unnamed = 0

    def add(self, task: Task) -> list[Vote]:
        """Count a task's annotations, and return its votes: one a person, the latest."""
        latest: dict[str, Vote] = {}
        flagged: dict[str, Answer] = {}
        for annotator, annotation in _signed(task):
            if self.rules.exclusions and self.rules.excludes(annotator, annotation["at"]):
                continue
            vote = self._vote(task, annotator, annotation)
            if vote is None:
                continue
            latest[annotator] = vote
            self.unnamed += "#" in annotator
            if self._is_gold(annotation):
                flagged[annotator] = vote.answer
        golden = list(flagged.values())
        if golden and all(answer == golden[0] for answer in golden):
            self.gold[task["id"]] = golden[0]
            latest = {annotator: vote for annotator, vote in latest.items() if annotator not in flagged}
        self.votes += latest.values()
        return list(latest.values())

    def read(self, result: list[Item], data: Mapping[str, Any]) -> Answer | None:
        """The answer in a result, with labels under their new names; None if there is no usable one."""
        try:
            return self._read(result, data)
        except InputError:
            return None

    def current(self, answer: Answer, data: Mapping[str, Any]) -> Answer | None:
        """An answer that was stored earlier, as it reads under today's config and names; None if it no longer does."""
        if answer is None:
            return None
        try:
            return self.read(self.question.kind.write(self.question.control, answer, data), data)
        except (KeyError, TypeError, ValueError, AttributeError, IndexError):  # the control has changed its kind
            return None

    def notes(self) -> list[str]:
        """What a person should know about these votes."""
        notes = [
            f"{count:,} annotations use the label {label!r}, which the labelling config does not have. "
            "They do not count until it is mapped to its new name."
            for label, count in self.unknown_labels.most_common(5)
        ]
        notes += [f"{count:,} annotations do not count: {why}." for why, count in self.unreadable.most_common(5)]
        if self.echoes:
            notes.append(
                f"{self.echoes:,} annotations only repeat the consensus that they began from and are no votes."
            )
        if self.unnamed:
            notes.append(
                f"{self.unnamed:,} imported annotations share one owner. Each counts as a vote of its own; "
                "import them with `completed_by` so that each person's skill can be learned."
            )
        return notes

    def _read(self, result: list[Item], data: Mapping[str, Any]) -> Answer | None:
        if renames := self.rules.renames:  # those of other controls too, which may decide whether this one is shown
            result = [_renamed(item, renames.get(str(item.get("from_name")), {})) for item in result]
        return read_answer(self.question, result, data)

    def _vote(self, task: Task, annotator: str, annotation: Annotation) -> Vote | None:
        is_older = annotation["at"] < self.rules.added.get(self.question.name, "")
        if is_older and not any(item.get("from_name") in self.question.names for item in annotation["result"]):
            return None
        try:
            answer = self._read(annotation["result"], task["data"])
        except UnknownLabel as error:
            self.unknown_labels[str(error)] += 1
            return None
        except InputError as error:
            self.unreadable[str(error)] += 1
            return None
        if answer is None:
            return None
        version, shown = self._origin(task, annotation, answer)
        if version.startswith(CONSENSUS) and shown == answer and not self._is_gold(annotation):
            self.echoes += 1
            return None
        shown = shown if version in (PREFILL, self.rules.model_version) else None
        return Vote(task["id"], annotator, answer, shown, annotation["at"], annotation["seconds"])

    def _origin(self, task: Task, annotation: Annotation, answer: Answer) -> tuple[str, Answer | None]:
        """The version that the annotation began from, and its answer.

        Item ids come first: the prediction may have changed or gone while the annotator had it open.
        """
        for item in annotation["result"]:
            name = item.get("id")
            if isinstance(name, str) and name.startswith("dav-") and item.get("from_name") == self.question.name:
                for version in (PREFILL, CONSENSUS):
                    if name.startswith(mark(version, answer)):
                        return version, answer
        shown = self.read(annotation["shown"], task["data"]) if annotation["shown"] else None
        return annotation["began_from"] or "", shown

    def _is_gold(self, annotation: Annotation) -> bool:
        trust = self.rules.ground_truth
        return annotation["ground_truth"] and (trust == "all" or (trust == "marked" and not annotation["imported"]))


def vote_table(kind: Kind, votes: Iterable[Vote]) -> pd.DataFrame:
    """Votes as `aggregate` takes them. There is a `shown` column where anybody saw a prefill."""
    rows = [
        {"task": vote.task, "annotator": vote.annotator, **row}
        | ({} if vote.shown is None or not kind.uses_content else {"shown": vote.shown})
        for vote in votes
        for row in kind.rows(vote.answer)
    ]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["task", "annotator", *kind.columns])


def gold_table(kind: Kind, gold: Mapping[Any, Answer], random: Iterable[Any] = ()) -> pd.DataFrame | None:
    """Gold answers by task as `aggregate` takes them, of which those on the `random` tasks were drawn at random."""
    drawn = set(random)
    rows = [
        {"task": task, **row, "random": task in drawn} for task, answer in gold.items() for row in kind.rows(answer)
    ]
    return pd.DataFrame(rows) if rows else None


def _signed(task: Task) -> list[tuple[str, Annotation]]:
    """The annotations that are not skips, oldest first, each with its annotator.

    Label Studio gives the importer every annotation that names nobody, so several imported ones that all have
    one owner are taken for different people.
    """
    annotations = [annotation for annotation in task["annotations"] if not annotation["skipped"]]
    imported = [annotation for annotation in annotations if annotation["imported"]]
    unnamed = len(imported) > 1 and all(annotation["user"] == imported[0]["user"] for annotation in imported)
    numbers = {id(annotation): f"#{n}" for n, annotation in enumerate(imported, 1)} if unnamed else {}
    annotations.sort(key=lambda annotation: annotation["at"].rstrip("Z"))
    return [(annotation["user"] + numbers.get(id(annotation), ""), annotation) for annotation in annotations]


def _renamed(item: Item, names: Mapping[str, str]) -> Item:
    def rename(value: Any) -> Any:
        if isinstance(value, list):
            return [rename(part) for part in value]
        return names.get(value, value) if isinstance(value, str) else value

    value = item.get("value")
    if not names or not isinstance(value, dict):
        return item
    holds_labels = ("choices", "taxonomy", "labels")
    return {**item, "value": {key: rename(v) if key.endswith(holds_labels) else v for key, v in value.items()}}
