"""A number: `Rating` and `Number`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.ballots import Ballots
from label_studio_dav.answers.cells import numbers
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.kind import Answer, Control, Item
from label_studio_dav.answers.merger import Merged, Merger, content_shares, dav_method
from label_studio_dav.consensus.kinds import ratings
from label_studio_dav.consensus.kinds.panel import ECHO, SLACK, Panel
from label_studio_dav.consensus.kinds.plurality import elect
from label_studio_dav.errors import InputError

MAX_STARS = 1000


class Number(Merger):
    """An answer is a number. Where `classes` lists the allowed ones, as for stars, the consensus is one of them."""

    name = "number"
    uses_content = True
    methods = ("auto", "dav", "mean", "median")

    def tidy(self, frame: pd.DataFrame, table: str) -> pd.DataFrame:
        frame = frame.assign(
            **{name: numbers(frame, [name], table)[:, 0] for name in ("label", "shown") if name in frame}
        )
        return frame[frame["label"].notna()]

    def merge(self, ballots: Ballots, inputs: FitInputs) -> Merged:  # type: ignore[override]
        panel, method, given = ballots.panel, dav_method(inputs), _given(inputs)
        values, allowed = ballots.rows["label"].to_numpy(float), _allowed(inputs, ballots.rows["label"])
        if not len(panel):
            nothing = np.zeros(panel.n_tasks)
            return Merged(nothing * np.nan, nothing, nothing > 0, {"accuracy": np.zeros(1)}, {"method": method})
        own = ballots.rows["shown"].to_numpy(float) != values if "shown" in ballots.rows else np.ones(len(panel), bool)
        trust, voted = np.where(own, 1, ECHO), panel.size > 0
        measured = ratings.measure(panel, values, trust)
        guess, taught = _guess(inputs, panel, values, own, given), panel.by_task(own) > 0
        mean, variance = ratings.prior_of(measured, guess, taught if taught.any() else voted)
        # Until votes have been checked against each other, nothing says that they are noisier than the prior.
        checked = panel.shared.sum() / (panel.shared.sum() + 20) * (taught.sum() >= 10)
        pulled, spread = ratings.combine(measured, mean, variance)
        estimate = np.where(voted, measured.value + checked * (pulled - measured.value), mean)
        spread = np.where(voted, checked * spread + (1 - checked) * np.where(voted, measured.variance, 0), spread)

        modelled = np.zeros(panel.n_tasks, bool) if guess is None else ~np.isnan(guess)
        tolerance = _tolerance(values, allowed)
        option = np.unique(values, return_inverse=True)[1]
        exact = method == "auto" and ratings.is_exact(panel, option)
        alpha0 = float(np.median(measured.noise) ** 2 / variance) if inputs.alpha0 == "auto" else float(inputs.alpha0)
        label = _by_method(method, panel, values, estimate, guess, alpha0)
        label = _snap(np.where(voted | (modelled & (method in ("auto", "dav"))), label, np.nan), allowed, estimate)
        confidence = ratings.chance_within(tolerance, np.nan_to_num(label - estimate), spread, panel.size)
        if exact:
            choices = elect(panel, np.arange(len(panel)), np.cumsum(voted)[panel.task] - 1, option)
            label[voted], confidence[voted] = values[choices.winner], choices.chance
        label[panel.task[panel.gold]] = values[panel.gold]

        off = np.abs(values - label[panel.task]) > (0 if exact else tolerance)
        skills = {"accuracy": panel.rate(~off & own, own, 0.8, 2), "bias": measured.bias, "scale": measured.scale}
        extras: dict[str, Any] = {"method": method, "notes": (_meaning(0 if exact else tolerance),)}
        if guess is not None:
            alone = _snap(mean, allowed, mean)
            sure = ratings.chance_within(tolerance, alone - mean, np.full(len(mean), variance), np.ones(len(mean)))
            extras["prefills"] = pd.DataFrame(
                {"label": alone, "confidence": sure * (taught.sum() >= 10)}, ballots.index
            )[modelled]
            extras |= {"alpha0": alpha0, "domain_votes": pd.DataFrame({"label": guess}, ballots.index)}
        conflict = (panel.by_task(off) > 0) & (panel.size > 1)
        return Merged(
            label, confidence, conflict, skills | {"noise": measured.noise}, extras, tolerance=0 if exact else tolerance
        )

    def handles(self, control: Control) -> bool:
        return control.tag in ("rating", "number") and control.whole_task

    def options(self, control: Control, data: Mapping[str, Any]) -> tuple[Answer, ...]:
        return self.classes(control) or ()

    def classes(self, control: Control) -> tuple[Any, ...] | None:
        stars = _attribute(control, "maxrating", 5)
        return tuple(range(1, int(stars) + 1)) if control.tag == "rating" and 1 <= stars <= MAX_STARS else None

    def read(self, control: Control, items: list[Item], data: Mapping[str, Any]) -> Answer | None:
        value = items[-1]["value"].get(control.tag) if items else None
        if value is None or (control.tag == "rating" and value == 0):  # a second click on a star clears it
            return None
        if isinstance(value, bool) or not abs(value) < 1e100:
            raise InputError("a value that is no number")
        low, high = _attribute(control, "min", -math.inf), _attribute(control, "max", math.inf)
        if not low <= value <= high or value not in (self.classes(control) or [value]):
            raise InputError("a number outside the control's range")
        return _plain(value)

    def write(self, control: Control, answer: Answer, data: Mapping[str, Any]) -> list[Item]:
        low, high = _attribute(control, "min", -math.inf), _attribute(control, "max", math.inf)
        value, step = min(max(answer, low), high), 1 if control.tag == "rating" else _attribute(control, "step", 0)
        if step > 0:  # the editor refuses to submit a number between steps
            base = low if math.isfinite(low) else 0
            value = base + step * round((value - base) / step)
            value = round(value - step * (value > high + 1e-9), 10)
        return [control.item({control.tag: _plain(value)})]

    def answers(self, result: Any) -> dict[Any, Answer]:
        return {task: _plain(value) for task, value in super().answers(result).items()}

    def describe(self, answer: Answer) -> str:
        return f"{answer:.10g}"

    def distance(self, first: Answer, second: Answer) -> float:
        return float(abs(first - second))


def _by_method(
    method: str, panel: Panel, values: np.ndarray, estimate: np.ndarray, guess: np.ndarray | None, alpha0: float
) -> np.ndarray:
    if method == "median":
        return ratings.medians(panel, values, np.ones(len(panel)))
    if method != "auto":
        guess = np.full(panel.n_tasks, np.nan) if guess is None or method == "mean" else guess
        weight = np.where(panel.size > 0, alpha0, 1) * ~np.isnan(guess)
        return (panel.by_task(values) + weight * np.nan_to_num(guess)) / np.maximum(panel.size + weight, 1e-300)
    # Several people who give the very same number are taken at their word.
    first = np.append(values, 0)[np.cumsum(panel.size) - panel.size]
    unanimous = (panel.size > 1) & (panel.by_task(values != first[panel.task]) == 0)
    digits = 3 - math.floor(math.log10(np.diff(np.unique(values)).min(initial=1)))
    return np.where(unanimous, first, estimate.round(min(digits, 300)).clip(values.min(), values.max()))


def _guess(
    inputs: FitInputs, panel: Panel, values: np.ndarray, own: np.ndarray, given: np.ndarray | None
) -> np.ndarray | None:
    """The domain vote: the caller's where there is one, and otherwise one learned from the content."""
    if inputs.features is None or not own.any():
        return given
    independent = Panel(panel.task[own], panel.annotator[own], panel.n_tasks, panel.n_annotators)
    target = ratings.measure(independent, values[own], np.ones(own.sum())).value
    low, high = np.nanquantile(target, [0.005, 0.995])
    margin = (high - low) / 2 or 1  # voters of shares are at their most linear away from 0 and 1
    scaled = np.nan_to_num((target.clip(low, high) - low + margin / 2) / (3 * margin))
    shares = content_shares(inputs, independent, scaled[:, None])
    if shares is None:
        return given
    learned = shares[:, 0] * 3 * margin + low - margin / 2
    return learned if given is None else np.where(np.isnan(given), learned, given)


