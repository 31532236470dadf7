from label_studio_dav.reports.overview import project_report
from tests.live.harness import PETS
from tests.pipeline.projects import BORN, annotation, fitted, task


def test_the_lead_sees_a_hire_improve_and_the_tasks_that_they_got_wrong(context):
    def hired(n):
        return annotation(9, PETS[(n + (n < 30)) % 3], updated_at=f"2026-02-{1 + n // 30:02}T00:{n % 30:02}:00Z")

    tasks = [task(n, [annotation(1, PETS[n % 3]), annotation(2, PETS[n % 3]), hired(n)]) for n in range(60)]
    tasks.append(task(60, [annotation(1, "cat"), annotation(2, "dog")]))  # one against one shows no mistake
    with fitted(context, tasks) as run:
        run.stored.reviews.decide(3, BORN, {"label": "cat"}, {"label": "cat"})
        people = {each["id"]: each for each in project_report(run.stored, run.state)["controls"]["label"]["annotators"]}
    assert [(period["first"][-2:], period["share"][0]) for period in people["9"]["trend"]] == [
        *[("01", 0)] * 2,
        *[("02", 1)] * 2,
    ]
    assert people["9"]["mistakes"][:2] == [(3, "dog", "cat", True), (29, "cat", "bird", False)]
    assert people["1"]["mistakes"] == []
