"""A review sheet as a form: what each control shows, what is chosen at first, and what comes back."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from typing import Any, NamedTuple

from flask import current_app, g
from itsdangerous import BadSignature, URLSafeSerializer
from werkzeug.datastructures import MultiDict

from label_studio_dav.admin.own_answers import Fields, OrderEntry, RegionPicks, entry_for
from label_studio_dav.admin.review import Poll, Sheet
from label_studio_dav.answers.kind import Answer
from label_studio_dav.errors import InputError
from label_studio_dav.reports.differences import Piece, marked
from label_studio_dav.studio.config import Config
from label_studio_dav.studio.results import chosen_options
from label_studio_dav.studio.titles import Titles
from label_studio_dav.web.console.content import Part
from label_studio_dav.web.console.overlays import Overlay, overlay

KEYS = "123456789abcdefghijkmpqrtvwxyz"
"""One for each candidate. N is for none, O for one's own, S skips, U undoes and L opens the task in Label Studio."""

_NUMBERED = re.compile(r"-?\d+(?:[.,]\d+)?")


class Offer(NamedTuple):
    """What a form showed of one control: its candidates, and the regions to keep or drop if it asked that."""

    name: str
    required: bool
    answers: list[Answer]
    regions: list[Answer] | None


class Shown(NamedTuple):
    """What a form showed. It comes back signed, so that a choice means the same even if a refit has come between."""

    task: int
    created_at: str
    decided_at: float | None
    offers: list[Offer]

    @classmethod
    def of(cls, sheet: Sheet) -> Shown:
        """It can be read in the page, so it holds nothing that the page does not show."""
        offers = [
            Offer(
                poll.question.name,
                poll.required,
                [each.answer for each in poll.candidates],
                list(poll.entry.given) if isinstance(poll.entry, RegionPicks) else None,
            )
            for poll in sheet.polls
        ]
        decided_at = sheet.decision.decided_at if sheet.decision else None
        return cls(sheet.task["id"], sheet.task["created_at"], decided_at, offers)

    @classmethod
    def returned(cls, form: Mapping[str, str], task: int) -> Shown:
        """From a submitted form."""
        try:
            number, created_at, decided_at, offers = _signer().loads(form.get("sheet", ""))
        except BadSignature:
            number = None
        if number != task:
            raise InputError("The form belongs to another task. Go back, reload the page and try again.")
        return cls(task, created_at, decided_at, [Offer(*offer) for offer in offers])

    def signed(self) -> str:
        """For the form's field `sheet`."""
        return _signer().dumps(self)

    def answers(
        self, form: MultiDict[str, str], config: Config, data: Mapping[str, Any]
    ) -> tuple[dict[str, Answer], dict[str, str]]:
        """The form's answers by control, and why each other control that needs one has none."""
        questions = {question.name: question for question in config.questions}
        answers = {}
        problems = {}
        for position, (name, required, offered, regions) in enumerate(self.offers):
            if (question := questions.get(name)) is None:
                continue
            listed = {"none": None, **{str(n): answer for n, answer in enumerate(offered)}}
            entry = entry_for(question, data) if regions is None else RegionPicks(question, data, regions)
            choice = form.get(f"poll{position}", "")
            if choice in listed:
                answers[name] = listed[choice]
            elif choice == "own" and entry:
                try:
                    answers[name] = entry.read(_fields(form, position))
                except InputError as error:
                    problems[name] = str(error)
            elif required:
                problems[name] = "needs an answer"
        return answers, problems


class PollView:
    """One control's part of the page, with the `choice` that is ticked and what its own `fields` hold."""

    def __init__(self, sheet: Sheet, position: int, config: Config, parts: list[Part]) -> None:
        self.position = position
        self.poll = poll = sheet.polls[position]
        self.titles = Titles(config, poll.question, sheet.task["data"])
        self.names = [self.titles.describe(each.answer) for each in poll.candidates]
        self.choice = _first_choice(poll, sheet.blind)
        self.fields = _first_fields(poll)
        self.agreed = {place for place, each in enumerate(poll.regions) if each.agreed}
        self.conditions = [asdict(condition) for condition in poll.question.control.conditions]
        self._data = sheet.task["data"]
        self._parts = parts

    def restore(self, form: MultiDict[str, str], before: Offer, now: Offer) -> None:
        """Take over what a refused form held, but for any choice that would now mean something else."""
        choice = form.get(f"poll{self.position}", "")
        if before.name != now.name or before.regions != now.regions:
            return
        if choice.isdecimal():
            chosen = before.answers[int(choice) :][:1]
            choice = next((str(n) for n, answer in enumerate(now.answers) if [answer] == chosen), "")
        self.choice = choice
        self.fields = {**self.fields, "tick": [], **_fields(form, self.position)}  # a form leaves out unticked boxes

    @cached_property
    def is_listed(self) -> bool:
        """Whether the candidates are the control's own options."""
        return bool(self.poll.question.kind.options(self.poll.question.control, self._data))

    @cached_property
    def pieces(self) -> list[list[Piece]]:
        """Each candidate in words, with what sets it apart from the others."""
        return [[Piece(name)] for name in self.names] if self.is_listed else marked(self.names)

    @cached_property
    def regions(self) -> Overlay | None:
        """The regions to keep or drop, where the control asks that."""
        entry = self.poll.entry
        return self.picture(entry.given) if isinstance(entry, RegionPicks) else None

    def picture(self, answer: Answer) -> Overlay | None:
        """Of an answer, where words would not do."""
        question = self.poll.question
        return overlay(question, answer, self._data, self._parts, self.titles) if question.kind.draws else None

    def chooses(self, answer: Answer | None) -> list[str]:
        """The options that an answer chooses, on which it depends whether other controls show."""
        kind = self.poll.question.kind
        control = self.poll.question.control
        return [] if answer is None or kind.draws else chosen_options(kind.write(control, answer, self._data))

    @staticmethod
    def keys(names: list[str]) -> list[str]:
        """A key for each name, or none once they run out. No key is what another answer is called.

        So where answers are numbered, a digit goes to the answer with that number, and letters to the others.
        """
        numbers = [found[0] if (found := _NUMBERED.match(name)) else "" for name in names]
        called = {name.lower() for name in names}
        free = (key for key in KEYS if key not in called and not (key.isdigit() and any(numbers)))
        return [number if len(number) == numbers.count(number) == 1 else next(free, "") for number in numbers]


def _first_choice(poll: Poll, blind: bool) -> str | None:
    """A decided task opens on its decision."""
    gold = next((str(n) for n, each in enumerate(poll.candidates) if each.gold), "none")
    if poll.decided and gold == "none":
        return gold
    if not poll.required:
        return "leave"
    if isinstance(poll.entry, RegionPicks) and not blind:
        return "own"
    return gold if poll.decided else None


def _first_fields(poll: Poll) -> Fields:
    if poll.entry and poll.start is not None:
        return poll.entry.filled(poll.start)
    return poll.entry.untouched if isinstance(poll.entry, OrderEntry) else {}


def _fields(form: MultiDict[str, str], position: int) -> Fields:
    prefix = f"own{position}."
    return {name.removeprefix(prefix): values for name, values in form.lists() if name.startswith(prefix)}


def _signer() -> URLSafeSerializer:
    return URLSafeSerializer(current_app.config["SECRET_KEY"], salt=f"review-{g.project.id}")
