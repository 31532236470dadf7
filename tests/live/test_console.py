"""A team lead's week in Chromium, against a real Label Studio. The annotators are simulated."""

import base64
import io
import re
import wave

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.live.harness import PETS, choices_config, planted
from tests.web.mixed import CONFIG, CONTROLS, mixed_task


class Lead:
    """The browser, signed in with the password that `serve` printed. Any breach of the page's policy fails the test."""

    def __init__(self, page, service):
        self.page, self.complaints = page, []
        page.on("pageerror", lambda error: self.complaints.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and self.complaints.append(line.text))
        page.goto(service.url)
        page.keyboard.type(re.search(r"with the password (\w+)", service.log.read_text())[1])
        self.press("Enter")

    def press(self, *keys):
        with self.page.expect_navigation():
            for key in keys:
                self.page.keyboard.press(key)

    def click(self, name, role="link"):
        with self.page.expect_navigation():
            self.page.get_by_role(role, name=name, exact=True).first.click()

    def sees(self, text):
        expect(self.page.locator("main")).to_contain_text(text, timeout=90_000)

    def task(self):
        return int(re.search(r"Task #(\d+)", self.page.inner_text("main"))[1])


@pytest.fixture
def lead(page, service):
    signed_in = Lead(page, service)
    yield signed_in
    assert not signed_in.complaints


def tabs(project):
    return {view["data"]["title"]: view["id"] for view in project.site.call("GET", "dm/views/", project=project.id)}


@pytest.mark.long
def test_the_week(site, service, lead):
    page, random = lead.page, np.random.default_rng(1)
    data, labels = planted(80, spread=1.5)
    votes = [[label, label, label, PETS[random.integers(3)]] for label in labels]
    for n in range(12):  # two careful people differ
        votes[n] = [None] * 4
        votes[n][n % 3], votes[n][(n + 1) % 3] = labels[n], PETS[PETS.index(labels[n]) - 1]
    project = site.project()
    truth = dict(zip(project.add(data, votes), labels, strict=True))
    contractor = site.studio.users()[str(site.users(4)[3])]

    # Connect.
    lead.click("Connect a project")
    page.select_option("[name=project]", str(project.id))
    page.fill("[name=address]", service.url.replace("http", "ftp"))
    lead.click("Connect", "button")
    lead.sees("The backend URL is not an address")
    page.fill("[name=address]", service.url)
    lead.click("Connect", "button")
    lead.sees("Krippendorff's alpha")
    lead.sees("Classes that get confused")
    lead.sees("Not audited")
    page.get_by_role("button", name="Run the replay").click()
    lead.click("Health")
    lead.sees("No problem found")

    status = service.settle(project)
    assert list(tabs(project)) == ["Default", "Disputed", "Settled"]
    for title in ("Disputed", "Settled"):
        listed = site.call("GET", "tasks/", project=project.id, view=tabs(project)[title], include="id")
        assert listed["total"] == status[title.lower()] > 0
    for view in site.call("GET", "dm/views/", project=project.id):  # annotators open these too
        assert {"tasks:predictions_results", "tasks:annotations_results"} < set(
            view["data"]["hiddenColumns"]["explore"]
        )
    site.call("DELETE", f"dm/views/{tabs(project)['Settled']}/")

    # Decide disputes with one key each, and take one back.
    lead.click("Review")
    first = lead.task()
    assert page.get_attribute("[data-key=l]", "href") == f"{site.url}/projects/{project.id}/data?task={first}"
    lead.press("1")
    lead.press("u")
    assert lead.task() == first
    lead.press("3")
    service.until(project, lambda: project.labels()[first] == "bird")

    # Exclude the contractor, who answers at random.
    lead.click("Annotators")
    expect(page.get_by_role("row").filter(has_text="Random")).to_contain_text(contractor, timeout=90_000)
    lead.click(contractor)
    lead.sees("Confusion matrix")
    lead.click("Exclude", "button")
    lead.sees("3 annotators")

    # Rename a class in Label Studio, and map its old name.
    project.change(label_config=choices_config((*PETS, "Dog")))
    lead.click("Settings")
    service.settle(project)
    lead.click("Map renamed labels")
    page.get_by_text("Map another label").click()
    page.fill("[name=old]:visible", "dog")
    page.select_option("[name=new]", "Dog")
    lead.click("Map", "button")
    lead.sees("dog counts as Dog")
    service.settle(project)
    truth = {task: label.replace("dog", "Dog") for task, label in truth.items()}
    assert set(project.labels().values()) == {"cat", "Dog", "bird"}

    # Preview a weight, and save it with a price.
    before = project.labels()
    lead.click("Settings")
    page.get_by_role("link", name="α₀ = 10 changes").click()
    lead.sees("would change")
    expect(page.locator("main [data-busy]")).to_have_count(0, timeout=90_000)
    promised = {int(number[1:]) for number in page.locator("td .number").all_inner_texts()}
    lead.click("Save α₀ = 10", "button")
    page.fill("#price_per_vote", "0.5")
    lead.click("Save settings", "button")
    settings = service.settle(project)["settings"]
    assert (settings["alpha0"], settings["price_per_vote"]) == (10, 0.5)
    assert {task for task, label in project.labels().items() if label != before[task]} == promised

    # Audit, compare and deliver.
    lead.click("Audit")
    drawn = service.status(project)["audit"]["drawn"]
    for _ in range(drawn):
        assert "vote:" not in page.inner_text("main")
        lead.press(str(1 + (*PETS, "Dog").index(truth[lead.task()])))
    lead.sees(f"of {drawn} reviewed tasks")
    lead.click("Settings")
    page.click("#advanced summary")
    lead.click("compare them all")
    lead.click("Run the comparison", "button")
    lead.sees("gold tasks, which no method saw")
    lead.click("Overview")
    lead.sees("labels are right")
    lead.sees("in money")
    expect(page.locator("img.chart")).to_have_js_property("complete", True)
    assert page.locator("img.chart").evaluate("chart => chart.naturalWidth")
    lead.click("Export")
    lead.click("Prepare the file", "button")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    table = pd.read_csv(download.value.path(), index_col="task")
    service.settle(project)
    assert table["label"].to_dict() == project.labels()
    assert table.loc[first, ["label", "source"]].tolist() == ["bird", "gold"]
    assert list(tabs(project)) == ["Default", "Disputed"]

    lead.click("Health")
    page.check("[name=sure]")
    lead.click("Disconnect", "button")
    lead.sees("No project is connected yet")
    assert project.predictions() == site.studio.backends(project.id) == []
    assert list(tabs(project)) == ["Default"]
    assert [task["data"] for task in project.tasks().values()] == data


