"""How good the annotators are when hardly any task has a second vote.

Where a lone vote and the content disagree, either may be wrong, and EM barely moves along that ridge. So a few levels
of skill are tried, each with the blend that suits it. Overruling careful people costs far more than deferring to
careless ones, so a low level must earn its place by clear evidence.
"""

from collections.abc import Callable

import numpy as np

from label_studio_dav.consensus.blend import Blend
from label_studio_dav.consensus.crowd import Crowd
from label_studio_dav.consensus.rows import column_means, log, row_sums, softmax
from label_studio_dav.consensus.votes import NONE, Votes

RISES = np.array([0, 0.6, 1.2, 1.9])
"""In log-odds: from an accuracy of 80% to 97%."""
DEFERENCE = 9.0
"""The evidence, in nats, that it takes to give up one unit of log-odds."""
BLUNDERS = 0.1
"""How often the content misleads, however sure the domain vote is."""
ENOUGH_CHECKS = 100
"""With this many tasks that have a second vote or gold, they alone decide."""


def _fallible(prior: np.ndarray) -> np.ndarray:
    """A domain vote that is sometimes wrong when it is surest, so that annotators are not blamed for those tasks."""
    return (1 - BLUNDERS) * prior + BLUNDERS * column_means(prior)


def likely_rises(
    crowd: Crowd, votes: Votes, opinions: np.ndarray, fit: Callable[[np.ndarray], Blend], checks: int
) -> tuple[float, float]:
    """The rise in skill to act on, and the one that the evidence alone suggests.

    Args:
        votes: Blind votes on the tasks that `opinions` is about.
        fit: From the likelihood of each task's votes to a blend of `opinions`.
        checks: How many tasks have a second vote or gold.
    """
    is_gold, fits = (votes.gold != NONE)[:, None], []
    blends = [fit(votes.with_gold(softmax(crowd.raised(rise).evidence(votes)))) for rise in RISES]
    for rise, blend in zip(RISES, blends, strict=True):
        trial = crowd.raised(rise)
        prior = _fallible(softmax(blend.scores(opinions)))
        for _ in range(6):
            posterior = votes.with_gold(softmax(trial.evidence(votes) + log(prior)))
            trial = trial.updated(votes, votes.unchanged, posterior, shared=0)
        joint = prior * np.exp(trial.evidence(votes))
        fits.append(log(row_sums(np.where(is_gold, joint * votes.with_gold(prior), joint))).sum() + trial.log_prior())
    deference = DEFERENCE * 10 / (10 + checks) * RISES
    say = (1 - checks / ENOUGH_CHECKS) * min(1, 3 * blends[0].trust)  # content that knows nothing has none
    chosen, suggested = say * softmax(np.array([fits + deference, fits]) / 2) @ RISES
    return float(chosen), float(suggested)
