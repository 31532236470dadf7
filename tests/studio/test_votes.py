from hypothesis import given, settings
from hypothesis import strategies as st

from label_studio_dav.studio.config import parse_config
from label_studio_dav.studio.results import CONSENSUS, PREFILL, write_result
from label_studio_dav.studio.rules import Rules
from label_studio_dav.studio.tasks import keep_origins
from label_studio_dav.studio.votes import Ballots
from tests.live.harness import choice, choices_config
from tests.pipeline.projects import annotation, task

CONFIG = parse_config(choices_config())


def count(*annotations, rules=None, **fields):
    ballots = Ballots(CONFIG.questions[0], rules)
    ballots.add(task(1, annotations, **fields))
    return ballots


def cast(ballots):
    return {vote.annotator: vote.answer for vote in ballots.votes}


def imported(user, label):
    return annotation(user, label, updated_by=None, ground_truth=True)


def test_each_person_has_one_vote_the_latest():
    edited = annotation(1, "bird", updated_at="2026-02-01T00:00:00Z")
    ballots = count(edited, annotation(1, "cat"), annotation(1, "cat"), annotation(2, "dog"), annotation(3, "dog"))
    assert cast(ballots) == {"1": "bird", "2": "dog", "3": "dog"}


def test_skips_and_blank_answers_are_no_votes():
    assert cast(count(annotation(1, "cat", was_cancelled=True), annotation(2, []))) == {}


def test_a_crowd_imported_under_one_name_keeps_all_its_votes():
    ballots = count(imported(1, "cat"), imported(1, "cat"), imported(1, "dog"))
    assert cast(ballots) == {"1#1": "cat", "1#2": "cat", "1#3": "dog"}
    assert ballots.gold == {}
    assert "share one owner" in ballots.notes()[0]


def test_an_import_that_names_its_annotators_has_one_vote_a_person():
    ballots = count(*[imported(1, "cat")] * 3, imported(2, "dog"), imported(3, "dog"))
    assert cast(ballots) == {"1": "cat", "2": "dog", "3": "dog"}


def test_ground_truth_is_gold_only_where_the_admin_says_so():
    starred = annotation(2, "dog", ground_truth=True)
    assert count(starred).gold == {}
    assert count(imported(1, "cat"), rules=Rules("marked")).gold == {}
    assert count(imported(1, "cat"), starred, rules=Rules("marked")).gold == {1: "dog"}
    assert count(imported(1, "cat"), rules=Rules("all")).gold == {1: "cat"}
    conflict = count(imported(1, "cat"), starred, rules=Rules("all"))
    assert (conflict.gold, len(conflict.votes)) == ({}, 2)


def test_an_unchanged_consensus_is_no_vote_even_after_the_prediction_has_gone():
    offered = write_result(CONFIG, {"label": "cat"}, {}, CONSENSUS)
    changed = [{**offered[0], "value": {"choices": ["dog"]}}]
    ballots = count(annotation(1, offered), annotation(2, changed))
    assert cast(ballots) == {"2": "dog"}
    assert ballots.echoes == 1


def test_the_prefill_that_was_shown_is_remembered():
    prefill = {"id": 5, "model_version": PREFILL, "result": choice("cat")}
    first = task(1, [annotation(1, "dog", parent_prediction=5)], predictions=[prefill])
    later = task(1, [annotation(1, "dog")])
    keep_origins(later, first)
    (vote,) = Ballots(CONFIG.questions[0]).add(later)
    assert (vote.answer, vote.shown) == ("dog", "cat")


def test_labels_that_the_config_lacks_are_reported_until_mapped():
    orphan = count(annotation(1, "Cat"))
    assert cast(orphan) == {}
    assert "'Cat'" in orphan.notes()[0]
    assert cast(count(annotation(1, "Cat"), rules=Rules(renames={"label": {"Cat": "cat"}}))) == {"1": "cat"}


def test_a_period_of_work_can_be_excluded():
    rules = Rules(exclusions=[{"annotator": "1", "start": "2026-02-01", "end": None}])
    late = annotation(1, "dog", updated_at="2026-02-01T08:00:00Z")
    assert cast(count(annotation(1, "cat"), late, rules=rules)) == {"1": "cat"}


def test_a_control_that_came_later_was_not_answered_with_none():
    tags = '<Choices name="tags" toName="item" choice="multiple"><Choice value="old"/></Choices>'
    ballots = Ballots(
        parse_config(choices_config(more=tags)).questions[1], Rules(arrivals={"tags": {"": "2026-01-15"}})
    )
    later = annotation(3, "cat", updated_at="2026-02-01T00:00:00Z")
    ballots.add(task(1, [annotation(1, "cat"), annotation(2, choice("old", "tags")), later]))
    assert set(cast(ballots)) == {"2", "3"}


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["cat", "label", "dav-", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["choices", "id"]), inner),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.fixed_dictionaries({"from_name": st.just("label")}, optional={"value": JSON, "id": JSON})) | JSON)
def test_any_result_is_a_valid_vote_or_none(result):
    ballots = count(annotation(1, []) | {"result": result}, rules=Rules(renames={"label": {"": "dog"}}))
    assert set(cast(ballots).values()) <= {"cat", "dog"}
