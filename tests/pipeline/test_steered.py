"""Whole steered projects, from the first vote to the last review. The annotators are simulated."""

import pandas as pd
import pytest

from label_studio_dav.jobs.runner import run_job
from tests.pipeline.projects import context_in, fitted
from tests.pipeline.steered import HIRE, SteeredProject

TASKS = 600
TEAM = [0, 1, 2]


def delivered(folder, hires):
    """The project, and its accuracy once the queue is empty and Review is done."""
    context = context_in(folder)
    with fitted(context, [], budget="steer", prefill=False) as run:
        project = SteeredProject(run, seed=0)
        project.team = TEAM
        project.add_tasks(TASKS, shared=0.03)
        project.work(0.3)
        project.team = TEAM + hires
        while project.work(1):
            for key in context.store.jobs.due(passes=False):
                run_job(context, key)
        project.review(run.stored.reviews.disputes(TASKS), refit=True)
        return project, (project.labels() == project.truth).mean()


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return delivered(tmp_path_factory.mktemp("usual"), [])


def test_steering_finishes_with_half_the_votes_of_an_overlap_of_three(usual):
    project, accuracy = usual
    majority = pd.DataFrame(project.answers)[TEAM].mode(axis=1)[0]
    assert sum(map(len, project.votes)) <= 3 * TASKS / 2
    assert accuracy >= (majority == project.truth).mean()


def test_a_hire_who_answers_at_random_costs_less_than_a_point(usual, tmp_path):
    project, accuracy = delivered(tmp_path, [HIRE])
    voters = [user for votes in project.votes for user in votes]
    assert voters.count(HIRE) > 0.15 * len(voters)
    assert accuracy > usual[1] - 0.01
