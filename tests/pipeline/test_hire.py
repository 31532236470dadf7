"""A new hire in a steered project. The annotators are simulated."""

from label_studio_dav.jobs.runner import run_job
from tests.pipeline.projects import context_in, fitted
from tests.pipeline.steered import HIRE, SteeredProject


def delivered(folder, hires):
    """The accuracy once the queue is empty and Review is done, and the share of the votes that the hire cast."""
    context = context_in(folder)
    with fitted(context, [], budget="steer", prefill=False) as run:
        project = SteeredProject(run, seed=0)
        project.team = [0, 1, 2]
        project.add_tasks(600, shared=0.03)
        project.work(0.3)
        project.team += hires
        while project.work(1):
            for key in context.store.jobs.due(passes=False):
                run_job(context, key)
        project.review(run.stored.reviews.disputes(600), refit=True)
        voters = [user for votes in project.votes for user in votes]
        return (project.labels() == project.truth).mean(), voters.count(HIRE) / len(voters)


def test_somebody_who_answers_at_random_costs_less_than_a_point(tmp_path):
    without, _ = delivered(tmp_path / "without", [])
    hired, share = delivered(tmp_path / "hired", [HIRE])
    assert share > 0.15
    assert hired > without - 0.01
