"""The templates that Label Studio ships, and our predictions for their controls in its editor."""

import pytest
import yaml
from defusedxml import ElementTree

from label_studio_dav.studio.config import parse_config
from label_studio_dav.studio.results import CONSENSUS, read_answer
from tests.answers.kinds.editor import PLACED, PLACES_CONFIG, PLACES_DATA, changed
from tests.live.harness import eventually

QUESTIONS = {question.name: question for question in parse_config(PLACES_CONFIG).questions}
ONLY_SHOW = {"view", "text", "hypertext", "paragraphs", "image", "audio", "video", "timeseries", "table", "list", "pdf"}
ONLY_SHOW |= {"header", "bucket"}


def is_covered(xml):
    """Whether every tag that can give a result is merged. That is each named one that does not merely show data."""
    config = parse_config(xml)
    tags = list(ElementTree.fromstring(xml.strip()).iter())
    asking = {tag.get("name") for tag in tags if tag.get("name") and tag.tag.lower() not in ONLY_SHOW}
    has_relations = any(tag.tag == "Relations" for tag in tags)
    is_linked = any(question.control.linked for question in config.questions)
    return bool(asking) and asking <= config.claimed and (is_linked or not has_relations)


def test_every_template_of_the_open_source_edition_is_covered(studio_python):
    paths = studio_python.parents[1].glob("lib/*/site-packages/label_studio/annotation_templates/*/*/config.yml")
    templates = {path.parent.name: yaml.safe_load(path.read_text(encoding="utf-8")) for path in paths}
    uncovered = {name for name, template in templates.items() if not is_covered(template["config"])}
    assert uncovered == {name for name, template in templates.items() if template["type"] == "enterprise"}
    assert len(templates) - len(uncovered) >= 63


def answers(result):
    return {name: read_answer(question, result, PLACES_DATA) for name, question in QUESTIONS.items()}


# Each of three simulated annotators is wrong about something else, so the consensus is nobody's own annotation.
CROWD = [
    changed(PLACED, relation=None, markup=None, mood_0={"choices": ["sad"]}, says={"text": ["Tota1"]}, track=None),
    changed(PLACED, slots={"paragraphlabels": ["Turn"]}, landmarks=None, sort={"choices": ["bill"]}, scenes=None),
    changed(PLACED, sounds=None, rounds=None, fields=None, events=None, words_1=None, script={"labels": ["Hand"]}),
]


@pytest.fixture(scope="module")
def project(site, service):
    project = site.project(PLACES_CONFIG, title="Simulated regions in every medium")
    project.mixed, *project.agreed = project.add([PLACES_DATA] * 25, [CROWD, *[[PLACED] * 3] * 24])
    service.connect(project)
    return project


def test_one_prediction_holds_the_consensus_of_every_control(project, service):
    predictions = project.consensus()
    assert answers(predictions[project.mixed]["result"]) == answers(PLACED)
    assert {predictions[task]["model_version"] for task in project.agreed} == {f"{CONSENSUS}-settled"}
    assert "merge" not in str(service.status(project)["warnings"])


def test_the_editor_shows_it_and_accepting_it_is_no_vote(project, site, service, page, tmp_path):
    page.set_viewport_size({"width": 2200, "height": 1400})
    site.log_in(page)
    page.goto(f"{site.url}/projects/{project.id}/data?task={project.mixed}")
    page.locator(".lsf-annotation-button", has_text="dav-").click()
    page.wait_for_function("Htx.annotationStore.selected.type === 'prediction'")
    for text in ("Mira", "trains", "Ann Lee", "Oslo", "Which day?", "cat", "dog"):
        page.wait_for_selector(f"[class*=htx-highlight]:has-text('{text}')")
    for name in ("glad", "sad", "cover"):
        page.wait_for_selector(f"input[name={name}]:checked", state="attached")
    for label in ("founded", "knows"):
        page.wait_for_selector(f".relations-overlay text:has-text('{label}')")
    page.wait_for_selector(".lsf-keypoints__name:has-text('Moving')")
    page.wait_for_selector(".lsf-keypoints__name:has-text('Opossum')")
    drawn = """Htx.annotationStore.selected.regions
        .filter(r => r.shapeRef?.getStage?.() || r._ws_region || document.querySelector(`.brush[id$="${r.id}"]`))
        .map(r => r.type.replace('region', ''))"""
    wanted = ["audio", "ellipse", *["keypoint"] * 2, "polygon", *["rectangle"] * 2, *["timeseries"] * 2]
    eventually(lambda: sorted(page.evaluate(drawn)) == wanted, explain=lambda: page.evaluate(drawn))
    page.screenshot(path=tmp_path / "prediction.png")

    page.evaluate(
        """() => {
            const store = Htx.annotationStore
            store.selectAnnotation(store.addAnnotationFromPrediction(store.selected).id)
        }"""
    )
    eventually(lambda: sorted(page.evaluate(drawn)) == wanted)
    page.wait_for_function("Htx.annotationStore.selected.objects.every(tag => tag.type !== 'video' || tag.length > 1)")
    with page.expect_response(lambda reply: reply.request.method == "POST" and "/annotations" in reply.url) as reply:
        page.click("button[name=submit]")
    assert answers(reply.value.json()["result"]) == answers(PLACED)
    service.settle(project)
    (outcome,) = service.context.store.project(project.id).outcomes.get([project.mixed]).values()
    assert outcome["votes"] == 3
