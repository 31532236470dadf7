"""What an annotator was shown, and who gave an annotation its result."""

import pytest

from label_studio_dav.answers import KINDS
from label_studio_dav.studio.config import parse_config
from label_studio_dav.studio.tasks import keep_origins
from label_studio_dav.studio.votes import Ballots, vote_table
from tests.live.harness import choice, choices_config
from tests.pipeline.projects import BORN, annotation, task

LATER = "2026-01-02T00:00:00.000000Z"
THEIRS = {"id": 5, "model_version": "detector-v3", "result": choice("cat")}


def votes_on(found, config=None):
    return Ballots(parse_config(config or choices_config()).questions[-1]).add(found)


def cast(found):
    return {vote.annotator: vote.answer for vote in votes_on(found)}


def with_origin(label, origin):
    return [item | {"origin": origin} for item in choice(label)]


def test_any_models_prediction_is_what_was_shown():
    began = [annotation(1, "cat", parent_prediction=5), annotation(2, "dog", parent_prediction=5), annotation(3, "cat")]
    assert [vote.shown for vote in votes_on(task(1, began, predictions=[THEIRS]))] == ["cat", "cat", None]


def test_an_export_tells_it_by_origin_or_by_the_prediction_beside_the_annotation():
    kept = annotation(1, with_origin("cat", "prediction"), parent_prediction=5)
    changed = annotation(2, with_origin("dog", "prediction-changed"), parent_prediction=5, prediction=THEIRS)
    blind = annotation(3, with_origin("cat", "manual"), prediction=THEIRS)
    assert [vote.shown for vote in votes_on(task(1, [kept, changed, blind], predictions=[5]))] == ["cat", "cat", None]


def test_a_prediction_that_came_to_agree_later_was_not_shown():
    consensus = THEIRS | {"model_version": "dav-consensus-settled"}
    (vote,) = votes_on(
        task(1, [annotation(1, with_origin("cat", "manual"), parent_prediction=5)], predictions=[consensus])
    )
    assert vote.shown is None


def test_a_prediction_that_leaves_a_control_blank_shows_nothing_for_it():
    tags = '<Choices name="tags" toName="item" choice="multiple"><Choice value="old"/></Choices>'
    found = task(1, [annotation(1, "cat", parent_prediction=5)], predictions=[THEIRS])
    assert [(vote.answer, vote.shown) for vote in votes_on(found, choices_config(more=tags))] == [([], None)]


def test_a_copy_of_a_colleagues_annotation_is_a_vote_only_where_it_differs():
    copies = [annotation(2, "cat", parent_annotation=100), annotation(3, "dog", parent_annotation=100)]
    assert cast(task(1, [annotation(1, "cat"), *copies])) == {"1": "cat", "3": "dog"}


def test_each_kept_region_is_marked():
    config = '<View><Text name="t" value="$t"/><Labels name="ner" toName="t"><Label value="A"/></Labels></View>'

    def spans(*starts):
        values = [{"start": start, "end": start + 2, "labels": ["A"]} for start in starts]
        return [{"from_name": "ner", "type": "labels", "value": value} for value in values]

    found = task(1, [annotation(1, spans(0, 9), parent_prediction=5)], predictions=[THEIRS | {"result": spans(0, 4)}])
    assert vote_table(KINDS["spans"], votes_on(found, config))["kept"].tolist() == [True, False]


@pytest.mark.parametrize(
    ("control", "untouched", "touched"),
    [
        ('<Number name="c" toName="l" defaultValue="5"/>', {"number": 5}, {"number": 7}),
        ('<Ranker name="c" toName="l"/>', {"ranker": {"c": ["a", "b"]}}, {"ranker": {"c": ["b", "a"]}}),
        (
            '<Ranker name="c" toName="l"><Bucket name="best"/></Ranker>',
            {"ranker": {"_": ["a", "b"], "best": []}},
            {"ranker": {"_": ["a"], "best": ["b"]}},
        ),
    ],
)
def test_what_an_untouched_control_submits_was_shown(control, untouched, touched):
    results = [[{"from_name": "c", "value": value}] for value in (untouched, touched)]
    found = task(1, [annotation(n, result) for n, result in enumerate(results)], {"l": [{"id": "a"}, {"id": "b"}]})
    first, second = votes_on(found, f'<View><List name="l" value="$l"/>{control}</View>')
    assert first.answer == first.shown == second.shown != second.answer


@pytest.mark.parametrize("named", [[], [annotation(7, "bird", updated_by=None)]])
def test_annotations_from_a_storage_that_name_nobody_are_different_people(named):
    synced = [annotation(None, label, updated_by=1) for label in ("cat", "cat", "dog")]
    assert sorted(cast(task(1, synced + named)).values()) == ["bird"] * len(named) + ["cat", "cat", "dog"]


def test_a_correction_is_the_vote_of_whoever_made_it_even_after_a_third_stars_it():
    first = task(1, [annotation(1, "cat")])
    corrected = task(1, [annotation(1, "dog", updated_by=9, updated_at=LATER)])
    starred = task(1, [annotation(1, "dog", updated_by=8, updated_at=LATER.replace("02", "03"), ground_truth=True)])
    assert keep_origins(corrected, first) and not keep_origins(starred, corrected)
    assert cast(corrected) == cast(starred) == {"9": "dog"}


def test_saving_somebodys_annotation_unchanged_leaves_it_theirs():
    saved = task(1, [annotation(1, "cat", updated_by=9, created_at=BORN, updated_at=LATER)])
    assert cast(saved) == {"9": "cat"}  # with no earlier state to compare
    keep_origins(saved, task(1, [annotation(1, "cat")]))
    assert cast(saved) == {"1": "cat"}


def test_a_script_that_creates_or_tidies_annotations_takes_no_votes():
    labels = {1: "cat", 2: "cat", 3: "dog"}
    for saved_at in (BORN, LATER):
        given = [
            annotation(n, label, updated_by=9, created_at=BORN, updated_at=saved_at) for n, label in labels.items()
        ]
        assert cast(task(1, given)) == {str(n): label for n, label in labels.items()}
