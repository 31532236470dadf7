"""The forecast counts only the votes that the queue will ask for."""

import pytest

from label_studio_dav.reports.ledger import project_ledger
from tests.live.harness import PETS, choices_config
from tests.pipeline.projects import fitted, voted


@pytest.mark.parametrize(
    ("required", "total_votes", "asked", "expected"),
    [
        ("false", 1000, 10, range(10, 51)),
        ("true", 1000, 110, range(110, 551)),
        ("true", 320, 110, [20]),
    ],
)
def test_a_control_that_was_added_costs_votes_only_where_it_reopens_tasks(
    context, required, total_votes, asked, expected
):
    added = f'<Choices name="size" toName="item" required="{required}"><Choice value="S"/><Choice value="L"/></Choices>'
    tasks = [voted(n, [PETS[n % 3]] * 3 if n < 100 else []) for n in range(110)]
    with fitted(context, tasks, choices_config(more=added), total_votes=total_votes) as run:
        assert sum(row.tasks for row in run.stored.outcomes.census() if row.next == "vote") == asked
        assert project_ledger(run.stored, run.state)["forecast"] in expected


def test_a_finished_project_stays_finished_when_an_optional_control_is_added(context):
    tasks = [voted(n, [PETS[n % 3]] * 3) for n in range(30)]
    with fitted(context, tasks, choices_config(more='<Rating name="stars" toName="item"/>')) as run:
        assert {row["votes"] for row in project_ledger(run.stored, run.state)["outlook"]} == {0}
