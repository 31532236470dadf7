import pytest

from label_studio_dav.admin import connection
from label_studio_dav.errors import InputError
from tests.live.harness import planted


def overlaps(project):
    return project.settings()["maximum_annotations"], {task["overlap"] for task in project.tasks().values()}


def test_an_overlap_reaches_steered_tasks_and_goes_with_a_disconnect(site, service):
    project = site.project()
    data, labels = planted(6)
    project.add(data, [[label] for label in labels])
    connection.connect(service.context, project.id, service.url, {"budget": "steer"}, overlap=2)
    service.settle(project)
    connection.configure(service.context, project.id, {"budget": None}, overlap=3)
    service.settle(project)
    assert overlaps(project) == (3, {3})
    connection.disconnect(service.context, project.id)
    assert overlaps(project) == (1, {1})


def test_somebody_elses_overlaps_are_left_alone(site, service):
    project = site.project()
    first, _ = project.add(planted(2)[0])
    site.call("PATCH", f"tasks/{first}/", {"overlap": 4})
    with pytest.raises(InputError, match="an overlap of their own"):
        connection.connect(service.context, project.id, service.url, {}, overlap=2)
    assert (overlaps(project), site.studio.backends(project.id)) == ((1, {1, 4}), [])

    site.call("PATCH", f"tasks/{first}/", {"overlap": 1})
    connection.connect(service.context, project.id, service.url, {}, overlap=2)
    project.change(maximum_annotations=5)
    connection.disconnect(service.context, project.id)
    assert overlaps(project) == (5, {5})
