import numpy as np
import pandas as pd
import pytest
from crowdkit.aggregation import SegmentationEM, SegmentationMajorityVote, SegmentationRASA

from label_studio_dav import InputError, aggregate
from label_studio_dav.answers import KINDS
from label_studio_dav.answers.masks import to_array
from label_studio_dav.consensus.regions.matching import iou, overlapping
from tests.answers.kinds import crowds


def merge(kind, *answers):
    columns = [*dict.fromkeys([*KINDS[kind].columns, "label"])]
    rows = [(1, who, *row) for who, answer in enumerate(answers) for row in answer or [[None] * len(columns)]]
    found = aggregate(pd.DataFrame(rows, columns=["task", "annotator", *columns]), kind=kind).labels.label[1]
    return [tuple(region[name] for name in columns) for region in found]


def test_loose_boundaries_still_support_a_span():
    assert merge("spans", [(4, 12, "P")], [(4, 12, "Q")], [(3, 12, "P")], [(4, 13, "P")], []) == [(4, 12, "P")]


def test_spans_overlap_only_where_annotators_nested_them():
    outer, inner = (0, 19, "ORG"), (0, 8, "LOC")
    assert merge("spans", [outer, inner], [outer], [inner], [outer, inner]) == [inner, outer]
    halves = [inner, (9, 19, "ORG")]
    assert merge("spans", halves, halves, [outer], [outer], [outer]) == [outer]


def test_a_span_may_carry_two_labels():
    both = [(0, 5, "P"), (0, 5, "Q")]
    assert merge("spans", both, both, both[1:]) == both


def test_stretches_of_a_recording_are_averaged():
    ((start, end, _),) = merge("spans", [(1.1, 2.9, "P")], [(0.9, 3.1, "P")], [(1.0, 3.0, "P")])
    assert (start, end) == pytest.approx((1, 3), abs=0.02)


def test_nothing_here_is_a_vote():
    assert merge("spans", [], [(0, 4, "P")], []) == merge("boxes", [], [(0, 0, 4, 4, "P")], []) == []


def test_neighbouring_boxes_stay_apart_and_a_stray_corner_does_not_drag():
    pair = [(0, 0, 10, 20, "P"), (6, 0, 16, 20, "P")]
    found = merge("boxes", pair, pair[::-1], [(10, 20, 0, 0, "P"), (6, 0, 16, 45, "P")])
    assert np.array(found)[:, :4].astype(float) == pytest.approx(np.array(pair)[:, :4].astype(float), abs=1)


def test_turned_boxes_are_averaged_across_zero():
    votes = pd.DataFrame({"task": 1, "annotator": [0, 1], "x1": 0, "y1": 0, "x2": 9, "y2": 4, "rotation": [356, 10]})
    assert aggregate(votes, kind="boxes").regions.rotation[0] == pytest.approx(3, abs=1.5)


def test_a_box_is_kept_when_those_who_missed_it_often_miss():
    votes = crowds.boxes()[0]
    box = {"x1": 1, "y1": 1, "x2": 9, "y2": 9, "label": "P"}
    rows = [{"task": task, "annotator": "a2", **box} for task in (-1, -2)]
    rows += [{"task": task, "annotator": who} for task, two in ((-1, ["a4", "a5"]), (-2, ["a0", "a1"])) for who in two]
    result = aggregate(pd.concat([votes, pd.DataFrame(rows)]), kind="boxes")
    assert [len(result.labels.label[task]) for task in (-1, -2)] == [1, 0]
    assert result.annotators.recall.to_numpy() == pytest.approx(1 - crowds.SLIPS, abs=0.12)


def test_the_sweep_finds_the_same_pairs_as_comparing_all():
    random = np.random.default_rng(0)
    task, boxes = random.integers(4, size=150), np.sort(random.integers(30, size=(150, 2, 2)), axis=1).reshape(-1, 4)
    every = (iou(boxes[:, None], boxes) > 0.1) & (task[:, None] == task) & ~np.eye(150, dtype=bool)
    one, other, _ = overlapping(task, boxes, 0.1)
    assert sorted(zip(one, other, strict=True)) == list(map(tuple, np.argwhere(every)))


def painted(votes, method):
    return np.stack(
        [to_array(a[0]["segmentation"]) for a in aggregate(votes, kind="masks", method=method).labels.label]
    )


@pytest.mark.parametrize(
    ("method", "peer"), [("majority", SegmentationMajorityVote), ("em", SegmentationEM), ("rasa", SegmentationRASA)]
)
def test_masks_agree_with_crowd_kit(method, peer):
    votes = crowds.masks(25, 4)[0].drop(columns="label").rename(columns={"annotator": "worker"})
    assert (painted(votes, method) == np.stack(peer().fit_predict(votes))).mean() > 0.9995


@pytest.mark.parametrize("overlap", [2, 3, 5])
def test_masks_beat_majority_vote_on_planted_truth(overlap):
    votes, truth = crowds.masks(120, overlap)
    ours, majority = ((painted(votes, method) != np.stack(truth.segmentation)).sum() for method in ("auto", "majority"))
    assert ours < 0.9 * majority


def test_strokes_of_one_label_are_one_mask():
    left, right = np.eye(4, dtype=bool), np.eye(4, dtype=bool)[::-1]
    ((mask, _),) = merge("masks", [(left, "P"), (right, "P")], [(left | right, "P")])
    assert (to_array(mask) == left | right).all()


def test_polygons_are_merged_one_object_at_a_time():
    def square(x, side):
        return [[x, 0], [x + side, 0], [x + side, side], [x, side]], "P"

    found = merge("masks", *[[square(0, side), square(10, 22 - side)] for side in (9, 10, 10.5)])
    assert [np.ptp(points, axis=0) for points, _ in found] == [
        pytest.approx([side, side], abs=0.1) for side in (10, 12)
    ]


@pytest.mark.parametrize(
    ("kind", "answers", "message"),
    [
        ("spans", [[(5, 5, "P")]], "does not end after"),
        ("spans", [[(5, None, "P")]], "only some of"),
        ("spans", [[("five", 9, "P")]], "five as `start`"),
        ("spans", [[(n, n + 1, "P") for n in range(20_001)]], "limit is 20,000"),
        ("spans", [[(0, n + 1, "P") for n in range(3000)]], "on top of each other"),
        ("boxes", [[(0, 0, 1, np.inf, "P")]], "no number"),
        ("masks", [[(np.ones((3, 3), bool), "P")], [(np.ones((3, 4), bool), "P")]], "differ in size"),
        ("masks", [[(np.arange(9).reshape(3, 3), "P")]], "true and false"),
        ("masks", [[({"height": 2, "width": 2, "runs": [3, 9]}, "P")]], "within the image"),
        ("masks", [[({"height": 10**5, "width": 10**5, "runs": []}, "P")]], "limit is"),
    ],
)
def test_bad_regions_are_refused(kind, answers, message):
    with pytest.raises(InputError, match=message):
        merge(kind, *answers)
