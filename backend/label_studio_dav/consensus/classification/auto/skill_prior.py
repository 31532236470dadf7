"""How good the annotators are when hardly any task has a second vote.

Where a lone vote and the content disagree, either may be wrong, and EM barely moves along that ridge. So a few levels
of skill are tried, each with the blend that suits it. Overruling careful people costs far more than deferring to
careless ones, so a low level must earn its place by clear evidence.
"""

from collections.abc import Callable

import numpy as np

from label_studio_dav.consensus.classification.auto.annotators import AnnotatorModel
from label_studio_dav.consensus.classification.auto.blend import Blend
from label_studio_dav.consensus.classification.auto.hyperparameters import HYPER
from label_studio_dav.consensus.core.array_ops import column_means, log, row_sums, softmax
from label_studio_dav.consensus.core.em import run_em
from label_studio_dav.consensus.core.votes import Votes


def _fallible(prior: np.ndarray) -> np.ndarray:
    """A domain vote that is sometimes wrong when it is surest, so that annotators are not blamed for those tasks."""
    return (1 - HYPER.blunders) * prior + HYPER.blunders * column_means(prior)


def likely_shifts(
    annotators: AnnotatorModel, votes: Votes, logits: np.ndarray, fit: Callable[[np.ndarray], Blend], checks: int
) -> tuple[float, float]:
    """The rise in skill to act on, and the one that the evidence alone suggests.

    Args:
        votes: Blind votes on the tasks that `logits` is about.
        fit: From the likelihood of each task's votes to a blend of `logits`.
        checks: How many tasks have a second vote or gold.
    """
    shifts = np.array(HYPER.skill_shifts)
    trials = [annotators.raised(shift) for shift in shifts]
    blends = [fit(votes.with_gold(softmax(trial.evidence(votes)))) for trial in trials]
    priors = [_fallible(softmax(blend.scores(logits))) for blend in blends]
    objectives = np.array([_objective(trial, votes, prior) for trial, prior in zip(trials, priors, strict=True)])
    deference = HYPER.deference * 10 / (10 + checks) * shifts
    say = (1 - checks / HYPER.enough_checks) * min(1, 3 * blends[0].trust)  # content that knows nothing has none
    chosen, suggested = say * softmax(np.array([objectives + deference, objectives]) / 2) @ shifts
    return float(chosen), float(suggested)


def _objective(start: AnnotatorModel, votes: Votes, prior: np.ndarray) -> float:
    """The log posterior after a few steps of EM from these annotators."""
    annotators = run_em(
        lambda annotators: votes.with_gold(softmax(annotators.evidence(votes) + log(prior))),
        lambda annotators, posterior: annotators.updated(votes, votes.unchanged, posterior, shared=0),
        start,
        max_iter=7,
        stop_early=False,
    ).parameters
    joint = prior * np.exp(annotators.evidence(votes))
    joint = np.where(votes.is_gold[:, None], joint * votes.with_gold(prior), joint)
    return log(row_sums(joint)).sum() + annotators.log_prior()
