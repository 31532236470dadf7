"""What annotators see in the labelling stream, in Chromium."""

import pytest

from label_studio_dav.studio.results import PREFILL
from tests.live.harness import choice, choices_config, planted

TAGS = '<Choices name="tags" toName="item" choice="multiple"><Choice value="young"/></Choices>'


class Editor:
    """A new member's labelling stream."""

    def __init__(self, browser, site):
        self.window = browser.new_context(viewport={"width": 1400, "height": 900})
        self.window.set_default_timeout(90_000)
        self.page, self.site = self.window.new_page(), site
        site.sign_up().log_in(self.page)

    def open(self, project):
        self.page.goto(f"{self.site.url}/projects/{project.id}/data?labeling=1")
        return self.loaded()

    def loaded(self, other_than=None):
        ready = "window.Htx?.annotationStore?.selected && !Htx.isLoading && Htx.task?.id !== id && Htx.task?.id"
        return self.page.wait_for_function(f"id => {ready}", arg=other_than).json_value()

    @property
    def ticked(self):
        return self.page.locator(".lsf-choices input:checked").evaluate_all("boxes => boxes.map(box => box.name)")

    def press(self, button):
        """Returns the task that the button leads to."""
        current = self.loaded()
        self.page.click(button)
        return self.loaded(current)

    def tick(self, *labels):
        for label in labels:
            self.page.click(f"input[name={label}]")

    def submit(self):
        with self.page.expect_response(
            lambda reply: reply.request.method == "POST" and "/annotations" in reply.url
        ) as sent:
            self.page.click("button[name=submit]")
        assert sent.value.ok
        return sent.value.json()["task"]


@pytest.fixture(scope="module")
def editors(browser, site):
    team = [Editor(browser, site) for _ in range(3)]
    yield team
    for editor in team:
        editor.window.close()


def outcome(service, project, task):
    service.settle(project)
    return service.context.store.project(project.id).outcomes.get([task])[task]


def test_previous_and_next_do_not_bring_up_the_consensus(site, service, editors):
    project = site.project()
    ids = project.add(planted(3)[0], [["dog"]] * 3)
    service.connect(project)
    assert len(project.consensus()) == 3
    project.change(maximum_annotations=3)
    service.until(project, lambda: not project.consensus())

    editor = editors[0]
    first = editor.open(project)
    editor.tick("dog")
    editor.submit()
    second = editor.loaded(first)
    assert editor.press("button[aria-label='Previous task']") == first
    assert editor.press("button[aria-label='Next task']") == second
    assert editor.ticked == []
    editor.tick("dog")
    editor.submit()
    assert outcome(service, project, second)["votes"] == 2

    project.vote(second, site.users(2)[1], "dog")
    service.until(project, lambda: project.labels() == {second: "dog"})
    assert second in ids


def test_of_three_people_on_one_task_only_the_first_gets_the_prefill(site, service, editors):
    data, truth = planted(61, spread=0.1)
    project = site.project(maximum_annotations=3)
    *_, last = project.add(data, [[label] * 3 for label in truth[:-1]] + [[]])
    service.connect(project, blind_share=0)
    assert [editor.open(project) for editor in editors] == [last] * 3
    assert [editor.ticked for editor in editors] == [[truth[-1]], [], []]
    for editor in editors:
        editor.tick(*[truth[-1]] * (not editor.ticked))
        editor.submit()
    assert outcome(service, project, last)["votes"] == 3
    mirrored = service.context.store.project(project.id).tasks.get([last])[last]
    assert [bool(annotation["began_from"]) for annotation in mirrored["annotations"]] == [True, False, False]


def test_a_withdrawn_prefill_leaves_the_configs_own_default(site, service, editors):
    data, truth = planted(61, spread=0.1)
    default = next(label for label in ("cat", "dog") if label != truth[-1])
    project = site.project(choices_config().replace(f'"{default}"', f'"{default}" selected="true"'))
    *_, last = project.add(data, [[label] * 2 for label in truth[:-1]] + [[]])
    service.connect(project, blind_share=0)
    assert [p["model_version"] for p in site.call("GET", f"tasks/{last}/")["predictions"]] == [PREFILL]
    service.configure(project, prefill=False)
    assert editors[0].open(project) == last
    assert editors[0].ticked == [default]


def test_an_editor_that_was_open_during_an_edit_casts_no_vote_on_the_new_control(site, service, editors):
    project = site.project(maximum_annotations=3)
    project.add(planted(2)[0])
    service.connect(project)
    *stale, fresh = editors
    ids = {editor.open(project) for editor in stale}
    project.change(label_config=choices_config(more=TAGS))
    service.until(project, lambda: "tags" in service.status(project)["controls"])
    fresh.open(project)
    for editor in editors:
        for turn in range(2):
            assert editor.page.locator("input[name=young]").count() == (editor is fresh)
            editor.tick("cat", *["young"] * (editor is fresh))
            ids.add(done := editor.submit())
            if not turn:
                editor.loaded(done)
    for task in ids:
        answers = outcome(service, project, task)["answers"]
        assert (answers["tags"]["answer"], answers["tags"]["votes"], answers["label"]["votes"]) == (["young"], 1, 3)


def test_a_correction_that_is_outvoted_goes_to_review(site, service):
    project = site.project()
    (task,) = project.add(planted(1)[0])
    wrong, *_ = [project.vote(task, user, "cat") for user in site.users(4)]
    service.connect(project)
    site.sign_up().call("PATCH", f"annotations/{wrong}/", {"result": choice("dog")})
    assert outcome(service, project, task)["status"] == "disputed"


def test_a_renamed_control_keeps_its_consensus(site, service):
    config = '<View><Table name="item" value="$item"/><TextArea name="heard" toName="item"/></View>'
    project = site.project(config)
    heard = [{"from_name": "heard", "to_name": "item", "type": "textarea", "value": {"text": ["a cat"]}}]
    (task,) = project.add(planted(1)[0], [[heard] * 3])
    service.connect(project)
    project.change(label_config=config.replace("heard", "transcript"))

    def items():
        return [(item["from_name"], item["value"]) for item in project.consensus()[task]["result"]]

    service.until(project, lambda: items() == [("transcript", {"text": ["a cat"]})])
