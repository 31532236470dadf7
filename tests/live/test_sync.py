"""Whatever happens in Label Studio takes effect, and nothing else is touched."""

import io
import json

import httpx
import pytest
from PIL import Image

from label_studio_dav.pipeline import sync
from label_studio_dav.pipeline.context import holding
from label_studio_dav.studio.client import StudioError
from label_studio_dav.studio.results import CONSENSUS, PREFILL
from tests.live.harness import Service, choice, choices_config, planted

DATA, TRUTH = planted(260)
SIZE = '<Choices name="size" toName="item"><Choice value="small"/><Choice value="large"/></Choices>'


def connected(site, service, count=12, **settings):
    project = site.project()
    ids = project.add(DATA[:count], [[label] * 2 for label in TRUTH[:count]])
    service.connect(project, method="majority", **settings)
    return project, ids


def test_edits_deletions_and_imports_arrive_by_webhook(site, service):
    project, ids = connected(site, service)
    first, second = (project.tasks()[id]["annotations"] for id in ids[:2])
    other = "cat" if TRUTH[0] != "cat" else "dog"
    for annotation in first:
        site.call("PATCH", f"annotations/{annotation['id']}/", {"result": choice(other)})
    for annotation in second:
        site.call("DELETE", f"annotations/{annotation['id']}/")
    site.call("DELETE", f"tasks/{ids[2]}/")
    unnamed = [{"result": choice(label)} for label in ("dog", "dog", "bird")]
    (crowd,) = project.import_rows([{"data": DATA[20], "annotations": unnamed}])
    (skipped,) = project.add(DATA[21:22])
    project.vote(skipped, site.users(1)[0], "cat", was_cancelled=True)
    site.call("POST", f"tasks/{skipped}/drafts", {"result": choice("cat")})

    expected = {ids[0]: other, crowd: "dog"} | dict(zip(ids[3:], TRUTH[3:], strict=False))
    service.until(project, lambda: project.labels() == expected)
    status = service.settle(project, refit=True)
    assert (status["tasks"], status["annotations"]) == (13, 23)
    assert "share one owner" in status["controls"]["label"]["notes"][0]


def test_a_pass_in_which_nothing_changed_writes_nothing_and_other_models_are_left_alone(site, service):
    project, ids = connected(site, service)
    site.call("POST", "predictions/", {"task": ids[0], "model_version": "theirs", "result": choice("cat")})
    writes, before = service.settle(project)["writes"], project.predictions()
    assert service.settle(project, refit=True)["writes"] == writes
    assert project.predictions() == before
    service.run("disconnect", project.id)
    assert [prediction["model_version"] for prediction in project.predictions()] == ["theirs"]


def test_changes_that_leave_no_trace_are_found(site, service):
    project, ids = connected(site, service, count=260)
    assert len(project.consensus()) == 260
    site.call("DELETE", f"tasks/{ids[250]}/")
    double = {"task": ids[7], "model_version": f"{CONSENSUS}-open", "result": choice("cat")}
    site.call("POST", f"projects/{project.id}/import/predictions", [double])
    assert service.settle(project)["tasks"] == 259
    assert project.labels() == {id: label for id, label in zip(ids, TRUTH, strict=True) if id != ids[250]}


def test_a_renamed_label_is_found_by_start_training(site, service):
    project, _ = connected(site, service)
    site.call("POST", "labels/bulk", {"old_label": ["cat"], "new_label": ["Cat"], "project": project.id})
    site.call("POST", f"ml/{site.studio.backends(project.id)[0]['id']}/train")
    service.until(project, lambda: "cat" not in project.labels().values())
    assert "'Cat'" in service.settle(project)["controls"]["label"]["notes"][0]


def test_a_changed_config_takes_effect_and_names_what_it_cannot_merge(site, service):
    project, ids = connected(site, service)
    more = SIZE + '<DateTime name="when" toName="item"/>'
    project.change(label_config=choices_config(more=more))
    project.vote(ids[0], site.users(3)[2], choice(TRUTH[0]) + choice("large", "size"))
    service.until(project, lambda: project.labels("size") == {ids[0]: "large"})
    assert project.labels()[ids[0]] == TRUTH[0]
    assert list(service.context.connected(project.id)[1].history.added) == ["size", "when"]
    assert "'when'" in service.settle(project)["warnings"][0]


def test_a_backend_added_by_hand_works_and_can_be_deleted_by_hand(site, service):
    project = site.project()
    project.add(DATA[:5], [[label] for label in TRUTH[:5]])
    body = {"project": project.id, "url": service.backend_url, "title": "Mine", "extra_params": '{"alpha0": 0}'}
    backend = site.call("POST", "ml/", body)["id"]
    service.until(project, lambda: len(project.consensus()) == 5)
    site.call("PATCH", f"ml/{backend}", body | {"extra_params": json.dumps({"alpha0": 3})})
    service.until(project, lambda: service.status(project)["settings"]["alpha0"] == 3)
    with pytest.raises(StudioError, match="400"):
        site.call("PATCH", f"ml/{backend}", body | {"extra_params": '{"alpha": 3}'})
    service.until(project, lambda: "'alpha' is not a setting" in "".join(service.status(project)["warnings"]))

    project.change(model_version=project.predictions()[0]["model_version"])
    assert "ANNOTATORS SEE THE CONSENSUS" in "".join(service.settle(project)["warnings"])

    site.call("DELETE", f"ml/{backend}")
    service.context.store.request([(project.id, "settings")])
    service.until(project, lambda: service.status(project)["activity"] == "detached")


