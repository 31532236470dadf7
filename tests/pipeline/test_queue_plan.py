from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from label_studio_dav.pipeline.queue_plan import (
    AHEAD,
    RESERVE,
    SHARED_TASKS,
    Slot,
    restoring_moves,
    rewritten,
    steering_moves,
    supply,
)
from label_studio_dav.pipeline.state import Stream
from label_studio_dav.settings import ProjectSettings
from label_studio_dav.store.overlaps import Own

NOW = datetime(2026, 1, 1, 12, tzinfo=UTC)
JUST_NOW = "2026-01-01T11:59:50Z"


def slot(id, users="", status="open", priority=0.1, overlap=3, at="2026-01-01T11:00:00Z"):
    visits, count = [(user, at, False) for user in users], len(users)
    source = "consensus" if users else "model"
    step = "none" if status == "settled" else "vote"
    return Slot(id, count, overlap, count >= overlap, visits, False, status, source, 0.7, count, priority, step)


def after(slots, moves):
    changes = {move.task: {"overlap": move.overlap, "is_labeled": move.is_labeled} for move in moves}
    return [each._replace(**changes.get(each.id, {})) for each in slots]


def steered(slots, closable=frozenset(), **options):
    return after(slots, steering_moves(slots, ProjectSettings(**options), NOW, closable))


def rooms(slots):
    return {each.id: each.room for each in slots if each.room}


MEASURED = [slot(1000 + n, "abc", "settled", at="2025-01-01") for n in range(20)]


def test_settled_tasks_close_and_doubtful_ones_get_one_more_vote_up_to_the_maximum():
    slots = [slot(1, "a", "settled"), slot(2, "a"), slot(3, "abc", "disputed"), slot(4, "abcde", "disputed"), slot(5)]
    assert rooms(steered([*slots, *MEASURED])) == {2: 1, 3: 1, 5: 1}
    assert rooms(steered([*slots, *MEASURED], min_votes=2)) == {1: 1, 2: 1, 3: 1, 5: 2}


def test_doubtful_tasks_wait_while_there_is_other_work_then_go_by_priority():
    doubtful = [slot(n, "ab"[n % 2], priority=n / 1000, overlap=1, at="2025-01-01") for n in range(100)]
    fresh = [slot(200 + n) for n in range(100)]
    assert set(rooms(steered([*doubtful, *fresh, *MEASURED]))) == {each.id for each in fresh}
    assert set(rooms(steered([*doubtful, *MEASURED]))) == set(range(100 - 2 * RESERVE, 100))


def test_nobody_runs_dry_while_there_is_work_that_they_could_do():
    theirs = [slot(n, "a", priority=0.9) for n in range(100)]
    others = [slot(100 + n, "b", priority=0.1) for n in range(40)]
    assert len([id for id in rooms(steered([*theirs, *others, *MEASURED])) if id >= 100]) == RESERVE


def test_somebody_who_is_back_after_days_has_work():
    theirs = [slot(n, "a", priority=0.9, overlap=1, at="2025-01-01") for n in range(100)]
    others = [slot(100 + n, "b", priority=0.1, overlap=1) for n in range(60)]
    assert len([id for id in rooms(steered([*theirs, *others, *MEASURED])) if id >= 100]) == RESERVE


def test_the_queue_is_low_only_for_somebody_at_work():
    def is_low(*slots):
        return supply(slots, steering_moves(slots, ProjectSettings(), NOW), NOW)[1]

    fresh = [slot(10 + n) for n in range(RESERVE)]
    assert is_low(slot(1, "a", at=JUST_NOW), *fresh[1:])
    assert not is_low(slot(1, "a", at=JUST_NOW), *fresh)
    assert not is_low(slot(1, "a"))


