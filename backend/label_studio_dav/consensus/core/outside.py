"""What outside models have earned, from their answers on the tasks that people answered without seeing them.

People err too, so a model's agreement with them understates its accuracy. If it is right with probability a, and they
with probability c, and two wrong answers are the same with probability k,

    P(they agree)  =  a c + (1 − a) (1 − c) k.

Votes cannot show a model to be better than the team, so c is taken to be at least as high as a. Only gold has c = 1.
"""

from dataclasses import dataclass

import numpy as np
import scipy
from scipy.special import expit

from label_studio_dav.consensus.metrics.intervals import share_interval

LEAST_COMPARED = 10
"""Tasks on which a model must have met people or gold before anything is said of it."""
MOST_SHARED = 0.5
"""Two models are independent once each is known to repeat less than this share of the other's mistakes."""
PEER_ERRORS = 1.5
"""A model that errs more than this many times as often as one person does not vote against one person alone."""
_WORTH_OF_VOTES = 100
"""However many tasks people have voted on, together they count for at most so many random gold tasks."""
_PRIOR_WIDTH = 2.0
"""Of each coefficient, in log-odds."""


@dataclass(frozen=True)
class Yardstick:
    """The labels that models are set against. Each array has an entry for each task that has such a label.

    Attributes:
        confidence: That the label is right: 1 for gold.
        audited: Whether it is gold that was drawn at random.
        coincidence: The chance that two wrong answers are the same.
    """

    confidence: np.ndarray
    audited: np.ndarray
    coincidence: float

    def weights(self, answered: np.ndarray) -> np.ndarray:
        """What each task counts for, in judging a model that `answered` these."""
        voted = answered & ~self.audited
        return np.where(voted, min(1, _WORTH_OF_VOTES / max(voted.sum(), 1)), answered)

    def agreement(self, answered: np.ndarray, agrees: np.ndarray) -> float:
        """The weighted share of agreement, which is a half until there is any evidence."""
        weights = self.weights(answered)
        return float((weights @ agrees + 1) / (weights.sum() + 2))

    def fit_accuracy(self, answered: np.ndarray, agrees: np.ndarray, signs: np.ndarray) -> np.ndarray:
        """Coefficients by which an answer's `signs`, tasks by features, give the log-odds that it is right."""
        weights = self.weights(answered)
        people = np.maximum(self.confidence, np.sqrt(self.agreement(answered, agrees)))
        by_chance = (1 - people) * self.coincidence

        def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            right = expit(signs @ coefficients)
            agreeing = by_chance + (people - by_chance) * right
            seen = np.where(agrees, agreeing, 1 - agreeing).clip(1e-12)
            slope = np.where(agrees, 1, -1) * (people - by_chance) * right * (1 - right) / seen
            pull = coefficients / _PRIOR_WIDTH**2
            return pull @ coefficients / 2 - weights @ np.log(seen), pull - (weights * slope) @ signs

        return scipy.optimize.minimize(loss, np.zeros(signs.shape[1]), jac=True, method="L-BFGS-B").x


def related_groups(mistakes: np.ndarray, repeated: np.ndarray) -> np.ndarray:
    """A group for each model. Models share one until they have shown that they do not share their mistakes.

    Both are models by models: the row's mistakes on tasks that the column answered, and those that it made too.
    """
    from scipy.sparse.csgraph import connected_components

    highest = np.vectorize(lambda same, total: share_interval(same, total)[1])(repeated, mistakes)
    return connected_components(highest >= MOST_SHARED, directed=False)[1]
