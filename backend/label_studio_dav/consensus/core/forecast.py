"""What the votes that are still worth buying will cost and gain.

A sample of the tasks is played forward with annotators of varying skill, under the rule that `next` follows. They
share mistakes, so each further vote tells less, and the labels gain only a part of what independent votes would give.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from label_studio_dav.consensus.core.array_ops import normalise, row_maxima
from label_studio_dav.consensus.core.priority import NextVote, effective_votes

ERROR_COSTS = (4, 6, 9, 13, 18, 25, 35, 50, 100, 200)
"""Values of `error_cost` that span the trade-off."""
RUNS = 4000
"""How many tasks are played forward. A small project's tasks are played several times each."""
REALISED = 0.7
"""The share of the gain from independent votes that the labels of real crowds show."""
_SKILLS = np.array([-1.3, 0, 1.3])
"""Equally common annotators, in log-odds from the typical one."""
_MOST_STEPS = 12


@dataclass(frozen=True)
class Forecast:
    """Where steering ends at one `error_cost`. Accuracies are means of the confidence, over all the tasks.

    Attributes:
        votes: How many are still to buy.
        capped: Whether the budget ends the buying before the price does.
        accuracy: At the end. A task without a label counts as wrong.
        gain: How much of that the further votes add.
        reaches_target: Whether `accuracy` is at least the target.
        reviews: How many of the most doubtful tasks an expert must then decide to reach it.
        enough_error_cost: The least of `ERROR_COSTS` at which votes alone reach it within the budget, if any does.
        audited: Whether random gold backs the confidence. Otherwise `accuracy` can be far too high.
    """

    error_cost: float
    votes: int
    capped: bool
    accuracy: float
    gain: float
    reaches_target: bool
    reviews: int
    enough_error_cost: float | None
    audited: bool


class _Paths(NamedTuple):
    """Runs by the number of further votes, from 0."""

    worth: np.ndarray
    accuracy: np.ndarray


