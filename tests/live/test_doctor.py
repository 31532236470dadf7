"""Each fault of set-up is found, with its fix."""

import pytest

from label_studio_dav.admin import connection
from label_studio_dav.admin.doctor import diagnose
from label_studio_dav.errors import DavError
from label_studio_dav.local.processes import free_port
from label_studio_dav.pipeline.context import Context
from tests.live.harness import Service, choices_config, second_studio


def findings(service, project=None, url=None, **environment):
    context = Context(service.context.environment.model_copy(update=environment))
    return " ".join(map(str, diagnose(context, project and project.id, url)))


def test_a_sound_project_and_one_without_its_webhook(site, service):
    project = site.project()
    assert "connect" in findings(service, project)
    service.connect(project)
    assert service.run("doctor", project.id) == "No problem found.\n"
    site.call("DELETE", f"webhooks/{site.studio.webhooks(project.id)[0]['id']}/")
    assert "no active webhook" in service.run("doctor", project.id, code=1)
    service.connect(project)
    assert findings(service, project) == ""
    assert len(site.studio.backends(project.id)) == len(site.studio.webhooks(project.id)) == 1


def test_a_bad_token_and_a_label_studio_that_is_not_there(service):
    assert "refused the token" in service.run("doctor", code=1, LABEL_STUDIO_API_KEY="wrong")
    assert "no Label Studio token" in findings(service, studio_token=None)
    assert "does not answer" in findings(service, studio_url=f"http://127.0.0.1:{free_port()}")
    assert "own, final address" in findings(service, studio_url=service.url)


def test_an_address_that_cannot_work_is_refused_before_anything_is_saved(site, service):
    project = site.project()
    causes = {f"http://127.0.0.1:{free_port()}": "cannot reach the backend", "localhost:9090": "not an address"}
    for url, cause in (causes | {"http://backend:9090": "without a dot"}).items():
        with pytest.raises(DavError, match=cause):
            connection.connect(service.context, project.id, url, {})
    assert site.studio.backends(project.id) == site.studio.webhooks(project.id) == []


def test_another_backend_ahead_that_has_stopped_and_an_unsupported_control(site, service, tmp_path):
    project = site.project(choices_config(more='<DateTime name="when" toName="item"/>'))
    with Service(site, tmp_path) as other:
        connection.connect(other.context, project.id, other.url, {})
    assert "cannot reach the backend" in findings(other, project)
    service.connect(project)
    found = findings(service, project)
    assert "is ahead of ours" in found
    assert "'when' (<datetime>) cannot be merged" in found


def test_both_address_guards(site, service, studio_python, tmp_path):
    guards = {"ML_BLOCK_LOCAL_IP": "true", "SSRF_PROTECTION_ENABLED": "true"}
    with second_studio(site, studio_python, tmp_path, guards) as guarded:
        found = findings(service, guarded.project(), service.url, studio_url=guarded.url)
    assert all(f"{name}=false" in found for name in guards)
