"""Which annotations count as whose votes, and what each annotator was shown and offered."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

import pandas as pd

from label_studio_dav.answers.kind import Answer, Control, Item, Kind
from label_studio_dav.errors import InputError, UnknownLabel
from label_studio_dav.plurals import count
from label_studio_dav.studio.config import Question
from label_studio_dav.studio.defaults import default_result
from label_studio_dav.studio.history import WHOLE, no_earlier_than_used
from label_studio_dav.studio.results import CONSENSUS, PREFILL, is_ours, mark, read_answer
from label_studio_dav.studio.rules import Rules
from label_studio_dav.studio.tasks import COLLEAGUE, NOBODY, Annotation, Task

_ANOTHER_MODEL = "another model"


class Vote(NamedTuple):
    """One annotator's latest answer to a question.

    Attributes:
        annotator: A user id. Imported annotations that name nobody get the importer's id and a number: `7#2`.
        shown: The answer that their editor was filled with, if any.
        offered: The labels that their editor had, if it lacked some of today's.
        insists: Whether it is a correction, has a star, or names a label that a colleague could not choose.
            A count of the votes cannot speak against such a one, so a person must.
    """

    task: Any
    annotator: str
    answer: Answer
    shown: Answer | None
    at: str
    seconds: float | None
    offered: tuple[str, ...] | None = None
    insists: bool = False


class Ballots:
    """The votes and gold for one question, gathered task by task, with a count of what could not be used.

    Attributes:
        misread: The tasks with an annotation whose answer could not be read.
        rulings: By task, the latest answer by one of `Rules.experts`. It is gold, whatever is starred.
    """

    def __init__(self, question: Question, rules: Rules | None = None) -> None:
        self.question = question
        self.rules = rules or Rules()
        self.votes: list[Vote] = []
        self.gold: dict[Any, Answer] = {}
        self.rulings: dict[Any, Vote] = {}
        self.misread: set[Any] = set()
        self.unknown_labels: Counter[str] = Counter()
        self.unreadable: Counter[str] = Counter()
        self.echoes = 0
        self.accepted = 0
        self.unnamed = 0
        self._arrivals = self.rules.arrivals.get(question.name, {})

    def add(self, task: Task) -> list[Vote]:
        """Count a task's annotations, and return its votes: one a person, the latest."""
        cast = [
            (vote, annotation)
            for annotator, annotation in counted_annotations(task, self.rules)
            if (vote := self._vote(task, annotator, annotation))
        ]
        latest: dict[str, Vote] = {}
        flagged: dict[str, Answer] = {}
        for vote, annotation in _with_corrections(cast):
            latest[vote.annotator] = vote
            self.unnamed += "#" in vote.annotator
            if self.rules.is_gold(annotation):
                flagged[vote.annotator] = vote.answer
            if vote.annotator in self.rules.experts and self.rules.is_by_expert(annotation):
                self.rulings[task["id"]] = latest.pop(vote.annotator)
        golden = list(flagged.values())
        if task["id"] in self.rulings:
            self.gold[task["id"]] = self.rulings[task["id"]].answer
        elif golden and all(answer == golden[0] for answer in golden):
            self.gold[task["id"]] = golden[0]
            latest = {annotator: vote for annotator, vote in latest.items() if annotator not in flagged}
        votes = self._with_new_labels(list(latest.values())) if self._arrivals else list(latest.values())
        self.votes += votes
        return votes

    def overrules(self, task: Any, decided_at: float) -> bool:
        """Whether an expert has answered the task in Label Studio since it was decided in the console."""
        if task not in self.rulings:
            return False
        saved = datetime.fromisoformat(self.rulings[task].at)
        return saved.replace(tzinfo=saved.tzinfo or UTC).timestamp() > decided_at

    def read(self, result: list[Item], data: Mapping[str, Any]) -> Answer | None:
        """The answer in a result, under today's names; None if there is no usable one."""
        try:
            return read_answer(self.question, self.rules.today(result), data)
        except InputError:
            return None

    def current(self, answer: Answer, data: Mapping[str, Any]) -> Answer | None:
        """An answer that was stored earlier, as it reads under today's config and names; None if it no longer does."""
        if answer is None:
            return None
        try:
            return self.read(self.question.kind.write(_as_it_was(self.question.control, answer), answer, data), data)
        except KeyError, TypeError, ValueError, AttributeError, IndexError:  # the control has changed its kind
            return None

    def notes(self) -> list[str]:
        """What a person should know about these votes."""
        notes = [
            f"{times:,} annotations use the label {label!r}, which the labelling config does not have. "
            "They do not count until it is mapped to its new name."
            for label, times in self.unknown_labels.most_common(5)
        ]
        notes += [f"{times:,} annotations do not count: {why}." for why, times in self.unreadable.most_common(5)]
        if self.echoes:
            notes.append(
                f"{self.echoes:,} annotations only repeat the consensus, or a colleague's annotation, "
                "that they began from and are no votes."
            )
        if self.accepted:
            notes.append(
                f"{count(self.accepted, 'annotation')} kept another model's pre-annotation. "
                "Such a vote counts for less than one cast on a blank task."
            )
        if self.unnamed:
            notes.append(
                f"{self.unnamed:,} imported annotations share one owner. Each counts as a vote of its own; "
                "import them with `completed_by` so that each person's skill can be learned."
            )
        return notes

    def _vote(self, task: Task, annotator: str, annotation: Annotation) -> Vote | None:
        result = self.rules.today(annotation["result"])
        own = [item for item in result if item.get("from_name") == self.question.name]
        missing = self._not_offered(annotation, result) if self._arrivals else ()
        if not own and (WHOLE in missing or any(map(self._could_be_own, result))):
            return None
        try:
            answer = read_answer(self.question, result, task["data"])
        except InputError as error:
            (self.unknown_labels if isinstance(error, UnknownLabel) else self.unreadable)[str(error)] += 1
            self.misread.add(task["id"])
            return None
        if answer is None:
            return None
        source, shown = self._origin(task, annotation, own, answer)
        is_checked = (
            self.rules.is_gold(annotation) or annotation.get("edited_by") or self.rules.is_by_expert(annotation)
        )
        if shown == answer and not is_checked:
            if source.startswith(CONSENSUS) or source == COLLEAGUE:
                self.echoes += 1
                return None
            self.accepted += bool(source) and not is_ours(source)
        offered = tuple(label for label in self.question.control.labels if label not in missing) if missing else None
        starred = annotation["ground_truth"] and not annotation["imported"]
        return Vote(task["id"], annotator, answer, shown, annotation["at"], annotation["seconds"], offered, starred)

    def _not_offered(self, annotation: Annotation, result: list[Item]) -> set[str]:
        opened_at = no_earlier_than_used(annotation.get("opened_at", annotation["at"]), result, self.rules.arrivals)
        missing = {label for label, arrived in self._arrivals.items() if arrived > opened_at}
        return missing & {WHOLE} if self.question.control.varies else missing

    def _could_be_own(self, item: Item) -> bool:
        """Whether an item that no control claims may be this one's answer, under another name."""
        return item.get("type") == self.question.control.tag and str(item.get("from_name")) not in self.question.beside

    def _origin(self, task: Task, annotation: Annotation, own: list[Item], answer: Answer) -> tuple[str, Answer | None]:
        """What filled the editor, and with which answer. The source is blank for the control's own default."""
        source = annotation["began_from"] or ""
        # Our items' ids come first: the prediction may have changed or gone while the annotator had it open.
        for item in own:
            if isinstance(name := item.get("id"), str) and name.startswith("dav-") and source != COLLEAGUE:
                for version in (PREFILL, CONSENSUS):
                    if name.startswith(mark(version, answer)):
                        return version, answer
        origins = {str(item.get("origin")) for item in own}
        filled = self.rules.today(annotation["shown"] or [])
        if any(item.get("from_name") == self.question.name for item in filled) or (filled and not own):
            shown = self.read(filled, task["data"])
            # An answer that was made by hand, and equals the prediction, shows that the prediction changed later.
            changed_later = shown == answer and origins == {"manual"} and source != COLLEAGUE
            says_nothing = shown == answer and not own and not source.startswith(CONSENSUS)
            if not (changed_later or says_nothing):
                return source, shown
        elif origins == {"prediction"}:  # it has been deleted, or an export left it out
            return _ANOTHER_MODEL, answer
        default = default_result(self.question.control, task["data"])
        return "", self.read(default, task["data"]) if default else None

    def _with_new_labels(self, votes: list[Vote]) -> list[Vote]:
        """In a single choice, those who lacked a label have not spoken against the vote that names it."""
        labels = self.question.control.labels
        unheard = [label for vote in votes if vote.offered for label in labels if label not in vote.offered]
        return [vote._replace(insists=True) if vote.answer in unheard else vote for vote in votes]