def test_a_project_of_mixed_kinds_that_was_added_by_hand(site, service, lead):
    page, sound = lead.page, io.BytesIO()
    with wave.open(sound, "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(16_000))
    recording = "data:audio/wav;base64," + base64.b64encode(sound.getvalue()).decode()
    project = site.project(CONFIG.replace("<View>", '<View><Audio name="sound" value="$sound"/>'))
    made = [mixed_task(n, (1, 1, 0.3)) for n in range(6)]
    project.add([data | {"sound": recording} for data, _ in made], [results for _, results in made])
    backend = {"project": project.id, "url": service.backend_url, "extra_params": '{"fields": []}'}
    site.call("POST", "ml/", backend)
    service.until(project, lambda: "Settled" in tabs(project))

    page.goto(f"{service.url}/console/projects/{project.id}/audit")
    page.fill("[name=size]", "1")
    lead.click("Draw at random", "button")
    task = lead.task()
    assert page.locator(".drawing img").first.evaluate("image => image.naturalWidth") == 160
    expect(page.locator("audio")).to_have_js_property("duration", 1)
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    regions = [["k"] * page.locator(f"[data-name={name}] .region").count() + ["1"] for name in CONTROLS[-3:]]
    lead.press("1", "1", "Enter", "1", "4", "Enter", *"Pet", "Enter", "1", *(key for keys in regions for key in keys))
    lead.sees("of 1 reviewed task")
    assert tuple(service.context.store.project(project.id).reviews.decision(task).answers) == CONTROLS
