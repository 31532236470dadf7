"""What spans, boxes and masks share. An answer is a list of regions, and an empty one says "nothing here".

A region is an object with a `label`, the kind's own geometry and, where per-region controls were answered, `details`:
the value of each by the control's name.
"""

import json
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import code, json_names, objects, structure
from label_studio_dav.answers.fitting import MergedAnswers
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.kind import Answer, Control, Item, Kind
from label_studio_dav.answers.vote_table import VoteTable
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.plurality import elect
from label_studio_dav.consensus.core.votes import Votes
from label_studio_dav.consensus.core.whole_answers import SLACK
from label_studio_dav.consensus.regions.confidence import annotator_rates, judge_regions
from label_studio_dav.consensus.regions.detection import Objects, detect
from label_studio_dav.consensus.regions.marks import Marks
from label_studio_dav.errors import InputError, UnknownLabel

MAX_REGIONS = 20_000
"""On one task, from all its annotators together."""
MAX_DRAWN = 2_500
"""In one annotation."""

Region = dict[str, Any]


@dataclass(frozen=True)
class Drawn:
    """The rows that hold a region, with one mark each."""

    votes: Votes
    rows: pd.DataFrame
    marks: Marks


@dataclass(frozen=True)
class Shapes:
    """For each object its `geometry` by column, whether to `keep` it, and the `chance` that it is close enough.

    `tightness` says for each annotator how well their outlines match the consensus, from 0 to 1.
    """

    geometry: dict[str, Any]
    keep: np.ndarray
    chance: np.ndarray
    tightness: np.ndarray


