"""The fit for sets of labels: the evidence on each label, then the likeliest set that the hierarchy allows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from label_studio_dav.consensus.core.array_ops import group_sum, row_blocks
from label_studio_dav.consensus.core.calibration import Calibration, calibrate
from label_studio_dav.consensus.core.dav import chosen_alpha0, domain_aware_vote
from label_studio_dav.consensus.core.em import run_em
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.status import TaskEstimates
from label_studio_dav.consensus.core.votes import Votes
from label_studio_dav.consensus.core.whole_answers import BLIND_SPOT, SHARED_MISTAKES, agreement_rate, estimate_tasks
from label_studio_dav.consensus.multilabel.hierarchy import Tree, chance_of, choose
from label_studio_dav.consensus.multilabel.ticks import TickEvidence, Ticks, weigh_ticks
from label_studio_dav.consensus.voters.regression import given_or_learned, predict_shares
from label_studio_dav.consensus.voters.sources import DomainSources

METHODS = ("auto", "dav", "majority")
_MOST_CALIBRATED = 20_000
_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class LabelSets:
    """The consensus. Matrices are tasks by labels.

    Attributes:
        chosen: Whether each label applies.
        domain: The domain vote, if any task has one.
        modelled: The tasks that have one; `prefill` and `prefill_confidence` have a row for each of them.
    """

    chosen: np.ndarray
    probabilities: np.ndarray
    estimates: TaskEstimates
    annotators: dict[str, np.ndarray]
    domain: np.ndarray | None
    modelled: np.ndarray
    prefill: np.ndarray
    prefill_confidence: np.ndarray
    alpha0: float | None


def merge_label_sets(
    ticks: Ticks, tree: Tree, sources: DomainSources, method: str, alpha0: float | None, state: LearnedState
) -> LabelSets:
    """Merge the votes by one of the `METHODS`."""
    votes = ticks.votes
    voted = votes.per_task > 0
    weighed = weigh_ticks(ticks, state)
    domain = _domain(ticks, sources) if state.shared("has_votes", lambda: len(votes) > 0) else None
    modelled = np.zeros(votes.n_tasks, bool) if domain is None else ~np.isnan(domain).all(axis=1)
    lines = None if domain is None else _domain_lines(votes, weighed, domain, state)
    alpha0 = chosen_alpha0(alpha0, state, lambda: 1.0) if method == "dav" and modelled.any() else None

    shape = weighed.evidence.shape
    probabilities = np.empty(shape)
    chosen = np.empty(shape, bool)
    prefill = np.empty(shape, bool)
    confidence = np.empty(votes.n_tasks)
    prefill_confidence = np.empty(votes.n_tasks)
    for rows in row_blocks(shape, cells=_BLOCK_CELLS):
        part = ticks.of_tasks(rows)
        guess = None if domain is None else domain[rows]
        evidence = weighed.evidence[rows]
        prior = np.broadcast_to(weighed.base, evidence.shape)
        if guess is not None and lines is not None:
            prior = np.where(np.isnan(guess), prior, logit(lines(guess)).clip(-9, 9))
            prefill[rows] = choose(tree, prior)
            prefill_confidence[rows] = chance_of(tree, prior, prefill[rows])
        # Annotators share mistakes, so each further vote adds less, and some mistakes stay whatever the votes.
        odds = prior + evidence * part.asked.clip(1) ** -(SHARED_MISTAKES / 2)
        if method == "auto":
            probabilities[rows] = expit(odds)
            # The content can weigh a label that somebody ticked, but cannot add one that nobody did.
            preference = np.where(voted[rows, None] & (part.totals() == 0), -1e6, prior + evidence)
        else:
            probabilities[rows] = _counted(part, guess, alpha0)
            preference = probabilities[rows] - 0.5 + 1e-7 * np.tanh(odds)
        chosen[rows] = choose(tree, preference)
        confidence[rows] = chance_of(tree, odds, chosen[rows])

    answered = voted | (modelled & (method != "majority"))
    probabilities[~answered] = np.nan
    unshared = 1 - BLIND_SPOT / 2 * (1 - weighed.recall[-1] * weighed.precision[-1])
    confidence *= unshared
    agrees = _agrees(ticks, chosen)
    accuracy = agreement_rate(votes, state, agrees)
    return LabelSets(
        chosen=chosen,
        probabilities=probabilities,
        estimates=estimate_tasks(votes, state, answered=answered, confidence=confidence, agrees=agrees),
        annotators={"accuracy": accuracy, "recall": weighed.recall, "precision": weighed.precision},
        domain=domain if modelled.any() else None,
        modelled=modelled,
        prefill=prefill[modelled],
        prefill_confidence=prefill_confidence[modelled] * unshared,
        alpha0=alpha0,
    )


def _counted(ticks: Ticks, domain: np.ndarray | None, alpha0: float | None) -> np.ndarray:
    """Tasks by labels: the share of the votes, among which the domain vote counts `alpha0` times."""
    if domain is None or alpha0 is None:
        return ticks.shares()
    beside_gold = np.where(ticks.votes.is_gold[:, None], np.nan, domain)
    return domain_aware_vote(ticks.totals(), ticks.asked, beside_gold, alpha0)


def _domain(ticks: Ticks, sources: DomainSources) -> np.ndarray | None:
    if sources.features is None or not ticks.n_labels:
        return sources.given
    own = ticks.own()
    targets = own.shares()
    if own.withheld.nnz:  # a label that nobody was offered teaches its usual share, and not a refusal
        asked = own.asked > 0
        targets = np.where(asked, targets, targets.sum(axis=0) / asked.sum(axis=0).clip(1))
    return given_or_learned(sources.given, predict_shares(sources, own.votes, targets))


def _domain_lines(votes: Votes, weighed: TickEvidence, domain: np.ndarray, state: LearnedState) -> Calibration:
    """The calibration of the domain vote against the votes, with a slope and a shift for each label."""
    taught = (votes.own.per_task > 0) & (votes.unchanged.per_task == 0)

    def line(label: int) -> tuple[float, float]:
        rows = np.flatnonzero(taught & ~np.isnan(domain[:, label]))[:_MOST_CALIBRATED]
        guess = domain[rows, label]
        evidence = weighed.evidence[rows, label]
        found = run_em(
            lambda calibration: expit(evidence + logit(calibration(guess))),
            lambda _, posterior: calibrate(guess, posterior),
            calibrate(guess, expit(evidence + weighed.base[label])),
            max_iter=3,
            stop_early=False,
        ).parameters
        return found.slope, found.shift

    lines = state.shared("domain_lines", lambda: [list(line(label)) for label in range(domain.shape[1])])
    return Calibration(*np.reshape(lines, (-1, 2)).T)


def _agrees(ticks: Ticks, chosen: np.ndarray) -> np.ndarray:
    """Whether each vote ticked exactly the chosen labels, of those that it was offered."""
    votes = ticks.votes

    def chosen_among(matrix: sparse.csr_array) -> np.ndarray:
        vote, label = matrix.nonzero()
        return group_sum(vote, chosen[votes.task[vote], label], len(votes))

    shared = chosen_among(ticks.ticked)
    due = chosen.sum(axis=1)[votes.task] - chosen_among(ticks.withheld)
    return (shared == np.diff(ticks.ticked.indptr)) & (shared == due)
