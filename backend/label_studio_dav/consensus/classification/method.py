"""What a method for single choices takes and gives.

It gives the labels' probabilities. Confidence and priority come from the default model, for all methods alike.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from label_studio_dav.consensus.core.em import Convergence
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.votes import Votes


@dataclass(frozen=True)
class MethodInput:
    """At least one vote and two classes, unless the method is `incremental`.

    Attributes:
        domain: The out-of-sample domain vote, tasks by classes, NaN where there is none.
        posterior: The default model's, tasks by classes.
        alpha0: The weight of the domain vote, or None to learn it.
        state: Where an `incremental` method keeps what it learns.
    """

    votes: Votes
    domain: np.ndarray | None
    posterior: np.ndarray
    alpha0: float | None
    state: LearnedState


@dataclass(frozen=True)
class MethodOutput:
    """A method's answer.

    Attributes:
        probabilities: Tasks by classes. The rows of gold tasks should not show their own gold.
        annotators: Further columns for `Result.annotators`.
        convergence: That of its EM, if it has one.
    """

    probabilities: np.ndarray
    annotators: dict[str, np.ndarray] = field(default_factory=dict)
    convergence: Convergence | None = None
    alpha0: float | None = None


@dataclass(frozen=True)
class Method:
    """A way to merge votes.

    Attributes:
        uses_domain: Whether the domain vote has a part in its labels.
        incremental: Whether it can label a few tasks alone, given the `state` of an earlier fit.
    """

    fit: Callable[[MethodInput], MethodOutput]
    uses_domain: bool = False
    incremental: bool = False
