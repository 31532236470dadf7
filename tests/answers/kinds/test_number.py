import numpy as np
import pandas as pd
import pytest

from label_studio_dav import InputError, aggregate
from tests.answers.kinds import crowds

VOTES, TRUTH = crowds.number(300)
CONTENT = pd.DataFrame({"task": TRUTH.task, "size": TRUTH.label + np.random.default_rng(0).normal(0, 3, 300)})


def error(labels):
    return np.abs(labels.label - TRUTH.label).mean()


@pytest.mark.parametrize("method", ["mean", "median"])
def test_plain_methods_are_what_they_say_and_the_default_beats_them(method):
    plain = aggregate(VOTES, kind="number", method=method).labels
    assert plain.label.to_numpy() == pytest.approx(VOTES.groupby("task").label.agg(method).to_numpy())
    assert error(aggregate(VOTES, kind="number").labels) < 0.75 * error(plain)


def test_a_number_that_is_far_from_every_vote_is_not_settled():
    votes = pd.DataFrame(
        {"task": [1] * 3 + [2] * 3, "annotator": [*"abc"] * 2, "label": [1.2, 1.25, 950, 12, 11.5, 980]}
    )
    result = aggregate(votes, kind="number")
    nearest = (votes.label - votes.task.map(result.labels.label)).abs().groupby(votes.task).min()
    assert ((nearest <= result.tolerance) | (result.labels.status == "disputed")).all()


def test_bias_and_noise_are_learned():
    annotators = aggregate(VOTES, kind="number").annotators
    assert annotators.bias.to_numpy() == pytest.approx(crowds.BIASES, abs=2.5)
    assert annotators.noise["a4"] > 2 * annotators.noise["a0"]


def test_gold_shows_a_bias_that_everybody_shares():
    high = VOTES.assign(label=VOTES.label + 20)
    assert error(aggregate(high, gold=TRUTH.head(40), kind="number").labels[40:]) < 5


def test_one_mistyped_number_harms_nothing():
    mistyped = VOTES.assign(label=VOTES.label.mask(VOTES.index == 0, 5e8))
    assert error(aggregate(mistyped, kind="number").labels) < 1.05 * error(aggregate(VOTES, kind="number").labels)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_does_not_matter(unit):
    plain, scaled = (aggregate(VOTES.assign(label=VOTES.label * u), kind="number").labels for u in (1, unit))
    assert scaled.label.to_numpy() / unit == pytest.approx(plain.label.to_numpy(), abs=0.01)


def test_counts_are_not_averaged():
    counts = TRUTH.label.round()[VOTES.task].to_numpy()
    votes = VOTES.assign(label=counts + 3 * (VOTES.index % 9 == 0))
    assert (aggregate(votes, kind="number").labels.label == TRUTH.label.round()).all()


def test_stars_stay_whole():
    stars = VOTES.assign(label=(VOTES.label / 25 + 1).round().clip(1, 5))
    assert aggregate(stars, kind="number", method="mean", classes=range(1, 6)).labels.label.isin(range(1, 6)).all()


def test_content_improves_lone_votes_and_prefills_the_rest():
    few = VOTES[(VOTES.task < 60) | ((VOTES.index % 3 == 0) & (VOTES.task < 250))]
    result = aggregate(few, CONTENT, kind="number")
    assert error(result.labels[:250]) < 0.8 * error(aggregate(few, kind="number").labels)
    assert (result.labels.source[250:] == "model").all() and error(result.prefills[250:]) < 5
    assert result.prefills.confidence.mean() > 0.8


def test_alpha0_weighs_the_domain_vote_in_votes():
    votes, model = pd.DataFrame({"task": 1, "annotator": [1, 2], "label": [1, 2]}), pd.DataFrame({"x": [6.0]}, [1])
    assert [aggregate(votes, domain_votes=model, kind="number", alpha0=a).labels.label[1] for a in (0, 1)] == [1.5, 3]


def test_unchanged_prefills_do_not_train_the_model():
    own = VOTES[VOTES.task < 150]
    accepted = pd.DataFrame({"task": range(150, 300), "annotator": "a0", "label": 50.0, "shown": 50.0})
    before, after = (aggregate(v, CONTENT, kind="number").domain_votes for v in (own, pd.concat([own, accepted])))
    pd.testing.assert_frame_equal(before, after)


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="Row 0 of `votes` has many"):
        aggregate(VOTES.assign(label="many"), kind="number")
    with pytest.raises(InputError, match="alpha0=1 cannot apply"):
        aggregate(VOTES, kind="number", method="mean", alpha0=1)
    with pytest.raises(InputError, match="two different gold"):
        aggregate(VOTES, gold=pd.DataFrame({"task": 0, "label": [1, 2]}), kind="number")


def test_rough_counts_come_out_whole_and_so_do_their_prefills():
    counts = VOTES.assign(label=VOTES.label.round())
    result = aggregate(counts[counts.task < 250], CONTENT, kind="number")
    assert result.tolerance > 1
    assert (result.labels.label % 1 == 0).all() and (result.prefills.label % 1 == 0).all()


def test_the_domain_vote_stays_within_what_people_answer():
    floored = VOTES.assign(label=(VOTES.label - 50).clip(0))
    for method in "auto", "dav":
        result = aggregate(floored[floored.task < 250], CONTENT, kind="number", method=method)
        assert min(frame.label.min() for frame in (result.domain_votes, result.prefills, result.labels)) >= 0


@pytest.mark.parametrize("method", ["mean", "median"])
def test_a_method_without_the_domain_vote_reports_no_alpha0(method):
    assert aggregate(VOTES, CONTENT, kind="number", method=method).alpha0 is None
