"""The fit for single choices: code the tables, run the method, and say how far each label can be trusted."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.coding import Coded, encode
from label_studio_dav.answers.problem import Problem
from label_studio_dav.answers.result import Result
from label_studio_dav.answers.standing import label_table
from label_studio_dav.consensus.belief import Belief, apply_belief, fit_belief
from label_studio_dav.consensus.learning import Sources
from label_studio_dav.consensus.methods import METHODS, Estimate, Evidence, majority
from label_studio_dav.consensus.rows import row_maxima, row_sums
from label_studio_dav.consensus.status import Calibration, calibrate, settled_threshold
from label_studio_dav.consensus.voters import find_voter
from label_studio_dav.consensus.votes import NONE
from label_studio_dav.errors import InputError


@dataclass(frozen=True)
class _Verdict:
    """A class for each task, or `NONE`, before gold has its say."""

    label: np.ndarray
    confidence: np.ndarray
    tied: np.ndarray
    calibration: Calibration


def fit_choice(problem: Problem) -> Result:
    """Merge votes for one class out of several."""
    name = _method_name(problem)
    coded, index, earlier = encode(problem), problem.index, problem.learned
    votes, method = coded.votes, METHODS[name]
    if not len(coded.classes):
        return _nothing(index, name)

    belief = _belief(problem, coded, name)
    alpha0 = None if isinstance(problem.alpha0, str) else float(problem.alpha0)
    evidence = Evidence(votes, belief.domain, belief.posterior, alpha0, earlier["estimate"] if earlier else None)
    can_run = method.incremental or (len(votes) and votes.n_classes > 1)
    estimate = (method.fit if can_run else majority)(evidence)

    has_domain = np.zeros(len(index), bool) if belief.domain is None else ~np.isnan(belief.domain[:, 0])
    answered = (votes.per_task > 0) | (has_domain & method.uses_domain)
    verdict = _judge(estimate.probabilities, belief.posterior, answered, coded, earlier and earlier["calibration"])
    is_gold = votes.gold != NONE
    # A label that only the model has seen is settled by its own confidence, not on the credit of others.
    pooled = verdict.confidence[(votes.per_task > 0) & ~is_gold & ~verdict.tied]
    reviewed = int((coded.random & answered).sum())
    threshold = (
        earlier["threshold"]
        if earlier
        else settled_threshold(pooled, problem.target_accuracy, problem.confidence_floor, reviewed)
    )
    learned: dict[str, Any] = {
        "method": name,
        "classes": _plain(coded.classes),
        "annotators": _plain(coded.annotators),
        "belief": belief.learned,
        "estimate": estimate.learned,
        "calibration": asdict(verdict.calibration),
        "calibrated_on": reviewed,
        "threshold": threshold,
    }

    prefills = None
    if belief.domain_alone is not None:
        alone = np.nan_to_num(belief.domain_alone)
        guess = _judge(alone, alone, has_domain, coded, earlier and earlier.get("domain", {}).get("calibration"))
        prefills = _answers(guess, has_domain, index, coded.classes)
        learned["domain"] = {
            "accuracy": float(guess.confidence[has_domain].mean()),
            "weights": belief.weights,
            "calibration": asdict(guess.calibration),
        }

    unshown = {"accuracy": np.nan, "prefilled": 0, "anchoring": np.nan, "accepts_all": False}
    unshown = unshown if "shown" in problem.votes else {}
    probabilities = votes.with_gold(np.where(answered[:, None], estimate.probabilities, np.nan))
    return Result(
        labels=_labels(problem, coded, belief, verdict, threshold),
        annotators=pd.DataFrame(
            {"votes": votes.per_annotator, **unshown, **belief.annotators, **estimate.annotators}, coded.annotators
        ),
        method=name,
        probabilities=pd.DataFrame(probabilities, index, coded.classes, copy=False),
        domain_votes=None if belief.domain is None else pd.DataFrame(belief.domain, index, coded.classes),
        prefills=prefills,
        unreviewed=_answers(verdict, is_gold, index, coded.classes),
        alpha0=belief.alpha0 if name == "auto" else estimate.alpha0,
        notes=() if earlier else _notes(problem, coded, name, belief, estimate, verdict),
        learned=earlier or (learned if method.incremental else {}),
    )


def _method_name(problem: Problem) -> str:
    name = problem.selected_method()
    if problem.learned and problem.learned.get("method") != name:
        raise InputError(f"`learned` is not from a fit of single choices with method {name!r}.")
    return name


def _belief(problem: Problem, coded: Coded, name: str) -> Belief:
    if problem.learned:
        places = {annotator: place for place, annotator in enumerate(problem.learned["annotators"])}
        known = np.array([places.get(annotator, NONE) for annotator in _plain(coded.annotators)], int)
        return apply_belief(coded.votes, coded.given, problem.learned["belief"], known)
    sources = Sources(coded.keys, problem.features, find_voter(problem.voter), coded.given, plain=name == "dav")
    return fit_belief(coded.votes, sources, quick=name != "auto")


def _judge(
    probabilities: np.ndarray, posterior: np.ndarray, answered: np.ndarray, coded: Coded, known: Any
) -> _Verdict:
    """The likeliest class, and the calibrated belief in it. A tie goes by the task's name, as if by lot."""
    best = probabilities >= row_maxima(probabilities)[:, None] - 1e-9
    label, equals = best.argmax(axis=1), row_sums(best.astype(np.float32)).astype(np.uint64)
    tied = equals > 1
    label[tied] = (best[tied].cumsum(axis=1) > (coded.keys[tied] // 7 % equals[tied])[:, None]).argmax(axis=1)
    believed = posterior[np.arange(len(label)), label]
    reviewed = coded.random & answered
    calibration = (
        Calibration(**known) if known else calibrate(believed[reviewed], label[reviewed] == coded.votes.gold[reviewed])
    )
    return _Verdict(
        label=np.where(answered, label, NONE),
        confidence=np.where(answered, calibration(believed), 0),
        tied=tied & (coded.votes.per_task > 0),
        calibration=calibration,
    )


def _labels(problem: Problem, coded: Coded, belief: Belief, verdict: _Verdict, threshold: float) -> pd.DataFrame:
    votes = coded.votes
    is_gold, voted = votes.gold != NONE, votes.per_task > 0
    conflict = np.bincount(votes.task, votes.label != verdict.label[votes.task], votes.n_tasks) > 0
    if belief.domain_alone is not None:
        against = belief.domain_alone[np.arange(votes.n_tasks), verdict.label] < 0.2
        conflict |= voted & against & (row_maxima(belief.domain_alone) >= 0.7)
    return label_table(
        problem,
        _names(np.where(is_gold, votes.gold, verdict.label), coded.classes),
        verdict.confidence,
        belief.priority,
        votes=votes.per_task,
        is_gold=is_gold,
        answered=verdict.label != NONE,
        conflict=conflict,
        threshold=threshold,
        tied=verdict.tied,
    )


def _answers(verdict: _Verdict, rows: np.ndarray, index: pd.Index, classes: pd.Index) -> pd.DataFrame:
    columns = {"label": _names(verdict.label[rows], classes), "confidence": verdict.confidence[rows]}
    return pd.DataFrame(columns, index[rows])


def _names(codes: np.ndarray, classes: pd.Index) -> Any:
    """The labels in the caller's type. Whole numbers stay whole beside a missing label."""
    if (codes != NONE).all():
        return classes.array.take(codes)
    if classes.dtype.kind in "iub":
        return np.array([*classes.tolist(), None], object)[codes]
    return classes.array.take(codes, allow_fill=True)


def _plain(names: pd.Index) -> list[Any]:
    values = [name.item() if isinstance(name, np.generic) else name for name in names.tolist()]
    return [value if isinstance(value, str | int | float) else str(value) for value in values]


def _nothing(index: pd.Index, method: str) -> Result:
    columns = {"label": None, "confidence": 0.0, "votes": 0, "status": "open", "source": None, "priority": 1.0}
    annotators = pd.DataFrame({"votes": 0, "accuracy": 0.0}, pd.Index([], name="annotator"))
    labels = pd.DataFrame(columns, index)
    unreviewed = labels[["label", "confidence"]].iloc[:0]
    return Result(labels, annotators, method, probabilities=pd.DataFrame(index=index), unreviewed=unreviewed)


def _notes(
    problem: Problem, coded: Coded, name: str, belief: Belief, estimate: Estimate, verdict: _Verdict
) -> tuple[str, ...]:
    votes, notes = coded.votes, list(estimate.notes)
    if len(votes) and votes.label.min() == votes.label.max():
        notes.append(f"Every vote is for {coded.classes[votes.label[0]]}, so the votes say little about accuracy.")
    if len(votes) and votes.per_task.max() == 1 and (votes.gold == NONE).all():
        notes.append("No task has a second vote or gold, so the annotators' accuracy is unverified.")
    if ties := int((verdict.tied & (votes.gold == NONE)).sum()):
        notes.append(f"{ties:,} of {votes.n_tasks:,} tasks are tied, and marked as disputed.")
    if belief.domain is None and problem.features is not None:
        notes.append("Too few tasks have votes to learn from the content, so the labels come from the votes alone.")
    elif belief.domain is None and (name == "dav" or problem.voter != "auto"):
        notes.append("There is no usable content for a domain vote, so the labels come from the votes alone.")
    if not METHODS[name].uses_domain and (coded.given is not None or problem.voter != "auto"):
        notes.append(f"Method {name!r} takes its labels from the votes alone. The domain vote serves for prefills.")
    return tuple(notes)
