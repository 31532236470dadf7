"""Deciding disputes and auditing, for one control and for many."""

import io
import json
import re

import pytest

from label_studio_dav.admin.review import review_sheet
from label_studio_dav.admin.rules import rename
from label_studio_dav.pipeline.context import holding
from label_studio_dav.pipeline.predictions import writes_for
from label_studio_dav.pipeline.state import State
from label_studio_dav.reports.export import export_project
from label_studio_dav.reports.status import project_status
from label_studio_dav.studio.config import parse_config
from label_studio_dav.studio.rules import Rules
from label_studio_dav.studio.votes import Ballots
from tests.live.harness import PETS, choice, choices_config
from tests.pipeline.projects import BORN, voted
from tests.web.console import PROJECT, Console, words
from tests.web.mixed import CONFIG, CONTROLS, mixed_task

MOOD = '<Choices name="mood" toName="item"><Choice value="calm"/><Choice value="wild"/></Choices>'
BREED = """<Choices name="breed" toName="item" visibleWhen="choice-selected" whenTagName="label"
    whenChoiceValue="dog"><Choice value="pug"/><Choice value="collie"/></Choices>"""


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


def checked(page):
    return dict(re.findall(r'name="(poll\d+)" value="(\w+)"[^>]* checked', page))


def keys(page):
    return re.findall(r'name="poll0" value="\d+" data-key="(\w)"', page)


def both(label, mood):
    return choice(label) + choice(mood, "mood")


def with_moods(folder, *tasks):
    agreed = [voted(n, [both(PETS[n % 3], ("calm", "wild")[n % 2])] * 3) for n in range(10, 40)]
    return Console(folder, [*agreed, *tasks], choices_config(more=MOOD))


def exported(console, number, format):
    file = io.BytesIO()
    export_project(console.context, 1, file, format)
    if format == "json":
        return json.loads(file.getvalue())[console.stored.tasks.ids().index(number)]
    return next(row for row in map(json.loads, file.getvalue().splitlines()) if row["task"] == number)


def predicted(console, number):
    task = console.stored.tasks.get([number])[number] | {"is_labeled": True}
    writes = writes_for(task, console.outcome(number), State.load(console.stored).config)
    return [each["from_name"] for write in writes for each in write.new["result"]]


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
    assert f"#{worst} bird {before} The lead just now Undo" in words(console.get("/decisions"))
    assert project_status(console.stored)["audit"]["reviewed"] == 0

    assert number(console.post(f"/tasks/{worst}/undo?queue=disputes").text) == worst
    console.work(refit=True)
    assert console.outcome(worst)["source"] == "consensus"
    assert console.stored.reviews.count_disputes() == 2


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["2", "0", "1"], "201"),
        ([str(n) for n in range(11)], "0123456789a"),
        (["0 none", "1 mild", "2 severe", "unsure"], "012a"),
        (["-1", "0", "1", "1.5"], "a01b"),
        (list("ABCDEFGHIJKL"), "123456789mpq"),
    ],
)
def test_no_key_records_another_answer_than_it_names(tmp_path, options, expected):
    console = Console(tmp_path, [voted(1, options[:2])], choices_config(options))
    assert "".join(keys(console.get("/review"))) == expected


def test_options_with_an_alias_show_what_annotators_saw(tmp_path):
    config = choices_config(["x", "y"]).replace('value="x"', 'value="Angry" alias="A7"')
    console = Console(tmp_path, [voted(1, ["A7", "y"])], config)
    page = console.get("/review")
    assert "1 Angry A7" in words(page)
    assert "#1, Angry" in words(console.choose(page, 0).text)
    assert console.stored.reviews.decision(1).answers == {"label": "A7"}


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
    assert "Experts gave or checked every label" in summary and "On 28 of 32" in summary
    assert "95% confidence" not in summary + words(console.get("/"))
    assert "No task is left to draw" in console.post("/audit", size=5).text