def test_a_stream_in_order_needs_only_its_next_tasks_set():
    slots = [slot(n) for n in range(3 * AHEAD)]
    moves = steering_moves(slots, ProjectSettings(), NOW, in_order=True)
    assert [move.task for move in moves] == list(range(AHEAD))
    assert steering_moves(after(slots, moves), ProjectSettings(), NOW, in_order=True) == []
    capped = after(slots, steering_moves(slots, ProjectSettings(total_votes=2 * AHEAD), NOW, in_order=True))
    assert sum(rooms(capped).values()) == 2 * AHEAD


def test_a_new_project_overlap_reaches_the_tasks_that_it_would_have_reached():
    def overlaps(*own, **settings):
        return [each.overlap for each in rewritten(dict(enumerate(own)), Stream(**settings)).values()]

    assert overlaps(3, 1, 2, maximum_annotations=5) == [5, 1, 5]
    assert overlaps(3, 1, 2, maximum_annotations=1) == [1, 1, 1]
    assert overlaps(1, 1, maximum_annotations=2) == [2, 2]
    assert overlaps(1, 1, maximum_annotations=2, overlap_cohort_percentage=50) == [2, 1]


def test_a_newcomers_tasks_get_second_opinions_even_if_settled():
    slots = [slot(n, "z", "settled") for n in range(40)] + [slot(50 + n, "a", "settled") for n in range(40)]
    assert set(rooms(steered([*slots, *MEASURED]))) == set(range(SHARED_TASKS))


def test_the_last_vote_of_a_budget_is_never_on_offer_twice():
    slots = [slot(1, "a", priority=0.9, overlap=1), slot(2, "a", priority=0.1, overlap=2), *MEASURED]
    moves = steering_moves(slots, ProjectSettings(total_votes=63), NOW)
    assert [rooms(after(slots, moves[:made])) for made in range(3)] == [{2: 1}, {}, {1: 1}]


def test_only_closable_tasks_close_without_a_vote():
    slots = [slot(1, status="settled"), slot(2, status="settled")]
    assert rooms(steered(slots)) == {1: 1, 2: 1}
    assert rooms(steered(slots, frozenset([2]))) == {1: 1}


def test_tasks_are_stranded_once_the_team_has_seen_all_that_are_open():
    def count(*slots, **options):
        slots = [*slots, *MEASURED]
        return supply(slots, steering_moves(slots, ProjectSettings(total_votes=999, **options), NOW), NOW)[0]

    seen = [slot(1, "abc", "disputed"), slot(2, "abc", "disputed", overlap=4), slot(3, "a", "settled")]
    assert count(*seen) == 2
    assert count(*seen, max_votes=3) == 0
    assert count(*seen, slot(4, "ab")) == count(*seen, slot(4)) == 0
    assert count(*seen, slot(4, "z", "settled", at="2025-01-01"), slot(5, "abcz", "disputed", at="2025-01-01")) == 0
    assert count(slot(1, "abc", "disputed", at="2025-01-01")) == 1
    assert count(slot(1)) == 0


SLOTS = st.lists(
    st.tuples(
        st.sets(st.sampled_from("abcde")).map(lambda users: "".join(sorted(users))),
        st.sampled_from(["open", "settled", "disputed"]),
        st.floats(0, 1),
        st.integers(0, 4),
    ),
    max_size=60,
).map(lambda rows: [slot(n, *row) for n, row in enumerate(rows)])


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(SLOTS, st.integers(1, 2), st.integers(2, 5), st.none() | st.integers(0, 150))
def test_steering_keeps_its_limits_comes_to_rest_and_can_be_undone(slots, least, most, total):
    options = {"min_votes": least, "max_votes": most, "total_votes": total}
    once = steered(slots, **options)
    assert all(each.annotations + each.room <= most for each in once if each.room)
    if total is None:
        assert all(each.annotations + each.room >= least for each in once)
    else:
        assert sum(rooms(once).values()) <= max(total - sum(each.annotations for each in slots), 0)
    assert steering_moves(once, ProjectSettings(**options), NOW) == []
    owns = {each.id: Own(each.overlap, each.is_labeled, len(each.visits)) for each in slots}
    assert after(once, restoring_moves(once, owns, Stream())) == slots
