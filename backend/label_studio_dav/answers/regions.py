"""What spans, boxes and masks share. An answer is a list of regions, and an empty one says "nothing here".

A region is an object with a `label`, the kind's own geometry and, where per-region controls were answered, `details`:
the value of each by the control's name. It may also have an `item_index`, and `links` to other regions.
"""

import json
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import code, indices, json_names, objects, structure
from label_studio_dav.answers.fitting import MergedAnswers
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.kind import ITEM, MAX_ITEMS, Answer, Control, Item, Kind, Region
from label_studio_dav.answers.links import attach, resolved, same_links
from label_studio_dav.answers.region_items import read_regions, write_regions
from label_studio_dav.answers.vote_table import VoteTable
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.plurality import elect
from label_studio_dav.consensus.core.votes import Votes
from label_studio_dav.consensus.core.whole_answers import SLACK
from label_studio_dav.consensus.regions.confidence import annotator_rates, judge_regions
from label_studio_dav.consensus.regions.detection import Objects, detect
from label_studio_dav.consensus.regions.links import merge_links
from label_studio_dav.consensus.regions.marks import Marks
from label_studio_dav.errors import InputError

MAX_REGIONS = 20_000
"""On one task, from all its annotators together."""
_WHOLE = (ITEM, "start_offset", "end_offset", "frames")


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

    @property
    def parts(self) -> tuple[str, ...]:
        """All that a region can have beside its label."""
        return (*self.geometry, ITEM, "details", "links")

    def tidy(self, frame: pd.DataFrame, table: str) -> pd.DataFrame:
        """As in `Kind`, keeping the rows that say "nothing here"."""
        if ITEM in frame:
            frame = frame.assign(**{ITEM: indices(frame, ITEM, table, MAX_ITEMS)})
        return self.tidy_geometry(frame, table)

    @abstractmethod
    def tidy_geometry(self, frame: pd.DataFrame, table: str) -> pd.DataFrame:
        """The table with the kind's own columns checked and in one form."""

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
    def place(self, control: Control, item: Item) -> Region | None:
        """The geometry of a result item; None if it covers nothing."""

    @abstractmethod
    def draw(self, control: Control, region: Region, data: Mapping[str, Any]) -> Item:
        """A result item with the region's geometry and no label."""

    @abstractmethod
    def alike(self, first: list[Region], second: list[Region]) -> np.ndarray:
        """Which regions of one answer lie close enough to which of the other."""

    def prepared(self, drawn: Drawn, state: LearnedState) -> Drawn:
        """The marks, with whatever of their bounds has to be learned from all of them."""
        return drawn

    def links(self, control: Control) -> bool:
        return True

    def merge(self, table: VoteTable, inputs: FitInputs, state: LearnedState) -> MergedAnswers:
        drawn, names, details = self._drawn(table, inputs.classes, state)
        drawn = self.prepared(drawn, state)
        votes = drawn.votes
        found = detect(votes, drawn.marks, self.group(drawn), state)
        shapes = self.shape(drawn, found, inputs.method, state)
        label = drawn.marks.label[found.named.winner]
        chosen, sure = _merge_details(drawn, found, details, label, state)
        columns = {**shapes.geometry, **carried(drawn, found.first, ITEM), "label": objects(names)[label]}
        regions = pd.DataFrame({"task": found.task, **columns, "details": objects(chosen)})
        if ("links" in drawn.rows and drawn.rows["links"].notna().any()) or "links" in state.values:
            links, linked_right, unseen = self._merge_links(drawn, found, regions, shapes.keep, state.part("links"))
            regions["links"] = objects(links)
            sure = sure * linked_right
            found = replace(found, unseen=1 - (1 - found.unseen) * (1 - unseen))
        right, estimates = judge_regions(votes, drawn.marks, found, shapes.keep, shapes.chance * sure, state)

        regions = regions.assign(confidence=right, votes=np.bincount(found.member))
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
        return read_regions(self, control, items, data)

    def write(self, control: Control, answer: Answer, data: Mapping[str, Any]) -> list[Item]:
        return write_regions(self, control, answer, data)

    def rows(self, answer: Answer) -> Iterable[dict[str, Any]]:
        return answer or [dict.fromkeys((*self.columns, "label"))]

    def answer_in(self, rows: list[dict[str, Any]]) -> Any:
        regions = [
            {name: _plain(name, row[name]) for name in self.parts if row.get(name) is not None}
            | {"label": row.get("label")}
            for row in rows
            if row[self.geometry[0]] is not None
        ]
        return sorted(regions, key=self.order)

    def describe(self, answer: Answer) -> str:
        counts = Counter(str(region["label"] or "region") + on_item(region) for region in answer)
        counts.update(f"{'/'.join(link['labels']) or 'link'} →" for r in answer for link in r.get("links", ()))
        return ", ".join(f"{count} × {label}" for label, count in sorted(counts.items())) or "nothing"

    def distance(self, first: Answer, second: Answer) -> float:
        """The share of the longer answer's regions that have no match, in place and all else, in the other."""
        from scipy.optimize import linear_sum_assignment

        if not (first and second):
            return float(bool(first or second))
        meaning = [
            json.dumps([region["label"], region.get("details"), region.get(ITEM)], sort_keys=True, default=str)
            for region in first + second
        ]
        same = self.alike(first, second) & np.equal.outer(*np.split(code(meaning)[0], [len(first)]))
        if any("links" in region for region in first + second):
            for row, column in np.argwhere(same):
                same[row, column] = same_links(self, first[row], second[column])
        return float(1 - same[linear_sum_assignment(same, maximize=True)].sum() / max(same.shape))

    def order(self, region: Region) -> tuple[Any, ...]:
        """What the regions of an answer are sorted by."""
        return (region.get(ITEM, 0), *(region[name] for name in self.columns if name != "label"), str(region["label"]))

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
        item = rows[ITEM].fillna(0).to_numpy(np.int64) if ITEM in rows else np.zeros(len(rows), np.int64)
        sheet = np.unique(table.votes.task[vote] * MAX_ITEMS + item, return_inverse=True)[1]
        keys = np.column_stack([vote, item, box, label, np.zeros(len(vote))])
        twins = pd.DataFrame(keys).duplicated(keep=False).to_numpy()  # these may still differ within their bounds
        whole = rows.loc[twins, [name for name in self.parts if name in rows]]
        keys[twins, -1] = code([repr(row) for row in whole.itertuples(index=False)])[0]
        order = np.lexsort(keys.T[::-1])
        order = order[np.diff(keys[order], axis=0, prepend=-1).any(axis=1)]
        details = [
            cell if cell is None else structure(cell) for cell in objects(table.column("details"))[filled[order]]
        ]
        if not all(cell is None or isinstance(cell, dict) for cell in details):
            raise InputError("`details` must hold an object for each region, with one answer a question.")
        offers = table.offers(len(names), partial(_covered, names))
        marks = Marks(
            vote[order], label[order], box[order], table.kept[filled[order]], len(names), sheet[order], offers
        )
        return Drawn(table.with_kept(), rows.iloc[order], marks), names, details

    def _merge_links(
        self, drawn: Drawn, found: Objects, merged: pd.DataFrame, keep: np.ndarray, state: LearnedState
    ) -> tuple[list[Any], np.ndarray, np.ndarray]:
        """Each object's links, the chance that they are right, and each task's chance of one that nobody drew."""
        cast = self._records(drawn.rows)
        ends: dict[tuple[int, int], list[str]] = {}
        starts = np.flatnonzero(np.diff(drawn.marks.vote, prepend=-1)).tolist()
        try:
            for start, stop in zip(starts, [*starts[1:], len(cast)], strict=False):
                for source, target, labels in resolved(self, cast[start:stop]):
                    if target is None:
                        raise ValueError
                    if keep[found.member[[start + source, start + target]]].all():
                        ends[start + source, start + target] = labels
        except KeyError, TypeError, ValueError:
            raise InputError(
                "`links` must hold a list of objects, each with its `labels` and, as `to`, another region of that vote."
            ) from None
        pairs = np.array(list(ends), np.int64).reshape(-1, 2)
        names = list(ends.values())
        links = merge_links(drawn.votes, drawn.marks, found, pairs, code(list(map(repr, names)))[0], state)
        regions = self._records(merged)
        for winner in links.winners.tolist():
            source, target = found.member[pairs[winner]]
            attach(self, regions[source], regions[target], names[winner])
        return [region.get("links") for region in regions], links.sure, links.unseen

    def _with_gold(self, table: pd.DataFrame, drawn: Drawn, names: list[Any], details: list[Any]) -> pd.DataFrame:
        """The regions sorted by task, with gold as it was given."""
        votes = drawn.votes
        marks = drawn.marks
        if votes.by_expert.any():
            own = votes.by_expert[marks.vote]
            given = drawn.rows.loc[own, [name for name in self.parts if name in drawn.rows]].assign(
                task=votes.task[marks.vote[own]],
                label=objects(names)[marks.label[own]],
                details=objects(details)[own],
                confidence=1.0,
                votes=0,
            )
            given = given.astype(
                {name: dtype for name, dtype in table.dtypes.items() if dtype.kind == "i" and name in given}
            )
            table = pd.concat([table[~table["task"].isin(votes.task[votes.by_expert])], given])
        return table.sort_values("task", kind="stable")

    def _records(self, table: pd.DataFrame) -> list[Region]:
        names = [name for name in self.parts if name in table]
        table = table.reindex(columns=["label", *names])
        cells = [column.astype(object).where(column.notna(), None).tolist() for _, column in table.items()]
        return [
            {name: _plain(name, value) for name, value in zip(names, row, strict=True) if value is not None}
            | {"label": label}
            for label, *row in zip(*cells, strict=True)
        ]


def _plain(name: str, cell: Any) -> Any:
    """A region's part as an answer has it, whatever a table has made of it."""
    if name in _WHOLE:
        return int(cell)
    return structure(cell) if name in ("details", "links", "sequence") else cell


def carried(drawn: Drawn, marks: np.ndarray, *names: str) -> dict[str, np.ndarray]:
    """Those of the named columns that the table has, as they are for these marks."""
    return {name: drawn.rows[name].to_numpy()[marks] for name in names if name in drawn.rows}


def on_item(region: Region) -> str:
    """A few words on which item a region is about, counted from 1, if it is about one."""
    return f" (item {region[ITEM] + 1})" if ITEM in region else ""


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
