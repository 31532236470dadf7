"""The default model once it is fitted: from a task's votes and domain vote to the probability of each class.

    P(c | x, votes)  ∝  q(c | x) · (Π over votes of P(vote | c, annotator)) ^ discount

It needs nothing of other tasks, so a few new votes can be applied without fitting again.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from label_studio_dav.consensus.blend import Blend, as_opinion
from label_studio_dav.consensus.crowd import Crowd
from label_studio_dav.consensus.rows import log, softmax
from label_studio_dav.consensus.subtypes import Subtypes
from label_studio_dav.consensus.votes import Votes

CORRELATION = 0.1
"""Annotators share mistakes, so n votes count as n / (1 + CORRELATION (n - 1))."""
SUBTYPE_SHARE = 0.6
MISLEADING = 0.02
"""The share of tasks on which annotators and content alike point to a wrong class."""
UNVERIFIED = 0.15
"""The same, while neither overlap, gold nor content can check a single vote."""


@dataclass(frozen=True)
class Model:
    """Everything that was learned.

    Attributes:
        shares: How often each class occurs.
        confusion: Classes by labels, for the next vote.
        link: Turns the domain vote into a prior, where it is some voter's raw output.
        trust: From 0 to 1: how far the domain vote has proved itself.
        prefill_weight: What a prefill says of its task, in log-odds, where the domain vote cannot speak for it.
        verified: From 0 to 1: how far the annotators could be checked.
    """

    crowd: Crowd
    shares: np.ndarray
    confusion: np.ndarray
    subtypes: Subtypes | None = None
    link: Blend | None = None
    trust: float = 0.0
    prefill_weight: float = 0.0
    verified: float = 0.0

    @classmethod
    def from_json(cls, saved: dict[str, Any], known: np.ndarray) -> "Model":
        """An earlier model for the annotators at its `known` places; `NONE` stands for a newcomer."""
        return cls(
            crowd=Crowd.from_json(saved["crowd"], known),
            shares=np.array(saved["shares"]),
            confusion=np.array(saved["confusion"]),
            subtypes=saved["subtypes"] and Subtypes.from_json(saved["subtypes"], known),
            link=saved["link"] and Blend(np.array(saved["link"]["weights"]), np.array(saved["link"]["shift"])),
            trust=saved["trust"],
            prefill_weight=saved["prefill_weight"],
            verified=saved["verified"],
        )

    def to_json(self) -> dict[str, Any]:
        """Plain values."""
        return {
            "crowd": self.crowd.to_json(),
            "shares": self.shares.tolist(),
            "confusion": self.confusion.tolist(),
            "subtypes": self.subtypes and self.subtypes.to_json(),
            "link": self.link and {"weights": self.link.weights.tolist(), "shift": self.link.shift.tolist()},
            "trust": float(self.trust),
            "prefill_weight": float(self.prefill_weight),
            "verified": float(self.verified),
        }

    def content_prior(self, domain: np.ndarray) -> np.ndarray:
        """Tasks by classes: log-probabilities from content alone; the classes' shares where `domain` is NaN."""
        scores = log(domain) if self.link is None else self.link.scores(as_opinion(domain)[None])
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
        scores = self.crowd.evidence(votes.own)
        return scores + self.crowd.accepted_evidence(votes.unchanged) if len(votes.unchanged) else scores

    def posterior(self, votes: Votes, domain: np.ndarray | None) -> np.ndarray:
        """Tasks by classes."""
        evidence, prior = self.evidence(votes), self.prior(votes, domain)
        if self.subtypes:
            share = SUBTYPE_SHARE * (votes.own.per_task > 1)[:, None]
            evidence += share * (self.subtypes.evidence(votes.own) - self.crowd.evidence(votes.own))
            prior += share * (self.subtypes.shares - log(self.shares))
        evidence /= 1 + CORRELATION * np.maximum(votes.own.per_task - 1, 0)[:, None]
        return softmax(evidence + prior)

    def hedged(self, posterior: np.ndarray) -> np.ndarray:
        """The posterior, allowing for tasks that mislead everyone. The likeliest class stays the same."""
        doubt = MISLEADING + (UNVERIFIED - MISLEADING) * (1 - self.verified)
        return (1 - doubt) * posterior + doubt / len(self.shares)
