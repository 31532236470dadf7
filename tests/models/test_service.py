"""Outside models in a project, with this process standing in for the workers. The annotators are simulated."""

import pytest

from label_studio_dav.pipeline import fit, llm_asking
from label_studio_dav.pipeline.audit import update_audit
from label_studio_dav.pipeline.audit_sample import draw
from label_studio_dav.pipeline.context import holding
from label_studio_dav.pipeline.llm_setup import ASKING
from label_studio_dav.pipeline.state import State
from label_studio_dav.reports.status import project_status
from tests.live.harness import PETS, choice, choices_config, planted
from tests.models.endpoint import KEY, TOKENS
from tests.pipeline.projects import BORN, annotation, fitted, outcome_of, task, voted
from tests.web.console import Console, hidden, words

CONFIG = choices_config(shown='<Text name="item" value="$text"/>')


def posts(count, votes=0, start=1):
    return [
        voted(n, [PETS[n % 3]] * votes, {"text": f"post {n}: a {PETS[n % 3]}", "truth": "hidden"})
        for n in range(start, start + count)
    ]


def press(console, action, prompt=""):
    page = console.post("/models/llm", action=action, prompt=prompt, terms=hidden(console.get("/models"), "terms"))
    console.work()
    console.work(refit=True)
    return words(page.text)


def add(console, tasks):
    console.stored.tasks.save(tasks, dirty=True)
    console.work()
    console.work()


def outcomes(console):
    return console.stored.outcomes.get(console.stored.tasks.ids())


def test_without_an_endpoint_the_page_says_what_to_set(tmp_path, monkeypatch):
    monkeypatch.delenv("DAV_LLM_URL", raising=False)
    console = Console(tmp_path, posts(3), CONFIG)
    assert "DAV_LLM_URL" in words(console.get("/models"))
    assert "No LLM is set up" in words(console.post("/models/llm", action="on").text)


def test_it_is_off_until_the_lead_turns_it_on_and_then_prefills_from_the_first_task(llm, tmp_path):
    console = Console(tmp_path, posts(30), CONFIG, fields=["text", "truth"], blind_share=0)
    assert "30 tasks to send" in words(console.ready("/models")) and "Nothing was sent" in press(console, "estimate")
    assert not llm.requests

    press(console, "on")
    found = outcomes(console)
    assert len(llm.requests) == 30 and "hidden" not in str(llm.requests)
    assert all(each["prefill"]["result"][0]["value"] == {"choices": [PETS[n % 3]]} for n, each in found.items())
    assert {(each["status"], each["confidence"], each["votes"]) for each in found.values()} == {("open", 0, 0)}
    status = project_status(console.stored)
    assert status["ledger"]["llm_tokens"] == 30 * TOKENS and status["controls"]["label"]["domain_accuracy"] is None
    assert "LLM tiny No vote yet Not known yet" in words(console.ready("/annotators"))

    add(console, posts(2, start=31))
    assert len(llm.requests) == 32 and outcomes(console)[32]["prefill"]
    press(console, "off")
    add(console, posts(1, start=33))
    assert len(llm.requests) == 32 and not any(each["prefill"] for each in outcomes(console).values())
    press(console, "on")
    assert len(llm.requests) == 33


def test_a_try_sends_ten_tasks_which_are_not_paid_for_twice(llm, tmp_path):
    llm.answer = lambda text, schema: {"label": "cat"}
    console = Console(tmp_path, posts(12) + posts(3, votes=1, start=13), CONFIG)
    press(console, "try", "Say <b>which</b> pet.\r\nBe brief.")
    page = console.get("/models")
    assert [request["messages"][0]["content"] for request in llm.requests] == ["Say <b>which</b> pet.\nBe brief."] * 10
    assert "post 13: a dog cat dog" in words(page) and "<b>which" not in page and "5 tasks to send" in words(page)
    assert not any(each["prefill"] for each in outcomes(console).values())
    press(console, "on", "Say <b>which</b> pet.\nBe brief.")
    assert len(llm.requests) == 15


