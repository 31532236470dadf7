"""The copy of an earlier project's tasks that a project starts from. They teach each fit, and are in no result."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.aggregation import aggregate
from label_studio_dav.answers.result import Result
from label_studio_dav.consensus.core.status import settled_threshold
from label_studio_dav.features import Content
from label_studio_dav.pipeline.state import State
from label_studio_dav.store import ProjectStore
from label_studio_dav.studio.votes import Ballots, Vote, gold_table, vote_table


def stored_origin(stored: ProjectStore, state: State) -> dict[str, Any] | None:
    """The earlier project's `title`, and how many of its `tasks` were copied."""
    saved = stored.get("earlier")
    return saved if saved and saved["created_at"] == state.project.created_at else None


class EarlierTasks:
    """Each has its `data`, its `votes` by control, and its `gold`. Their ids are negative, as no task's here is."""

    def __init__(self, stored: ProjectStore, state: State) -> None:
        self._state = state
        copied = stored.get("earlier_tasks") if stored_origin(stored, state) else ()
        self._tasks = {-number: task for number, task in enumerate(copied, 1)}

    @property
    def data(self) -> dict[int, dict[str, Any]]:
        """By task."""
        return {number: task["data"] for number, task in self._tasks.items()}

    def fit(self, arguments: dict[str, Any], content: Content, ballots: Ballots) -> Result:
        """`aggregate` for one control: learned from both projects, and applied to this one's tasks.

        `content` is that of both. A method that cannot be applied apart from its fit gets this project's votes alone.
        """
        if not self._tasks:
            return aggregate(tasks=content, **arguments)
        rows = np.flatnonzero(~content.index.isin(list(self._tasks)))
        own = content.index[rows]
        both = aggregate(tasks=content, **arguments | self._with_earlier(arguments, ballots))
        if not both.learned:
            return aggregate(tasks=replace(content, index=own, features=content.features.take(rows)), **arguments)

        # No label here is settled on the credit of the earlier ones, nor any before somebody has voted here.
        voted = both.labels.loc[own].query("source in ('single', 'consensus')")["confidence"].to_numpy()
        threshold = settled_threshold(voted, arguments["target_accuracy"], arguments["confidence_floor"])
        learned: dict[str, Any] = both.learned | {
            "threshold": max(both.learned["threshold"], threshold if len(voted) else 1.1)
        }
        if "domain" in learned and not len(voted):
            learned["domain"] = learned["domain"] | {"accuracy": None}
        domain = None if both.domain_votes is None else both.domain_votes.loc[own]
        result = aggregate(tasks=own.to_frame(index=False), domain_votes=domain, learned=learned, **arguments)
        return replace(result, notes=both.notes)

    def _with_earlier(self, arguments: dict[str, Any], ballots: Ballots) -> dict[str, Any]:
        """The votes and gold, with those of the earlier answers that today's config can read."""
        question = ballots.question
        votes = []
        gold = {}
        for number, task in self._tasks.items():
            for annotator, answer, shown in self._state.by_control(task["votes"]).get(question.name, ()):
                if (today := ballots.current(answer, task["data"])) is not None:
                    votes.append(Vote(number, annotator, today, ballots.current(shown, task["data"]), "", None))
            decided = self._state.by_control(task["gold"]).get(question.name)
            if (today := ballots.current(decided, task["data"])) is not None:
                gold[number] = today
        return {
            "votes": _joined(arguments["votes"], vote_table(question.kind, votes)),
            "gold": _joined(arguments["gold"], gold_table(question.kind, gold)),
        }


def _joined(own: pd.DataFrame | None, earlier: pd.DataFrame | None) -> pd.DataFrame | None:
    filled = [frame for frame in (own, earlier) if frame is not None and len(frame)]
    return pd.concat(filled, ignore_index=True) if filled else own
