"""The review pages in Chromium, over a store that was filled directly."""

import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect
from werkzeug.serving import make_server

from label_studio_dav.web.console.access import console_password
from tests.live.harness import choice, choices_config
from tests.pipeline.projects import voted
from tests.web.console import PROJECT, Console
from tests.web.reviewed import BOXES, NOTE, SPANS, car_park, item, view, ward_note
from tests.web.test_own_answers import CASES, LIST, LISTED
from tests.web.test_review import BREED


@contextmanager
def served(console, page, path):
    """The console's address, with the lead on one of its pages. A script error or a breach of its policy fails."""
    server, complaints = make_server("127.0.0.1", 0, console.app, threaded=True), []
    thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05})
    thread.start()
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda line: "Content Security Policy" in line.text and complaints.append(line.text))
    try:
        page.goto(f"http://127.0.0.1:{server.port}{PROJECT}{path}")
        page.fill("[name=password]", console_password(console.context.store))
        press(page, "Enter")
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        thread.join()
    assert not complaints


def press(page, *keys):
    with page.expect_navigation():
        for key in keys:
            page.keyboard.press(key)


def decided(console, task=1):
    return console.stored.reviews.decision(task).answers


def fits_a_phone(page):
    page.set_viewport_size({"width": 380, "height": 800})
    return page.evaluate("document.documentElement.scrollWidth") == 380


def test_a_hidden_control_is_not_asked_and_one_click_decides(tmp_path, page):
    tasks = [voted(n, ["cat", choice("dog") + choice("pug", "breed")]) for n in (1, 2)]
    console = Console(tmp_path / "two", tasks, choices_config(more=BREED))
    console.draw(1, 2)
    with served(console, page, "/audit"):
        expect(page.locator("[data-name=breed]")).to_be_hidden()
        press(page, "1")
        press(page, "2", "2")
    assert [decided(console, n) for n in (1, 2)] == [{"label": "cat"}, {"label": "dog", "breed": "collie"}]

    scale = Console(tmp_path / "one", [voted(n, ["1", "9"]) for n in (1, 2)], choices_config(map(str, range(11))))
    with served(scale, page, "/review"):
        press(page, "7")
        with page.expect_navigation():
            page.get_by_text("10", exact=True).click()
    assert sorted(decided(scale, n)["label"] for n in (1, 2)) == ["10", "7"]


def test_a_reviewer_follows_their_link_decides_and_is_revoked(tmp_path, page, browser):
    console = Console(tmp_path, [voted(n, ["cat", "dog"]) for n in (1, 2)])
    with served(console, page, "/experts") as address, browser.new_context() as window:
        page.fill("[name=name]", "Reviewer One")
        press(page, "Enter")
        assert fits_a_phone(page)
        theirs, asked = window.new_page(), []
        theirs.on("request", lambda request: asked.append(request.url + request.headers.get("referer", "")))
        link = page.input_value("#invitation")
        theirs.goto(link)
        theirs.keyboard.type("a long enough password")
        press(theirs, "Enter")
        theirs.get_by_role("link", name="2 disputes to decide").click()
        expect(theirs.locator(".tabs a")).to_have_text(["Review", "Audit"])
        press(theirs, "2")
        assert [each.decided_by for each in console.stored.reviews.decisions().values()] == ["Reviewer One"]
        assert not any(link.partition("#")[2] in each for each in asked)

        with page.expect_navigation():
            page.get_by_role("button", name="Revoke Reviewer One").click()
        press(theirs, "2")
        assert theirs.url == f"{address}/console/login"
    assert len(console.stored.reviews.decisions()) == 1


def test_an_audit_is_typed_ticked_and_ordered(tmp_path, page):
    names = ("text", "number", "set", "ranking")
    controls = (
        '<TextArea name="text" toName="item" required="true"/><Number name="number" toName="item"/>'
        '<Choices name="set" toName="item" choice="multiple"><Choice value="a"/><Choice value="b"/></Choices>'
        '<Ranker name="ranking" toName="item"/>'
    )
    result = [CASES[name][1] | {"from_name": name} for name in names[:3]]
    result.append(item("ranking", "ranker", ranker={"ranking": list("bac")}))
    console = Console(tmp_path, [voted(1, [result] * 2, LISTED)], view(controls, LIST), fields=[])
    console.draw(1)
    with served(console, page, "/audit"):
        assert fits_a_phone(page)
        page.keyboard.type("Use 50 mg, unless\n2.5\n2\n")
        page.get_by_role("button", name="Move C (c) up").click()
        with page.expect_navigation():
            page.get_by_role("button", name="Decide").click()
    assert decided(console) == {"text": "Use 50 mg, unless", "number": 2.5, "set": ["b"], "ranking": list("acb")}


def test_a_doubtful_box_is_zoomed_to_and_settled_by_keys(tmp_path, page):
    console = Console(tmp_path, [car_park()], BOXES, fields=[])
    with served(console, page, "/tasks/1"):
        box, window = page.locator(".content path.current"), page.locator(".window")
        assert box.bounding_box()["width"] < 40
        page.locator(".asking .close-up").click()
        inner, outer = box.bounding_box(), window.bounding_box()
        assert inner["width"] > 120
        for start, size in (("x", "width"), ("y", "height")):
            assert outer[start] < inner[start] < inner[start] + inner[size] < outer[start] + outer[size]
        assert fits_a_phone(page)
        press(page, "d", "k", "d", "1")
    assert sorted(region["label"] for region in decided(console)["boxes"]) == ["Car"] * 23 + ["Van"]


@pytest.mark.parametrize(("last_key", "kept"), [("1", 20), ("n", None)])
def test_spans_are_audited_one_by_one(tmp_path, page, last_key, kept):
    console = Console(tmp_path, [ward_note()], SPANS)
    console.draw(1)
    with served(console, page, "/audit"):
        assert fits_a_phone(page)
        page.keyboard.press("Enter")
        page.keyboard.type("k" * 10)
        expect(page.locator(".asking mark")).to_have_text("gave lithium")
        page.keyboard.press("d")
        page.get_by_role("button", name="Keep the rest").click()
        press(page, last_key)
    spans = decided(console)["names"]
    assert (spans and len(spans)) == kept
    assert not any(NOTE[span["start"] :].startswith("gave") for span in spans or ())
