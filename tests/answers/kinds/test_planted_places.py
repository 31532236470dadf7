"""Each kind of place against a plain vote, with simulated annotators who share mistakes.

A task has lanes, of which some hold an object. Some objects are faint, and everybody tends to miss those; one empty
lane holds a decoy, which tempts everybody to the same label; and wrong labels all go the same way.

The plain vote is given the lanes, so it never mismatches. It keeps what most marked, with the commonest label, at the
median place.
"""

from collections import Counter

import numpy as np
import pytest

from label_studio_dav import aggregate
from label_studio_dav.answers import KINDS
from label_studio_dav.studio.votes import Vote, vote_table
from tests.answers.kinds.crowds import SLIPS, number

TASKS = 300
LANES = 4


def stretch(lane, off):
    return {"start": 100 * lane + 10 + round(8 * off), "end": 100 * lane + 40 + round(8 * off)}


def words(lane, off):
    return {"start": 100 * lane + 10, "end": 100 * lane + 40 + 5 * int(abs(off) > 1)}


def box(lane, off):
    return {"x1": 20 * lane + 3 * off, "y1": 10, "x2": 20 * lane + 10 + 3 * off, "y2": 20}


def track(lane, off):
    keys = [{"frame": frame, "x": frame + 3 * off, "y": 20 * lane, "width": 10, "height": 10} for frame in (1, 50)]
    return {"sequence": [key | {"enabled": key["frame"] == 1} for key in keys]}


def instant(lane, off):
    return dict.fromkeys(["start", "end"], 1000 * lane + round(4 * off))


PLACES = {
    "html": ("html_spans", words),
    "paragraphs": (
        "paragraph_spans",
        lambda lane, off: {"start_paragraph": lane, "end_paragraph": lane, **words(0, off)},
    ),
    "audio": ("intervals", stretch),
    "timeline": ("frames", stretch),
    "series": ("series_spans", stretch),
    "instants": ("series_spans", instant),
    "key points": ("points", lambda lane, off: {"x": 10 + 8 * lane + 1.5 * off, "y": 50}),
    "ellipses": ("ellipses", box),
    "tracks": ("tracks", track),
    "pages": ("boxes", lambda lane, off: {"item_index": lane, **box(0, off)}),
    "repeated texts": ("spans", lambda lane, off: {"item_index": lane, **words(0, off)}),
}


def simulate():
    """For each task the truth, and three annotators' marks, each as a label and an offset by lane."""
    random = np.random.default_rng(0)
    for _ in range(TASKS):
        decoy, *others = random.permutation(LANES).tolist()
        truth = {lane: int(random.integers(3)) for lane in others if random.random() < 0.6}
        faint = {lane: 1.8 if random.random() < 0.2 else 0.6 for lane in range(LANES)}
        marks = {}
        for who in random.choice(len(SLIPS), 3, replace=False).tolist():
            slip = SLIPS[who]
            seen = {lane: label for lane, label in truth.items() if random.random() > slip * faint[lane]}
            seen |= {decoy: 0} if random.random() < slip * faint[decoy] else {}
            marks[who] = {
                lane: ((label + (random.random() < slip * faint[lane])) % 3, random.normal(0, 0.1 + 2 * slip))
                for lane, label in seen.items()
            }
        yield {lane: (label, 0) for lane, label in truth.items()}, marks


CROWD = list(simulate())


def plain_vote(marks):
    found = {}
    for lane in range(LANES):
        given = [own[lane] for own in marks.values() if lane in own]
        if 2 * len(given) > len(marks):
            found[lane] = Counter(label for label, _ in given).most_common(1)[0][0], np.median([o for _, o in given])
    return found


def compare(kind, answer):
    """We get a tenth fewer tasks wrong than the plain vote does, and know which. `answer` gives marks their form."""
    kind = KINDS[kind]
    votes = [Vote(n, who, answer(own), None, "", None) for n, (_, by) in enumerate(CROWD) for who, own in by.items()]
    result = aggregate(vote_table(kind, votes), kind=kind.name)
    ours = kind.answers(result)
    right = np.array([kind.distance(ours[n], answer(truth)) == 0 for n, (truth, _) in enumerate(CROWD)])
    plain = [answer(plain_vote(marks)) for _, marks in CROWD]
    # An instant has no tolerance of its own, so the plain vote gets ours.
    radius = {"radius": result.learned["radius"]} if result.learned.get("radius") else {}
    plain_wrong = sum(
        kind.distance([part | radius for part in found], answer(truth)) > 0
        for found, (truth, _) in zip(plain, CROWD, strict=True)
    )
    assert (~right).sum() < 0.9 * plain_wrong
    confidence = result.labels.confidence.to_numpy()
    assert confidence.mean() < right.mean() + 0.05 and confidence[right].mean() > confidence[~right].mean()


@pytest.mark.parametrize("name", PLACES)
def test_regions_beat_a_plain_vote(name):
    kind, place = PLACES[name]
    compare(kind, lambda marks: [{**place(lane, off), "label": "PQR"[label]} for lane, (label, off) in marks.items()])


def test_relations_beat_a_plain_vote():
    spans = [{**words(lane, 0), "label": "P"} for lane in range(LANES + 1)]

    def answer(marks):
        links = [{"to": spans[lane], "labels": ["PQR"[label]]} for lane, (label, _) in marks.items()]
        return [*spans[:-1], spans[-1] | ({"links": links} if links else {})]

    compare("spans", answer)


@pytest.mark.parametrize(
    ("kind", "label"),
    [
        ("choice_by_item", str),
        ("option_by_item", str),
        ("multi_by_item", lambda label: [] if label is None else [str(label)]),
        ("text_by_item", str),
    ],
)
def test_answers_by_item_beat_a_plain_vote(kind, label):
    def answer(marks):
        return [{"item_index": lane, "label": label(marks.get(lane, [None])[0])} for lane in range(LANES)]

    compare(kind, answer)


def test_numbers_by_item_beat_the_median():
    votes, truth = number(600)
    votes["label"] += np.random.default_rng(1).normal(0, 2, 600)[votes.task]  # what misleads everybody
    by_item = votes.assign(task=votes.task // 3, item_index=votes.task % 3)
    ours = [part["label"] for answer in aggregate(by_item, kind="number_by_item").labels.label for part in answer]
    assert (ours - truth.label).abs().mean() < 0.9 * (votes.groupby("task").label.median() - truth.label).abs().mean()