def _given(inputs: FitInputs) -> np.ndarray | None:
    if inputs.domain_votes is None:
        return None
    if inputs.domain_votes.shape[1] != 1:
        raise InputError("For numbers, `domain_votes` must have one column: the model's value for each task.")
    return numbers(inputs.domain_votes.reindex(inputs.index), list(inputs.domain_votes), "domain_votes")[:, 0]


def _allowed(inputs: FitInputs, labels: pd.Series) -> np.ndarray | None:
    if inputs.classes is None:
        return None
    allowed = np.unique(numbers(pd.DataFrame({"class": inputs.classes}), ["class"], "classes"))
    if len(strange := labels[~labels.isin(allowed)]):
        raise InputError(f"The label {strange.iloc[0]:g} is not one of the classes.")
    return allowed


def _snap(values: np.ndarray, allowed: np.ndarray | None, toward: np.ndarray) -> np.ndarray:
    """The nearest allowed values. Midway between two, the one on the side of `toward`."""
    if allowed is None:
        return values
    nudged = values + 1e-9 * np.sign(toward - values)
    return np.where(np.isnan(values), np.nan, allowed[np.searchsorted((allowed[1:] + allowed[:-1]) / 2, nudged)])


def _tolerance(values: np.ndarray, allowed: np.ndarray | None) -> float:
    """How far off a label may be: a tenth of the range of the middle 90% of votes, or half a step if that is more."""
    steps = np.diff(np.unique(values) if allowed is None else allowed)
    return float(max(SLACK * np.ptp(np.quantile(values, [0.05, 0.95])), steps.min() / 2 if len(steps) else 0))


def _meaning(tolerance: float) -> str:
    how = f"within {tolerance:.3g} of the truth" if tolerance else "exactly right, as annotators mostly agree exactly"
    return f"The confidence is the probability that a number is {how}."


def _attribute(control: Control, name: str, default: float) -> float:
    try:
        value = float(control.attributes[name])
    except (KeyError, ValueError):
        return default
    return value if math.isfinite(value) else default


def _plain(value: float) -> float:
    """Whole numbers as integers, as the editor sends them."""
    return int(value) if value == int(value) else value
