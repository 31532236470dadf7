"""Items put in order: `Pairwise` and `Ranker`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import code, objects, structure
from label_studio_dav.answers.fitting import MergedAnswers
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.kind import Answer, Control, Item, Kind, filled_in
from label_studio_dav.answers.model_fit import fit_with_models
from label_studio_dav.answers.result import Result
from label_studio_dav.answers.vote_table import VoteTable
from label_studio_dav.consensus.core.array_ops import ranges
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.whole_answers import SLACK
from label_studio_dav.consensus.pairwise.comparisons import PairedItems
from label_studio_dav.consensus.pairwise.fit import METHODS, TaskPairs, merge_comparisons, rank_items
from label_studio_dav.errors import InputError

MAX_RANKED = 200
TIE = "tie"
_BUCKET = "bucket:"
"""In a ranking, an entry that starts with this opens a bucket, so that buckets merge as items do."""


class Pairwise(Kind):
    """An answer is `left`, `right` and the `label` of the two that won; or a ranking, as a list with the best first.

    In a table, a ranking is the `label` of a row with no `left` and `right`, and a `label` may be `tie`.
    """

    name = "pairwise"
    columns = ("left", "right", "label")
    needs_task = False
    methods = tuple(METHODS)

    def fit(self, inputs: FitInputs) -> Result:
        """Where votes have no `task`, each pair of items is one, in whichever order it was shown."""
        inputs.refuse(self.name, "classes")
        if inputs.votes.empty and len(inputs.index):
            inputs = replace(inputs, votes=inputs.votes.assign(task=None))
        votes = inputs.votes
        gold = inputs.gold
        if "task" in votes:
            if (lost := votes["task"].isna() & votes["label"].notna()).any():
                raise InputError(f"Row {votes.index[lost][0]} of `votes` has no `task`.")
            if inputs.model_table is not None and "task" not in inputs.model_table:
                raise InputError("`models` needs a column named `task`, as `votes` has.")
            return super().fit(replace(inputs, gold=None if gold is None else self._with_sides(gold, votes)))
        if len(inputs.index):
            raise InputError("`votes` has no `task` column, so `tasks`, `gold` and `models` cannot name tasks.")
        given = {"votes": votes, "gold": gold, "models": inputs.model_table}
        tidied = {name: self.tidy(frame, name) for name, frame in given.items() if frame is not None}
        tables = list(tidied.values())
        if any(frame["left"].hasnans for frame in tables):
            raise InputError("Rankings need a `task` column.")
        item, names = code([name for side in ("left", "right") for frame in tables for name in frame[side].tolist()])
        first, second = np.sort(item.reshape(2, -1), axis=0)
        pairs, task = np.unique(first * len(names) + second, return_inverse=True)
        sides = np.divmod(pairs, max(len(names), 1))
        # A pair's id depends on its items alone, so that a fit knows it again.
        keys = _keys(objects(names))
        ids = pd.Index(keys[sides[0]] * 3 + keys[sides[1]])
        parts = np.split(ids.to_numpy()[task], np.cumsum(list(map(len, tables))))
        keyed = {name: frame.assign(task=part) for (name, frame), part in zip(tidied.items(), parts, strict=False)}
        inputs = replace(inputs, index=ids, votes=keyed["votes"], gold=keyed.get("gold"))
        result = fit_with_models(self, inputs, keyed.get("models"))
        index = pd.MultiIndex([names, names], list(sides), names=["first", "second"])

        def by_pair(frame: Any) -> Any:
            return None if frame is None else frame.set_axis(index[ids.get_indexer(frame.index)])

        return replace(
            result, **{name: by_pair(getattr(result, name)) for name in ("labels", "unreviewed", "prefills")}
        )

    def _with_sides(self, gold: pd.DataFrame, votes: pd.DataFrame) -> pd.DataFrame:
        """Gold that names only a task's winner takes the two items from the votes."""
        if "task" not in gold:
            raise InputError("`gold` needs a column named `task`, as `votes` has.")
        if "left" in gold:
            return gold
        sides = self.tidy(votes, "votes").sort_values("annotator", key=lambda names: names.astype(str))
        return gold.merge(sides.drop_duplicates("task")[["task", "left", "right"]], "left", on="task")

    def tidy(self, frame: pd.DataFrame, table: str) -> pd.DataFrame:
        if missing := [name for name in self.columns if name not in frame]:
            raise InputError(f"`{table}` needs a column named `{missing[0]}`.")
        frame = frame[frame["label"].notna()]
        left, right, label = (frame[name].to_numpy(object, copy=True) for name in self.columns)
        no_left, no_right = (frame[side].isna().to_numpy() for side in ("left", "right"))
        ranked = no_left & no_right
        for row in np.flatnonzero(ranked):
            label[row] = ranking = structure(label[row])
            if not (isinstance(ranking, list) and 0 < len(ranking) == len(code(ranking)[1]) <= MAX_RANKED):
                raise InputError(
                    f"Row {frame.index[row]} of `{table}` has no `left` and `right`, so its `label` must be a ranking: "
                    f"a list of up to {MAX_RANKED} different items."
                )
        unusable = no_left | no_right | ranked
        left[unusable] = right[unusable] = ""
        named = (label == left) | (label == right) | (label == TIE)
        if (wrong := ~ranked & (unusable | (left == right) | ~named)).any():
            raise InputError(
                f"Row {frame.index[wrong][0]} of `{table}` must have two different items as `left` and `right`, "
                "and one of them as its `label`, or `tie`."
            )
        return frame.assign(label=label) if ranked.any() else frame

    def merge(self, table: VoteTable, inputs: FitInputs, state: LearnedState) -> MergedAnswers:
        votes = table.votes
        data, names, ranked = _comparisons(table)
        is_ranking = votes.by_task(ranked) > 0
        pairs = TaskPairs.of(data, is_ranking)
        if (mixed := (np.bincount(pairs.task, minlength=votes.n_tasks) > 1) & ~is_ranking).any():
            raise InputError(
                f"The votes on task {table.index[mixed][0]} compare different pairs. "
                "Give each pair a task of its own, or leave out the `task` column."
            )
        found = merge_comparisons(data, pairs, table.keys, _keys(names), inputs.method, state)

        label, left, right = (np.full(votes.n_tasks, None) for _ in range(3))
        plain = ~pairs.ranked
        label[pairs.task[plain]] = names[np.where(found.lead > 0, pairs.one, pairs.other)[plain]]
        label[pairs.task[found.tied]] = TIE
        left[pairs.task[plain]] = names[data.left[pairs.first[plain]]]
        right[pairs.task[plain]] = names[data.right[pairs.first[plain]]]
        if ranked.any():
            task, item = rank_items(pairs, found.lead, len(names))
            starts = np.searchsorted(task, np.arange(votes.n_tasks + 1))
            for place, alone in dict(zip(votes.task[ranked], table.rows["label"][ranked], strict=True)).items():
                label[place] = names[item[starts[place] : starts[place + 1]]].tolist() or alone
        return MergedAnswers(
            label,
            found.estimates,
            found.annotators,
            extras={"scores": pd.Series(found.score, pd.Index(names.tolist(), name="item"), name="score")},
            columns={"left": left, "right": right},
            tolerance=SLACK,
            incremental=inputs.method == "auto",
        )

    def handles(self, control: Control) -> bool:
        return len(control.sides) == 2 if control.tag == "pairwise" else control.tag == "ranker"

    def read(self, control: Control, items: list[Item], data: Mapping[str, Any]) -> Answer | None:
        if not items:
            return None
        if control.tag == "pairwise":
            sides = _sides(control, data)
            return {**sides, "label": sides[items[-1]["value"]["selected"]]}
        lists = items[-1]["value"]["ranker"]
        buckets = control.labels
        if set(lists) - {control.name, *buckets}:
            raise InputError("a bucket that the ranker does not have")
        ranking = [str(name) for bucket in buckets for name in (_BUCKET + bucket, *lists.get(bucket, ()))]
        ranking = ranking or [str(name) for name in lists[control.name]]
        if len(set(ranking)) < len(ranking) or len(ranking) > MAX_RANKED:
            raise InputError(f"a ranking that repeats an item or has more than {MAX_RANKED}")
        return ranking or None

    def write(self, control: Control, answer: Answer, data: Mapping[str, Any]) -> list[Item]:
        if control.tag == "pairwise":
            chosen = [side for side, name in _sides(control, data).items() if name == answer["label"]]
            return [control.item({"selected": side}, to_name=control.name) for side in chosen]
        lists: dict[str, list[str]] = {bucket: [] for bucket in control.labels or [control.name]}
        current = next(iter(lists.values()))
        for name in answer:
            if name.startswith(_BUCKET) and name.removeprefix(_BUCKET) in lists:
                current = lists[name.removeprefix(_BUCKET)]
            else:
                current.append(name)
        return [control.item({"ranker": lists})]

    def options(self, control: Control, data: Mapping[str, Any]) -> tuple[Answer, ...]:
        sides = _sides(control, data) if control.tag == "pairwise" else {}
        return tuple({**sides, "label": item} for item in sides.values())

    def rows(self, answer: Answer) -> Iterable[dict[str, Any]]:
        return [answer if isinstance(answer, dict) else {"left": None, "right": None, "label": answer}]

    def answers(self, result: Result) -> dict[Any, Answer]:
        return self._answers(result.labels)

    def prefills(self, result: Result) -> dict[Any, Answer]:
        return {} if result.prefills is None else self._answers(result.prefills)

    def _answers(self, frame: pd.DataFrame) -> dict[Any, Answer]:
        rows = frame.loc[frame["label"].notna(), list(self.columns)]
        return {
            task: row["label"] if isinstance(row["label"], list) else row for task, row in rows.to_dict("index").items()
        }

    def describe(self, answer: Answer) -> str:
        if isinstance(answer, dict):
            if answer["label"] not in (answer["left"], answer["right"]):
                return TIE
            return f"{'left' if answer['label'] == answer['left'] else 'right'}: {answer['label']}"
        return " > ".join(map(str, answer))

    def distance(self, first: Answer, second: Answer) -> float:
        """For rankings, the share of pairs that are the other way round."""
        if isinstance(first, list) and isinstance(second, list):
            pairs = set(combinations(first, 2))
            return len(pairs - set(combinations(second, 2))) / max(len(pairs), 1)
        one, other = (answer["label"] if isinstance(answer, dict) else answer for answer in (first, second))
        return float(one != other)


