"""The fit for single choices: run the method, and let the default model say how far each label can be trusted."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from label_studio_dav.consensus.classification.auto.inference import Inference, infer
from label_studio_dav.consensus.classification.majority import majority
from label_studio_dav.consensus.classification.method import MethodInput
from label_studio_dav.consensus.classification.registry import METHODS
from label_studio_dav.consensus.core.array_ops import by_column, group_argmax, row_argmax, row_maxima
from label_studio_dav.consensus.core.calibration import Calibration, calibrate
from label_studio_dav.consensus.core.em import Convergence
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.status import TaskEstimates
from label_studio_dav.consensus.core.votes import NONE, Votes
from label_studio_dav.consensus.voters.sources import DomainSources


@dataclass(frozen=True)
class Classification:
    """What is known of each task without its own gold. Matrices are tasks by classes.

    Attributes:
        label: A class for each task, or `NONE`; as is `prefill`, the domain vote's own answer.
        probabilities: The method's, NaN where there is no label.
        domain: The domain vote, NaN where there is none.
        prefill_confidence: Calibrated.
        annotators: Columns with a value for each annotator.
    """

    label: np.ndarray
    estimates: TaskEstimates
    probabilities: np.ndarray
    domain: np.ndarray | None
    prefill: np.ndarray
    prefill_confidence: np.ndarray
    annotators: dict[str, np.ndarray]
    alpha0: float | None
    convergence: Convergence | None


def classify(
    votes: Votes, sources: DomainSources, name: str, alpha0: float | None, audited: np.ndarray, state: LearnedState
) -> Classification:
    """Merge votes for one class out of several by the named method. `audited` marks the tasks with random gold."""
    method = METHODS[name]
    inferred = infer(votes, replace(sources, plain=name == "dav"), audited, state, quick=name != "auto")
    can_run = method.incremental or (len(votes) and votes.n_classes > 1)
    given = MethodInput(votes, inferred.domain, inferred.posterior, alpha0, state)
    output = (method.fit if can_run else majority)(given)

    tasks = np.arange(votes.n_tasks)
    voted = votes.per_task > 0
    has_domain = np.zeros(votes.n_tasks, bool) if inferred.domain is None else ~np.isnan(inferred.domain[:, 0])
    answered = voted | (has_domain & method.uses_domain)
    label, tied = _likeliest(output.probabilities, sources.keys)
    dissent = votes.by_task(votes.label != label[votes.task])
    conflict = dissent > 0
    if (alone := inferred.domain_alone) is not None:
        conflict |= voted & (alone[tasks, label] < 0.2) & (row_maxima(alone) >= 0.7)
    estimates = TaskEstimates(
        answered=answered,
        confidence=inferred.posterior[tasks, label],
        conflict=conflict,
        priority=inferred.next_vote.worth(inferred.apparent, votes.per_task),
        tied=tied & voted,
        unsupported=voted & (dissent == votes.per_task),
        teaching=inferred.teaching,
        next_vote=inferred.next_vote,
        posterior=inferred.apparent,
    )
    prefill, prefill_confidence = _prefills(inferred, has_domain, votes, sources.keys, audited, state)
    return Classification(
        label=np.where(answered, label, NONE),
        estimates=estimates,
        probabilities=np.where(answered[:, None], output.probabilities, np.nan),
        domain=inferred.domain,
        prefill=prefill,
        prefill_confidence=prefill_confidence,
        annotators=inferred.annotators | output.annotators,
        alpha0=inferred.alpha0 if name == "auto" else output.alpha0,
        convergence=inferred.convergence if name == "auto" else output.convergence,
    )


def keep_to_votes(found: Classification, votes: Votes) -> tuple[np.ndarray, TaskEstimates]:
    """Labels and estimates for when a label must be one of its task's votes.

    Where the method prefers another class, the likeliest vote stands, and is disputed.
    """
    won = votes.label == found.label[votes.task]
    best = group_argmax(votes.task, won * 1.0, found.probabilities[votes.task, votes.label])
    label = np.full(votes.n_tasks, NONE)
    label[votes.task[best]] = votes.label[best]
    answered = label != NONE
    overruled = answered & (label != found.label)
    before = found.estimates
    return label, replace(
        before,
        answered=answered,
        confidence=np.where(overruled, np.minimum(1 - before.confidence, 0.5), before.confidence),
        conflict=before.conflict | overruled,
        tied=before.tied | overruled,
    )


def _likeliest(probabilities: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each task's likeliest class, and whether it is tied. A tie goes by the task's name, as if by lot."""
    probabilities = by_column(probabilities)
    best = probabilities >= row_maxima(probabilities)[:, None] - 1e-9
    label = row_argmax(best)
    equals = best.sum(axis=1, dtype=np.uint64)
    tied = equals > 1
    lot = keys[tied] // 7 % equals[tied]
    label[tied] = (best[tied].cumsum(axis=1) > lot[:, None]).argmax(axis=1)
    return label, tied


def _prefills(
    inferred: Inference,
    has_domain: np.ndarray,
    votes: Votes,
    keys: np.ndarray,
    audited: np.ndarray,
    state: LearnedState,
) -> tuple[np.ndarray, np.ndarray]:
    """The domain vote's own class for each task, and the confidence in it, which has a calibration of its own."""
    if inferred.domain_alone is None:
        return np.full(votes.n_tasks, NONE), np.zeros(votes.n_tasks)
    label, _ = _likeliest(inferred.domain_alone, keys)
    confidence = np.nan_to_num(row_maxima(inferred.domain_alone))

    def learn() -> dict[str, Any]:
        checked = audited & has_domain
        line = calibrate(confidence[checked], label[checked] == votes.gold[checked])
        accuracy = float(line(confidence[has_domain]).mean())
        return {"accuracy": accuracy, "weights": inferred.weights, "calibration": asdict(line)}

    if state.fitted and "domain" not in state.values:  # the fit had no domain vote to calibrate
        return np.where(has_domain, label, NONE), confidence
    summary = state.shared("domain", learn)
    return np.where(has_domain, label, NONE), Calibration(**summary["calibration"])(confidence) * has_domain
