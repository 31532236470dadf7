"""Which links between objects are real. A link is detected as an object is, by those who marked both of its ends."""

from dataclasses import dataclass

import numpy as np

from label_studio_dav.consensus.core.array_ops import group_sum
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.plurality import elect
from label_studio_dav.consensus.core.votes import Votes
from label_studio_dav.consensus.regions.detection import Objects, detect
from label_studio_dav.consensus.regions.marks import Marks


@dataclass(frozen=True)
class MergedLinks:
    """What the drawn links amount to.

    Attributes:
        winners: For each real link, a drawn one that has its ends and its label.
        sure: For each object, the probability that the links which start from it are all decided rightly.
        unseen: For each task, the probability that it holds a link that nobody drew.
    """

    winners: np.ndarray
    sure: np.ndarray
    unseen: np.ndarray


def merge_links(
    votes: Votes, marks: Marks, found: Objects, ends: np.ndarray, label: np.ndarray, state: LearnedState
) -> MergedLinks:
    """Vote on links, given as the two marks of one vote that each joins, `ends`, and a code for its `label`."""
    n_objects = len(found.task)
    source, target = found.member[ends.T]
    pairs, member = np.unique(source * n_objects + target, return_inverse=True)
    source, target = np.divmod(pairs, max(n_objects, 1))

    pair, vote = votes.votes_of(found.task[source])
    marked = found.member * len(votes) + marks.vote
    able = np.isin(source[pair] * len(votes) + vote, marked) & np.isin(target[pair] * len(votes) + vote, marked)
    first = ends[:, 0]
    drawn = Marks(marks.vote[first], np.zeros_like(first), marks.box[first], marks.kept[first], 1, marks.sheet[first])
    links = detect(votes, drawn, member, state, excused=(pair[~able], vote[~able]))

    named = elect(votes, drawn.vote, member, label, links.weight, state, "names")
    keep = links.real > 0.5
    has_rivals = state.shared("has_rivals", lambda: bool(label.any()))
    right = np.where(keep, links.chance * (named.chance if has_rivals else 1), 1 - links.chance)
    sure = np.exp(group_sum(source, np.log(right.clip(1e-9)), n_objects))
    return MergedLinks(named.winner[keep], sure, links.unseen)
