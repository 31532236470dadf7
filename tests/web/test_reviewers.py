"""Reviewers with a sign-in of their own: invitations, what each role may open, and who decided what."""

import copy
import logging
import re

import pytest

from label_studio_dav.admin import reviewers
from label_studio_dav.jobs.scheduler import Scheduler
from label_studio_dav.pipeline.context import holding
from label_studio_dav.web.app import create_app
from label_studio_dav.web.console import access, review
from label_studio_dav.web.console.pages import project_routes
from tests.live.harness import PETS
from tests.pipeline.projects import annotation, task, voted
from tests.web.console import PROJECT, Console, every_route, hidden, words
from tests.web.test_review import number

PASSWORD = "correct horse battery"
OPEN = {"console.login", "console.join", "console.static"}
ANY_REVIEWERS = {"console.logout", "console.projects.index"}
PROJECTS_REVIEWERS = {"console.media.file"} | {
    f"console.review.{name}" for name in ("disputes", "doubts", "audit", "find", "task", "decide", "undo")
}


@pytest.fixture
def lead(tmp_path):
    return Console(tmp_path, [voted(n, ["cat", "dog"]) for n in (1, 2, 3)], users={"1": "First", "9": "Expert"})


def code_in(reply):
    return re.search(r'/console/join#(\w+)"', reply.text)[1]


def invite(lead, name="Reviewer One"):
    return code_in(lead.post("/experts/reviewers", name=name))


def visitor(lead):
    """The same console in another browser."""
    other = copy.copy(lead)
    other.client = lead.app.test_client()
    return other


def join(who, code, password=PASSWORD):
    token = hidden(who.client.get("/console/join").text, "csrf_token")
    return who.client.post("/console/join", data={"csrf_token": token, "code": code, "password": password})


def joined(lead, name="Reviewer One"):
    who = visitor(lead)
    assert join(who, invite(lead, name)).status_code == 303
    return who


def account(lead):
    (only,) = lead.context.store.reviewers.all()
    return only


def reached(lead, who, **values):
    """The endpoints whose view a browser gets to. The views are not run, as some would call Label Studio."""
    token, found = hidden(who.client.get("/console/login").text, "csrf_token"), set()
    views = dict(lead.app.view_functions)
    lead.app.view_functions.update(dict.fromkeys(views, lambda **_: ("reached", 299)))
    for method in ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"):
        for endpoint, path in every_route(lead.app, method, **values):
            status = who.client.open(path, method=method, data={"csrf_token": token}).status_code
            if status == 299:
                found.add(endpoint)
    lead.app.view_functions.update(views)
    return found


def test_each_route_against_each_role(lead):
    everything = {rule.endpoint for rule in lead.app.url_map.iter_rules()}
    console = {endpoint for endpoint in everything if endpoint.startswith("console.")}
    reviewer, stranger = joined(lead), reached(lead, visitor(lead))
    assert stranger & console == OPEN
    assert reached(lead, lead) == stranger | console
    assert reached(lead, reviewer) == stranger | ANY_REVIEWERS | PROJECTS_REVIEWERS
    assert reached(lead, reviewer, project=2) - stranger == ANY_REVIEWERS
    for _, path in every_route(lead.app, "GET", project=2):
        assert not path.startswith("/console/projects/2") or reviewer.client.get(path).status_code == 403
    lead.post(f"/experts/reviewers/{account(lead).id}/revoke")
    assert reached(lead, reviewer) == stranger


def test_a_route_that_is_added_later_is_the_leads_alone(lead, monkeypatch):
    routes = project_routes("review")
    routes.get("/new")(lambda: "for the lead")
    reviewer = joined(lead)
    monkeypatch.setattr(review, "routes", routes)
    app = create_app(lead.context, Scheduler(lead.context, None))
    for who, status in ((lead, 200), (reviewer, 403)):
        client = app.test_client()
        client.set_cookie("dav_console", who.client.get_cookie("dav_console", path="/console").value, path="/console")
        assert client.get(f"{PROJECT}/new").status_code == status


def test_a_reviewers_pages_lead_only_to_what_they_may_open(lead):
    reviewer = joined(lead)
    lead.draw(3)
    reviewer.choose(reviewer.get("/tasks/2"), "none")
    lead.work()
    seen, waiting = set(), ["/console/", f"{PROJECT}/tasks/2"]
    while waiting:
        reply = reviewer.client.get(path := waiting.pop())
        assert reply.status_code == 200, path
        assert lead.context.secret not in reply.text and "Draw at random" not in reply.text
        links = set(re.findall(r'<a [^>]*href="(/console[^"]*)"', reply.text)) - seen
        seen |= links
        waiting += links
    assert len(seen) > 4


