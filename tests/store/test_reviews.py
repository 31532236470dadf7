"""The queues of reviews and the reviewers' accounts, on each database."""

from label_studio_dav.store.reviewers import Reviewer
from tests.pipeline.projects import BORN, context_in, fitted, voted


def test_a_task_leaves_its_queue_at_once_and_returns_if_the_decision_did_not_cover_it(store, tmp_path):
    tasks = [voted(n, ["cat", "dog"]) for n in (1, 2)]
    with fitted(context_in(tmp_path / "fitted"), tasks) as run:
        disputed = list(run.stored.outcomes.get([1, 2]).values())
    project = store.project(1)
    project.tasks.save(tasks, dirty=True)
    project.outcomes.save(disputed)
    reviews = project.reviews
    reviews.add_to_audit([(2, BORN, 0.5)])

    def queues():
        return reviews.disputes(10), reviews.to_audit()

    assert queues() == ([1], [2])
    for task in (1, 2):
        reviews.decide(task, BORN, {"other": "x"}, {})
    assert queues() == ([], [])
    project.outcomes.save([each | {"decided_at": reviews.decision(each["task"]).decided_at} for each in disputed])
    assert queues() == ([1], [2])

    reviews.decide(2, BORN, {"label": "cat"}, {}, by="Reviewer", blind=True)
    assert (reviews.last_by("Reviewer", blind=True).task, reviews.last_by(None, blind=False).task) == (2, 1)
    reviews.undo(2)
    assert queues() == ([1], [2])
    assert reviews.count_by_name() == {None: 2}


def test_an_invitation_is_taken_once(store):
    store.reviewers.replace(Reviewer("id", "name", "Name", [[1, BORN]], None, "code", 0))
    assert [store.reviewers.accept("code", password) for password in ("first", "second")] == [True, False]
    assert store.reviewers.find(login="name").password == "first"
    store.reviewers.set_projects("id", [])
    assert store.reviewers.all() == []
