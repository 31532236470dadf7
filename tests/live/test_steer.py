"""The budget, in Label Studio's real queue."""

from label_studio_dav.pipeline import connection
from tests.live.harness import PETS, Service, planted
from tests.live.stream import Team


def queue(project):
    return {id: (task["overlap"], task["is_labeled"]) for id, task in project.tasks().items()}


def test_steering_finishes_with_half_the_votes_of_an_overlap_of_three(site, service):
    data, truth = planted(140, spread=0.5)
    project = site.project(maximum_annotations=3)
    team = Team(site, dict(zip(project.add(data), truth, strict=True)), PETS, [0.9, 0.85, 0.8])
    service.connect(project, budget="steer", prefill=False)
    team.finish(project, service)
    assert team.spent <= 3 * 140 / 2
    assert team.accuracy(project.labels()) >= team.majority_of_three()
    assert all(labelled for _, labelled in queue(project).values())
    ledger = service.status(project)["ledger"]
    assert ledger["spent"] == team.spent
    assert ledger["saved"] >= 3 * 140 / 2 - 10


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
