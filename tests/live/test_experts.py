"""An expert who works in Label Studio itself. The annotators are simulated."""

from label_studio_dav.admin import review
from label_studio_dav.admin.rules import set_experts
from tests.live.harness import PETS, choice, planted


def test_an_experts_annotation_and_correction_are_decisions_and_mend_a_rejected_task(site, service):
    data, labels = planted(12)
    project = site.project()
    tasks = project.add(data, [[label] * 3 for label in labels])
    service.connect(project, fields=[])
    expert = site.call("GET", "current-user/whoami")["id"]
    set_experts(service.context, project.id, [str(expert)])
    annotated, corrected = tasks[:2]
    others = [PETS[PETS.index(label) - 1] for label in labels[:2]]

    stored, state = service.context.connected(project.id)
    born = stored.tasks.get([annotated])[annotated]["created_at"]
    review.decide(stored, state, annotated, born, {"label": None}, {}, None, None)
    service.until(project, lambda: annotated not in project.labels())

    project.vote(annotated, expert, others[0])
    theirs = stored.tasks.get([corrected])[corrected]["annotations"][0]["id"]
    site.call("PATCH", f"annotations/{theirs}/", {"result": choice(others[1])})
    service.until(project, lambda: [project.labels().get(task) for task in tasks[:2]] == others)
    assert {outcome["review"] for outcome in stored.outcomes.get(tasks[:2]).values()} == {"answered"}
