"""The budget, in Label Studio's real queue."""

import pytest

from label_studio_dav.admin import connection
from tests.live.harness import PETS, Service, planted
from tests.live.stream import Team


def queue(project):
    return {id: (task["overlap"], task["is_labeled"]) for id, task in project.tasks().items()}


@pytest.mark.long
def test_steering_finishes_with_fewer_votes_than_an_overlap_of_three(site, service):
    # Measuring the team costs the same at any size. tests/pipeline/test_steered.py has a project that halves its votes.
    count = 54
    data, truth = planted(count)
    project = site.project(maximum_annotations=3)
    team = Team(site, dict(zip(project.add(data), truth, strict=True)), PETS, [0.9, 0.85, 0.8])
    service.connect(project, budget="steer", prefill=False)
    team.finish(project, service)
    assert team.spent <= 2.5 * count
    assert team.accuracy(project.labels()) >= team.majority_of_three() - 1 / count
    waiting = [task for task in project.tasks().values() if not task["is_labeled"]]
    assert all(len(task["annotations"]) == len(team.members) for task in waiting)
    status = service.status(project)
    assert status["settled"] > count / 4  # from half to four fifths, by when the refits fall
    assert status["ledger"]["spent"] == team.spent
    assert status["ledger"]["saved"] == 3 * count - team.spent


def test_a_dispute_that_the_whole_team_has_seen_waits_for_a_newcomer(site, service):
    data, truth = planted(20)
    project = site.project(maximum_annotations=3)
    *_, split = project.add(data, [[label] * 3 for label in truth[:-1]] + [list(PETS)])
    (warning,) = service.connect(project, budget="steer", method="majority", max_votes=4, total_votes=61)["warnings"]
    assert "has seen every task that still needs a vote (1)" in warning
    assert [id for id, (_, labelled) in queue(project).items() if not labelled] == [split]

    newcomer = Team(site, {split: truth[-1]}, PETS, [1])
    newcomer.finish(project, service)
    assert newcomer.spent == 1
    assert all(labelled for _, labelled in queue(project).values())
    assert service.status(project)["warnings"] == []


def test_steering_follows_the_evidence_and_the_admin_and_is_undone(site, tmp_path):
    data, truth = planted(12)
    project = site.project(maximum_annotations=4)
    ids = project.add(data, [[label] * 3 for label in truth[:10]] + [[], []])
    with Service(site, tmp_path) as service:
        service.connect(project)
        assert set(queue(project).values()) == {(4, False)}

        service.configure(project, budget="steer", method="majority")
        steered = dict.fromkeys(ids[:10], (3, True)) | dict.fromkeys(ids[10:], (1, False))
        assert queue(project) == steered

        for annotation in project.tasks()[ids[0]]["annotations"]:
            site.call("DELETE", f"annotations/{annotation['id']}/")
        project.change(maximum_annotations=5)
        service.until(project, lambda: queue(project) == steered | {ids[0]: (1, False)})

        service.configure(project, budget="advise")
        service.until(project, lambda: set(queue(project).values()) == {(5, False)})

        service.configure(project, budget="steer", total_votes=9 * 3 + 2)
        assert sum(not labelled for _, labelled in queue(project).values()) == 2

    # With the backend down, the work that was open is still served, and `disconnect` needs no worker.
    assert site.call("GET", f"projects/{project.id}/next/")["id"] in (ids[0], *ids[10:])
    connection.disconnect(service.context, project.id)
    assert set(queue(project).values()) == {(5, False)}


def test_handing_back_restores_each_tasks_own_place(site, service):
    data, truth = planted(10)
    project = site.project(maximum_annotations=3)
    ids = project.add(data, [[label] for label in truth[:8]] + [[], []])
    for task, overlap, is_labeled in ((ids[0], 1, True), (ids[1], 5, False), (ids[2], 3, True), (ids[9], 2, False)):
        site.call("PATCH", f"tasks/{task}/", {"overlap": overlap, "is_labeled": is_labeled})
    own = queue(project)
    service.connect(project, budget="steer", method="majority")
    assert all(place != own[task] for task, place in queue(project).items())
    for user in site.users(2):
        project.vote(ids[9], user, truth[9])
    service.settle(project)
    service.configure(project, budget="advise")
    service.until(project, lambda: queue(project) == own | {ids[9]: (2, True)})


@pytest.mark.parametrize("mode", ["REQUEUE_FOR_OTHERS", "REQUEUE_FOR_ME", "IGNORE_SKIPPED"])
def test_a_skipped_task_goes_to_somebody_else(site, service, mode):
    project = site.project(skip_queue=mode)
    (task,) = project.add(planted(1)[0])
    service.connect(project, budget="steer", method="majority")
    for user in site.users(2):
        project.vote(task, user, [], was_cancelled=True)
    service.settle(project)
    assert site.call("GET", f"projects/{project.id}/next/")["id"] == task