def test_a_stored_prefill_follows_a_refit(site, service):
    project = site.project()
    project.add(DATA[:60], [[label] * 3 for label in TRUTH[:60]])
    (task,) = project.add(DATA[60:61])
    service.connect(project, blind_share=0)
    assert site.call("GET", f"projects/{project.id}/next/")["id"] == task
    (offered,) = project.predictions(PREFILL)
    assert offered["result"][0]["value"] == {"choices": [TRUTH[60]]}

    service.configure(project, prefill=False)
    assert [prediction["result"] for prediction in project.predictions(PREFILL)] == [[]]
    # Somebody who had it open can still submit, and what they saw is known.
    project.vote(task, site.users(1)[0], offered["result"], parent_prediction=offered["id"])
    service.until(project, lambda: project.labels().get(task) == TRUTH[60])


def test_paging_skips_nothing(site, service):
    project = site.project()
    ids = project.add(DATA[:101])
    first, more = site.studio.tasks(project.id, 100)
    site.call("DELETE", f"tasks/{ids[0]}/")
    rest, again = site.studio.tasks(project.id, sync.PAGE, after=first[-1]["id"])
    assert ([task["id"] for task in first + rest], more, again) == (ids, 1, 0)


def test_a_long_read_crosses_the_ids_of_other_projects(site, tmp_path, monkeypatch):
    monkeypatch.setattr(sync, "WINDOW", 4)
    for name in ("SMALLEST_PAGE", "PAGE"):
        monkeypatch.setattr(sync, name, 3)
    project, other = site.project(), site.project()
    ids = project.add(DATA[:11])
    other.add(DATA[:9])
    ids += project.add(DATA[11:20])
    context = Service(site, tmp_path).context
    context.store.request([(project.id, "tasks")])
    with holding(context, project.id) as run:
        while not run.state.sync.mirrored:
            sync.scan(run)
        assert run.stored.tasks.ids() == ids


def test_a_large_project_rests_between_counts_and_misses_nothing(site, tmp_path, monkeypatch):
    monkeypatch.setattr(sync, "REST_PER_TASK", 1000)
    project = site.project()
    deleted, voted = project.add(DATA[:2])
    context = Service(site, tmp_path).context
    context.store.request([(project.id, "tasks")])
    with holding(context, project.id) as run:

        def tasks_and_annotations(is_asked):
            sync.read_sparingly(run, is_asked=is_asked)
            return run.stored.tasks.totals()[::2]

        assert tasks_and_annotations(is_asked=False) == (2, 0)
        site.call("DELETE", f"tasks/{deleted}/")
        project.vote(voted, site.users(1)[0], "cat")
        assert tasks_and_annotations(is_asked=False) == (2, 0)
        assert tasks_and_annotations(is_asked=True) == (2, 1)
        run.state.sync.resting_until = 0
        assert tasks_and_annotations(is_asked=False) == (1, 1)


def test_a_personal_token_serves_for_tasks_and_uploaded_images(site, tmp_path):
    project = site.project(choices_config(("dark", "light"), '<Image name="item" value="$image"/>'))
    files = {}
    for n in range(40):
        picture = io.BytesIO()
        Image.effect_noise((24, 24), 10).point(lambda v, n=n: v + (70 if n % 2 else -70)).save(picture, "PNG")
        files[f"{n:02}.png"] = (f"{n:02}.png", picture.getvalue())
    url = f"{site.url}/api/projects/{project.id}/import"
    httpx.post(url, files=files, headers=site.studio.auth_headers(), timeout=120).raise_for_status()
    truth = {id: ("dark", "light")[int(task["data"]["image"][-6:-4]) % 2] for id, task in project.tasks().items()}
    ids = list(truth)
    (broken,) = project.add([{"image": f"/data/upload/{project.id}/missing.png"}], [["dark"]])
    for id in ids[1:31]:
        project.vote(id, site.users(1)[0], truth[id])
    for user, label in zip(site.users(2), ("dark", "light"), strict=True):
        project.vote(ids[0], user, label)

    token = site.sign_up().call("POST", "token/")["token"]
    with Service(site, tmp_path, LABEL_STUDIO_API_KEY=token) as service:
        status = service.connect(project)
        outcomes = service.context.store.project(project.id).outcomes.get(ids)
    assert project.labels() == {id: truth[id] for id in ids[:31]} | {broken: "dark"}
    assert {id: outcome["answers"]["label"]["answer"] for id, outcome in outcomes.items()} == truth
    assert status["unreadable"] == 1
    assert token not in service.log.read_text()


def test_the_text_breaks_a_tie(site, service):
    things = {"cat": ["purrs", "meows", "chases mice"], "dog": ["barks", "fetches sticks", "wags its tail"]}
    places = ["at home", "all day", "in the garden", "when happy", "at night", "by the door", "on Sundays", "for fun"]
    rows = [(f"My pet {does} {where}.", label) for label in things for does in things[label] for where in places]
    project = site.project(choices_config(things, '<Text name="item" value="$text"/>'))
    votes = [["cat", "dog"] if n % 12 == 0 else [label] * 2 for n, (_, label) in enumerate(rows)]
    ids = project.add([{"text": text} for text, _ in rows], votes)
    service.connect(project)
    assert project.labels() == {id: label for id, (_, label) in zip(ids, rows, strict=True)}
