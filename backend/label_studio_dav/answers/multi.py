"""Any number of options, perhaps from a hierarchy: multiple and nested `Choices`, and `Taxonomy`."""

from collections.abc import Iterable, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from label_studio_dav.answers.cells import code, json_names, objects, structure
from label_studio_dav.answers.fitting import MergedAnswers
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.kind import Answer, Control, Item, Kind
from label_studio_dav.answers.vote_table import VoteTable
from label_studio_dav.consensus.core.learned import LearnedState, NeedsRefit
from label_studio_dav.consensus.core.votes import NONE, Votes
from label_studio_dav.consensus.multilabel.fit import METHODS, merge_label_sets
from label_studio_dav.consensus.multilabel.hierarchy import ROOT, Tree
from label_studio_dav.consensus.multilabel.ticks import Ticks
from label_studio_dav.consensus.voters.registry import find_voter
from label_studio_dav.consensus.voters.sources import DomainSources
from label_studio_dav.errors import InputError, UnknownLabel

MAX_CELLS = 50_000_000
"""Of tasks, or of annotators, times labels."""

Path = tuple[Any, ...]


class Multi(Kind):
    """An answer is a sorted list of labels, and an empty one says that none applies.

    A label below the top of a hierarchy is its path, as a list. It implies the labels above it.
    """

    name = "multi"
    uses_content = True
    methods = METHODS

    def tidy(self, frame: pd.DataFrame, table: str) -> pd.DataFrame:
        frame = frame[frame["label"].notna()]
        cells = frame["label"].tolist()
        keys = [name for name in ("task", "annotator") if name in frame]
        if cells and not any(isinstance(structure(cell), list) for cell in cells):  # one row a ticked label
            group = frame.groupby(keys, sort=False).ngroup().tolist()
            frame = frame.drop_duplicates(keys)
            ticked = cells
            cells = [[] for _ in range(len(frame))]
            for vote, label in zip(group, ticked, strict=True):
                cells[vote].append(label)
        frame = frame.assign(label=_path_sets(cells, table))
        if "shown" in frame:
            seen = frame["shown"].notna().to_numpy()
            shown = np.full(len(frame), None)
            shown[seen] = _path_sets(frame["shown"][seen].tolist(), table)
            frame = frame.assign(shown=shown)
        return frame

    def merge(self, table: VoteTable, inputs: FitInputs, state: LearnedState) -> MergedAnswers:
        given = table.column("label")
        answer, answers = code(given)
        known = {paths: number for number, paths in enumerate(answers)}
        shown = [NONE if cell is None else known.get(cell, len(answers)) for cell in table.column("shown")]
        votes = table.coded(answer, np.array(shown, np.int64), len(answers) + 1)

        paths = _every_path(answers, votes, inputs, state)
        tree, members = _hierarchy(paths, answers, state)
        offers = table.offers(len(paths), partial(_covered, paths))
        ticks = Ticks(votes, members[answer], offers.withheld() if offers else None)
        sources = DomainSources(table.keys, inputs.features, find_voter(inputs.voter), _given(inputs, paths))
        found = merge_label_sets(ticks, tree, sources, inputs.method, inputs.fixed_alpha0, state)

        label = _answers(tree, found.chosen, paths)
        label[~found.estimates.answered] = None
        label[votes.is_gold] = objects([_plain(answers[gold]) for gold in votes.gold[votes.is_gold]])
        columns = pd.Index([path if len(path) > 1 else path[0] for path in paths], name="label", tupleize_cols=False)
        extras = {
            "probabilities": pd.DataFrame(found.probabilities, table.index, columns, copy=False),
            "alpha0": found.alpha0,
        }
        if found.domain is not None:
            guesses = {"label": _answers(tree, found.prefill, paths), "confidence": found.prefill_confidence}
            extras["prefills"] = pd.DataFrame(guesses, table.index[found.modelled])
            extras["domain_votes"] = pd.DataFrame(found.domain, table.index, columns, copy=False)
        return MergedAnswers(label, found.estimates, found.annotators, extras)

    def handles(self, control: Control) -> bool:
        several = control.attributes.get("choice") == "multiple" or control.flag("allownested")
        tree = control.tag == "taxonomy" and not control.flag("labeling")
        return control.whole_task and (tree or (control.tag == "choices" and several))

    def read(self, control: Control, items: list[Item], data: Mapping[str, Any]) -> Answer | None:
        (paths,) = _path_sets([[label for item in items for label in item["value"][control.tag]]], "a result")
        # People can add labels of their own to a taxonomy, and it can load its options from elsewhere.
        if paths and control.tag == "choices" and (strange := sorted(set(paths) - set(control.offered(data)))):
            raise UnknownLabel(str(strange[0][-1]))
        return None if not paths and control.flag("required") else _plain(paths)

    def write(self, control: Control, answer: Answer, data: Mapping[str, Any]) -> list[Item]:
        paths = [_path(label) for label in answer]
        offered = control.offered(data)
        if control.varies:
            paths = [path for path in paths if path in offered]
        if control.tag == "choices":
            # In the editor, a choice with children is ticked exactly when all of them are.
            for path in sorted(offered, key=len, reverse=True) if control.flag("allownested") else ():
                children = [child for child in offered if child[:-1] == path]
                paths += [path] if children and all(child in paths for child in children) else []
            paths = [path for path in dict.fromkeys(offered) if path in paths]
        nested = control.tag == "taxonomy" or control.flag("allownested")
        return [control.item({control.tag: [list(p) if nested else p[0] for p in paths]})] if paths else []

    def answer_in(self, rows: list[dict[str, Any]]) -> Any:
        return _plain(rows[-1]["label"])

    def describe(self, answer: Answer) -> str:
        return ", ".join(" / ".join(map(str, _path(label))) for label in answer) or "nothing"

    def distance(self, first: Answer, second: Answer) -> float:
        """The share of the labels, those above them included, that only one of the two has."""
        one, other = (_closure(map(_path, answer)) for answer in (first, second))
        return len(one ^ other) / max(len(one | other), 1)


