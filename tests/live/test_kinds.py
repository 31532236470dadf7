"""Every answer kind, from annotations in a real Label Studio to our prediction in its editor."""

import pytest

from label_studio_dav.studio.config import parse_config
from label_studio_dav.studio.results import CONSENSUS, read_answer
from tests.answers.kinds.editor import ANSWERED, CONFIG, DATA, UNTOUCHED, changed
from tests.live.harness import PETS, choice, choices_config, eventually, planted

WITH_DATE = CONFIG.replace("<Rating", '<DateTime name="when" toName="text"/><Rating')
QUESTIONS = {question.name: question for question in parse_config(CONFIG).questions}


def nudged(result, by):
    """The result with its boxes and polygons moved a little."""
    (points,) = (item["value"]["points"] for item in result if item["from_name"] == "outline")
    result = changed(result, outline={"points": [[x + by, y - by] for x, y in points]})
    return [changed([item], box={"x": item["value"].get("x", 0) + by})[0] for item in result]


# Each of three simulated annotators is wrong about something else, so the consensus is nobody's own annotation.
CROWD = [
    changed(
        nudged(ANSWERED, 1),
        summary={"text": ["Alice want to Paris, by train."]},
        means={"choices": ["rail", "air", "road"]},
        stars={"rating": 3},
        order={"ranker": {"order": ["tower", "park", "river"]}},
    ),
    changed(
        nudged(ANSWERED, -1),
        summary={"text": ["Alice went to Paris, by plane."]},
        stars={"rating": 5},
        genre={"taxonomy": [["Prose", "Diary"], ["Verse"]]},
        better={"selected": "left"},
        paint=None,
    ),
    changed(
        ANSWERED,
        summary={"text": ["alice went to paris by train today"]},
        topic={"choices": ["Food"]},
        means=None,
        city={"choices": ["Rome"]},
        tone={"choices": [["warm", "glad"]]},
        names=None,
        sure=None,
    ),
]


def answers(result):
    return {name: read_answer(question, result, DATA) for name, question in QUESTIONS.items()}


@pytest.fixture(scope="module")
def project(site, service):
    project = site.project(WITH_DATE, title="Simulated answers of every kind")
    project.mixed, project.empty, *project.agreed = project.add(
        [DATA] * 22, [CROWD, [UNTOUCHED] * 3, *[[ANSWERED] * 3] * 20]
    )
    service.connect(project)
    return project


def test_one_prediction_holds_the_consensus_of_every_control(project, service):
    found, wanted = answers(project.consensus()[project.mixed]["result"]), answers(ANSWERED)
    for name in ("box", "outline"):
        assert QUESTIONS[name].kind.distance(found.pop(name), wanted.pop(name)) == 0
    assert found == wanted
    assert answers(project.consensus()[project.empty]["result"]) == answers(UNTOUCHED)
    assert "'when'" in str(service.status(project))


def test_a_task_is_settled_only_when_each_control_is(project):
    versions = {task: prediction["model_version"] for task, prediction in project.consensus().items()}
    assert {versions[task] for task in project.agreed} == {f"{CONSENSUS}-settled"}
    assert versions[project.mixed] == f"{CONSENSUS}-disputed"


def test_the_editor_shows_it_and_accepting_it_is_no_vote(project, site, service, page, tmp_path):
    prediction = project.consensus()[project.mixed]
    page.set_viewport_size({"width": 1700, "height": 1300})
    site.log_in(page)
    page.goto(f"{site.url}/projects/{project.id}/data?task={project.mixed}")
    page.locator(".lsf-annotation-button", has_text="dav-").click()
    page.wait_for_function("Htx.annotationStore.selected.type === 'prediction'")
    for name in ("Travel", "rail", "road", "Paris", "warm", "curt"):
        page.wait_for_selector(f"input[name={name}]:checked", state="attached")
    page.wait_for_selector(".htx-highlight:has-text('Alice')")
    page.wait_for_selector(".ant-select-selection-item:has-text('Letter')")
    page.wait_for_selector(".bg-primary-background:has-text('A long journey')")
    page.get_by_text("Alice went to Paris, by train.").wait_for()
    assert not page.is_checked("input[name=air]") and not page.is_visible("input[name=sweet]")
    assert page.locator(".ant-rate-star-full").count() == 4 and page.input_value("input[name=days]") == "2.5"
    cards = page.locator("[data-ranker-id]").evaluate_all("cards => cards.map(card => card.dataset.rankerId)")
    assert cards == ["park", "tower", "river", "river", "park", "tower"]
    drawn = "Htx.annotationStore.selected.regions.filter(r => r.shapeRef?.getStage?.() || r.layerRef).map(r => r.type)"
    eventually(lambda: sorted(page.evaluate(drawn)) == ["brushregion", "polygonregion", *["rectangleregion"] * 2])
    page.screenshot(path=tmp_path / "prediction.png")

    page.evaluate(
        """() => {
            const store = Htx.annotationStore
            store.selectAnnotation(store.addAnnotationFromPrediction(store.selected).id)
        }"""
    )
    eventually(lambda: len(page.evaluate(drawn)) == 4)
    with page.expect_response(lambda reply: reply.request.method == "POST" and "/annotations" in reply.url) as reply:
        page.click("button[name=submit]")
    assert answers(reply.value.json()["result"]) == answers(prediction["result"])
    service.settle(project)
    (outcome,) = service.context.store.project(project.id).outcomes.get([project.mixed]).values()
    assert outcome["votes"] == 3


def test_sets_and_ratings_are_prefilled_from_the_content(site, service):
    config = choices_config(more='<Rating name="stars" toName="item"/>').replace(
        "<Choices", '<Choices choice="multiple"'
    )
    data, truth = planted(90, spread=0.1)

    def result(pet):
        stars = {
            "from_name": "stars",
            "to_name": "item",
            "type": "rating",
            "value": {"rating": 1 + 2 * PETS.index(pet)},
        }
        return [*changed(choice(pet), label={"choices": list(PETS[PETS.index(pet) :])}), stars]

    project = site.project(config)
    tasks = project.add(data, [[result(pet)] * 2 for pet in truth[:-1]] + [[]])
    service.connect(project, blind_share=0.0)
    (prefill,) = site.call("GET", f"tasks/{tasks[-1]}/")["predictions"]
    assert [item["value"] for item in prefill["result"]] == [item["value"] for item in result(truth[-1])]