def _as_it_was(control: Control, answer: Answer) -> Control:
    """A choice with the answer's options among its own. Writing would drop those that it has lost, renamed or not."""
    if control.tag != "choices":
        return control
    parts = [answer] if control.whole_task else [part["label"] for part in answer]
    labels = [label for part in parts for label in (part if isinstance(part, list) else [part])]
    paths = (tuple(label) if isinstance(label, list) else (label,) for label in labels)
    return replace(control, paths=tuple(dict.fromkeys([*control.paths, *paths])))


def counted_annotations(task: Task, rules: Rules) -> list[tuple[str, Annotation]]:
    """The annotations that are neither skips nor excluded, oldest first, each with its author.

    Label Studio gives annotations that name nobody to the importer, or to no one. Those are taken for different people.
    """
    annotations = [annotation for annotation in task["annotations"] if not annotation["skipped"]]
    imported = [annotation for annotation in annotations if annotation["imported"]]
    if any(annotation["user"] != imported[0]["user"] for annotation in imported):
        imported = [annotation for annotation in imported if annotation["user"] == NOBODY]
    numbers = {id(annotation): f"#{n}" for n, annotation in enumerate(imported, 1)} if len(imported) > 1 else {}
    annotations.sort(key=lambda annotation: annotation["at"].rstrip("Z"))
    signed = [(annotation["user"] + numbers.get(id(annotation), ""), annotation) for annotation in annotations]
    if not rules.exclusions:
        return signed
    return [
        (author, each) for author, each in signed if not rules.excludes(each.get("edited_by") or author, each["at"])
    ]


