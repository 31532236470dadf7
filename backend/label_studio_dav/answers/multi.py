"""Any number of options, perhaps from a hierarchy: multiple and nested `Choices`, and `Taxonomy`."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from label_studio_dav.answers.ballots import Ballots
from label_studio_dav.answers.cells import code, numbers, objects, structure
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.kind import Answer, Control, Item
from label_studio_dav.answers.merger import Merged, Merger, content_shares, dav_method
from label_studio_dav.consensus.kinds import label_sets
from label_studio_dav.consensus.kinds.label_sets import ROOT, Tree
from label_studio_dav.consensus.kinds.panel import ECHO, Panel, total
from label_studio_dav.errors import InputError, UnknownLabel

MAX_CELLS = 50_000_000
"""Of tasks, or of annotators, times labels."""

Path = tuple[Any, ...]


class Multi(Merger):
    """An answer is a sorted list of labels, and an empty one says that none applies.

    A label below the top of a hierarchy is its path, as a list. It implies the labels above it.
    """

    name = "multi"
    uses_content = True
    methods = ("auto", "dav", "majority")

    def tidy(self, frame: pd.DataFrame, table: str) -> pd.DataFrame:
        frame = frame[frame["label"].notna()]
        cells = frame["label"].tolist()
        keys = [name for name in ("task", "annotator") if name in frame]
        if cells and not any(isinstance(structure(cell), list) for cell in cells):  # one row a ticked label
            group = frame.groupby(keys, sort=False).ngroup().tolist()
            frame, ticked = frame.drop_duplicates(keys), cells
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

    def merge(self, ballots: Ballots, inputs: FitInputs) -> Merged:  # type: ignore[override]
        panel, method, votes = ballots.panel, dav_method(inputs), ballots.column("label")
        own = objects(votes) != objects(ballots.column("shown"))
        paths, tree, ticked = _hierarchy(inputs, panel, votes)
        ticks = label_sets.weigh(panel, ticked, np.where(own, 1, ECHO))
        domain = _domain(inputs, panel, ticked, own, paths)
        prior = label_sets.prior_odds(ticks, domain, (panel.by_task(own) > 0) & (panel.by_task(~own) == 0))
        odds, unshared = label_sets.tempered(panel, ticks, prior)

        voted, share = panel.size > 0, label_sets.shares(panel, ticked)
        modelled = np.zeros(panel.n_tasks, bool) if domain is None else ~np.isnan(domain).all(axis=1)
        modelled &= len(panel) > 0
        alpha0 = 1.0 if inputs.alpha0 == "auto" else float(inputs.alpha0)
        if method == "auto":
            # The content can weigh a label that somebody ticked, but cannot add one that everybody passed over.
            probabilities, standing = expit(odds), np.where(voted[:, None] & (share == 0), -1e6, prior + ticks.evidence)
        else:
            probabilities = share if domain is None or method == "majority" else _dav(panel, share, domain, alpha0)
            standing = probabilities - 0.5 + 1e-7 * np.tanh(odds)
        chosen = label_sets.choose(tree, standing)
        label = _answers(tree, chosen, paths)
        answered = voted | (modelled & (method != "majority"))
        label[~answered], probabilities[~answered] = None, np.nan
        label[panel.task[panel.gold]] = objects([_plain(votes[vote]) for vote in np.flatnonzero(panel.gold)])

        vote, ticked_label = ticked.nonzero()
        shared = total(vote, chosen[panel.task[vote], ticked_label], len(panel))
        same = (shared == np.diff(ticked.indptr)) & (shared == chosen.sum(axis=1)[panel.task])
        columns = pd.Index([path if len(path) > 1 else path[0] for path in paths], name="label", tupleize_cols=False)
        extras = {"method": method, "probabilities": pd.DataFrame(probabilities, ballots.index, columns)}
        if domain is not None and modelled.any():
            alone = label_sets.choose(tree, prior[modelled])
            sure = label_sets.chance_of(tree, prior[modelled], alone) * unshared
            extras["prefills"] = pd.DataFrame(
                {"label": _answers(tree, alone, paths), "confidence": sure}, ballots.index[modelled]
            )
            extras["domain_votes"] = pd.DataFrame(domain, ballots.index, columns)
            extras["alpha0"] = alpha0 if method == "dav" else None
        skills = {"accuracy": panel.rate(same & own, own, 0.8, 2), "recall": ticks.recall, "precision": ticks.precision}
        confidence = label_sets.chance_of(tree, odds, chosen) * unshared
        return Merged(label, confidence, panel.by_task(~same) > 0, skills, extras, tolerance=0)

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
        paths, offered = [_path(label) for label in answer], control.offered(data)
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


def _hierarchy(inputs: FitInputs, panel: Panel, votes: list[Any]) -> tuple[list[Path], Tree, sparse.csr_array]:
    """Every label as its path, what the votes show an answer may look like, and votes by labels."""
    answer, answers = code(votes)
    ends = {path for paths in answers for path in paths}
    listed = [_path(label) for label in inputs.classes or ()]
    if inputs.classes is not None and (strange := _sorted(ends - _closure(listed))):
        raise InputError(f"The label {_plain(strange)[0]!r} is not one of the classes.")
    given = [] if inputs.domain_votes is None else map(_path, inputs.domain_votes.columns)
    paths = _sorted(_closure([*ends, *listed, *given]))
    if max(panel.n_tasks, panel.n_annotators) * len(paths) > MAX_CELLS:
        raise InputError(
            f"{max(panel.n_tasks, panel.n_annotators):,} tasks or annotators times {len(paths):,} labels is over the "
            f"limit of {MAX_CELLS:,}. Aggregate them in parts."
        )
    place = {path: n for n, path in enumerate(paths)}
    parent = np.array([place.get(path[:-1], ROOT) for path in paths], np.int64)
    can_end = np.array([*(path in ends for path in paths), () in answers])
    members = [sorted(map(place.__getitem__, _closure(paths))) for paths in answers]
    starts, columns = np.cumsum([0, *map(len, members)]), np.array([n for labels in members for n in labels], np.int64)
    ticked = sparse.csr_array((np.ones(len(columns)), columns, starts), shape=(len(answers), len(paths)))[answer]
    return paths, Tree(parent, can_end, max(map(len, answers), default=0)), ticked


def _domain(
    inputs: FitInputs, panel: Panel, ticked: sparse.csr_array, own: np.ndarray, paths: list[Path]
) -> np.ndarray | None:
    """Tasks by labels: the caller's domain vote where there is one, and otherwise one learned from the content."""
    independent = Panel(panel.task[own], panel.annotator[own], panel.n_tasks, panel.n_annotators)
    learned = None
    if inputs.features is not None and paths:
        learned = content_shares(inputs, independent, label_sets.shares(independent, ticked[own]))
    if inputs.domain_votes is None:
        return learned
    frame = inputs.domain_votes.reindex(inputs.index)
    values = numbers(frame.set_axis(map(str, frame), axis=1), list(map(str, frame)), "domain_votes")
    if (wrong := ((values < 0) | (values > 1)).any(axis=1)).any():
        raise InputError(f"The `domain_votes` of task {frame.index[wrong][0]} are not probabilities from 0 to 1.")
    given = np.full((panel.n_tasks, len(paths)), np.nan)
    given[:, [paths.index(_path(label)) for label in frame.columns]] = values
    return given if learned is None else np.where(np.isnan(given), learned, given)


def _dav(panel: Panel, share: np.ndarray, domain: np.ndarray, alpha0: float) -> np.ndarray:
    """Eq. 5 for each label: (its ticks + α₀ q) / (votes + α₀)."""
    votes = panel.size[:, None]
    weight = np.where(votes > 0, alpha0, 1) * ~np.isnan(domain) * (panel.by_task(panel.gold) == 0)[:, None]
    return (votes * share + weight * np.nan_to_num(domain)) / np.maximum(votes + weight, 1e-300)


def _answers(tree: Tree, chosen: np.ndarray, paths: list[Path]) -> np.ndarray:
    task, label = np.nonzero(tree.ends(chosen))
    names, stops = objects(_plain(paths))[label].tolist(), np.cumsum(np.bincount(task, minlength=len(chosen))).tolist()
    return objects([names[start:stop] for start, stop in zip([0, *stops], stops, strict=False)])
