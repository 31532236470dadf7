"""M-MSR (Ma and Olshevsky, 2020): skills from how often each two annotators agree, robust to a few who collude.

With skill s = (classes · accuracy - 1) / (classes - 1), the agreement of two annotators on the same scale is the
product of their skills. Each partner therefore implies a skill. An annotator drops the most extreme of these on
either side of their current skill and moves to the mean of the rest.

Real crowds are far sparser than the paper's graphs, so here the mean weighs a partner by the tasks shared, and the
number dropped follows each annotator's own count of partners, not the smallest count in the crowd.

Example:
    >>> from label_studio_dav import aggregate
    >>> import pandas as pd
    >>> votes = pd.DataFrame({"task": [1, 1, 1, 2, 2, 2], "annotator": list("abcabc"), "label": list("xxyyyy")})
    >>> aggregate(votes, method="mmsr").labels.label.tolist()
    ['x', 'y']
"""

import numpy as np
from scipy import sparse

from label_studio_dav.consensus.classification.method import MethodInput, MethodOutput
from label_studio_dav.consensus.core.array_ops import softmax
from label_studio_dav.consensus.core.votes import Votes
from label_studio_dav.errors import InputError

MAX_PAIRS = 20_000_000
_TRIMMED = 0.1
"""The share of an annotator's partners that may be dropped on each side."""
_USUAL_SKILL = 0.5
_PRIOR_WEIGHT = 2.0


def mmsr(given: MethodInput, iterations: int = 50) -> MethodOutput:
    """A vote weighs the log-odds of its annotator's accuracy. Gold takes part as one more annotator, of skill 1."""
    votes = given.votes
    who, partner, shared, agreement = _agreements(votes)
    size = votes.n_annotators + 1
    classes = votes.n_classes
    partners = np.bincount(who, minlength=size)
    place = np.arange(len(who)) - (np.cumsum(partners) - partners)[who]
    trimmed = (partners * _TRIMMED).astype(int)[who]
    lowest = np.flatnonzero(place < trimmed)
    highest = np.flatnonzero(place >= partners[who] - trimmed)

    skill = np.full(size, _USUAL_SKILL)
    for _ in range(iterations):
        skill[-1] = 1
        theirs = skill[partner]
        implied = agreement / np.where(theirs == 0, 1e-9, theirs)
        excess = implied - skill[who]
        order = np.argsort(who + 0.49 * excess / (1 + np.abs(excess)))  # by annotator, then by implied skill
        low = order[lowest]
        high = order[highest]
        weight = shared * theirs**2
        weight[low[excess[low] < 0]] = weight[high[excess[high] > 0]] = 0
        total = np.bincount(who, weight, size) + _PRIOR_WEIGHT
        mean = (np.bincount(who, weight * implied, size) + _PRIOR_WEIGHT * _USUAL_SKILL) / total
        change = (np.clip(mean, -1 / (classes - 1), 1) - skill)[:-1] / 2
        skill[:-1] += change
        if np.abs(change).mean() < 1e-3:
            break

    margin = 1 / (2 + np.sqrt(votes.n_tasks))
    skill = np.clip(skill[:-1], (margin - 1) / (classes - 1), 1 - margin)
    worth = np.log((1 + (classes - 1) * skill) / (1 - skill))
    return MethodOutput(softmax(votes.counts(worth[votes.annotator])), {"skill": skill})


def _agreements(votes: Votes) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each ordered pair who share tasks, sorted by the first: both, the tasks shared, and their agreement."""
    size = votes.n_annotators + 1
    classes = votes.n_classes
    known = np.flatnonzero(votes.is_gold)
    if min(size**2, int((votes.per_task**2).sum())) > MAX_PAIRS:
        raise InputError(f"Method 'mmsr' takes at most {MAX_PAIRS:,} pairs of annotators. Choose another method.")
    task = np.concatenate([votes.task, known])
    label = np.concatenate([votes.label, votes.gold[known]])
    annotator = np.concatenate([votes.annotator, np.full(len(known), size - 1)])

    def together(rows: np.ndarray) -> sparse.csr_array:
        matrix = sparse.csr_array((np.ones(len(rows)), (rows, annotator)), shape=(rows.max() + 1, size))
        return sparse.csr_array(matrix.T @ matrix)

    # One complex matrix keeps both counts on the same pairs, including those who never agree.
    counts = (together(task) + 1j * together(task * classes + label)).tocoo()
    others = counts.row != counts.col
    shared = counts.data.real[others]
    same = counts.data.imag[others]
    return counts.row[others], counts.col[others], shared, (classes * same / shared - 1) / (classes - 1)
