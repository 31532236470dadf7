"""The audit as the work goes: what is drawn, and what the figures say of the export."""

import pytest

from label_studio_dav.pipeline import fit
from label_studio_dav.pipeline.audit import audit_summary, update_audit
from label_studio_dav.pipeline.audit_sample import adopt_sample
from label_studio_dav.pipeline.cycle import take_requests
from tests.live.harness import PETS
from tests.pipeline.projects import BORN, annotation, fitted, task, voted
from tests.pipeline.test_audit import exported_accuracy, review, simulated


def finished(tasks):
    return [each | {"is_labeled": True} for each in tasks]


def add(run, tasks):
    run.stored.tasks.save(tasks, dirty=True)
    fit.refit(run)
    update_audit(run)


def test_the_sample_is_drawn_from_tasks_that_have_left_the_queue(context):
    tasks = [voted(n, [PETS[n % 3]] * 2) for n in range(1000)]
    with fitted(context, tasks) as run:
        update_audit(run)
        assert run.stored.reviews.drawn() == []
        add(run, finished(tasks[:150]))
        early = run.stored.reviews.drawn()
        assert len(early) == 50 and max(early) < 150
        add(run, finished(tasks))
        first = run.stored.reviews.drawn()[:100]
        assert len(run.stored.reviews.drawn()) < 150 and 5 < sum(number < 150 for number in first) < 30


def test_a_rare_class_gets_more_of_the_sample_which_calibrates_nothing(context):
    tasks = finished(voted(n, ["bird" if n % 50 == 0 else PETS[n % 2]] * 3) for n in range(2000))
    with fitted(context, tasks) as run:
        update_audit(run)
        assert len(run.stored.reviews.sample()) == 100
        assert 12 <= sum(number % 50 == 0 for number in run.stored.reviews.drawn()) <= 28


def test_the_figures_follow_later_decisions_and_new_tasks(context):
    tasks, truth = simulated(900, spread=5, accuracy=0.75, votes=3)
    with fitted(context, finished(tasks[:600])) as run:
        update_audit(run)
        review(run, truth, run.stored.reviews.to_audit())
        before = audit_summary(run.stored)
        outcomes = run.stored.outcomes.get(range(600))
        review(run, truth, [number for number, outcome in outcomes.items() if outcome["confidence"] < 0.9])
        after, exported = audit_summary(run.stored), exported_accuracy(run, truth[:600])
        assert before["at_least"] < after["at_least"] < exported
        assert before["accuracy"] + 0.04 < after["accuracy"] == pytest.approx(exported, abs=0.03)

        add(run, finished(voted(n, [PETS[PETS.index(truth[n]) - 1]] * 3) for n in range(600, 900)))  # all wrong
        assert (audit_summary(run.stored)["at_least"] or 0) < exported_accuracy(run, truth)
        review(run, truth, run.stored.reviews.to_audit())
        assert audit_summary(run.stored)["at_least"] < exported_accuracy(run, truth)
        assert audit_summary(run.stored)["accuracy"] == pytest.approx(exported_accuracy(run, truth), abs=0.1)


def test_a_given_sample_serves_as_the_audit(context):
    tasks, truth = simulated(600, spread=5, accuracy=0.9, votes=3)
    with fitted(context, finished(tasks)) as run:
        adopt_sample(run.stored, run.state, given := list(range(2, 600, 3)))
        review(run, truth, given)
        assert run.stored.reviews.to_audit() == []
        assert 0 < exported_accuracy(run, truth) - audit_summary(run.stored)["at_least"] < 0.05


@pytest.mark.parametrize(("tolerance", "right"), [({}, 1), ({"note": 0.2}, 6)])
def test_an_overruled_text_is_wrong_unless_a_stated_tolerance_allows_it(context, tolerance, right):
    config = '<View><Text name="t" value="$t"/><TextArea name="note" toName="t"/></View>'
    said = "take {} mg in the morning and again at night with food"
    result = [{"from_name": "note", "type": "textarea", "value": {"text": [said.format(15)]}}]
    tasks = [task(n, [annotation(user, result) for user in (1, 2)], {"t": "audio"}) for n in range(6)]
    with fitted(context, tasks, config, audit_tolerance=tolerance) as run:
        adopt_sample(run.stored, run.state, range(6))
        for n in range(6):
            run.stored.reviews.decide(n, BORN, {"note": said.format(50 if n else 15)}, {"note": said.format(15)})
        take_requests(run)
        fit.refit(run)
        update_audit(run)
        summary = audit_summary(run.stored)
        assert (summary["right"], summary["tolerances"]) == (right, tolerance)
