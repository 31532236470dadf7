"""What a fit learns, kept as plain JSON values so that it can be applied to new votes.

A model asks for each parameter with a function that learns it. A fresh fit calls the function and keeps the result.
When an earlier fit is applied, the kept result comes back, and the same code labels the tasks.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from label_studio_dav.consensus.core.em import Convergence, run_em
from label_studio_dav.consensus.core.votes import NONE
from label_studio_dav.errors import InputError


class NeedsRefit(InputError):
    """An earlier fit cannot be applied to these votes."""


class LearnedState:
    """The parameters of one fit, by name.

    Attributes:
        fitted: Whether they come from an earlier fit.
        places: Each annotator's place in that fit, or `NONE` for a newcomer. None in a fresh fit.
        convergence: That of the run of `by_em` which ended furthest from converging.
    """

    def __init__(self, values: dict[str, Any] | None = None, places: np.ndarray | None = None) -> None:
        self.fitted = values is not None
        self.values = {} if values is None else values
        self.places = places
        self.convergence: Convergence | None = None

    def __getitem__(self, name: str) -> Any:
        if name not in self.values:
            raise NeedsRefit(f"`learned` has no {name!r}, so these votes need a new fit.")
        return self.values[name]

    def shared(self, name: str, learn: Callable[[], Any]) -> Any:
        """A plain JSON value that holds for all annotators."""
        if not self.fitted:
            self.values[name] = learn()
        return self[name]

    def part(self, name: str) -> LearnedState:
        """A state of its own, kept under `name`, for a model that runs twice in one fit."""
        part = LearnedState(self[name] if self.fitted else None, self.places)
        self.shared(name, lambda: part.values)
        return part

    def per_annotator(self, name: str, learn: Callable[[], np.ndarray]) -> np.ndarray:
        """An array whose last axis is the annotators. The expert's place, the last, is what a newcomer gets."""
        if self.places is not None:
            saved = self[name]
            return np.reshape(saved["values"], saved["shape"])[..., np.append(self.places, NONE)]
        found = learn()
        self.values[name] = {"shape": list(found.shape), "values": found.ravel().tolist()}
        return found

    def by_em(
        self,
        name: str,
        e_step: Callable[[np.ndarray], np.ndarray],
        m_step: Callable[[np.ndarray], np.ndarray],
        start: Callable[[], np.ndarray],
        steps: int,
    ) -> np.ndarray:
        """An array as in `per_annotator`, learned by so many steps of EM. `m_step` takes the posterior alone."""

        def learn() -> np.ndarray:
            fitted = run_em(e_step, lambda _, posterior: m_step(posterior), start(), max_iter=steps, stop_early=False)
            if self.convergence is None or fitted.convergence.change > self.convergence.change:
                self.convergence = fitted.convergence
            return fitted.parameters

        return self.per_annotator(name, learn)
