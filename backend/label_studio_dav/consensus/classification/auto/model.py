"""The default model once it is fitted: from a task's votes and domain vote to the probability of each class.

    P(c | x, votes)  ∝  q(c | x) · (Π over votes of P(vote | c, annotator)) ^ discount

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
from label_studio_dav.consensus.classification.auto.subtypes import Subtypes
from label_studio_dav.consensus.core.array_ops import log, row_maxima, softmax
from label_studio_dav.consensus.core.votes import Votes
from label_studio_dav.consensus.voters.ensemble import as_logits


@dataclass(frozen=True)
class AutoModel:
    """Everything that was learned.

    Attributes:
        shares: How often each class occurs.
        confusion: Classes by labels, for the next vote.
        link: Turns the domain vote into a prior, where it is some voter's raw output.
        trust: From 0 to 1: how far the domain vote has proved itself.
        prefill_weight: What a prefill says of its task, in log-odds, where the domain vote cannot speak for it.
        doubt: What to take off the highest confidence, for want of a way to check the annotators.
    """

    annotators: AnnotatorModel
    shares: np.ndarray
    confusion: np.ndarray
    subtypes: Subtypes | None = None
    link: Blend | None = None
    trust: float = 0.0
    prefill_weight: float = 0.0
    doubt: float = 0.0

    @classmethod
    def from_json(cls, saved: dict[str, Any], known: np.ndarray) -> "AutoModel":
        """An earlier model for the annotators at its `known` places; `NONE` stands for a newcomer."""
        return cls(
            annotators=AnnotatorModel.from_json(saved["annotators"], known),
            shares=np.array(saved["shares"]),
            confusion=np.array(saved["confusion"]),
            subtypes=saved["subtypes"] and Subtypes.from_json(saved["subtypes"], known),
            link=saved["link"] and Blend(np.array(saved["link"]["weights"]), np.array(saved["link"]["shift"])),
            trust=saved["trust"],
            prefill_weight=saved["prefill_weight"],
            doubt=saved["doubt"],
        )

    def to_json(self) -> dict[str, Any]:
        """Plain values."""
        return {
            "annotators": self.annotators.to_json(),
            "shares": self.shares.tolist(),
            "confusion": self.confusion.round(8).tolist(),
            "subtypes": self.subtypes and self.subtypes.to_json(),
            "link": self.link and {"weights": self.link.weights.tolist(), "shift": self.link.shift.tolist()},
            "trust": float(self.trust),
            "prefill_weight": float(self.prefill_weight),
            "doubt": float(self.doubt),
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

    def evidence(self, votes: Votes) -> np.ndarray:
        """Tasks by classes: the log-likelihood of the votes, taken as independent."""
        scores = self.annotators.evidence(votes.own)
        return scores + self.annotators.accepted_evidence(votes.unchanged) if len(votes.unchanged) else scores

    def without_prefills(self, votes: Votes, prior: np.ndarray) -> np.ndarray:
        """Tasks by classes: what the prior, the blind votes and gold say."""
        return votes.with_gold(softmax(prior + self.annotators.evidence(votes.blind)))

    def posterior(self, votes: Votes, domain: np.ndarray | None) -> np.ndarray:
        """Tasks by classes."""
        evidence = self.evidence(votes)
        prior = self.prior(votes, domain)
        if self.subtypes:
            share = HYPER.subtype_share * (votes.own.per_task > 1)[:, None]
            evidence += share * (self.subtypes.evidence(votes.own) - self.annotators.evidence(votes.own))
            prior += share * (self.subtypes.shares - log(self.shares))
        evidence /= 1 + HYPER.correlation * np.maximum(votes.own.per_task - 1, 0)[:, None]
        return softmax(evidence + prior)

    def tempered(self, posterior: np.ndarray, caution: float | np.ndarray) -> np.ndarray:
        """The posterior, less sure than the model is. The order of the classes stays the same."""
        size = len(self.shares)
        top = np.clip(row_maxima(posterior), 1e-9, 1 - 1e-12)
        odds = logit(top)
        wanted = expit(np.minimum(odds, 1 + caution * (odds - 1)))
        mistakes = 1 - self.shares @ np.diag(self.confusion)
        doubt = 0.002 + HYPER.misleading * mistakes * (1 - 1 / size) + self.doubt
        # What the likeliest class gives up goes to the others as they stood.
        is_top = posterior > np.maximum(top - 1e-9, 0.5)[:, None]
        cautious = np.where(is_top, wanted[:, None], posterior * ((1 - wanted) / (1 - top))[:, None])
        evenness = doubt / (1 - 1 / size)
        return (1 - evenness) * cautious + evenness / size