class Regions(Kind):
    """Marks are matched into objects; then come each object's existence, label, shape and details."""

    draws = True
    one_row = False
    geometry: ClassVar[tuple[str, ...]]
    """The columns that place a region. A row in which the first is blank says "nothing here"."""

    @abstractmethod
    def tidy(self, frame: pd.DataFrame, table: str) -> pd.DataFrame:
        """As in `Kind`, keeping the rows that say "nothing here"."""

    @abstractmethod
    def bounds(self, rows: pd.DataFrame) -> np.ndarray:
        """The box around each region, as x1, y1, x2, y2."""

    @abstractmethod
    def group(self, drawn: Drawn) -> np.ndarray:
        """The object of each mark."""

    @abstractmethod
    def shape(self, drawn: Drawn, found: Objects, method: str, state: LearnedState) -> Shapes:
        """Where each object lies."""

    @abstractmethod
    def place(self, item: Item) -> Region | None:
        """The geometry of a result item; None if it covers nothing."""

    @abstractmethod
    def draw(self, control: Control, region: Region, data: Mapping[str, Any]) -> Item:
        """A result item with the region's geometry and no label."""

    @abstractmethod
    def alike(self, first: list[Region], second: list[Region]) -> np.ndarray:
        """Which regions of one answer lie close enough to which of the other."""

    def merge(self, table: VoteTable, inputs: FitInputs, state: LearnedState) -> MergedAnswers:
        drawn, names, details = self._drawn(table, inputs.classes, state)
        votes = drawn.votes
        found = detect(votes, drawn.marks, self.group(drawn), state)
        shapes = self.shape(drawn, found, inputs.method, state)
        label = drawn.marks.label[found.named.winner]
        chosen, sure = _merge_details(drawn, found, details, label, state)
        right, estimates = judge_regions(votes, drawn.marks, found, shapes.keep, shapes.chance * sure, state)

        columns = {**shapes.geometry, "label": objects(names)[label], "details": objects(chosen)}
        regions = pd.DataFrame({"task": found.task, **columns, "confidence": right, "votes": np.bincount(found.member)})
        regions = self._with_gold(regions[shapes.keep], drawn, names, details)
        answers = objects([[] if size else None for size in votes.per_task.tolist()])
        for task, region in zip(regions["task"].tolist(), self._records(regions), strict=True):
            answers[task].append(region)
        for answer in filter(None, answers):
            answer.sort(key=self.order)
        regions = regions.assign(task=table.index[regions["task"]]).reset_index(drop=True)
        extras = {"regions": regions if any(details) else regions.drop(columns="details")}
        return MergedAnswers(answers, estimates, annotator_rates(found, shapes.tightness), extras, tolerance=SLACK)

    def read(self, control: Control, items: list[Item], data: Mapping[str, Any]) -> Answer | None:
        offered = {path[-1] for path in control.offered(data)}
        regions = []
        details: dict[Any, dict[str, Any]] = defaultdict(dict)
        for item in items:
            if item["from_name"] != control.name:
                key = "text" if item["type"] == "textarea" else item["type"]
                if item["value"].get(key) not in (None, []):
                    details[item.get("id")][item["from_name"]] = item["value"][key]
        for item in items:
            if item["from_name"] == control.name and (region := self.place(item)):
                if extra := details.get(item.get("id", "")):
                    region["details"] = extra
                labels = item["value"][control.tag]
                if strange := [label for label in labels if label not in offered]:
                    raise UnknownLabel(str(strange[0]))
                regions += [{**region, "label": label} for label in labels or [None]]
        if len(regions) > MAX_DRAWN:
            raise InputError(f"more than {MAX_DRAWN:,} regions")
        return sorted(regions, key=self.order)

    def write(self, control: Control, answer: Answer, data: Mapping[str, Any]) -> list[Item]:
        items: dict[Any, list[Item]] = {}
        several = control.attributes.get("choice") == "multiple"
        for number, region in enumerate(answer):
            item: Item = {**self.draw(control, region, data), "id": number}
            key = json.dumps(item["value"]) if several else number
            if key not in items:
                items[key] = [item | {"value": {**item["value"], control.tag: []}}]
                for detail in control.details:
                    if (value := region.get("details", {}).get(detail.name)) is not None:
                        name = "text" if detail.tag == "textarea" else detail.tag
                        items[key].append(item | detail.item({**item["value"], name: value}))
            if region["label"] is not None:
                items[key][0]["value"][control.tag].append(region["label"])
        return [item for group in items.values() for item in group]

    def rows(self, answer: Answer) -> Iterable[dict[str, Any]]:
        return answer or [dict.fromkeys((*self.columns, "label"))]

    def answer_in(self, rows: list[dict[str, Any]]) -> Any:
        regions = [
            {name: structure(row[name]) for name in (*self.geometry, "details") if row.get(name) is not None}
            | {"label": row.get("label")}
            for row in rows
            if row[self.geometry[0]] is not None
        ]
        return sorted(regions, key=self.order)

    def describe(self, answer: Answer) -> str:
        counts = Counter(str(region["label"] or "region") for region in answer)
        return ", ".join(f"{count} × {label}" for label, count in sorted(counts.items())) or "nothing"

    def distance(self, first: Answer, second: Answer) -> float:
        """The share of the longer answer's regions that have no match, in place, label and details, in the other."""
        from scipy.optimize import linear_sum_assignment

        if not (first and second):
            return float(bool(first or second))
        meaning = [json.dumps([r["label"], r.get("details")], sort_keys=True, default=str) for r in first + second]
        same = self.alike(first, second) & np.equal.outer(*np.split(code(meaning)[0], [len(first)]))
        return float(1 - same[linear_sum_assignment(same, maximize=True)].sum() / max(same.shape))

    def order(self, region: Region) -> tuple[Any, ...]:
        """What the regions of an answer are sorted by."""
        return (*(region[name] for name in self.columns if name != "label"), str(region["label"]))

    def _drawn(
        self, table: VoteTable, classes: tuple[Any, ...] | None, state: LearnedState
    ) -> tuple[Drawn, list[Any], list[Any]]:
        """The distinct marks in an order of their own, the labels behind their codes, and each mark's details."""
        filled = np.flatnonzero(table.rows[self.geometry[0]].notna())
        rows = table.rows.iloc[filled]
        vote = table.vote[filled]
        crowded = np.bincount(table.votes.task[vote], minlength=1)
        if crowded.max() > MAX_REGIONS:
            task = table.index[crowded.argmax()]
            raise InputError(f"Task {task} has {crowded.max():,} regions, and the limit is {MAX_REGIONS:,}.")
        label, names = code(objects(table.column("label"))[filled].tolist())
        if classes is not None and (strange := [name for name in names if name not in (*classes, None)]):
            raise InputError(f"A region has the label {strange[0]!r}, which is not one of the classes.")
        label, names = _recoded(label, names, state)
        box = self.bounds(rows)
        keys = np.column_stack([vote, box, label, np.zeros(len(vote))])
        twins = pd.DataFrame(keys).duplicated(keep=False).to_numpy()  # these may still differ within their bounds
        whole = rows.loc[twins, [name for name in (*self.geometry, "details") if name in rows]]
        keys[twins, -1] = code([repr(row) for row in whole.itertuples(index=False)])[0]
        order = np.lexsort(keys.T[::-1])
        order = order[np.diff(keys[order], axis=0, prepend=-1).any(axis=1)]
        details = [
            cell if cell is None else structure(cell) for cell in objects(table.column("details"))[filled[order]]
        ]
        if not all(cell is None or isinstance(cell, dict) for cell in details):
            raise InputError("`details` must hold an object for each region, with one answer a question.")
        offers = table.offers(len(names), partial(_covered, names))
        marks = Marks(vote[order], label[order], box[order], table.kept[filled[order]], len(names), offers)
        return Drawn(table.with_kept(), rows.iloc[order], marks), names, details

    def _with_gold(self, table: pd.DataFrame, drawn: Drawn, names: list[Any], details: list[Any]) -> pd.DataFrame:
        """The regions sorted by task, with gold as it was given."""
        votes = drawn.votes
        marks = drawn.marks
        if votes.by_expert.any():
            own = votes.by_expert[marks.vote]
            given = drawn.rows.loc[own, [name for name in self.geometry if name in drawn.rows]].assign(
                task=votes.task[marks.vote[own]],
                label=objects(names)[marks.label[own]],
                details=objects(details)[own],
                confidence=1.0,
                votes=0,
            )
            given = given.astype({name: dtype for name, dtype in table.dtypes.items() if dtype.kind == "i"})
            table = pd.concat([table[~table["task"].isin(votes.task[votes.by_expert])], given])
        return table.sort_values("task", kind="stable")

    def _records(self, table: pd.DataFrame) -> list[Region]:
        names = [name for name in (*self.geometry, "details") if name in table]
        cells = [table[name].astype(object).where(table[name].notna(), None).tolist() for name in ("label", *names)]
        return [
            {name: value for name, value in zip(names, row, strict=True) if value is not None} | {"label": label}
            for label, *row in zip(*cells, strict=True)
        ]


