"""The domain voters by name. To add one, write a `Voter` and list it here."""

from typing import Any

from label_studio_dav.consensus.voters.classifiers import classifier_voter, forest, knn, logistic
from label_studio_dav.consensus.voters.papers.crowd_layers import conal, crowd_layer
from label_studio_dav.consensus.voters.papers.head import head_voter
from label_studio_dav.consensus.voters.papers.speelfc import speelfc
from label_studio_dav.consensus.voters.papers.strategies import (
    certainty_weighted,
    gold_only,
    iterated,
    plain,
    semi_supervised,
)
from label_studio_dav.consensus.voters.papers.uncertainty import dirichlet, entropy, label_and_model
from label_studio_dav.consensus.voters.training_set import Voter
from label_studio_dav.errors import InputError

HEAD_VOTERS: dict[str, Voter] = {
    "linear": head_voter(plain),
    "entropy_weighted": head_voter(certainty_weighted(entropy)),
    "dirichlet_weighted": head_voter(certainty_weighted(dirichlet)),
    "lmu_weighted": head_voter(certainty_weighted(label_and_model)),
    "semi_supervised": head_voter(semi_supervised()),
    "gold_only": gold_only(head_voter(plain)),
    "gold_semi_supervised": gold_only(head_voter(semi_supervised())),
    "iterated": head_voter(iterated()),
    "crowd_layer": head_voter(crowd_layer),
    "speelfc": head_voter(speelfc),
    "conal": head_voter(conal),
}

VOTERS: dict[str, Voter] = {
    "knn": knn,
    "logistic": logistic,
    "forest": forest,
    **HEAD_VOTERS,
}


def find_voter(voter: Any) -> Voter | None:
    """The voter that a setting names; None for `auto`, which blends voters of its own."""
    if isinstance(voter, str) and (voter == "auto" or voter in VOTERS):
        return VOTERS.get(voter)
    if not isinstance(voter, type) and all(hasattr(voter, name) for name in ("fit", "predict", "get_params")):
        return classifier_voter(voter)
    raise InputError(f"voter must be a scikit-learn classifier or one of auto, {', '.join(VOTERS)}; not {voter!r}.")
