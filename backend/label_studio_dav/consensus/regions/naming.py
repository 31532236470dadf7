"""Each object's label, given each annotator's confusions between labels, which are shrunk toward the crowd's."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from label_studio_dav.consensus.core.array_ops import group_sum, look_up, ranges
from label_studio_dav.consensus.core.em import run_em
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.plurality import USUAL_ACCURACY, Contest, Election
from label_studio_dav.consensus.core.votes import GOLD_WEIGHT, NONE, Votes
from label_studio_dav.consensus.regions.marks import Marks

_ROUNDS = 10
_PRIOR_OBJECTS = 10
_PRIOR_CONFUSIONS = 20


def name_objects(
    votes: Votes, marks: Marks, member: np.ndarray, weight: np.ndarray, real: np.ndarray, state: LearnedState
) -> Election:
    """Vote on the labels that each object's marks have. An object teaches as far as it is `real`."""
    contest = Contest(votes, marks.vote, member, marks.label, weight)
    n_labels = max(marks.n_labels, 1)
    truth = marks.label[contest.first]
    by_expert = votes.by_expert[marks.vote]
    anchor = contest.support(by_expert * GOLD_WEIGHT)

    # One cell for each candidate and each mark of its object: how likely is that mark, were the candidate true?
    candidate, mark = ranges((np.cumsum(contest.size) - contest.size)[contest.group], contest.size[contest.group])
    mark = np.argsort(member, kind="stable")[mark]
    who = votes.annotator[marks.vote[mark]]
    meant = truth[candidate]
    said = marks.label[mark]
    teaches = (contest.shared & ~by_expert)[mark] * real[member[mark]]
    if marks.offers is not None:
        # Against a label that its annotator did not have, a mark is as likely as under its own label.
        offered = marks.offers.has(marks.vote[mark], meant) | (meant == said)
        meant = np.where(offered, meant, said)
        teaches = teaches * offered
    usual = np.where(meant == said, USUAL_ACCURACY, (1 - USUAL_ACCURACY) / max(n_labels - 1, 1))

    def tallies(who: np.ndarray, meant: np.ndarray, said: np.ndarray) -> list[np.ndarray]:
        """The keys under which a cell is counted: the crowd's tries and hits, then its annotator's."""
        crowd = [meant, meant * n_labels + said]
        return crowd + [who * n_labels**2 + key for key in crowd]

    def scores(counts: Iterable[np.ndarray], frequencies: np.ndarray) -> np.ndarray:
        crowd_tries, crowd_hits, tries, hits = counts
        crowd = (crowd_hits + _PRIOR_CONFUSIONS * usual) / (crowd_tries + _PRIOR_CONFUSIONS)
        likelihood = (hits + _PRIOR_CONFUSIONS * crowd) / (tries + _PRIOR_CONFUSIONS)
        prior = (frequencies + _PRIOR_OBJECTS) / (frequencies.sum() + _PRIOR_OBJECTS * n_labels)
        return group_sum(candidate, np.log(likelihood) * weight[mark], len(truth)) + np.log(prior)[truth] + anchor

    def frequencies(share: np.ndarray) -> np.ndarray:
        return group_sum(truth, share * real[contest.group], n_labels)

    if state.places is None:
        groups = [np.unique(key, return_inverse=True)[1] for key in tallies(who, meant, said)]

        def m_step(_: Any, share: np.ndarray) -> np.ndarray:
            count = share[candidate] * teaches
            return scores((group_sum(group, count, 0)[group] - count for group in groups), frequencies(share))

        first = m_step(None, contest.shares(contest.support(2 * weight) + anchor, -np.inf))
        fitted = run_em(lambda score: contest.shares(score, -np.inf), m_step, first, max_iter=_ROUNDS, stop_early=False)
        score = fitted.parameters
        share = fitted.posterior
        cells = np.unique(groups[-1], return_index=True)[1]
        counts = group_sum(groups[-1], share[candidate] * teaches, 0)
        state.shared("confusions", lambda: [each.tolist() for each in (who[cells], meant[cells], said[cells], counts)])
        state.shared("label_frequencies", frequencies(share).tolist)
    else:
        *saved, saved_counts = state["confusions"]
        known = tallies(*np.array(saved, np.int64))
        wanted = tallies(np.append(state.places, NONE)[who], meant, said)
        seen = np.array(state["label_frequencies"])
        looked_up = (look_up(keys, np.array(saved_counts), each) for keys, each in zip(known, wanted, strict=True))
        score = scores(looked_up, np.pad(seen, (0, n_labels - len(seen))))

    accuracy = state.per_annotator("label_accuracy", lambda: contest.accuracy(share, real[member]))
    slips = np.log((1 - accuracy) / max(n_labels - 1, 1))[votes.annotator[marks.vote]]
    left_out = 1 - np.bincount(contest.group) / n_labels
    with np.errstate(divide="ignore"):
        return contest.outcome(score, group_sum(member, slips * weight, len(left_out)) + np.log(left_out), accuracy)