def _path(label: Any) -> Path:
    return tuple(label) if isinstance(label, list | tuple | np.ndarray) else (label,)


def _closure(paths: Iterable[Path]) -> set[Path]:
    return {path[:depth] for path in paths for depth in range(1, len(path) + 1)}


def _sorted(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: [(isinstance(step, str), step) for step in path])


def _plain(paths: Iterable[Path]) -> list[Any]:
    return [list(path) if len(path) > 1 else path[0] for path in paths]


def _path_sets(cells: list[Any], table: str) -> np.ndarray:
    """Each cell as a sorted tuple of the paths that no other of its paths continues."""
    known: dict[Any, tuple[Path, ...]] = {}
    sets = []
    for cell in cells:
        try:
            found = known.get(key := tuple(cell) if type(cell) is list else cell)
        except TypeError:  # it holds paths, or is a set or an array
            found = known.get(key := (list, repr(structure(cell))))
        if found is None:
            found = known[key] = _path_set(structure(cell), table)
        sets.append(found)
    return objects(sets)


def _path_set(cell: Any, table: str) -> tuple[Path, ...]:
    paths = [_path(label) for label in (cell if isinstance(cell, list) else [cell])]
    for step in (step for path in paths for step in path):
        if not isinstance(step, str | Real) or step != step:
            raise InputError(f"Each label in `{table}` must be a plain value or a path of them, not {step!r}.")
    return tuple(_sorted(set(filter(None, paths)) - _closure(path[:-1] for path in paths)))


def _every_path(answers: list[Any], votes: Votes, inputs: FitInputs, state: LearnedState) -> list[Path]:
    """Every label as its path, parents first."""
    ends = {path for paths in answers for path in paths}
    listed = [_path(label) for label in inputs.classes or ()]
    if inputs.classes is not None and (strange := _sorted(ends - _closure(listed))):
        raise InputError(f"The label {_plain(strange)[0]!r} is not one of the classes.")
    given = [] if inputs.domain_votes is None else map(_path, inputs.domain_votes.columns)
    named = _closure([*ends, *listed, *given])
    paths = [tuple(path) for path in state.shared("labels", lambda: list(map(json_names, _sorted(named))))]
    if strange := _sorted(named - set(paths)):
        raise NeedsRefit(f"The label {_plain(strange)[0]!r} is new since `learned` was fitted.")
    if (size := max(votes.n_tasks, votes.n_annotators)) * len(paths) > MAX_CELLS:
        raise InputError(
            f"{size:,} tasks or annotators times {len(paths):,} labels is over the "
            f"limit of {MAX_CELLS:,}. Aggregate them in parts."
        )
    return paths


def _hierarchy(paths: list[Path], answers: list[Any], state: LearnedState) -> tuple[Tree, sparse.csr_array]:
    """What the votes, now and in an earlier fit, show that an answer may look like; and answers by labels."""
    place = {path: number for number, path in enumerate(paths)}
    parent = np.array([place.get(path[:-1], ROOT) for path in paths], np.int64)
    ends = {path for answer in answers for path in answer}
    can_end = np.array([*(path in ends for path in paths), () in answers])
    can_end |= state.shared("can_end", can_end.tolist)
    longest = max(map(len, answers), default=0)
    tree = Tree(parent, can_end, max(longest, state.shared("most_labels", lambda: longest)))

    members = [sorted(map(place.__getitem__, _closure(answer))) for answer in answers]
    starts = np.cumsum([0, *map(len, members)])
    columns = np.array([label for labels in members for label in labels], np.int64)
    return tree, sparse.csr_array((np.ones(len(columns)), columns, starts), shape=(len(answers), len(paths)))


def _covered(paths: list[Path], offered: list[Any]) -> list[bool]:
    """Which labels a list offers, each named by its path or by its own name."""
    listed = _closure(map(_path, offered))
    return [path in listed or path[-1:] in listed for path in paths]


def _given(inputs: FitInputs, paths: list[Path]) -> np.ndarray | None:
    """Tasks by labels: the caller's domain vote, NaN where there is none."""
    if inputs.domain_votes is None:
        return None
    frame = inputs.domain_votes.reindex(inputs.index)
    try:
        values = frame.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"`domain_votes` must hold probabilities, with a column a label: {error}.") from error
    if (wrong := ((values < 0) | (values > 1)).any(axis=1)).any():
        raise InputError(f"The `domain_votes` of task {frame.index[wrong][0]} are not probabilities from 0 to 1.")
    place = {path: number for number, path in enumerate(paths)}
    given = np.full((len(frame), len(paths)), np.nan)
    given[:, [place[_path(label)] for label in frame.columns]] = values
    return given


def _answers(tree: Tree, chosen: np.ndarray, paths: list[Path]) -> np.ndarray:
    task, label = np.nonzero(tree.ends(chosen))
    names = objects(_plain(paths))[label].tolist()
    stops = np.cumsum(np.bincount(task, minlength=len(chosen))).tolist()
    return objects([names[start:stop] for start, stop in zip([0, *stops], stops, strict=False)])
