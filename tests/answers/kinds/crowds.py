"""Simulated annotators for each answer kind. Each function returns votes and the planted truth, as tables.

Annotators `a0` and `a1` are careful, `a2` and `a3` middling, and `a4` and `a5` careless.
"""

import numpy as np
import pandas as pd

SLIPS = np.array([0.04, 0.04, 0.15, 0.15, 0.45, 0.45])


def _simulate(tasks, votes, seed, plant, answer):
    random = np.random.default_rng(seed)
    cast, truth = [], []
    for task in range(tasks):
        planted = plant(random)
        truth += [{"task": task, **row} for row in answer(random, planted, None)]
        for who in random.choice(len(SLIPS), votes, replace=False):
            cast += [{"task": task, "annotator": f"a{who}", **row} for row in answer(random, planted, who)]
    return pd.DataFrame(cast), pd.DataFrame(truth)


def _slip(who):
    return 0 if who is None else SLIPS[who]


def option(tasks=200, votes=3, seed=0):
    def answer(random, planted, who):
        return [{"label": f"o{planted + (random.integers(1, 4) if random.random() < _slip(who) else 0)}"}]

    return _simulate(tasks, votes, seed, lambda random: random.integers(10**6), answer)


def multi(tasks=200, votes=3, seed=0):
    def answer(random, planted, who):
        ticked = planted ^ (random.random(5) < _slip(who) * np.where(planted, 1, 0.4))
        return [{"label": [name for name, tick in zip("vwxyz", ticked, strict=True) if tick]}]

    return _simulate(tasks, votes, seed, lambda random: random.random(5) < 0.3, answer)


BIASES = np.array([0, 6, -6, 3, -3, 0])


def number(tasks=200, votes=3, seed=0):
    def answer(random, planted, who):
        return [{"label": round(planted + (0 if who is None else random.normal(BIASES[who], 2 + 30 * SLIPS[who])), 1)}]

    return _simulate(tasks, votes, seed, lambda random: random.uniform(0, 100), answer)


def text(tasks=200, votes=3, seed=0, words=12):
    def answer(random, planted, who):
        slips = random.random(len(planted)) < _slip(who) * 0.6
        said = np.where(slips, random.integers(-200, 500, len(planted)), planted)
        return [{"label": " ".join(f"w{word}" for word in said if word >= 0).capitalize() + "."}]

    return _simulate(tasks, votes, seed, lambda random: random.integers(500, size=words), answer)


def pairwise(tasks=200, votes=3, seed=0, items=30):
    """The better item is the higher number."""

    def answer(random, planted, who):
        lead = planted[0] - planted[1] + (0 if who is None else random.logistic(0, items / 30))
        side = int(random.random() < 0.2) if random.random() < 2 * _slip(who) else int(lead < 0)
        return [{"left": planted[0], "right": planted[1], "label": planted[side]}]

    return _simulate(tasks, votes, seed, lambda random: random.choice(items, 2, replace=False).tolist(), answer)


def _objects(random):
    """Up to three objects, each in a lane of its own, with a label."""
    return [(lane, "PQR"[random.integers(3)]) for lane in range(3) if random.random() < 0.5]


def _marked(random, planted, who):
    """The objects that an annotator finds or imagines, with the labels that they give."""
    slip = _slip(who)
    found = [(lane, "PQR"[random.integers(3)] if random.random() < slip / 2 else label) for lane, label in planted]
    return [each for each in found if random.random() >= slip] + [(random.integers(3, 9), "P")] * int(
        random.random() < slip / 2
    )


def spans(tasks=200, votes=3, seed=0):
    def answer(random, planted, who):
        rows = []
        for lane, label in _marked(random, planted, who):
            start, end = np.array([5, 15]) + 20 * lane + random.integers(-3, 4, 2) * (random.random() < _slip(who))
            rows.append({"start": start, "end": end, "label": label})
        return rows or [{"start": None, "end": None, "label": None}]

    return _simulate(tasks, votes, seed, _objects, answer)


def boxes(tasks=200, votes=3, seed=0):
    def answer(random, planted, who):
        rows = []
        for lane, label in _marked(random, planted, who):
            corners = np.array([1 + 11 * lane, 20, 10 + 11 * lane, 30]) + random.normal(0, 3 * _slip(who), 4)
            rows.append({**dict(zip(["x1", "y1", "x2", "y2"], corners.round(2), strict=True)), "label": label})
        return rows or [dict.fromkeys(["x1", "y1", "x2", "y2", "label"])]

    return _simulate(tasks, votes, seed, _objects, answer)


def masks(tasks=200, votes=3, seed=0, size=48):
    """Ellipses. One careless annotator paints too wide, and the other too narrow."""
    rows, columns = np.mgrid[:size, :size] / size

    def answer(random, planted, who):
        x, y, across, down = planted + random.normal(0, 0.12 * _slip(who), 4)
        reach = {4: 1.4, 5: 0.65}.get(who, 1)
        return [{"segmentation": ((columns - x) / across) ** 2 + ((rows - y) / down) ** 2 <= reach, "label": "P"}]

    return _simulate(tasks, votes, seed, lambda r: np.append(r.uniform(0.4, 0.6, 2), r.uniform(0.2, 0.3, 2)), answer)


CROWDS = {make.__name__: make for make in (option, multi, number, text, pairwise, spans, boxes, masks)}