def test_a_try_is_marked_stale_once_the_config_is_edited(llm, tmp_path):
    console = Console(tmp_path, posts(2), CONFIG)
    press(console, "try", "Which pet?")
    assert "has changed since" not in console.get("/models")
    with holding(console.context, 1) as run:
        run.state.project.label_config = CONFIG.replace('"bird"', '"fish"')
        run.save()
    assert "has changed since" in console.get("/models")


def test_an_edit_of_the_config_sends_no_further_field_until_the_lead_agrees(llm, tmp_path):
    console = Console(tmp_path, posts(3), CONFIG)
    press(console, "on")
    stale = hidden(console.get("/models"), "terms")
    with holding(console.context, 1) as run:
        run.state.project.label_config = CONFIG.replace("<View>", '<View><Header value="$truth"/>')
        run.save()
    add(console, posts(1, start=4))
    assert "has just changed" in words(console.post("/models/llm", action="on", terms=stale).text)
    assert len(llm.requests) == 3 and outcomes(console)[1]["source"] == "model"
    assert any("The LLM is paused" in warning for warning in project_status(console.stored)["warnings"])
    press(console, "on")
    assert "hidden" in llm.texts[-1]


def test_faults_show_in_the_status_and_pass(llm, tmp_path, clock, caplog):
    faulty = [
        task(n, data={"text": f"a dog fault:{fault}"}) for n, fault in enumerate(["refusal", "prose", 429, 401], 7)
    ]
    console = Console(tmp_path, posts(6) + faulty, CONFIG)
    press(console, "on")
    status = project_status(console.stored)
    assert status["llm"]["faults"] == {"refused": 1, "malformed": 1, "rate_limited": 1, "denied": 1}
    assert sum("The LLM has no vote on 1 task" in warning for warning in status["warnings"]) == 4
    assert status["error"] is None and sum(each["source"] == "model" for each in outcomes(console).values()) == 6
    assert KEY not in f"{status}{console.stored.job(ASKING)}{console.get('/models')}{caplog.text}"

    llm.fault = "none"
    clock.advance(60)
    console.work()
    assert project_status(console.stored)["llm"]["faults"] == {"refused": 1, "malformed": 1}
    assert not console.stored.job(ASKING).pending
    press(console, "again")
    assert project_status(console.stored)["llm"]["answered"] == 10


def test_an_outage_is_not_hammered_and_votes_go_on(llm, tmp_path, clock):
    llm.fault = "503"
    console = Console(tmp_path, posts(100), CONFIG)
    press(console, "on")
    sent = len(llm.requests)
    add(console, posts(1, votes=2, start=90))
    assert len(llm.requests) == sent < 50 and outcomes(console)[90]["answers"]["label"]["answer"] == "cat"
    llm.fault = None
    clock.advance(llm_asking.HALT_SECONDS + 1)
    console.work()
    assert project_status(console.stored)["llm"]["answered"] == 100


def test_the_cap_stops_it_and_says_so(llm, tmp_path, monkeypatch):
    monkeypatch.setenv("DAV_LLM_TOKEN_CAP", "3000")
    console = Console(tmp_path, posts(40), CONFIG)
    assert "would stop before the end" in words(console.get("/models"))
    press(console, "on")
    status = project_status(console.stored)
    assert 0 < status["ledger"]["llm_tokens"] <= 3000 and "DAV_LLM_TOKEN_CAP" in " ".join(status["warnings"])


def prediction(version, result, score=None):
    return {"id": hash(version) % 1000, "model_version": version, "result": result, "score": score}


def box(x):
    value = {"x": x, "y": 10, "width": 20, "height": 20, "rotation": 0, "rectanglelabels": ["cat"]}
    return [{"from_name": "box", "to_name": "image", "type": "rectanglelabels", "value": value}]


