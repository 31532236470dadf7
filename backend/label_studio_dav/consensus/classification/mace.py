"""MACE (Hovy et al., 2013): an annotator knows the answer with some competence, and otherwise guesses by habit.

    P(vote | c, annotator) = competence · [vote = c] + (1 - competence) · habit[vote]

Fitted by variational Bayes, with a Beta(0.5, 0.5) prior on competence. The Dirichlet prior on habits is stronger
than the usual 10: the model takes classes to be equally common, and would else put a common one down to habit.

Example:
    >>> from label_studio_dav import aggregate
    >>> import pandas as pd
    >>> votes = pd.DataFrame({"task": [1, 1, 1, 2, 2, 2], "annotator": list("abcabc"), "label": list("xxyyyy")})
    >>> aggregate(votes, method="mace").labels.label.tolist()
    ['x', 'y']
"""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from label_studio_dav.consensus.classification.method import MethodInput, MethodOutput
from label_studio_dav.consensus.classification.weighting import fit_weights

_HABIT_PRIOR = 200


class _Competence(NamedTuple):
    """By annotator; and for each of their labels the `odds` of knowing against guessing, given that it is right."""

    competence: np.ndarray
    odds: np.ndarray


def mace(given: MethodInput) -> MethodOutput:
    """EM from majority vote."""
    votes = given.votes
    pairs = votes.pairs
    cast = np.bincount(pairs.of_vote)

    def update(old: _Competence, right: np.ndarray) -> _Competence:
        knew = np.bincount(pairs.of_vote, right) * old.odds / (1 + old.odds)
        known = np.bincount(pairs.annotator, knew, votes.n_annotators)
        guessed = votes.per_annotator - known
        habit = digamma(cast - knew + _HABIT_PRIOR) - digamma(guessed + _HABIT_PRIOR * votes.n_classes)[pairs.annotator]
        odds = np.exp((digamma(known + 0.5) - digamma(guessed + 0.5))[pairs.annotator] - habit)
        return _Competence((known + 0.5) / (votes.per_annotator + 1), odds)

    start = _Competence(np.zeros(votes.n_annotators), np.full(len(cast), float(votes.n_classes)))
    fitted = fit_weights(votes, start, update, lambda found: np.log1p(found.odds)[pairs.of_vote], max_iter=50)
    return MethodOutput(fitted.posterior, {"competence": fitted.parameters.competence}, fitted.convergence)
