"""Deciding disputes and auditing, for one control and for many."""

import re

import pytest

from label_studio_dav.admin.review import review_sheet
from label_studio_dav.pipeline.state import State
from label_studio_dav.reports.status import project_status
from tests.live.harness import PETS, choice, choices_config
from tests.pipeline.projects import voted
from tests.web.console import PROJECT, Console, words
from tests.web.mixed import CONFIG, CONTROLS, mixed_task


@pytest.fixture
def console(tmp_path):
    agreed = [voted(n, [PETS[n % 3]] * 3) for n in range(10, 40)]
    return Console(tmp_path, [*agreed, voted(1, ["cat", "dog"]), voted(2, PETS)], users={"1": "First", "2": "Second"})


@pytest.fixture
def mixed(tmp_path):
    tasks = [voted(n, mixed_task(n, (1, 1, 0.5))[1], mixed_task(n)[0]) for n in range(12)]
    return Console(tmp_path, tasks, CONFIG, fields=["text"])


def number(page):
    return int(re.search(r"Task #(\d+)", page)[1])


def sheet(console, task):
    return review_sheet(console.stored, State.load(console.stored), task)


def test_a_decision_is_gold_outlives_a_refit_and_can_be_undone(console):
    worst, other = sorted((1, 2), key=lambda task: console.outcome(task)["confidence"])
    page, before = console.get("/review"), console.outcome(worst)["answers"]["label"]["answer"]
    assert number(page) == worst
    assert re.search(r"cat .*1 vote: First 2 dog .*1 vote: Second", words(page))
    assert number(console.get("/review?skip=1")) == other
    assert "skipped the remaining 2 disputes" in console.get("/review?skip=2")

    assert number(console.choose(page, 2).text) == other
    console.work(refit=True)
    verdict = console.outcome(worst)["answers"]["label"]
    assert (verdict["answer"], verdict["source"], verdict["status"]) == ("bird", "gold", "settled")
    assert f"#{worst} bird {before} just now Undo" in words(console.get("/decisions"))
    assert project_status(console.stored)["audit"]["reviewed"] == 0

    assert number(console.post(f"/tasks/{worst}/undo?queue=disputes").text) == worst
    console.work(refit=True)
    assert console.outcome(worst)["source"] == "consensus"
    assert console.stored.reviews.count_disputes() == 2


def test_answers_that_are_digits_are_their_own_keys(tmp_path):
    console = Console(tmp_path, [voted(1, ["0", "2"])], choices_config(["2", "0", "1"]))
    assert re.findall(r'name="poll0" value="(\w+)" data-key="(\w)"', console.get("/review")) == [
        ("0", "2"),
        ("1", "0"),
        ("2", "1"),
        ("none", "n"),
    ]


def test_an_audit_hides_the_votes_and_measures_accuracy(console):
    assert "must be from 1 to" in console.post("/audit", size="many").text
    page = console.post("/audit", size=100).text
    assert "No dispute is waiting" in console.get("/review")
    for done in range(32):
        task = number(page)
        for shown in (page, console.get(f"/tasks/{task}")):
            assert not re.search(r"First|consensus|confidence|\d vote|%", words(shown))
        ours = PETS.index(console.outcome(task)["answers"]["label"]["answer"])
        page = console.choose(page, (ours + 1) % 3 if done < 4 else ours).text
    console.work()
    summary = words(console.get("/audit"))
    assert "100.0% of the labels are right" in summary and "On 28 of 32" in summary  # each is now the reviewer's
    assert "No task is left to draw" in console.post("/audit", size=5).text


def test_a_label_that_was_found_wrong_is_not_delivered_as_settled(console):
    assert console.outcome(10)["status"] == "settled"
    console.choose(console.get("/tasks/10"), "none")
    console.work()
    assert (console.outcome(10)["status"], console.outcome(10)["source"]) == ("disputed", "consensus")
    assert 10 not in console.stored.reviews.disputes(10)


def test_a_form_decides_only_the_task_that_it_showed(console):
    page = console.get("/tasks/1")
    assert "Nothing was decided" in console.choose(page, 7).text
    assert console.choose(page.replace("/tasks/1", "/tasks/2"), 0).status_code == 400
    console.stored.tasks.save([voted(1, ["cat"], created_at="later")], dirty=True)
    assert "has been deleted" in console.choose(page, 0).text
    assert console.stored.reviews.decisions() == {}


def test_any_task_can_be_found_and_of_many_classes_the_voted_come_first(tmp_path):
    console = Console(tmp_path, [voted(5, ["c70", "c80"])], choices_config([f"c{n}" for n in range(100)]))
    assert console.client.get(f"{PROJECT}/tasks?number=5").location == f"{PROJECT}/tasks/5"
    assert "has no task with" in console.client.get(f"{PROJECT}/tasks?number=6", follow_redirects=True).text
    assert [each.answer for each in sheet(console, 5).polls[0].candidates[:3]] == ["c70", "c80", "c0"]


def test_an_answer_that_the_choice_hides_is_not_recorded(tmp_path):
    breed = """<Choices name="breed" toName="item" visibleWhen="choice-selected" whenTagName="label"
        whenChoiceValue="dog"><Choice value="pug"/><Choice value="collie"/></Choices>"""
    console = Console(tmp_path, [voted(1, ["cat", choice("dog") + choice("pug", "breed")])], choices_config(more=breed))
    console.choose(console.get("/tasks/1"), 0, 0)
    assert console.stored.reviews.decision(1).answers == {"label": "cat"}


def test_a_persons_answer_of_any_kind_can_be_made_gold(mixed):
    page, polls = mixed.get("/tasks/3"), sheet(mixed, 3).polls
    assert re.search(r"<mark[^>]*>kitchen<b>Place</b>", page)
    assert re.search(r'<path class="c0" d="M[\d. L]+z"', page)
    assert re.search(r'<path class="c0 painted" d="M\d', page)
    picks = [next(n for n, each in enumerate(p.candidates) if "3" in [v.annotator for v in each.votes]) for p in polls]
    assert all(sum(len(each.votes) for each in poll.candidates) == 3 for poll in polls)
    mixed.choose(page, *picks)
    mixed.work()
    answers = mixed.outcome(3)["answers"]
    for name, poll, pick in zip(CONTROLS, polls, picks, strict=True):
        assert (answers[name]["source"], answers[name]["answer"]) == ("gold", poll.candidates[pick].answer), name

    # The outcome is gold until a worker comes, but the page already shows what it goes back to.
    before = mixed.stored.reviews.decision(3).delivered
    mixed.post("/tasks/3/undo")
    assert sheet(mixed, 3).delivered["weight"] == before["weight"] != answers["weight"]["answer"]


def test_an_audit_of_any_kind_offers_unattributed_candidates_in_no_telling_order(mixed):
    page, places = mixed.post("/audit", size=12).text, set()
    for done in range(12):
        assert not re.search(r"user \d|consensus|confidence|\d vote", words(page))
        shown = sheet(mixed, number(page))
        picks = [[each.answer for each in p.candidates].index(shown.delivered[p.question.name]) for p in shown.polls]
        places.add(picks[CONTROLS.index("weight")])
        page = mixed.choose(page, *picks[:-1], "none" if done < 3 else picks[-1]).text
    mixed.work()
    assert len(places) > 2
    assert "9 of 12 reviewed tasks" in words(mixed.get("/audit"))