def _recoded(label: np.ndarray, names: list[Any], state: LearnedState) -> tuple[np.ndarray, list[Any]]:
    """The labels under the codes of an earlier fit, with new ones after those."""
    if not state.fitted:
        state.shared("labels", lambda: json_names(names))
        return label, names
    own = dict(zip(json_names(names), names, strict=True))
    place = {name: number for number, name in enumerate(dict.fromkeys([*state["labels"], *own]))}
    return np.array([place[name] for name in own], np.int64)[label], [own.get(name, name) for name in place]


def _covered(names: list[Any], offered: list[Any]) -> list[bool]:
    """Which labels a list offers. Anybody can draw a region with no label."""
    listed = {None, *(label[-1] if isinstance(label, list | tuple) else label for label in offered)}
    return [name in listed for name in names]


def _merge_details(
    drawn: Drawn, found: Objects, details: list[Any], label: np.ndarray, state: LearnedState
) -> tuple[list[Any], np.ndarray]:
    """Each object's details, voted on by those who gave it the winning label, and the chance that all are right."""
    chosen: list[Any] = [None] * len(label)
    sure = np.ones(len(label))
    agrees = drawn.marks.label == label[found.member]
    for name in sorted({name for cell in details if cell for name in cell}):
        marks = np.flatnonzero(agrees & [bool(cell) and cell.get(name) is not None for cell in details])
        texts = [json.dumps(details[mark][name], sort_keys=True, default=structure) for mark in marks]
        owners, group = np.unique(found.member[marks], return_inverse=True)
        election = elect(
            drawn.votes, drawn.marks.vote[marks], group, code(texts)[0], found.weight[marks], state, f"detail {name}"
        )
        sure[owners] *= election.chance
        for owner, winner in zip(owners.tolist(), election.winner.tolist(), strict=True):
            chosen[owner] = {**(chosen[owner] or {}), name: json.loads(texts[winner])}
    return chosen, sure


def checked_extents(frame: pd.DataFrame, values: np.ndarray, table: str, columns: str) -> None:
    """Refuse a row that gives only part of a region's place."""
    blank = np.isnan(values)
    if (partly := blank.any(axis=1) & ~blank.all(axis=1)).any():
        raise InputError(
            f"Row {frame.index[partly][0]} of `{table}` has only some of {columns}. "
            "Give all of them, or none to say that nothing is there."
        )


def image_size(item: Item) -> Region:
    """The size of the image that an item was drawn on, where it says."""
    width = item.get("original_width")
    height = item.get("original_height")
    return {"image_width": int(width), "image_height": int(height)} if width and height else {}


def on_image(control: Control, region: Region, value: dict[str, Any]) -> Item:
    """A result item on an image."""
    if "image_width" not in region:
        return control.item(value)
    size = {"original_width": int(region["image_width"]), "original_height": int(region["image_height"])}
    return control.item(value, **size, image_rotation=0)


def on_one_image(control: Control) -> bool:
    """Whether the control draws on a single image."""
    return control.target.get("tag") == "image" and "valuelist" not in control.target
