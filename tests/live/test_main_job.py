"""The main job from the command line to the browser, in both queue modes."""

import json

import httpx
import pytest

from label_studio_dav.studio.results import PREFILL
from tests.live.harness import Service, choice, eventually, planted


@pytest.fixture(params=["embedded", pytest.param("rq", marks=pytest.mark.long)])
def backend(request, site, tmp_path):
    options = {"DAV_POLL_SECONDS": "600"}
    if request.param == "rq":
        options |= {
            "workers": 2,
            "DAV_REDIS_URL": request.getfixturevalue("redis_url"),
            "DAV_DATABASE_URL": request.getfixturevalue("new_database")(),
        }
    with Service(site, tmp_path / "service", **options) as service:
        yield service


def test_from_connect_to_a_prefilled_task(site, backend, page):
    data, truth = planted(90)
    project = site.project()
    wrong = {"cat": "dog", "dog": "bird", "bird": "cat"}
    # On the first task, two of three votes go against what its content says.
    votes = [[wrong[truth[0]]] * 2 + [truth[0]], [truth[1]], *([label] * 3 for label in truth[2:80])]
    ids = project.add(data[:80], votes)
    unlabelled = project.add(data[80:])

    output = backend.run(
        "connect", project.id, "--backend-url", backend.url, "--set", "alpha0=0", "--set", "blind_share=0"
    )
    assert "Warning" not in output
    backend.until(project, lambda: len(project.consensus()) == 80)
    assert project.labels() == dict(zip(ids, [wrong[truth[0]], *truth[1:80]], strict=True))
    assert all(0 < prediction["score"] <= 1 for prediction in project.consensus().values())

    before = project.consensus()[ids[1]]["id"]
    for user in site.users(3)[1:]:
        project.vote(ids[1], user, wrong[truth[1]])
    backend.until(project, lambda: project.labels()[ids[1]] == wrong[truth[1]])
    assert project.consensus()[ids[1]]["id"] == before

    # Eq. 5 gives the minority label the lead once α₀ times its lead in the domain vote is over one vote.
    shares = backend.context.store.project(project.id).outcomes.get([ids[0]])[ids[0]]["answers"]["label"]["domain"]
    assert shares[truth[0]] - shares.get(wrong[truth[0]], 0) > 1 / 4
    backend.run("configure", project.id, "--set", "alpha0=4")
    backend.until(project, lambda: project.labels()[ids[0]] == truth[0])
    verdict = backend.context.store.project(project.id).outcomes.get([ids[0]])[ids[0]]["answers"]["label"]
    assert verdict["probabilities"][truth[0]] == pytest.approx((1 + 4 * verdict["domain"][truth[0]]) / 7, abs=1e-3)

    assert "alpha0 cannot be -1" in backend.run("configure", project.id, "--set", "alpha0=-1", code=1)
    (status,) = json.loads(backend.run("status", "--json"))["projects"]
    assert status["settings"]["alpha0"] == 4
    assert status["warnings"] == []

    backend.settle(project)
    site.log_in(page)
    page.goto(f"{site.url}/projects/{project.id}/data?labeling=1")
    page.wait_for_selector(f"input[name={truth[80]}]:checked", state="attached")
    assert [p["task"] for p in project.predictions(PREFILL)] == unlabelled[:1]
    with page.expect_response(lambda reply: "/annotations" in reply.url and reply.request.method == "POST") as sent:
        page.click("button[name=submit]")
    (item,) = sent.value.json()["result"]
    assert item["value"] == choice(truth[80])[0]["value"]
    assert item["id"].startswith(PREFILL)

    backend.until(project, lambda: project.labels().get(unlabelled[0]) == truth[80])
    backend.settle(project)
    (annotation,) = backend.context.store.project(project.id).tasks.get(unlabelled[:1])[unlabelled[0]]["annotations"]
    assert annotation["began_from"] == PREFILL
    assert annotation["shown"][0]["value"] == item["value"]
    assert [p["result"] for p in project.predictions(PREFILL) if p["task"] == unlabelled[0]] == [[]]

    page.close()
    backend.run("disconnect", project.id)
    assert project.predictions() == site.studio.backends(project.id) == site.studio.webhooks(project.id) == []
    assert sum(len(task["annotations"]) for task in project.tasks().values()) == 79 * 3 + 1 + 2 + 1
    assert site.token not in backend.log.read_text()


@pytest.mark.parametrize("backend", ["rq"], indirect=True)
def test_from_an_experts_file_to_a_report_that_a_script_fetches(site, backend, tmp_path):
    data, truth = planted(60)
    project = site.project()
    ids = project.add(data, [[label] * 3 for label in truth])
    backend.run("connect", project.id, "--backend-url", backend.url)
    backend.until(project, lambda: len(project.consensus()) == 60)
    rows = "".join(f"{task},{label}\n" for task, label in list(zip(ids, truth, strict=True))[::2])
    (tmp_path / "sample.csv").write_text(f"task,label\n{rows}")
    assert "audit has taken 30 tasks" in backend.run("gold", project.id, tmp_path / "sample.csv", "--random")
    assert "Passed" in backend.run("report", project.id, "--output", tmp_path / "report.json", "--require", 0.85)
    written = json.loads((tmp_path / "report.json").read_text())
    assert (written["groups"]["expert"]["labels"], written["accuracy"]["estimate"], written["notes"]) == (30, 1, [])

    headers = {"Authorization": f"Bearer {backend.run('api-token').strip()}"}
    address = f"{backend.url}/api/v1/projects/{project.id}"
    fetched = eventually(lambda: httpx.get(f"{address}/report", headers=headers).json().get("accuracy"))
    assert (fetched["labels"], fetched["estimate"]) == (60, 1)
    assert [row["label"] for row in httpx.get(f"{address}/labels", headers=headers).json()["labels"]] == truth