def _sides(control: Control, data: Mapping[str, Any]) -> dict[str, str]:
    """The two items, named by their content, so that one that is on several tasks gets one score."""
    left, right = (filled_in(side.get("value", ""), data) for side in control.sides)
    return {"left": left, "right": right if right != left else f"{right} (right)"}


def _comparisons(table: VoteTable) -> tuple[PairedItems, np.ndarray, np.ndarray]:
    """Every two items that a vote orders, the names of the items, and which votes are rankings."""
    left, right, label = (table.rows[name].to_numpy(object) for name in ("left", "right", "label"))
    ranked = table.rows["left"].isna().to_numpy()
    plain = np.flatnonzero(~ranked)
    lists = label[ranked].tolist()
    item, names = code([*left[plain], *right[plain], *(name for ranking in lists for name in ranking)])
    length = np.array(list(map(len, lists)), np.int64)
    owner, place = ranges(2 * len(plain) + np.cumsum(length) - length, length)
    above, below = ranges(place + 1, 2 * len(plain) + np.cumsum(length)[owner] - place - 1)
    # A ranking has no sides. Dealing its pairs out to both keeps it from looking like a bias.
    side = np.arange(len(above)) % 2 == 0
    vote = np.flatnonzero(ranked)[owner[above]]
    below = item[below]
    above = item[place[above]]
    sign = (label[plain] == left[plain]).astype(int) - (label[plain] == right[plain])
    data = PairedItems(
        table.with_kept(),
        vote=np.append(plain, vote),
        left=np.append(item[: len(plain)], np.where(side, above, below)),
        right=np.append(item[len(plain) : 2 * len(plain)], np.where(side, below, above)),
        sign=np.append(sign, np.where(side, 1, -1)),
        n_items=len(names),
    )
    return data, objects(names), ranked


def _keys(names: np.ndarray) -> np.ndarray:
    """A hash of each item's name."""
    return pd.util.hash_array(objects(list(map(str, names))), categorize=False)
