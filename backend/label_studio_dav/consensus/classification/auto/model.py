"""The default model once it is fitted: from a task's votes and domain vote to the probability of each class.

    P(c | x, votes)  ∝  q(c | x) · P(votes | c, annotators) ^ (effective votes / votes)

q is the domain vote (`blend`), and P the annotator model (`annotators`).

It needs nothing of other tasks, so a few new votes can be applied without fitting again.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from label_studio_dav.consensus.classification.auto.annotators import AnnotatorModel
from label_studio_dav.consensus.classification.auto.blend import Blend
from label_studio_dav.consensus.classification.auto.hyperparameters import HYPER
from label_studio_dav.consensus.classification.auto.outside import OutsideBlend
from label_studio_dav.consensus.classification.auto.subtypes import Subtypes
from label_studio_dav.consensus.core.array_ops import by_column, log, normalise, row_maxima, row_sums, softmax
from label_studio_dav.consensus.core.priority import effective_votes
from label_studio_dav.consensus.core.votes import Votes
from label_studio_dav.consensus.voters.ensemble import as_logits

_LEAST_DOUBT = 0.002
_NARROW_LEAD = 0.99
_SCATTERED = 3  # what a mistake that scatters counts for, beside one that people make alike, at one effective vote


@dataclass(frozen=True)
class AutoModel:
    """Everything that was learned.

    Attributes:
        shares: How often each class occurs.
        confusion: Classes by labels, for the next vote.
        link: Turns the domain vote into a prior, where it is some voter's raw output.
        outside: Adds outside models to the domain vote.
        trust: From 0 to 1: how far the domain vote has proved itself.
        prefill_weight: What a prefill says of its task, in log-odds, where the domain vote cannot speak for it.
        doubt: What to take off the highest confidence, for want of a way to check the annotators.
        deference: The lead, in log-odds, that it takes to overrule a lone vote, and then a majority of several.
    """

    annotators: AnnotatorModel
    shares: np.ndarray
    confusion: np.ndarray
    subtypes: Subtypes | None = None
    link: Blend | None = None
    outside: OutsideBlend | None = None
    trust: float = 0.0
    prefill_weight: float = 0.0
    doubt: float = 0.0
    deference: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def from_json(cls, saved: dict[str, Any], known: np.ndarray) -> AutoModel:
        """An earlier model for the annotators at its `known` places; `NONE` stands for a newcomer."""
        return cls(
            annotators=AnnotatorModel.from_json(saved["annotators"], known, np.array(saved["shares"])),
            shares=np.array(saved["shares"]),
            confusion=np.array(saved["confusion"]),
            subtypes=saved["subtypes"] and Subtypes.from_json(saved["subtypes"], known),
            link=saved["link"] and Blend(np.array(saved["link"]["weights"]), np.array(saved["link"]["shift"])),
            outside=saved["outside"] and OutsideBlend.from_json(saved["outside"]),
            trust=saved["trust"],
            prefill_weight=saved["prefill_weight"],
            doubt=saved["doubt"],
            deference=tuple(saved["deference"]),
        )

    def to_json(self) -> dict[str, Any]:
        """Plain values."""
        return {
            "annotators": self.annotators.to_json(),
            "shares": self.shares.tolist(),
            "confusion": self.confusion.round(8).tolist(),
            "subtypes": self.subtypes and self.subtypes.to_json(),
            "link": self.link and {"weights": self.link.weights.tolist(), "shift": self.link.shift.tolist()},
            "outside": self.outside and self.outside.to_json(),
            "trust": float(self.trust),
            "prefill_weight": float(self.prefill_weight),
            "doubt": float(self.doubt),
            "deference": list(self.deference),
        }

    def content_prior(self, domain: np.ndarray) -> np.ndarray:
        """Tasks by classes: log-probabilities from content alone; the classes' shares where `domain` is NaN."""
        scores = log(domain) if self.link is None else self.link.scores(as_logits(domain)[None])
        scores[np.isnan(domain[:, 0])] = log(self.shares)
        return scores

    def prior(self, votes: Votes, domain: np.ndarray | None) -> np.ndarray:
        """Tasks by classes: log-probabilities before any vote is counted."""
        scores = np.tile(log(self.shares), (votes.n_tasks, 1)) if domain is None else self.content_prior(domain)
        if len(prefilled := votes.prefilled):
            unspoken = 1.0 if domain is None else np.where(np.isnan(domain[prefilled.task, 0]), 1, 1 - self.trust)
            weights = self.prefill_weight * unspoken / prefilled.per_task[prefilled.task]
            np.add.at(scores, (prefilled.task, prefilled.shown), weights)
        return scores

    def without_prefills(self, votes: Votes, prior: np.ndarray) -> np.ndarray:
        """Tasks by classes: what the prior, the blind votes and gold say."""
        return votes.with_gold(softmax(prior + self.annotators.evidence(votes.blind)))

    def posterior(self, votes: Votes, domain: np.ndarray | None) -> np.ndarray:
        """Tasks by classes."""
        scores = by_column(self.annotators.evidence(votes))
        prior = by_column(self.prior(votes, domain))
        if self.subtypes:
            blind = votes.blind
            share = HYPER.subtype_share * (blind.per_task > 1)[:, None]
            replaced = self.annotators.evidence(blind) if len(votes.prefilled) else scores
            scores += share * (self.subtypes.evidence(blind) - replaced)
            prior += share * (self.subtypes.shares - log(self.shares))
        examined = votes.per_task - votes.unchanged.by_task(self.annotators.copying[votes.unchanged.annotator])
        examined = np.maximum(examined, 1)
        scores *= (effective_votes(examined, HYPER.repetition) / examined)[:, None]
        scores += prior
        if domain is None or not self.trust:
            _hold_back_unvoted(scores, votes)
        return softmax(scores, overwrite=True)

    def deferring(self, posterior: np.ndarray, votes: Votes) -> np.ndarray:
        """The posterior, with each task's majority narrowly ahead unless another class leads it by `deference`.

        Where a lone vote and the content disagree either may be wrong, and only overlap or gold can say which.
        Overruling careful people costs far more than deferring to careless ones.
        """
        close = posterior > (row_maxima(posterior) * np.exp(-max(self.deference)))[:, None]
        task = np.flatnonzero(close.sum(axis=1) > 1)
        counts = votes.of_tasks(task).counts()
        label = counts.argmax(axis=1)
        theirs = posterior[task, label]
        best = row_maxima(posterior[task])
        lead = np.where(votes.per_task[task] == 1, *self.deference)
        stands = (2 * row_maxima(counts) > votes.per_task[task]) & (theirs < best) & (best < theirs * np.exp(lead))
        if not stands.any():
            return posterior
        kept = np.minimum(posterior[task[stands]], _NARROW_LEAD * theirs[stands, None])
        kept[np.arange(len(kept)), label[stands]] = theirs[stands]
        posterior = posterior.copy(order="K")
        posterior[task[stands]] = normalise(kept)
        return posterior

    def tempered(self, posterior: np.ndarray, n_votes: np.ndarray) -> np.ndarray:
        """The posterior, less sure than the model is. The order of the classes stays the same."""
        size = len(self.shares)
        top = np.clip(row_maxima(posterior), 1e-9, 1 - 1e-12)
        odds = logit(top)
        caution = np.where(n_votes > 0, HYPER.caution, 1)
        wanted = expit(np.minimum(odds, 1 + caution * (odds - 1)))
        mistakes = self.confusion * (1 - np.eye(size))
        # The root of the chance that two people make the same mistake. Many votes outweigh the other mistakes.
        alike = self.shares @ np.linalg.norm(mistakes, axis=1)
        scattered = (self.shares @ row_sums(mistakes) - alike) / effective_votes(np.maximum(n_votes, 3))
        doubt = _LEAST_DOUBT + HYPER.misleading * (alike + _SCATTERED * scattered) + self.doubt
        # What the likeliest class gives up goes to the others as they stood.
        is_top = posterior > np.maximum(top - 1e-9, 0.5)[:, None]
        evenness = doubt / (1 - 1 / size)
        cautious = posterior * ((1 - evenness) * (1 - wanted) / (1 - top))[:, None]
        np.copyto(cautious, ((1 - evenness) * wanted)[:, None], where=is_top)
        cautious += (evenness / size)[:, None]
        return cautious


def _hold_back_unvoted(scores: np.ndarray, votes: Votes) -> None:
    """Votes alone are no ground for a class that nobody chose, however well it would explain their split."""
    unvoted = np.ones_like(scores, bool)
    unvoted[votes.task, votes.label] = False
    best = row_maxima(np.where(unvoted, -np.inf, scores))
    ceiling = np.where(votes.per_task > 0, best - HYPER.unvoted_gap, np.inf)
    np.minimum(scores, ceiling[:, None], out=scores, where=unvoted)