@dataclass(frozen=True)
class Outlook:
    """A sample of the tasks without gold, from which to forecast.

    Attributes:
        posterior: Sampled tasks by classes: the model's own, as votes would change it.
        votes: How many each has; as `confidence` and `priority`, from the table of labels.
        needs_vote: Whether it gets one at any price.
        n_open: How many tasks the sample stands for. `n_tasks` includes those with gold.
        spent: The votes cast so far.
    """

    next_vote: NextVote
    posterior: np.ndarray
    votes: np.ndarray
    confidence: np.ndarray
    priority: np.ndarray
    needs_vote: np.ndarray
    n_open: int
    n_tasks: int
    spent: int
    error_cost: float
    target_accuracy: float
    audited: bool

    def forecast(
        self, error_cost: float | None = None, *, min_votes: int = 1, max_votes: int = 5, budget: int | None = None
    ) -> Forecast:
        """The outcome of buying votes while they are worth it. It takes today's model, which will go on learning.

        Args:
            error_cost: As in `aggregate`; by default, that of the fit.
            min_votes: On every task without gold, as `max_votes` is the most.
            budget: The most votes in all, those already cast included. By default, three for each task.
        """
        left = max((3 * self.n_tasks if budget is None else budget) - self.spent, 0)
        error_cost = self.error_cost if error_cost is None else error_cost

        def outcome(error_cost: float) -> tuple[float, np.ndarray, bool]:
            return self._outcome(error_cost, min_votes, max_votes, left)

        votes, accuracy, capped = outcome(error_cost)
        allowed = (1 - self.target_accuracy) * self.n_tasks
        errors = self._errors(accuracy)
        remaining = np.cumsum(np.sort(1 - accuracy)) * self._weight  # with the rest of the tasks reviewed
        return Forecast(
            error_cost=error_cost,
            votes=round(votes),
            capped=capped,
            accuracy=1 - errors / max(self.n_tasks, 1),
            gain=(self._errors(self._paths.accuracy[:, 0]) - errors) / max(self.n_tasks, 1),
            reaches_target=bool(errors <= allowed),
            reviews=int(np.ceil(np.count_nonzero(remaining > allowed) * self._weight - 1e-9)),
            enough_error_cost=next((cost for cost in ERROR_COSTS if self._errors(outcome(cost)[1]) <= allowed), None),
            audited=self.audited,
        )

    def _outcome(self, error_cost: float, least: int, most: int, left: int) -> tuple[float, np.ndarray, bool]:
        """The votes bought, each run's accuracy at the end, and whether there were too few `left`."""
        paths = self._paths
        votes = self.votes[self._runs, None] + np.arange(_MOST_STEPS)
        worth = np.where(votes < least, np.inf, paths.worth[:, :-1])
        # A vote is reached only through those before it, so it is bought at the least price on its way.
        price = np.minimum.accumulate(np.where(votes < most, worth, 0), axis=1)
        bought = np.isinf(price) | (np.nan_to_num(price, posinf=0) * error_cost >= 1)
        wanted = int(bought.sum()) * self._weight
        if wanted > left:
            first = np.lexsort((votes.ravel(), -price.ravel()))[: int(left / self._weight)]
            bought = np.isin(np.arange(price.size), first).reshape(price.shape)
        return min(wanted, left), paths.accuracy[np.arange(len(bought)), bought.sum(axis=1)], bool(wanted > left)

    def _errors(self, accuracy: np.ndarray) -> float:
        return float((1 - accuracy).sum() * self._weight)

    @cached_property
    def _runs(self) -> np.ndarray:
        return np.tile(np.arange(len(self.votes)), max(RUNS // max(len(self.votes), 1), 1))

    @property
    def _weight(self) -> float:
        """How many tasks a run stands for."""
        return self.n_open / max(len(self._runs), 1)

    @cached_property
    def _paths(self) -> _Paths:
        random = np.random.default_rng(0)
        runs = self._runs
        posterior = self.posterior[runs]
        votes = self.votes[runs]
        tilted = [self.next_vote.confusion * np.exp(skill * np.eye(posterior.shape[1])) for skill in _SKILLS]
        confusions = np.array([normalise(confusion) for confusion in tilted])
        truth = _draw(posterior, random)
        worth = [np.where(self.needs_vote[runs], np.inf, self.priority[runs])]
        belief = [row_maxima(posterior)]
        undiscounted = posterior
        for _ in range(_MOST_STEPS):
            annotator = random.integers(len(confusions), size=len(runs))
            likelihood = confusions[annotator, :, _draw(confusions[annotator, truth], random)]
            telling = effective_votes(votes + 1) - effective_votes(votes)
            posterior = normalise(posterior * likelihood ** telling[:, None])
            undiscounted = normalise(undiscounted * likelihood)
            votes = votes + 1
            worth.append(self.next_vote.worth(posterior, votes))
            belief.append(undiscounted[np.arange(len(runs)), posterior.argmax(axis=1)])
        return _Paths(np.column_stack(worth), self._accuracy(np.column_stack(belief)))

    def _accuracy(self, belief: np.ndarray) -> np.ndarray:
        """From the model's own belief in each label to the chance that it is right, both runs by further votes."""
        confidence = self.confidence[self._runs, None]
        voted = self.votes > 0
        # As far as the confidence of the tasks with votes falls short of the belief, so will that of the others.
        credit = min((self.confidence[voted].sum() + 9) / (row_maxima(self.posterior)[voted].sum() + 10), 1)
        on_voted = confidence + REALISED * credit * (belief - belief[:, :1])
        on_unvoted = credit * (belief[:, 1:2] + REALISED * (belief - belief[:, 1:2]))
        accuracy = np.where(confidence > 0, on_voted, on_unvoted).clip(0, 1)
        accuracy[:, :1] = confidence
        return accuracy


def _draw(probabilities: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A class for each row."""
    return (probabilities.cumsum(axis=1)[:, :-1] < random.random((len(probabilities), 1))).sum(axis=1)
