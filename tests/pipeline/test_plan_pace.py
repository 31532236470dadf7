"""Planning reads every task, so votes that the open work can absorb do not each get a plan."""

import pytest

from label_studio_dav.pipeline import fit, steer
from tests.live.harness import PETS
from tests.pipeline.projects import fitted, task, voted


@pytest.mark.parametrize(
    ("open_tasks", "votes", "refits", "waits"),
    [(100, 1, False, True), (100, 50, False, False), (2, 1, False, False), (100, 1, True, False)],
)
def test_a_plan_stands_only_while_everybody_has_work_to_spare(context, monkeypatch, open_tasks, votes, refits, waits):
    monkeypatch.setattr(steer, "PLAN_LASTS", 10**6)
    done = [voted(n, [PETS[n % 3]] * 3, is_labeled=True) for n in range(30)]
    with fitted(context, done + [task(100 + n) for n in range(open_tasks)], budget="steer") as run:
        assert not steer.plan(run, steering=True)
        run.state.queue.next_plan_at -= 3600
        run.stored.tasks.save([voted(100 + n, ["cat"], is_labeled=True) for n in range(votes)], dirty=True)
        run.state.fit.changed += votes
        (fit.refit if refits else fit.update)(run)
        steer._next_moves(run)
        assert run.state.queue.stale == waits
