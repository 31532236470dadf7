"""Where a domain vote can come from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from label_studio_dav.consensus.core.features import Features
from label_studio_dav.consensus.voters.training_set import Voter


@dataclass(frozen=True)
class DomainSources:
    """The content and a voter for it, or another model's answers, or both.

    Attributes:
        keys: As in `TrainingSet`.
        voter: In place of the default voters.
        given: Another model's domain vote, with a row a task, NaN where there are none.
        plain: As in the DAV paper: voters learn from the shares of the votes, and a lone voter's output is the
            domain vote as it stands.
        models: By name, outside models' probabilities, NaN where one is silent. They are no part of the domain vote.
    """

    keys: np.ndarray
    features: Features | None = None
    voter: Voter | None = None
    given: np.ndarray | None = None
    plain: bool = False
    models: Mapping[str, np.ndarray] = field(default_factory=dict)