def test_an_invitation_works_once_and_for_a_week(lead, clock):
    code = invite(lead)
    assert "Choose a password of 12" in join(visitor(lead), code, "short").text
    assert join(visitor(lead), "0" * 32).status_code == 400
    assert join(visitor(lead), code).status_code == 303
    assert "has been used" in join(visitor(lead), code, "another long password").text

    late = invite(lead, "Reviewer Two")
    clock.advance(reviewers.INVITATION_DAYS * 86_400 + 1)
    assert join(visitor(lead), late).status_code == 400
    lead.log_in(lead.client, access.console_password(lead.context.store))
    assert "Reviewer Two The invitation has expired" in words(lead.get("/experts"))


def test_a_new_invitation_or_revoking_ends_what_came_before(lead):
    reviewer = joined(lead)
    assert "is a reviewer already" in lead.post("/experts/reviewers", name=" reviewer  ONE").text
    assert lead.log_in(visitor(lead).client, PASSWORD, name="reviewer one").status_code == 303
    code = code_in(lead.post(f"/experts/reviewers/{account(lead).id}/invite"))
    assert reviewer.client.get(f"{PROJECT}/review").status_code == 303
    assert lead.log_in(reviewer.client, PASSWORD, name="Reviewer One").status_code == 401
    lead.post(f"/experts/reviewers/{account(lead).id}/revoke")
    assert join(reviewer, code).status_code == 400


def test_access_does_not_pass_to_a_later_project_with_the_same_id(lead):
    reviewer = joined(lead)
    with holding(lead.context, 1) as run:
        run.state.project.created_at = "later"
        run.save()
    assert reviewer.client.get(f"{PROJECT}/review").status_code == 403
    assert "no project to review" in reviewer.client.get("/console/").text
    assert "now has this one too" in lead.post("/experts/reviewers", name="Reviewer One").text
    assert reviewer.client.get(f"{PROJECT}/review").status_code == 200


@pytest.mark.parametrize("name", ["", " ", "the LEAD", "x" * 61, "a\0b"])
def test_a_reviewer_needs_a_name_of_their_own(lead, name):
    assert "a name of their own" in lead.post("/experts/reviewers", name=name).text
    assert lead.context.store.reviewers.all() == []


def test_no_password_opens_another_role_and_guessing_is_throttled_by_name(lead):
    reviewer, own = joined(lead), access.console_password(lead.context.store)
    assert lead.log_in(reviewer.client, PASSWORD).status_code == 401
    assert lead.log_in(reviewer.client, own, name="Reviewer One").status_code == 401
    statuses = []
    for _ in range(5):  # signing in as oneself between guesses does not clear the count
        statuses.append(lead.log_in(reviewer.client, "guess").status_code)
        assert lead.log_in(reviewer.client, PASSWORD, name="Reviewer One").status_code == 303
    assert statuses == [401] * 4 + [429]


def test_no_secret_is_logged_or_stored(lead, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "label_studio_dav")
    code, who = invite(lead), visitor(lead)
    assert code not in lead.get("/experts")
    join(who, code)
    lead.log_in(who.client, PASSWORD, name="Reviewer One")
    written = caplog.text.encode() + b"".join(file.read_bytes() for file in tmp_path.glob("store.*"))
    assert b"Reviewer One" in written and b"scrypt:" in written
    assert code.encode() not in written and PASSWORD.encode() not in written


def test_each_decision_has_its_author_and_only_they_or_the_lead_undo_it(lead):
    one, two = joined(lead), joined(lead, "Reviewer Two")
    first, second = one.get("/review"), two.get("/review")
    task, other = number(first), number(second)
    assert task != other
    unaware = two.get(f"/tasks/{task}")
    one.choose(first, 0)
    two.choose(second, 1)
    assert f"Last decision: #{task}, cat" in words(one.get("/review"))
    assert re.search(r"dog \w+ Reviewer Two .* cat \w+ Reviewer One", words(lead.get("/decisions")))
    assert "and not you" in two.post(f"/tasks/{task}/undo").text

    warned = two.choose(unaware, 2).text
    assert "Reviewer One has decided this task meanwhile" in warned
    stale = lead.stored.reviews.decision(task).decided_at
    assert "Decided by Reviewer Two" in two.choose(warned, 2).text
    assert "replaced already" in lead.post(f"/tasks/{task}/undo?at={stale}").text
    assert "Decided by Reviewer One" in lead.post(f"/tasks/{task}/undo").text


def test_an_experts_annotation_on_an_audit_task_is_its_review(lead):
    agreed = [voted(n, [PETS[n % 3]] * 3) for n in range(10, 40)]
    corrected = task(1, [annotation(1, "cat"), annotation(2, "cat"), annotation(9, "dog")])
    lead.stored.tasks.save([*agreed, corrected], dirty=True)
    lead.draw(1, 2)
    lead.work()
    assert lead.stored.reviews.to_audit() == [1, 2]
    assert re.search(r'value="9" checked', lead.post("/experts", user="9").text)
    lead.work()
    assert lead.stored.reviews.to_audit() == [2]
    assert "On 0 of 1 reviewed" in words(lead.get("/audit?summary=1"))
    assert "dog by Expert" in words(lead.get("/tasks/1"))