def test_once_the_disputes_are_decided_the_least_confident_labels_can_be_checked(console):
    for task in (1, 2):
        console.choose(console.get(f"/tasks/{task}"), 0)
    console.draw(10)
    console.work()
    assert "check the least confident labels" in console.get("/review")
    outcomes = [console.outcome(task) for task in console.stored.tasks.ids() if task not in (1, 2, 10)]
    expected = sorted((each["confidence"], each["task"]) for each in outcomes if each["source"])
    page = console.get("/review/least-confident")
    assert number(page) == expected[0][1]
    assert number(console.choose(page, 0).text) == expected[1][1]
    skipped_all = console.client.get(f"{PROJECT}/review/least-confident?skip=100", follow_redirects=True)
    assert "No other label is left" in skipped_all.text


def test_a_label_that_was_found_wrong_is_not_delivered(console):
    assert predicted(console, 10) == ["label"]
    for task in (10, 1, 2):
        console.choose(console.get(f"/tasks/{task}"), "none")
    console.work()
    row = exported(console, 10, "jsonl")
    assert (row["label"], row["status"], row["source"]) == (None, "open", None)
    assert not exported(console, 10, "json").get("annotations")
    assert predicted(console, 10) == []
    assert project_status(console.stored)["disputed"] == console.stored.reviews.count_disputes() == 0
    assert "Some tasks have no label" in console.get("/review")
    assert re.findall(r"#(\d+)", words(console.get("/decisions?rejected=1"))) == ["1", "2", "10"]

    console.post("/tasks/10/undo")
    console.work()
    assert exported(console, 10, "jsonl")["label"] == PETS[10 % 3]


def test_a_task_keeps_its_other_labels_where_a_rejected_control_may_be_blank(tmp_path):
    console = with_moods(tmp_path)
    console.draw(10)
    console.choose(console.get("/audit"), 1, "none")
    console.work()
    row = exported(console, 10, "jsonl")
    assert (row["label.label"], row["mood.label"], row["status"]) == ("dog", None, "settled")
    assert predicted(console, 10) == ["label"]
    assert "On 0 of 1 reviewed" in words(console.get("/audit"))
    assert console.stored.get("certificate")["unlabelled"] == 0


def test_a_task_with_something_missing_is_no_annotation_that_says_nothing_is_there(mixed):
    polls = sheet(mixed, 3).polls
    mixed.choose(mixed.get("/tasks/3"), *("none" if poll.question.name == "boxes" else 0 for poll in polls))
    mixed.work()
    assert not exported(mixed, 3, "json").get("annotations")
    assert predicted(mixed, 3) == []


def test_a_task_comes_back_when_another_control_is_disputed(tmp_path):
    console = with_moods(tmp_path, voted(1, [both("cat", "calm"), both("dog", "calm")]))
    page = console.get("/review")
    assert checked(page) == {"poll1": "leave"}
    assert "No dispute is waiting" in console.choose(page, 1, "leave").text
    console.stored.tasks.save([voted(1, [both("cat", "calm"), both("dog", "wild")])], dirty=True)
    console.work()
    page = console.get("/review")
    assert (number(page), checked(page)) == (1, {"poll0": "1"})
    assert "No dispute is waiting" in console.choose(page, 1, 1).text

    assert "The one before it holds again" in console.post("/tasks/1/undo").text
    assert console.stored.reviews.decision(1).answers == {"label": "dog"}


def test_a_decision_on_only_some_controls_is_no_audit(tmp_path):
    console = with_moods(tmp_path, voted(1, [choice("cat")] * 3))
    for task in (1, 10):
        console.stored.reviews.decide(task, BORN, {"label": "cat"}, {})
    console.work()
    console.draw(10, 1)
    assert console.stored.reviews.to_audit() == [10, 1]
    page = console.get("/audit")
    assert checked(page) == {} and "Decided" not in words(page)
    assert number(console.choose(page, 1, 0).text) == 1
    assert "The votes are hidden" in console.post("/tasks/10/undo?queue=audit").text


def test_undo_on_each_page_takes_back_that_pages_last_decision(console):
    console.draw(10, 11)
    console.choose(console.get("/audit"), 0)
    console.choose(console.get("/tasks/1"), 0)
    assert "Last decision: #10" in words(console.get("/audit"))
    assert "Last decision: #10" in words(console.get("/audit?summary=1"))
    assert "Last decision: #1," in words(console.get("/review"))


