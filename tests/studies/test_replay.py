import json
from dataclasses import replace
from xml.etree import ElementTree

import pandas as pd
import pytest

from label_studio_dav import InputError
from label_studio_dav.studies.chart import replay_chart
from label_studio_dav.studies.replay import Replay, replay
from tests.studies.crowds import crowd


@pytest.fixture(scope="module")
def replayed():
    votes, tasks, truth = crowd(1100, spread=3)
    return replay(votes, tasks, gold=truth)


def test_telling_content_reaches_three_vote_accuracy_for_half_the_votes(replayed):
    assert [point.votes for point in replayed.fixed] == [1100, 2200, 3300]
    assert replayed.match.votes <= 1650
    assert replayed.ours[-1].votes == 3300
    assert "fewer" in replayed.summary


def test_the_fixed_rules_match_the_planted_accuracy(replayed):
    one, _, three = replayed.fixed
    assert one.low < 0.733 < one.high
    assert replayed.two_agree.accuracy == pytest.approx(three.accuracy)
    assert 2200 < replayed.two_agree.votes < 3300


def test_a_replay_survives_json(replayed):
    assert Replay.from_json(json.loads(json.dumps(replayed.to_json()))) == replayed


def test_no_method_sees_the_gold():
    votes, _, truth = crowd(1100)
    unrelated = truth.assign(label=truth["label"].sample(frac=1, random_state=0).to_numpy())
    assert max(point.accuracy for point in replay(votes, gold=unrelated).ours) < 0.4


def test_without_gold_random_votes_earn_nobody_more_than_chance():
    votes, _, _ = crowd(1100, overlap=4, accuracies=[1 / 3] * 6)
    result = replay(votes)
    assert (result.reference, len(result.fixed)) == ("held_out_vote", 3)
    assert "held out" in result.notes[0]
    assert max(point.accuracy for _, point in result.rows()) < 0.38


def test_a_vote_that_began_from_a_prefill_is_never_the_reference():
    votes, _, _ = crowd(60)
    with pytest.raises(InputError, match="without a prefill"):
        replay(votes.assign(shown=votes["label"]))


def test_row_order_and_superseded_votes_change_nothing():
    votes, _, truth = crowd(60)
    untidy = pd.concat([votes.assign(label="class 0"), votes.sample(frac=1, random_state=0)])
    assert replay(untidy, gold=truth, method="one_coin") == replay(votes, gold=truth, method="one_coin")


def test_a_large_project_is_sampled_and_keeps_its_gold():
    votes, _, truth = crowd(20_000)
    result = replay(votes, gold=truth[:100], max_tasks=1100)
    assert (result.tasks, result.scored) == (1100, 100)
    assert any("1,100 of 20,000" in note for note in result.notes)


def test_a_mostly_single_voted_project_replays_its_overlap():
    votes, _, truth = crowd(1000)
    result = replay(votes[(votes["task"] < 100) | ~votes.duplicated("task")], gold=truth, method="majority")
    assert (result.tasks, len(result.fixed)) == (100, 3)


@pytest.mark.parametrize("rows", [0, 5])
def test_lone_votes_without_gold_cannot_be_scored(rows):
    with pytest.raises(InputError, match="nothing to score"):
        replay(crowd(5, overlap=1)[0][:rows])


def test_one_task_is_enough_for_a_chart():
    votes, _, truth = crowd(1, overlap=1)
    assert "nan" not in replay_chart(replay(votes, gold=truth))


def test_the_chart_is_inert_and_keeps_text_as_text(replayed):
    chart = ElementTree.fromstring(replay_chart(replace(replayed, notes=("<script>&",))))
    tags = {element.tag.split("}")[1] for element in chart.iter()}
    assert tags == {"svg", "title", "desc", "rect", "path", "text", "g"}
    assert not any("style" in element.attrib for element in chart.iter())
    assert chart.find("{*}desc").text.endswith("<script>&")
