"""What steering asks for: votes that are worth their price, known tasks for newcomers, and the expert for the rest."""

import numpy as np

from label_studio_dav.pipeline import fit
from label_studio_dav.pipeline.newcomers import known_tasks
from label_studio_dav.pipeline.queue_plan import Slot
from label_studio_dav.reports.ledger import project_ledger
from tests.live.harness import PETS, choice
from tests.pipeline.projects import annotation, fitted, outcome_of, task, voted
from tests.pipeline.test_audit import review
from tests.pipeline.test_queue_plan import MEASURED, rooms, slot, steered

AGREED = [voted(n, [PETS[n % 3]] * 3) for n in range(90)]
TRUTH = [PETS[n % 3] for n in range(400)]


def test_only_a_task_whose_next_vote_is_worth_it_stays_open():
    slots = [slot(1, "ab", "disputed")._replace(next="review"), slot(2, "ab", "settled")._replace(next="vote")]
    assert rooms(steered([*slots, *MEASURED])) == {2: 1}


def test_by_default_steering_never_costs_more_than_the_fixed_overlap():
    slots = [slot(n, "abcd"[: 3 - (n < 2)], "disputed", overlap=1) for n in range(10)]
    assert sum(rooms(steered([*slots, *MEASURED])).values()) == 2
    overspent = [slot(n, "abcde", "settled") for n in range(10)]
    assert rooms(steered([*overspent, slot(20), slot(21, "ab", overlap=1)])) == {20: 1}


def test_a_task_that_we_do_not_understand_is_not_moved(context):
    strange = [*choice("cat"), {"type": "comment-thread"}]
    with fitted(context, [*AGREED, task(100, [annotation(1, strange)])], budget="steer") as run:
        assert outcome_of(run, 100)["next"] == "unknown"
    assert rooms(steered([slot(1, "a", "settled")._replace(next="unknown"), *MEASURED])) == {1: 2}


def test_a_newcomers_vote_alone_closes_nothing_until_they_are_measured(context):
    lone = [task(100, [annotation(1, "cat")]), task(101, [annotation(9, "cat")])]
    with fitted(context, AGREED + lone, budget="steer", error_cost=1) as run:
        assert [outcome_of(run, id)["next"] == "vote" for id in (100, 101)] == [False, True]
        shared = [task(n, [annotation(user, TRUTH[n]) for user in (1, 9)]) for n in range(200, 215)]
        run.stored.tasks.save(shared, dirty=True)
        fit.refit(run)
        assert outcome_of(run, 101)["next"] != "vote"


def test_when_two_disagree_the_expert_can_be_asked_at_once(context):
    tasks = [*AGREED, voted(100, ["cat", "dog"]), voted(101, ["cat", "cat"])]
    with fitted(context, tasks, budget="steer") as run:
        assert outcome_of(run, 100)["next"] == "vote"
        run.state.backend.extra_params["on_disagreement"] = "review"
        fit.update(run)
        assert [outcome_of(run, id)["next"] for id in (100, 101)] == ["review", "none"]
        assert run.stored.reviews.disputes(5) == [100]


def test_known_tasks_are_reviewed_ones_that_the_team_had_right_and_more_follow(context):
    def known():
        return known_tasks(run, [Slot(*row) for row in run.stored.tasks.queue()])

    with fitted(context, AGREED, budget="steer", known_tasks=3) as run:
        assert known() == []
        review(run, ["bird", *TRUTH[1:]], range(8))
        assert known() == [1, 2, 3]
        checked = [task(n, [annotation(user, TRUTH[n]) for user in (1, 2, 3, 9)]) for n in (1, 2, 3)]
        run.stored.tasks.save(checked + [task(n, [annotation(9, TRUTH[n])]) for n in range(100, 150)], dirty=True)
        fit.update(run)
        assert known() == [1, 2, 3, 4]


def test_the_lead_is_told_when_votes_will_not_reach_the_target(context):
    random = np.random.default_rng(0)
    hard = random.random(300) < 0.4  # on which everybody guesses
    tasks = [voted(n, [str(random.choice(PETS)) if hard[n] else TRUTH[n] for _ in range(2)]) for n in range(300)]
    with fitted(context, tasks, target_accuracy=0.99) as run:
        ledger = project_ledger(run.stored, run.state)
    assert "Votes alone are unlikely to reach 99%. Reviewing about" in ledger["advice"]
    bought = [row["votes"] for row in sorted(ledger["outlook"], key=lambda row: row["error_cost"])]
    assert bought == sorted(bought) and bought[0] < bought[-1] <= 300
