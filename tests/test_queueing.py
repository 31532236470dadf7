from label_studio_dav.jobs import next_jobs


def test_a_vote_waits_behind_one_background_job_at_most():
    due, queue = dict.fromkeys(range(20), False), []
    for _ in range(5):
        queue += next_jobs(due, queue)
    for _ in range(5):
        queue += next_jobs(due | {17: True}, queue)
    assert queue == [0, 17]


def test_background_work_gets_its_turn_among_votes():
    assert next_jobs({1: False, 2: False, 3: True, 4: True}, [3]) == [4, 1]