def vote_table(kind: Kind, votes: Iterable[Vote]) -> pd.DataFrame:
    """Votes as `aggregate` takes them, with `shown`, `kept` and `offered` where any vote has them."""
    rows = [row for vote in votes for row in _rows(kind, vote)]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["task", "annotator", *kind.columns])


def gold_table(kind: Kind, gold: Mapping[Any, Answer], random: Iterable[Any] = ()) -> pd.DataFrame | None:
    """Gold answers by task as `aggregate` takes them, of which those on the `random` tasks were drawn at random."""
    drawn = set(random)
    rows = [
        {"task": task, **row, "random": task in drawn} for task, answer in gold.items() for row in kind.rows(answer)
    ]
    return pd.DataFrame(rows) if rows else None


def _rows(kind: Kind, vote: Vote) -> Iterator[dict[str, Any]]:
    filled = None if vote.shown is None or kind.uses_content else list(kind.rows(vote.shown))
    for answer in kind.rows(vote.answer):
        row = {"task": vote.task, "annotator": vote.annotator, **answer}
        if filled is not None:
            row["kept"] = answer in filled
        elif vote.shown is not None:
            row["shown"] = vote.shown
        if vote.offered is not None:
            row["offered"] = vote.offered
        yield row


def _with_corrections(cast: list[tuple[Vote, Annotation]]) -> Iterator[tuple[Vote, Annotation]]:
    """Give a corrected annotation's vote to whoever corrected it.

    Somebody who leaves one task's annotations at different answers has only tidied them, as a script does.
    """
    for vote, annotation in cast:
        editor = annotation.get("edited_by")
        if editor and all(other.answer == vote.answer for other, each in cast if each.get("edited_by") == editor):
            vote = vote._replace(annotator=editor, shown=None, seconds=None, insists=True)
        yield vote, annotation
