"""How many more votes it takes to settle tasks."""

import numpy as np

_RUNS = 200
_MOST_CLASSES = 10


def votes_to_settle(
    confidence: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
    *,
    accuracy: float,
    classes: int,
    threshold: float,
    random: np.random.Generator,
) -> np.ndarray:
    """For tasks of these confidences, the expected votes until one class reaches `threshold`, from `least` to `most`.

    The tasks are simulated, with annotators who are right with the given `accuracy` and otherwise answer at random.
    """
    classes = min(max(classes, 2), _MOST_CLASSES)
    accuracy = float(np.clip(accuracy, 1 / classes + 0.02, 0.995))
    top = np.repeat(np.clip(confidence, 1 / classes, 1), _RUNS)
    least = np.repeat(least, _RUNS)
    most = np.repeat(most, _RUNS)
    belief = np.repeat(((1 - top) / (classes - 1))[:, None], classes, axis=1)
    belief[:, 0] = top
    truth = np.where(random.random(len(top)) < top, 0, random.integers(1, classes, len(top)))
    spent = np.zeros(len(top))
    rows = np.arange(len(top))
    for step in range(int(most.max(initial=0))):
        rows = rows[(step < most[rows]) & ((belief[rows].max(axis=1) < threshold) | (step < least[rows]))]
        slip = np.where(random.random(len(rows)) < accuracy, 0, random.integers(1, classes, len(rows)))
        belief[rows, (truth[rows] + slip) % classes] *= accuracy * (classes - 1) / (1 - accuracy)
        belief[rows] /= belief[rows].sum(axis=1, keepdims=True)
        spent[rows] += 1
    return spent.reshape(-1, _RUNS).mean(axis=1)