def test_a_reopened_task_shows_its_decision_and_an_undone_one_is_not_settled(console):
    assert checked(console.choose(console.get("/tasks/1"), 2).text) == {"poll0": "2"}
    console.work()
    page = console.post("/tasks/1/undo").text
    assert "Updating" in words(page) and not re.search("Settled|Decided|100%", words(page))
    assert checked(page) == {}
    console.work()
    assert len(re.findall(r"\d%", words(console.get("/tasks/1")))) == 1
    assert 'aria-current="page">Decisions' in console.get("/decisions")


def test_a_decision_on_a_renamed_label_is_not_listed_as_gold_until_it_is_mapped(console):
    console.choose(console.get("/tasks/1"), 2)
    with holding(console.context, 1) as run:
        run.state.project.label_config = choices_config(["cat", "dog", "Bird"])
        run.save()
    console.work()
    assert "bird Not gold" in words(console.get("/decisions"))
    assert 1 in console.stored.reviews.disputes(10)
    rename(console.context, 1, "label", "bird", "Bird")
    console.work()
    assert "#1 Bird" in words(console.get("/decisions")) and "Not gold" not in console.get("/decisions")


def test_a_decided_set_does_not_silently_lose_a_renamed_label():
    config = choices_config(["cat", "Bird"]).replace("<Choices ", '<Choices choice="multiple" ')
    (question,) = parse_config(config).questions
    assert Ballots(question).current(["bird", "cat"], {}) is None
    assert Ballots(question, Rules(renames={"label": {"bird": "Bird"}})).current(["bird", "cat"], {}) == ["Bird", "cat"]


def test_a_task_without_a_vote_is_not_counted_as_settled(tmp_path):
    def pet(n, votes):
        return voted(n, [PETS[n % 3]] * votes, {"item": {"x": n % 3 + n / 1000, "y": (n % 3 == 1) + n / 2000}})

    console = Console(tmp_path, [pet(n, 3 * (n < 150)) for n in range(170)], audit_size=0)
    assert console.outcome(160)["source"] == "model" and console.outcome(160)["confidence"] > 0.95
    assert "150 settled 0 disputed 20 open" in words(console.client.get("/console/").text)


def test_an_audit_that_unsettles_tasks_says_so(tmp_path):
    tasks = [voted(n, [PETS[n % 3]] * 2 + [PETS[(n + (n % 7 == 0)) % 3]]) for n in range(120)]
    console = Console(tmp_path, tasks, audit_size=0)
    console.work()
    before = project_status(console.stored)["settled"]
    console.draw(*range(30))
    for n in range(30):
        console.stored.reviews.decide(n, BORN, {"label": PETS[(n + n % 2) % 3]}, {})
    console.work(refit=True)
    after = project_status(console.stored)["settled"]
    assert after < before
    for path in ("/", "/audit"):
        assert f"{before} tasks were settled before the audit, and {after} are now" in words(console.get(path))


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


def test_a_control_needs_an_answer_only_while_it_is_shown(tmp_path):
    tasks = [voted(n, ["cat", choice("dog") + choice("pug", "breed")]) for n in (1, 2)]
    console = Console(tmp_path, tasks, choices_config(more=BREED))
    console.choose(console.get("/tasks/1"), 0, 0)
    console.draw(2)
    page = console.choose(console.get("/audit"), 1).text
    assert "breed needs an answer" in page and checked(page) == {"poll0": "1"}
    console.choose(page, 0)
    assert [each.answers for each in console.stored.reviews.decisions().values()] == [{"label": "cat"}] * 2
    console.work()
    assert console.stored.reviews.to_audit() == []


def test_a_persons_answer_of_any_kind_can_be_made_gold(mixed):
    page, polls = mixed.get("/tasks/3"), sheet(mixed, 3).polls
    assert re.search(r"<mark[^>]*>kitchen<b>Place</b>", page)
    assert re.search(r'<path class="c0[ a-z]*" d="M[\d. L]+z"', page)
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