def test_any_versions_vote_and_a_detector_prefills(context):
    config = """<View><Image name="image" value="$image"/>
      <RectangleLabels name="box" toName="image"><Label value="cat"/></RectangleLabels></View>"""
    theirs = [prediction("good", box(10), 0.9), prediction("bad", box(70), 7), prediction("unnamed", box(40))]
    tasks = [task(n, [annotation(u, box(10)) for u in (1, 2) if n <= 20], predictions=theirs) for n in range(1, 23)]
    with fitted(context, tasks, config, model_version=["good", "bad"], blind_share=0) as run:
        models = run.stored.get("fit")["controls"]["box"]["models"]
        assert [(row["model"], row["agreement"]) for row in models] == [("bad", 0), ("good", 1)]
        assert outcome_of(run, 1)["votes"] == 2
        assert [item["value"]["x"] for item in outcome_of(run, 22)["prefill"]["result"]] == [10]


def test_votes_that_kept_a_pre_annotation_say_nothing_of_its_model(context):
    theirs = prediction("net", choice("cat"), 0.99)
    kept = [annotation(user, "cat", parent_prediction=theirs["id"]) for user in (1, 2)]
    with fitted(context, [task(n, kept, predictions=[theirs]) for n in range(1, 31)], model_version="net") as run:
        (row,) = run.stored.get("fit")["controls"]["label"]["models"]
        assert (row["compared"], row["agreement"], row["voting"]) == (0, None, False)


@pytest.mark.parametrize(("reviews", "alone"), [(30, False), (120, True)])
def test_the_console_says_when_the_audit_proves_a_model(tmp_path, reviews, alone):
    tasks = [voted(n, ["cat"] * (n % 2), predictions=[prediction("net", choice("cat"))]) for n in range(1, 201)]
    console = Console(tmp_path, tasks, model_version="net", audit_size=0, close_on_model=True)
    for drawn in draw(console.stored, State.load(console.stored), reviews):
        console.stored.reviews.decide(drawn, BORN, {"label": "cat"}, {"label": "cat"})
    page = words(console.ready("/models"))
    assert f"{reviews} of {reviews} right" in page and ("net could work alone" in page) == alone
    with holding(console.context, 1) as run:
        fit.refit(run)
        update_audit(run)
    assert project_status(console.stored)["audit"]["backs_model"] == alone
    assert not alone or all(each["status"] == "settled" for each in outcomes(console).values() if not each["votes"])


def test_a_new_project_starts_from_an_earlier_one(tmp_path):
    data, truth = planted(130)
    wrong = {"cat": "dog", "dog": "bird", "bird": "cat"}
    console = Console(tmp_path, [task(n + 1, data=data[n]) for n in range(100, 130)], blind_share=0)
    earlier = console.context.store.project(2)
    earlier.tasks.save(
        [voted(n + 1, [truth[n], truth[n], truth[n] if n % 3 else wrong[truth[n]]], data[n]) for n in range(100)],
        dirty=True,
    )
    earlier.put(state=console.stored.get("state"))
    console.context.store.request([(2, "tasks")])
    assert "not another connected project" in words(console.post("/models/earlier", source="1").text)
    assert "starts from 100 tasks" in words(console.post("/models/earlier", source="2").text)
    earlier.clear()
    console.work()
    found = outcomes(console)
    assert len(found) == 30 and not any(each["status"] == "settled" for each in found.values())
    assert [each["prefill"]["result"][0]["value"]["choices"][0] for each in found.values()] == truth[100:]

    add(
        console,
        [
            task(201, [annotation(1, "cat"), annotation(3, "dog")]),
            task(202, [annotation(1, "dog"), annotation(3, "bird")]),
        ],
    )
    assert [outcomes(console)[n]["answers"]["label"]["answer"] for n in (201, 202)] == ["cat", "dog"]
    console.post("/models/earlier")
    console.work()
    assert not any(each["prefill"] for each in outcomes(console).values())
