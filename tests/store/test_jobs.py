"""Leases, back-off and the clock, which are the same for every kind of job."""

import pytest

from label_studio_dav.store.jobs import LEASE_SECONDS, LONGEST_CRASH_WAIT, JobKey
from label_studio_dav.store.lease import LeaseLost, hand_back_all, leased

PASS = JobKey(1)


@pytest.fixture
def jobs(store):
    store.request([(1, "tasks")])
    return store.jobs


def seconds_until_due(jobs, clock, step=1):
    waited = 0
    while not jobs.due(passes=True):
        clock.advance(step)
        waited += step
        assert waited < 3000
    return waited


def test_a_request_during_a_pass_gets_a_pass_of_its_own(store, jobs):
    with leased(jobs, PASS) as lease:
        store.request([(1, "tasks")])
        assert jobs.due(passes=True) == {}
        lease.run_again(600)
        lease.succeed()
    assert jobs.due(passes=True) == {PASS: True}
    assert jobs.due(passes=False) == {}


def test_a_silent_workers_job_goes_to_another_and_stays_there(jobs, clock):
    with leased(jobs, PASS) as first:
        assert jobs.take(PASS, "early", only_if_due=False) is None
        clock.advance(LEASE_SECONDS + 1)
        assert jobs.due(passes=True) == {PASS: False}
        with leased(jobs, PASS) as second:
            with pytest.raises(LeaseLost):
                first.check()
            first.succeed("first")
            assert jobs.get(PASS).running
            second.succeed("second")
    assert (jobs.get(PASS).result, jobs.get(PASS).pending) == ("second", False)


def test_a_crash_loop_backs_off_whatever_votes_come_and_clears_with_one_success(store, jobs, clock):
    waits, problems = [], []
    for _ in range(8):
        assert jobs.take(PASS, "doomed")
        store.request([(1, "tasks")])
        clock.advance(LEASE_SECONDS + 0.01)
        problems.append(jobs.get(PASS).problem)
        waits.append(seconds_until_due(jobs, clock, step=30))
    assert waits == [0, 30, 60, 120, 240, 480, LONGEST_CRASH_WAIT, LONGEST_CRASH_WAIT]
    assert problems[0] is None
    assert "died 2 times" in problems[1]

    assert jobs.take(PASS, "doomed")
    clock.advance(LEASE_SECONDS + 1)
    store.request([(1, "everything")])
    with leased(jobs, PASS) as lease:
        assert "died 9 times" in jobs.get(PASS).problem
        lease.succeed()
    assert jobs.get(PASS).problem is None


def test_errors_back_off_up_to_a_limit(jobs, clock):
    waits = []
    for _ in range(6):
        with leased(jobs, PASS) as lease:
            lease.fail("No answer.", retry=True)
        job = jobs.get(PASS)
        waits.append(round(job.due_at - job.finished_at))
        clock.advance(waits[-1] + 1)
    assert waits == [1, 2, 4, 8, 15, 15]


def test_a_worker_that_is_shut_down_has_not_crashed(jobs):
    with leased(jobs, PASS):
        hand_back_all()
        assert jobs.get(PASS).crashes == 0
        assert jobs.due(passes=True) == {PASS: False}


@pytest.mark.parametrize("ending", ["released", "killed"])
def test_a_clock_set_back_delays_nothing(jobs, clock, ending):
    with leased(jobs, PASS) as lease:
        lease.run_again(LEASE_SECONDS)
        lease.succeed() if ending == "released" else lease.crash()
    clock.advance(-3600)
    assert seconds_until_due(jobs, clock, step=10) <= 20


def test_a_clock_set_back_takes_no_lease_from_a_live_worker(jobs, clock):
    with leased(jobs, PASS) as lease:
        clock.advance(-3600)
        assert jobs.take(PASS, "other", only_if_due=False) is jobs.take(PASS, "other", only_if_due=False) is None
        lease.check()
        lease.run_again(0)
        lease.succeed()
    assert jobs.due(passes=True) == {PASS: False}
